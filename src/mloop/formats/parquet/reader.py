"""Parquet input: a record is a row as a dict, and its key is the row's number in its file.

Ranges count rows, not bytes.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats.rows import Dicts, tab_joined
from mloop.formats.text import decimal
from mloop.formats.text_output import objects_to_text, to_text

_BUFFER = 1 << 20
# Metadata gives the encoded size, which for repetitive rows says little about the decoded one.
_LEAST_ROW_BYTES = 32
_PLAIN_TYPES = (pa.string(), pa.binary(), columns.STR, columns.BYTES, columns.INT, pa.int32(), columns.FLOAT)


def _is_plain(column: Column) -> bool:
    return column.type in _PLAIN_TYPES and not column.null_count


class ParquetRecords(Records):
    """Rows of which the first has the number `first`."""

    def __init__(self, path: str, first: int, table: pa.RecordBatch) -> None:
        self.path = path
        self._first = first
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def _values(self, column: Column, name: str) -> list[Any]:
        try:
            return columns.to_python(column) if _is_plain(column) else columns.arrow_values(column)
        except (ValueError, OverflowError, pa.ArrowException) as error:
            message = (
                f"Python cannot hold a value of the column {name!r} ({error}); a batch mapper can cast it"
            )
            raise BadRecord(message, self, None) from None

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        names = self._table.schema.names
        rows = Dicts(names, map(self._values, self._table.columns, names))
        return range(self._first, self._first + len(self)), rows

    def batch(self) -> Batch:
        return Batch(pa.array(np.arange(len(self)) + self._first), columns.from_python(self.pairs()[1]))

    def table(self) -> pa.RecordBatch:
        return self._table

    def raw(self) -> Batch:
        fields = [
            to_text(columns.from_arrow(column))
            if _is_plain(column)
            else objects_to_text(self._values(column, name))
            for column, name in zip(self._table.columns, self._table.schema.names, strict=True)
        ]
        return Batch(decimal(np.arange(len(self)) + self._first), tab_joined(fields))

    def slice(self, start: int, stop: int) -> "ParquetRecords":
        return ParquetRecords(self.path, self._first + start, self._table[start:stop])

    def place(self, row: int) -> str:
        return f"{self.path}, row {self._first + row}"

    def describe(self, row: int) -> str:
        try:
            return super().describe(row)
        except TaskError:
            return self._table.slice(row, 1).to_string(preview_cols=self._table.num_columns)


@contextmanager
def open_parquet(file: InputFile) -> Iterator[pq.ParquetFile]:
    with fs.open(file.location, "rb") as stored:
        try:
            yield pq.ParquetFile(
                stored, buffer_size=_BUFFER, pre_buffer=False, page_checksum_verification=True
            )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise TaskError(f"{file.path} is damaged or is not a Parquet file: {error}".strip()) from None


def _group_bounds(parquet: pq.ParquetFile) -> list[int]:
    metadata = parquet.metadata
    return [0, *accumulate(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))]


class ParquetReader(Reader):
    def split(self, file: InputFile, pieces: int) -> Sequence[int]:
        with open_parquet(file) as parquet:
            bounds = _group_bounds(parquet)
        # Only at row groups, since a range that starts inside one must decode the rows before it.
        pieces = min(pieces, bounds[-1]) or 1
        return sorted({bounds[bisect_left(bounds, bounds[-1] * i // pieces)] for i in range(pieces + 1)})

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        with open_parquet(file) as parquet:
            rows = parquet.metadata.num_rows
        return [*range(0, rows, records), rows]

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with open_parquet(file) as parquet:
            for name, count in Counter(parquet.schema_arrow.names).items():
                if count > 1:
                    raise TaskError(f"{count} columns are named {name!r}", place=file.path)
            bounds = _group_bounds(parquet)
            end = bounds[-1] if end is None else end
            for group, first in enumerate(bounds[:-1]):
                if max(first, start) >= min(bounds[group + 1], end):
                    continue
                about = parquet.metadata.row_group(group)
                rows = max(1, chunk_size // max(_LEAST_ROW_BYTES, about.total_byte_size // about.num_rows))
                for table in parquet.iter_batches(rows, [group], use_threads=False):
                    if wanted := table[max(0, start - first) : end - first]:
                        records = ParquetRecords(file.path, max(first, start), wanted)
                        records.progress = min(1, (first + len(table) - start) / (end - start))
                        yield records
                    if (first := first + len(table)) >= end:
                        return
