"""JSONProtocol for a whole column at a time, with the bytes of `json.dumps`."""

import json
from typing import Any, cast

import msgspec
import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.columns import BYTES, Column
from mloop.core.taking import join
from mloop.formats.fields import Lines

Frozen = str | int | bytes
"""A str or an int that is still to be encoded, or the JSON of anything else."""

# `json.dumps` would look at its arguments, and note each container, on every call.
_encode = json.JSONEncoder(check_circular=False).encode


def freeze(value: Any) -> Frozen:
    """Return a snapshot of a value. Snapshots are equal only if their JSON is, unlike 1, 1.0 and True."""
    if type(value) is str or type(value) is int:
        return value
    return b"null" if value is None else dumped(value)


def dumped(value: Any) -> bytes:
    return _encode(value).encode()


def loaded(data: bytes) -> Any:
    return json.loads(data.decode())


def _one(value: Frozen) -> bytes:
    return value if isinstance(value, bytes) else dumped(value)


def _atoms(values: list[Any], prefix: bytes) -> Column:
    """Return the JSON of strings and integers."""
    try:
        data = msgspec.json.Encoder().encode_lines(values)
    except (OverflowError, UnicodeEncodeError):
        data = b"\x7f"
    # That is four times as quick, and differs only in leaving these characters unescaped.
    if not data.isascii() or b"\x7f" in data:
        data = json.dumps(values, separators=("\n", ":"))[1:-1].encode() + b"\n"
    lines = Lines(data)
    column = columns.from_buffers(
        BYTES, np.append(0, lines.ends - np.arange(len(values))), data.translate(None, b"\n")
    )
    return join(prefix, column) if prefix else column


def encode(values: list[Frozen], prefix: bytes = b"") -> Column:
    """Return the JSON of each value, after `prefix`."""
    if values[0] == values[-1] and values.count(values[0]) == len(values):
        return columns.repeat(pa.array([prefix + _one(values[0])], BYTES), len(values))
    kinds = set(map(type, values))
    if bytes not in kinds:
        return _atoms(values, prefix)
    return join(prefix, pa.array(values if kinds == {bytes} else list(map(_one, values)), BYTES))


def decode(column: Column) -> list[Any]:
    """Parse a column that `encode` made. Rows from elsewhere could run into each other."""
    items = columns.string_buffers(join(column, b","))[1][:-1]
    return cast(list[Any], json.loads(f"[{str(items.data, 'ascii')}]"))
