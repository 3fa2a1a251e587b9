"""The input that `mloop.items` makes: objects or a table's rows, kept in scratch as typed pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import columns
from mloop.core.batch import BATCH_BYTES, BATCH_ROWS, Batch
from mloop.core.columns import Column
from mloop.core.records import Range, Records
from mloop.core.report import PairsFile
from mloop.formats.pairs import PairRecords, PairsReader

# A task reads whole blocks, however few of their items are its own.
_BLOCK_BYTES = 64 << 10


class TableItems(Sequence[Any]):
    """A table's rows, which become dicts only if a mapper takes them one at a time."""

    def __init__(self, column: Column) -> None:
        self.column = column

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TableItems(self.column[index])
        return columns.item(self.column, range(len(self))[index])


def _in_columns(items: Sequence[Any]) -> Iterator[Column]:
    try:
        yield from columns.in_columns(items, BATCH_ROWS, 4 * BATCH_BYTES)
    except Exception as error:
        raise Refused(f"mloop.items was given something that cannot be pickled: {error}") from None


def item_batches(items: Sequence[Any]) -> Iterator[Batch]:
    is_table = isinstance(items, TableItems)
    start = 0
    for values in [items.column] if isinstance(items, TableItems) else _in_columns(items):
        indexes = pa.array(np.arange(start, start := start + len(values)))
        yield from Batch(indexes, values).bounded(BATCH_BYTES if is_table else _BLOCK_BYTES)


class TableRecords(PairRecords):
    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        batch = self.batch()
        return columns.to_python(batch.keys), columns.to_python(columns.unwrapped(batch.values))

    def table(self) -> pa.RecordBatch:
        rows: Any = columns.fields(self.batch().values)[0]
        return pa.RecordBatch.from_struct_array(rows)

    def slice(self, start: int, stop: int) -> "TableRecords":
        return TableRecords(self.path, self._first + start, self.batch().slice(start, stop))


class _TableReader(PairsReader):
    """Gives a batch mapper the table's own columns."""

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        for pairs in super().read(span, chunk_size):
            batch = pairs.batch()
            records = TableRecords(pairs.path, columns.item(batch.keys, 0), batch)
            records.progress = pairs.progress
            yield records


def items_reader(items: Sequence[Any], part: PairsFile) -> PairsReader:
    """Return the reader for a file of `item_batches`."""
    return _TableReader([part]) if isinstance(items, TableItems) else PairsReader([part])
