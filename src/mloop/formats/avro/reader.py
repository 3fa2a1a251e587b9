"""Avro input: a record is what fastavro makes of it, and its key is its number in its file.

Ranges count bytes. A block belongs to the range in which the marker before it starts.
"""

import copy
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO, Self

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.formats import markers
from mloop.formats.avro import library
from mloop.formats.avro.schemas import fields_of
from mloop.formats.codecs import blamed
from mloop.formats.rows import tab_joined
from mloop.formats.text import decimal, even_bounds, progress
from mloop.formats.text_output import objects_to_text

_MARKER_BYTES = 16


class AvroRecords(Records):
    """Records from the number `first` on. `block` is the position of their block and their place in it."""

    def __init__(self, path: str, first: int, block: tuple[int, int], values: list[Any], schema: Any) -> None:
        self.path = path
        self._first = first
        self._block = block
        self._values = values
        self._types = fields_of(schema, {})
        self._are_rows = isinstance(schema, dict) and schema["type"] == "record"
        self.names = list(self._types)

    def __len__(self) -> int:
        return len(self._values)

    def _column(self, name: str) -> list[Any]:
        return [row[name] for row in self._values] if self._are_rows else self._values

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return range(self._first, self._first + len(self)), self._values

    def batch(self) -> Batch:
        return Batch(pa.array(np.arange(len(self)) + self._first), columns.from_python(self._values))

    def table(self) -> pa.RecordBatch:
        arrays = {}
        for name, kind in self._types.items():
            try:
                arrays[name] = pa.array(self._column(name), kind)
            except (pa.ArrowException, OverflowError) as error:
                message = (
                    f"the values of {name!r} do not fit one Arrow column ({error}); map records, not batches"
                )
                raise BadRecord(message, self, None) from None
        return pa.RecordBatch.from_pydict(arrays)

    def raw(self) -> Batch:
        fields = (objects_to_text(self._column(name)) for name in self._types)
        return Batch(decimal(np.arange(len(self)) + self._first), tab_joined(fields))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part._first, part._block = self._first + start, (self._block[0], self._block[1] + start)
        part._values = self._values[start:stop]
        return part

    def place(self, row: int) -> str:
        return f"{self.path}, record {self._block[1] + row} of the block at byte {self._block[0]}"


def _count(stream: BinaryIO, end: int) -> int:
    """Return the number of records from the block at which a stream is, up to the one at `end`."""
    read, records = library().schemaless_reader, 0
    while stream.tell() < end:
        records += read(stream, "long")
        stream.seek(read(stream, "long") + _MARKER_BYTES, 1)
    return records


class AvroReader(Reader):
    def __init__(self, numbered: bool = True) -> None:
        # A stage that refers to the library takes it along to a cluster.
        self._library = library()
        self._numbered = numbered

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        return AvroReader(uses.key)

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces)

    def arrow_schema(self, file: InputFile) -> pa.Schema | None:
        def read() -> Iterator[dict[str, Any]]:
            with fs.open(file.location, "rb") as stream:
                yield fields_of(self._library.block_reader(stream).writer_schema, {})

        [types] = blamed(read(), "Avro", file)
        return pa.schema({name: kind for name, kind in types.items() if kind is not None})

    def _read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with fs.open(file.location, "rb") as stream:
            blocks = self._library.block_reader(stream)
            header_size, first = stream.tell(), 0
            stream.seek(header_size - _MARKER_BYTES)
            found = markers.find(
                stream, stream.read(_MARKER_BYTES), max(start, header_size - _MARKER_BYTES), end
            )
            if found is None:
                return
            if self._numbered:
                stream.seek(header_size)
                first = _count(stream, found)
            stream.seek(position := found + _MARKER_BYTES)
            for block in blocks:
                values, done = iter(block), 0
                step = max(1, block.num_records * chunk_size // max(1, len(block.bytes_.getbuffer())))
                while some := list(islice(values, step)):
                    records = AvroRecords(file.path, first, (position, done), some, blocks.writer_schema)
                    records.progress = progress(span, position, stream)
                    first, done = first + len(some), done + len(some)
                    yield records
                position = stream.tell()
                if end is not None and position - _MARKER_BYTES >= end:
                    return
            # fastavro takes a file that ends inside a block's count for a whole one.
            if position != file.size:
                raise EOFError("it ends too soon")

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        return blamed(self._read(span, chunk_size), "Avro", span.file)
