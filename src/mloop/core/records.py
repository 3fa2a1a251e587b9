"""The records that a task reads from the ranges of its files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.ranges import InputFile as InputFile
from mloop.core.ranges import Range as Range
from mloop.core.ranges import Split as Split


class Records(ABC):
    """Consecutive records of one file. Each language asks for the form that it needs, and pays for no other.

    A record that cannot be decoded raises `BadRecord` from those forms, not from the reader, so that it can
    be skipped.
    """

    path: str
    progress: float = 0.0
    """How much of the range has been read with these, from 0 to 1."""
    is_small = False
    """They are known to take only a few kilobytes."""
    joinable_size = 0
    """Their bytes, if they are few and can be `joined` with others from their reader."""
    files: tuple[Sequence[str | None], Rows] | None = None
    """If they are `joined`: the paths, and the row at which each file starts, and then the number of rows."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """Return the keys and the values as Python objects."""

    @abstractmethod
    def table(self) -> pa.RecordBatch:
        """Return the columns that a batch mapper gets."""

    @abstractmethod
    def raw(self) -> Batch:
        """Return the keys and the values as bytes."""

    @abstractmethod
    def batch(self) -> Batch:
        """Return what `pairs` does, as columns."""

    @abstractmethod
    def slice(self, start: int, stop: int) -> "Records": ...

    @abstractmethod
    def place(self, row: int) -> str:
        """Say where a record is, as in "logs/b.txt, byte 8192"."""

    def joined(self, others: Sequence[Any], paths: Sequence[str | None]) -> "Records":
        """Return these records and then the others. `paths` has one for each, to be kept in `files`."""
        raise NotImplementedError

    def raw_values(self) -> Column:
        return self.raw().values

    def describe(self, row: int) -> str:
        """Return a record as text, even a bad one, for the list of skipped records."""
        value: bytes = self.slice(row, row + 1).raw().values[0].as_py()
        return value.decode(errors="backslashreplace")


class BadRecord(TaskError):
    """Reading or mapping failed on `records`: at `row`, or on some record from there on if that is None."""

    def __init__(self, message: str, records: Records, row: int | None, *, crashed: bool = False) -> None:
        exact = row is not None or len(records) == 1
        place = records.place(row or 0) if exact else f"{records.place(0)} or a later record"
        super().__init__(message, place=place, crashed=crashed)
        self.records = records
        self.row = row
