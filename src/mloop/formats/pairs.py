"""Typed pairs in a run's scratch: earlier results and `mloop.items`. Ranges count records, not bytes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import blocks, columns, keys
from mloop.core.batch import Batch
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.report import PairsFile
from mloop.core.stages import Reader
from mloop.formats.encodings import Encoding
from mloop.formats.text import TextRecords, even_bounds
from mloop.formats.text_output import to_lines, to_text

Types = Collection[tuple[pa.DataType, pa.DataType]]


class PairRecords(Records):
    """Records that are already a batch. `first` is the number of the first one in its input."""

    def __init__(self, path: str, first: int, batch: Batch, types: Types = ()) -> None:
        """`types` are those of all the input's batches."""
        self._types = types
        self.path = path
        self._first = first
        self._batch = batch

    def __len__(self) -> int:
        return len(self._batch)

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return columns.to_python(self._batch.keys), columns.to_python(self._batch.values)

    def batch(self) -> Batch:
        return Batch(self._batch.keys, self._batch.values)

    def table(self) -> pa.RecordBatch:
        try:
            return to_table(self._batch, self._types)
        except TaskError as error:
            raise BadRecord(str(error), self, None) from None

    def raw(self) -> Batch:
        return Batch(to_text(self._batch.keys), to_text(self._batch.values))

    def slice(self, start: int, stop: int) -> "PairRecords":
        return PairRecords(self.path, self._first + start, self._batch.slice(start, stop), self._types)

    def place(self, row: int) -> str:
        return (
            f"{self.path}, record {self._first + row} (key {keys.show(columns.item(self._batch.keys, row))})"
        )


def to_table(batch: Batch, types: Types = ()) -> pa.RecordBatch:
    """Return the columns `key` and `value` in Arrow's ordinary types. Tuples are structs.

    A column is widened to hold all the `types` too, so that where a batch begins does not decide its type.
    """
    from mloop.formats.arrow_casts import convert
    from mloop.formats.arrow_types import of_columns, unmarked
    from mloop.formats.table_output import typed

    def ordinary(column: columns.Column) -> columns.Column:
        if columns.is_tuple(column):
            return columns.tuple_of([ordinary(field) for field in columns.fields(column)])
        values = columns.to_python(column) if column.type == columns.PICKLED else []
        # Vectors keep their own type of number.
        if values and all(type(value) is np.ndarray and value.ndim == 1 for value in values):
            return cast(columns.Column, pa.array(values))
        array = typed(values or column)
        return convert(array, unmarked(array.type))

    def widened(column: columns.Column, side: int) -> columns.Column:
        with suppress(TypeError):
            return convert(column, of_columns(pair[side] for pair in types)) if types else column
        return column

    try:
        sides = [widened(ordinary(column), side) for side, column in enumerate((batch.keys, batch.values))]
        return pa.RecordBatch.from_arrays(sides, ["key", "value"])
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise TaskError(f"the result has types that one Arrow column cannot hold: {error}") from None


def read_part(part: PairsFile) -> Iterator[Batch]:
    with fs.open(part.path, "rb") as file:
        for block in blocks.read(file, part.size, part.path):
            yield blocks.decode(block, part.path)


class PairsReader(Reader):
    """Reads all the parts as one input, so that nothing depends on how many tasks wrote them."""

    def __init__(self, parts: Sequence[PairsFile], as_lines: Encoding | None = None) -> None:
        self._parts = parts
        self._as_lines = as_lines
        self._types = {types for part in parts for types in part.types}
        self.records = sum(part.records for part in parts)

    def split(self, file: InputFile, pieces: int) -> Sequence[int]:
        return even_bounds(self.records, pieces)

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        return [*range(0, self.records, records), self.records]

    def _blocks(self, start: int, end: int) -> Iterator[tuple[int, int, Batch]]:
        """Yield the blocks with records in a range, each after the records and text bytes that precede it."""
        records = text = 0
        for part in self._parts:
            wanted, size, skipped = [], 0, 0
            for entry in part.blocks:
                if records + entry.records <= start:
                    skipped += entry.size
                elif records < end:
                    wanted.append((records, text))
                    size += entry.size
                records += entry.records
                text += entry.text_size
            if wanted:
                with fs.open(part.path, "rb") as file:
                    file.seek(skipped)
                    for before, block in zip(wanted, blocks.read(file, size, part.path), strict=True):
                        yield *before, blocks.decode(block, part.path)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        end = self.records if end is None else end
        for first, offset, batch in self._blocks(start, end):
            unwanted = max(0, start - first)
            if unwanted and self._as_lines:
                offset += len(to_lines(batch.slice(0, unwanted)))
            first += unwanted
            for piece in batch.slice(unwanted, unwanted + end - first).bounded(4 * chunk_size):
                records: Records
                if self._as_lines:
                    data = bytes(to_lines(piece))
                    records = TextRecords(file.path, offset, data, self._as_lines)
                    offset += len(data)
                else:
                    records = PairRecords(file.path, first, piece, self._types)
                first += len(piece)
                records.progress = (first - start) / (end - start)
                yield records
