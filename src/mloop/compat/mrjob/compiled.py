"""A step's methods between their protocols, as functions that the compiler can take whole.

The interpreter never calls these: a record that falls back takes the way of `encoders` and `decoders`.
"""

import json
from collections.abc import Callable, Iterator
from operator import eq
from typing import Any

import numpy as np

from mloop.compat.mrjob import json_columns, plain, protocol
from mloop.compat.mrjob.base import ReadLine, WriteLine
from mloop.compat.mrjob.encoders import Destination, ToOutput, protocol_of
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column

Function = Callable[..., Any]

# Only a float, a truth value or an object can equal a key that is written differently.
_ALIKE = np.isin(np.arange(256), list(b".e{"))


def _read_json(line: str) -> Any:
    key, value = line.split("\t", 1)
    return json.loads(key), json.loads(value)


def _read_text(line: str) -> Any:
    key, tab, value = line.partition("\t")
    return key, value if tab else None


def _whole(line: str) -> Any:
    if "\n" in line or "\r" in line:
        raise ValueError  # It is several lines, which the interpreter cuts.
    return line.encode(), None


_READS: dict[type, Function] = {
    protocol.TextValueProtocol: lambda line: (None, line),
    protocol.BytesValueProtocol: lambda line: (None, line.encode()),
    protocol.JSONValueProtocol: lambda line: (None, json.loads(line)),
    protocol.TextProtocol: _read_text,
    protocol.JSONProtocol: _read_json,
}
_WRITES: dict[type, Function] = {
    protocol.JSONProtocol: lambda key, value: (json.dumps(key).encode(), f"\t{json.dumps(value)}".encode()),
    protocol.JSONValueProtocol: lambda key, value: (json.dumps(value).encode(), None),
    protocol.TextValueProtocol: lambda key, value: _whole(value),
    protocol.TextProtocol: lambda key, value: _whole("\t".join([s for s in (key, value) if s is not None])),
}


class Halves(ToOutput):
    """Keeps lines as compiled code yields them: JSONProtocol's in two halves, and the others' whole."""

    def __init__(self, destination: Destination) -> None:
        self.takes_values = destination.takes_values

    def of_halves(self, keys: Column, rests: Column) -> Batch:
        return Batch(keys, rests)


def delivered(batch: Batch, destination: Destination) -> Batch:
    is_whole = batch.values.type == columns.NONE and isinstance(destination, ToOutput)
    return batch if is_whole else destination.of_halves(batch.keys, batch.values)


def _with_plain_value(key: Any, value: Any) -> Any:
    return json.dumps(key).encode(), plain.as_sent(value)


def _encoding(write: WriteLine, destination: Destination) -> Function | None:
    if protocol_of(write) is protocol.JSONProtocol and destination.takes_values:
        return _with_plain_value
    is_possible = protocol_of(write) is protocol.JSONProtocol or isinstance(destination, ToOutput)
    return _WRITES.get(protocol_of(write)) if is_possible else None


def _encoded(pairs: Any, encode: Function) -> Iterator[Any]:
    if pairs:
        for key, value in pairs:
            yield encode(key, value)


def mapper(method: Function, read: ReadLine, write: WriteLine, destination: Destination) -> Function | None:
    """Return a mapper of lines, or None if the protocols are not the standard ones."""
    decode, encode = _READS.get(protocol_of(read)), _encoding(write, destination)
    if decode is None or encode is None:
        return None

    def map_line(offset: int, line: str) -> Any:
        return _encoded(method(*decode(line)), encode)

    return map_line


def reducer(method: Function, write: WriteLine, destination: Destination) -> Function | None:
    """Return a reducer of what JSONProtocol has written, with the keys and values as `plain` sends them."""
    if (encode := _encoding(write, destination)) is None:
        return None

    def reduce_lines(key: Any, values: Iterator[Any]) -> Any:
        return _encoded(method(plain.as_read(key), map(plain.as_read, values)), encode)

    return reduce_lines


def group_by_bytes(keys: Column, before: Column) -> bool:
    """Say whether no key in JSON equals the one before it, as 1.0 equals 1."""
    keys = columns.concat([before[-1:], keys]) if len(before) else keys
    offsets, data = columns.string_buffers(keys)
    if (data[offsets[:-1]] == ord('"')).all() or not _ALIKE[data].any():
        return True
    decoded = json_columns.decode(keys)
    return not any(map(eq, decoded, decoded[1:]))
