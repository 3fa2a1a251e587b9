"""Avro input: a record is what fastavro makes of it, and its key is its number in its file.

Ranges count bytes. A block belongs to the range in which the marker before it starts.
"""

import copy
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.core import columns
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.columns import Column
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.core.workload import LEAST_MEMORY, has_llvm, is_forced, workload
from mloop.formats.arrow_casts import list_parts
from mloop.formats.arrow_rows import exact_values
from mloop.formats.arrow_types import with_leaves
from mloop.formats.avro import library
from mloop.formats.avro.container import Block, Container
from mloop.formats.avro.schemas import fields_of
from mloop.formats.codecs import blamed
from mloop.formats.parquet.records import ParquetRecords
from mloop.formats.rows import tab_joined
from mloop.formats.text import decimal, even_bounds
from mloop.formats.text_output import to_text

# fastavro takes as long for so much input as LLVM does to start.
_REPAYING_BYTES = 2 << 20


def _place(path: str, block: int, record: int) -> str:
    return f"{path}, record {record} of the block at byte {block}"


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
        fields = (to_text(columns.from_python(self._column(name))) for name in self._types)
        return Batch(decimal(np.arange(len(self)) + self._first), tab_joined(fields))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part._first, part._block = self._first + start, (self._block[0], self._block[1] + start)
        part._values = self._values[start:stop]
        return part

    def place(self, row: int) -> str:
        return _place(self.path, self._block[0], self._block[1] + row)


def _with_offset(kind: Any) -> Any:
    """fastavro's datetimes have `timezone.utc`, which is this offset and not the zone named UTC."""
    return pa.timestamp(kind.unit, "+00:00") if getattr(kind, "tz", None) else kind


class AvroColumns(ParquetRecords):
    """Records of several blocks, as a table. `blocks` has each one's first number and its position."""

    def __init__(self, path: str, first: int, table: pa.RecordBatch, blocks: list[tuple[int, int]]) -> None:
        # `view` would give a nested field of only nulls a wrong length.
        arrays = [
            a.cast(with_leaves(a.type, _with_offset)) if "tz=" in str(a.type) else a for a in table.columns
        ]
        super().__init__(path, range(first, first + len(table)), pa.record_batch(arrays, table.schema.names))
        self._first, self._blocks, self._declared = first, blocks, table
        self.names = table.schema.names

    def _exact(self, column: Column, name: str) -> list[Any]:
        """Decoding has checked that Python can hold every value. Unlike Parquet's, a map is a dict."""
        if not isinstance(column, pa.MapArray):
            return exact_values(column)
        offsets, entries = list_parts(column)
        pairs, bounds = list(zip(*map(exact_values, columns.fields(entries)), strict=True)), offsets.tolist()
        rows = zip(column.is_valid().to_numpy(False).tolist(), bounds, bounds[1:], strict=False)
        return [dict(pairs[start:stop]) if is_valid else None for is_valid, start, stop in rows]

    def _values(self, column: Column, name: str) -> Sequence[Any]:
        return self._exact(column, name)

    def table(self) -> pa.RecordBatch:
        return self._declared

    def slice(self, start: int, stop: int) -> "AvroColumns":
        return AvroColumns(self.path, self._first + start, self.table()[start:stop], self._blocks)

    def place(self, row: int) -> str:
        number = self._first + row
        first, position = self._blocks[bisect_right(self._blocks, number, key=lambda block: block[0]) - 1]
        return _place(self.path, position, number - first)


def _runs(blocks: Iterator[Block], size: int) -> Iterator[list[Block]]:
    run, room = [], size
    for block in blocks:
        run.append(block)
        if (room := room - len(block.content)) <= 0:
            yield run
            run, room = [], size
    if run:
        yield run


def _as_objects(path: str, first: int, block: Block, file: Container, size: int) -> Iterator[Records]:
    values, done = file.values(block), 0
    step = min(BATCH_ROWS, max(1, block.rows * size // max(1, len(block.content))))
    while some := list(islice(values, step)):
        records = AvroRecords(path, first + done, (block.position, done), some, file.schema)
        records.progress, done = block.progress, done + len(some)
        yield records


def _records(path: str, first: int, blocks: Iterator[Block], file: Container, size: int) -> Iterator[Records]:
    work, fields = workload(), None
    if (work.input_size >= _REPAYING_BYTES or is_forced()) and work.memory >= LEAST_MEMORY and has_llvm():
        from mloop.formats.avro import decoding

        fields = decoding.native_fields(file.schema)
    for run in _runs(blocks, size if fields else 0):
        *firsts, first = accumulate((block.rows for block in run), initial=first)
        contents = [(block.rows, block.content) for block in run]
        table = decoding.decoded(fields, contents, work.memory // 2) if fields else None
        if table is None:
            for number, block in zip(firsts, run, strict=True):
                yield from _as_objects(path, number, block, file, size)
            continue
        places = [(number, block.position) for number, block in zip(firsts, run, strict=True)]
        whole = AvroColumns(path, firsts[0], table, places)
        step = -(-len(table) // max(1, sum(len(block.content) for block in run) // size))
        for start in range(0, len(table), step):
            records = whole.slice(start, start + step)
            records.progress = run[-1].progress
            yield records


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
                yield fields_of(Container(stream, file.size).schema, {})

        [types] = blamed(read(), "Avro", file)
        return pa.schema({name: kind for name, kind in types.items() if kind is not None})

    def _read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        with fs.open(span.file.location, "rb") as stream:
            file = Container(stream, span.file.size)
            if (start := file.first_block(span)) is not None:
                first = file.count(start) if self._numbered else 0
                yield from _records(span.file.path, first, file.blocks(start, span), file, chunk_size)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        return blamed(self._read(span, chunk_size), "Avro", span.file)
