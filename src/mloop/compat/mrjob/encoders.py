"""Collecting the pairs that a job yields, through its protocol, into batches.

Each pair is encoded, or frozen, before the job goes on, since the job may then change it.
"""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from mloop.compat.mrjob import json_columns, plain
from mloop.compat.mrjob.base import WriteLine
from mloop.compat.mrjob.protocol import JSONProtocol, Pair
from mloop.core import columns
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Column
from mloop.core.taking import join
from mloop.formats.fields import Cut, Data, Lines, as_lines
from mloop.languages.commands.keyfields import KeyField, plain_keys
from mloop.languages.commands.stages import ordered

# Few enough that the objects are still in the processor's cache when they are converted.
_MOST_RECORDS = 1 << 14


def protocol_of(method: object) -> type:
    """Return the exact class that a `read` or `write` belongs to, since a subclass may behave otherwise."""
    return type(getattr(method, "__self__", None))


class Destination(ABC):
    """Where a stage's lines go, which decides their form as a batch."""

    takes_values = False
    """In place of the rests of JSONProtocol's lines, it takes values as `plain` sends them."""

    @abstractmethod
    def of_lines(self, data: Data) -> Batch: ...

    @abstractmethod
    def of_halves(self, keys: Column, rests: Column) -> Batch:
        """Take lines that are already cut at their first tab."""


class ToOutput(Destination):
    """The end of a step: each line whole, as a key without a value."""

    def of_lines(self, data: Data) -> Batch:
        lines = Lines(data)
        return Batch(lines.between(lines.starts, lines.ends), pa.nulls(len(lines.ends)))

    def of_halves(self, keys: Column, rests: Column) -> Batch:
        return Batch(join(keys, rests), pa.nulls(len(keys)))


@dataclass(frozen=True)
class ToShuffle(Destination):
    cut: Cut = field(default_factory=Cut)
    order: Sequence[KeyField] = ()
    takes_values: bool = False

    def of_lines(self, data: Data) -> Batch:
        return ordered(*self.cut.apply(data, keep_separator=True), self.order)

    def of_halves(self, keys: Column, rests: Column) -> Batch:
        return ordered(keys, rests, self.order) if self.cut == Cut() else self.of_lines(as_lines(keys, rests))


def shuffled_lines(batch: Batch) -> Data:
    return as_lines(plain_keys(batch.keys), batch.values)


class Encoder:
    def __init__(self, write: WriteLine, destination: Destination) -> None:
        self._write = write
        self._destination = destination
        self._take = self._take_json if protocol_of(write) is JSONProtocol else self._take_lines
        # Grows until a batch has a good size, since records may be huge.
        self._limit = 16
        self.taken: list[Any] = []
        """One entry for each pair of the batch being filled."""

    def batches(self, pairs: Iterator[Pair], method: object) -> Iterator[Batch]:
        """Yield all of a method's `pairs`. Whatever the job or its protocol raises comes through."""
        while True:
            self.taken.clear()
            if (batch := self._take(islice(pairs, self._limit), method)) is None:
                return
            fitting = 2 * BATCH_BYTES * len(self.taken) // batch.nbytes
            is_last = len(self.taken) < self._limit
            self._limit = max(1, min(_MOST_RECORDS, 8 * self._limit, fitting))
            yield batch
            if is_last:
                return

    def _take_json(self, pairs: Iterator[Pair], method: object) -> Batch | None:
        keys, values, freeze = self.taken, [], json_columns.freeze
        takes_values = self._destination.takes_values
        snapshot = plain.as_sent if takes_values else freeze
        for pair in pairs:
            try:
                key, value = pair
                if not keys and takes_values:
                    plain.expect(value, method)
                keys.append(key if type(key) is str else freeze(key))
                values.append(value if type(value) is int else snapshot(value))
            except Exception as error:
                self._blame(error, method, pair)
                raise
        if not keys:
            return None
        rests = columns.from_frozen(values) if takes_values else json_columns.encode(values, b"\t")
        return self._destination.of_halves(json_columns.encode(keys), rests)

    def _take_lines(self, pairs: Iterator[Pair], method: object) -> Batch | None:
        lines, write = self.taken, self._write
        for pair in pairs:
            try:
                key, value = pair
                line = write(key, value)
                lines.append(line if type(line) is bytes else _as_bytes(line, write))
            except Exception as error:
                self._blame(error, method, pair)
                raise
        return self._destination.of_lines(b"\n".join([*lines, b""])) if lines else None

    def _blame(self, error: Exception, method: object, pair: object) -> None:
        """Add to an error what its traceback cannot show, since the method had already yielded."""
        owner = getattr(self._write, "__self__", None)
        protocol = _name(self._write if owner is None else type(owner))
        code = getattr(method, "__code__", None)
        where = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        error.add_note(
            f"{_name(method)}(){where} yielded {reprlib.repr(pair)}, "
            f"which {protocol} cannot write as a key and a value"
        )
        if type(owner).__module__ == JSONProtocol.__module__:
            error.__traceback__ = None  # Only a protocol of the user's own has frames worth showing.


def _name(thing: object) -> str:
    return str(getattr(thing, "__name__", thing))


def _as_bytes(line: Any, write: WriteLine) -> bytes:
    if not isinstance(line, bytes | bytearray):
        raise TypeError(f"{write.__qualname__} must return bytes, and returned {line!r:.80}")
    return bytes(line)
