"""Avro output: a record for each row."""

import base64
import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from types import SimpleNamespace
from typing import Any, BinaryIO

import pyarrow as pa

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import BATCH_BYTES
from mloop.core.records import InputFile, Range
from mloop.core.taking import join
from mloop.formats.avro import library
from mloop.formats.avro.encoding import encoded
from mloop.formats.avro.reader import AvroReader
from mloop.formats.avro.schemas import check_name, from_arrow
from mloop.formats.codecs import borrow
from mloop.formats.table_output import TableWriter, Types

_CODECS = {
    "snappy": "snappy",
    "deflate": "deflate",
    "bzip2": "bzip2",
    "xz": "xz",
    "zstd": "zstandard",
    "none": "null",
}
_BLOCK_BYTES = 64 << 10
# Avro has fewer types than Arrow, and parts are compared by Arrow's.
_TYPES = "mloop.types"


def _avro_schema(schema: pa.Schema) -> dict[str, Any]:
    fields, numbers = [], count(1)
    for field in schema:
        try:
            fields.append({"name": check_name(field.name), "type": from_arrow(field, numbers)})
        except TypeError as error:
            raise TaskError(f"the output column {field.name!r} cannot be written: {error}") from None
    return {"type": "record", "name": "Row", "fields": fields}


def _without_nanoseconds(kind: Any) -> Any:
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp("us", kind.tz)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_nanoseconds(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _without_nanoseconds(kind.item_type))
    if kind.num_fields:
        return pa.large_list(_without_nanoseconds(kind.value_type))
    return pa.time64("us") if kind == pa.time64("ns") else kind


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, KeyError) as error:
        raise TaskError(f"the output column {name!r} cannot be written as Avro: {error}") from None


def _exact(column: Any) -> Any:
    """The cast refuses to drop a digit."""
    return column.cast(_without_nanoseconds(column.type)) if "[ns" in str(column.type) else column


def _first_row(table: pa.RecordBatch) -> dict[str, Any]:
    row = {}
    for name, column in zip(table.schema.names, table[:1].columns, strict=True):
        with _blaming(name):
            [row[name]] = _exact(column).to_pylist(maps_as_pydicts="strict")
    return row


def _blocks(tables: Iterator[pa.RecordBatch], described: dict[str, Any]) -> Iterator[SimpleNamespace]:
    """Yield what fastavro takes for blocks. Each ends with the record that fills it."""
    block = SimpleNamespace(num_records=0, bytes_=io.BytesIO())
    for table in tables:
        parts: list[columns.Column] = []
        for column, field in zip(table.columns, described["fields"], strict=True):
            with _blaming(field["name"]):
                parts += encoded(_exact(column), field["type"])
        offsets, data = columns.string_buffers(join(*parts))
        start = 0
        while start < len(table):
            stop = min(
                len(table), int(offsets.searchsorted(offsets[start] + _BLOCK_BYTES - block.bytes_.tell()))
            )
            block.bytes_.write(data[offsets[start] : offsets[stop]])
            block.num_records, start = block.num_records + stop - start, stop
            if block.bytes_.tell() >= _BLOCK_BYTES:
                yield block
                block = SimpleNamespace(num_records=0, bytes_=io.BytesIO())
    if block.num_records:
        yield block


class AvroWriter(TableWriter):
    suffix = ".avro"

    def __init__(self, compression: str | None = None, schema: pa.Schema | None = None) -> None:
        # Avro compresses its blocks, never the file.
        super().__init__(None, schema)
        self._reader = AvroReader(numbered=False)
        if (compression or "snappy") not in _CODECS:
            raise Refused(f"Avro has no codec {compression!r}; choose from {', '.join(_CODECS)}")
        self._compression = _CODECS[compression or "snappy"]

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        described, filled = _avro_schema(schema), (table for table in tables if len(table) and len(schema))
        head = list(islice(filled, 1))
        first = _first_row(head[0]) if head else None
        # The same for the same records, and yet not that of an Avro file which a record holds.
        marker = hashlib.sha256(repr((described, first)).encode()).digest()[:16]
        types = schema if first is not None else pa.schema([])
        with borrow(file) as sink:
            writer = library().write.Writer(
                sink,
                described,
                codec=self._compression,
                sync_marker=marker,
                metadata={_TYPES: base64.b64encode(types.serialize()).decode()},
            )
            for block in _blocks(chain(head, filled), described):
                writer.write_block(block)
            writer.flush()

    def read_types(self, part: InputFile) -> Types:
        with fs.open(part.location, "rb") as file:
            stored = base64.b64decode(library().block_reader(file).metadata[_TYPES])
        return {field.name: field.type for field in pa.ipc.read_schema(pa.py_buffer(stored))}

    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]:
        for records in self._reader.read(Range(part, 0, None, part.size), BATCH_BYTES):
            yield records.table()
