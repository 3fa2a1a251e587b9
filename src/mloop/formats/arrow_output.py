"""A result's rows in Arrow's stream format, which DuckDB, Polars and pandas then read in place."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from mloop.formats.arrow_types import unmarked
from mloop.formats.table_output import TableWriter


class ArrowWriter(TableWriter):
    def stable(self, kind: pa.DataType) -> pa.DataType:
        # No later run's table has to match this one, so a Decimal keeps however many places it has.
        return unmarked(kind)

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        sink: Any = file
        with pa.ipc.new_stream(sink, schema) as stream:
            for table in tables:
                stream.write_batch(table)


def to_pandas(table: pa.Table) -> Any:
    """Unlike Arrow's default, this never makes floats of integers that have nulls among them."""
    frame = table.to_pandas(integer_object_nulls=True)
    for field, column in zip(table.schema, table.columns, strict=True):
        if pa.types.is_integer(field.type) and column.null_count:
            frame[field.name] = frame[field.name].astype(str(field.type).title().replace("Uint", "UInt"))
    return frame
