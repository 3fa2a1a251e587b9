"""Hadoop's Writables as records. Any that is not known here reaches the job as its own serialization."""

import copy
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord
from mloop.formats.decoded import DecodedRecords
from mloop.formats.encodings import Encoding
from mloop.formats.text_output import to_text

TEXT = "org.apache.hadoop.io.Text"
BYTES = "org.apache.hadoop.io.BytesWritable"
NULL = "org.apache.hadoop.io.NullWritable"
_VARYING = ("org.apache.hadoop.io.VIntWritable", "org.apache.hadoop.io.VLongWritable")
_NUMBERS = {
    f"org.apache.hadoop.io.{name}Writable": (np.dtype(stored), held)
    for name, stored, held in [
        ("Boolean", "u1", np.bool_),
        ("Byte", "i1", np.int64),
        ("Short", ">i2", np.int64),
        ("Int", ">i4", np.int64),
        ("Long", ">i8", np.int64),
        ("Float", ">f4", np.float64),
        ("Double", ">f8", np.float64),
    ]
}


def varying_size(first: int) -> int:
    """Return how many bytes a variable-length integer has, given its first."""
    return 1 if not 0x80 <= first < 0x90 else 0x91 - first if first >= 0x88 else 0x89 - first


_VARYING_SIZES = np.array(list(map(varying_size, range(256))))


def varying_sizes(data: Any, starts: Rows) -> Rows:
    """Return `varying_size` for the integers at `starts`, and 1 for any that is past the end."""
    codes = np.frombuffer(data if len(data) else b"\0", np.uint8)
    return cast(Rows, _VARYING_SIZES.take(codes.take(starts, mode="clip")))


def varying(data: bytes) -> int:
    """Return the variable-length integer that is all of `data`."""
    if len(data) == 1:
        return int.from_bytes(data, signed=True)
    return int.from_bytes(data[1:]) if data[0] >= 0x88 else ~int.from_bytes(data[1:])


class WritableRecords(DecodedRecords):
    """Keys and values of the two Java `types`. `Text` and `BytesWritable` come without their lengths."""

    names = ("key", "value")

    def __init__(
        self, path: str, types: Sequence[str], stored: Batch, encoding: Encoding, first: int = 0
    ) -> None:
        self.path = path
        self.stored = stored
        self.first = first
        """The number of the first among those that `place` counts."""
        self._encoding = encoding
        self._types = types

    def __len__(self) -> int:
        return len(self.stored)

    def text_start(self, row: int) -> int:
        """Return the offset from which an error counts the bytes of a record's text."""
        return 0

    def _require(self, are_valid: Any, kind: str) -> None:
        if not are_valid.all():
            raise BadRecord(f"the record has no valid {kind}", self, int(are_valid.argmin()))

    def _column(self, kind: str, payloads: Column) -> Column:
        """`Text` stays bytes."""
        offsets, data = columns.string_buffers(payloads)
        if kind in _NUMBERS:
            stored, held = _NUMBERS[kind]
            self._require(np.diff(offsets) == stored.itemsize, kind)
            with np.errstate(invalid="ignore"):  # Widening some NaNs would warn.
                return pa.array(data.view(stored).astype(held))
        if kind in _VARYING:
            self._require(np.diff(offsets) == varying_sizes(data, offsets[:-1]), kind)
            return columns.from_frozen(list(map(varying, columns.to_python(payloads))))
        return pa.nulls(len(payloads)) if kind == NULL else payloads

    def _decoded(self, kind: str, payloads: Column) -> Column:
        if kind == TEXT:
            return self._encoding.decode_column(payloads, self, self.text_start)
        return self._column(kind, payloads)

    def batch(self) -> Batch:
        return Batch(*map(self._decoded, self._types, (self.stored.keys, self.stored.values)))

    def raw(self) -> Batch:
        return Batch(*map(to_text, map(self._column, self._types, (self.stored.keys, self.stored.values))))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.stored, part.first = self.stored.slice(start, stop), self.first + start
        return part

    def describe(self, row: int) -> str:
        try:
            return super().describe(row)
        except BadRecord:
            return repr((self.stored.keys[row].as_py(), self.stored.values[row].as_py()))
