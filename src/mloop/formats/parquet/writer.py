"""Parquet output: a row for each record."""

from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import BATCH_BYTES
from mloop.core.columns import Column, Rows
from mloop.core.records import InputFile, Range
from mloop.formats import arrow_types
from mloop.formats.codecs import borrow
from mloop.formats.parquet.reader import ParquetReader, open_parquet
from mloop.formats.table_output import TableWriter, Types

GROUP_BYTES = 16 << 20

_CODECS = ("snappy", "gzip", "zstd", "lz4", "brotli", "none")


def _sizes(column: Column) -> Rows:
    """Return about how many bytes each value takes. Unlike `nbytes`, this depends on the values alone."""
    sizes = np.full(len(column), 8)
    if column.type in (columns.STR, columns.BYTES):
        sizes += pc.binary_length(cast(Any, column)).fill_null(pa.scalar(0)).to_numpy()
    elif isinstance(column, pa.StructArray):
        sizes += sum(map(_sizes, column.flatten()))
    elif isinstance(column, pa.ListArray):
        offsets = column.offsets.to_numpy()
        sizes += np.diff(np.append(0, np.cumsum(_sizes(column.flatten())))[offsets - offsets[0]])
    return sizes


def _row_groups(tables: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join and cut tables, so that a group ends with the row that brings it to `GROUP_BYTES`."""
    held: list[pa.RecordBatch] = []
    room = GROUP_BYTES
    for table in tables:
        ends = np.cumsum(sum(map(_sizes, table.columns)))
        start = 0
        while (stop := int(ends.searchsorted(room)) + 1) <= len(table):
            yield pa.Table.from_batches([*held, table[start:stop]])
            held, start, room = [], stop, int(ends[stop - 1]) + GROUP_BYTES
        held += [table[start:]] if start < len(table) else []
        room -= int(ends[-1])
    if held:
        yield pa.Table.from_batches(held)


class ParquetWriter(TableWriter):
    suffix = ".parquet"

    def __init__(self, compression: str | None = None) -> None:
        # Parquet compresses its pages, never the file.
        super().__init__(None)
        self._compression: Any = {None: "snappy", "gz": "gzip", "zst": "zstd"}.get(compression, compression)
        if self._compression not in _CODECS:
            raise Refused(f"Parquet has no codec {compression!r}; choose from {', '.join(_CODECS)}")

    def array(self, cells: "Column | list[Any]") -> Column:
        return arrow_types.array_of(cells) if isinstance(cells, list) else cells

    def widen(self, kind: pa.DataType, other: pa.DataType) -> pa.DataType:
        return arrow_types.widen(kind, other)

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        # Other programs refuse a file without columns.
        schema = schema or pa.schema({"value": columns.NONE})
        try:
            with (
                borrow(file) as sink,
                pq.ParquetWriter(
                    sink, schema, compression=self._compression, write_page_checksum=True
                ) as writer,
            ):
                for group in _row_groups(tables):
                    # Where pages end depends on the chunks.
                    writer.write_table(group.combine_chunks(), len(group))
        except pa.ArrowNotImplementedError as error:
            raise TaskError(f"the output cannot be written as Parquet: {error}") from None

    def read_types(self, part: InputFile) -> Types:
        with open_parquet(part) as parquet:
            return {field.name: field.type for field in parquet.schema_arrow if parquet.metadata.num_rows}

    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]:
        for records in ParquetReader().read(Range(part, 0, None, part.size), BATCH_BYTES):
            yield records.table()
