"""The `jsonl` output format with a schema: each line is an object with exactly the schema's fields."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats.jsonl_output import JsonlWriter
from mloop.formats.table_output import TableWriter


class JsonlTableWriter(TableWriter):
    suffix = JsonlWriter.suffix

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        rows = (Batch(pa.nulls(len(table)), columns.from_arrow(table.to_struct_array())) for table in tables)
        JsonlWriter(None).write_file(rows, file)
