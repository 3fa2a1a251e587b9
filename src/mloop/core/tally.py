"""Pools, in which records wait to be grouped by key."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mloop.core import columns, grouping, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer, Groups
from mloop.core.columns import Column, Rows
from mloop.core.taking import take
from mloop.core.totals import Totals
from mloop.core.workload import uses_kernels

# Up to so many records that were only counted are listed after all, when another value comes.
_MOST_LISTED = 1 << 18


class Grouped(NamedTuple):
    keys: Column
    sizes: Rows
    values: Column
    rows: Rows | None
    """Those of `values`, group after group. Without them, every record has the one value that there is."""

    def where(self, chosen: "np.ndarray[tuple[int], np.dtype[np.bool_]]") -> "Grouped":
        if chosen.all():
            return self
        rows = None if self.rows is None else self.rows[np.repeat(chosen, self.sizes)]
        kept = np.flatnonzero(chosen)
        return Grouped(take(self.keys, kept), self.sizes[kept], self.values, rows)

    def groups(self, with_keys: bool = False) -> Iterator[Groups]:
        rows, values, offsets = self.rows, self.values, np.concatenate([[0], np.cumsum(self.sizes)])
        row_bytes = max(8, values.nbytes // max(1, len(values)))
        row_bytes += self.keys.nbytes // max(1, len(self.keys)) * with_keys
        step = max(1, min(int(offsets[-1]), 2 * BATCH_BYTES // row_bytes))
        between: Callable[[int, int], Column]
        if rows is None:
            repeated = columns.repeat(values, step)
            between = lambda start, stop: repeated[: stop - start]  # noqa: E731
        elif len(rows) == len(values) > 1 and rows[-1] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
            # The values are grouped already, as when there is only one key.
            between = lambda start, stop: values[start:stop]  # noqa: E731
        else:
            between = lambda start, stop: take(values, rows[start:stop])  # noqa: E731
        sizes = None if rows is None else Batch(pa.nulls(len(values)), values).uneven_sizes()
        return grouping.from_offsets(
            self.keys, offsets, between, step, None if sizes is None else sizes[rows]
        )

    def records(self) -> Iterator[Batch]:
        for records in map(Groups.records, self.groups(with_keys=True)):
            yield Batch(records.keys, records.values)


class Pool(ABC):
    rows: int
    cost: int
    """The memory that grouping will take."""

    def takes(self, batch: Batch) -> bool:
        return True

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def grouped(self, by_key: bool) -> Grouped:
        """Give up the records. Each group has its first key, and its values in their order."""


class Pile(Pool):
    """Keeps records as they are. It takes any, and needs no native code."""

    def __init__(self) -> None:
        self._buffer = Buffer()
        self.rows = self.cost = 0

    def add(self, batch: Batch) -> None:
        self._buffer.add(batch)
        self.rows, self.cost = self._buffer.rows, self._buffer.cost

    def grouped(self, by_key: bool) -> Grouped:
        batch = self._buffer.drain()
        rows, offsets = (sort.sort if by_key else sort.group)(batch.keys)
        return Grouped(take(batch.keys, rows[offsets[:-1]]), np.diff(offsets), batch.values, rows)


class Tally(Pool):
    """Keeps each key once. While all records have one value, as when counting, it keeps only their number."""

    def __init__(self, first: Batch, totals: Totals | None = None) -> None:
        """`totals` take the values in place of a list, until they refuse some."""
        from mloop.core import flattening, numbering

        self._kernels, self._kind_of = numbering, flattening.kind_of
        self._kind = self._kind_of(first.keys)
        self._numbering = numbering.Numbering()
        self._keys: list[Column] = []
        self._constant: Column | None = first.values.take([0])
        self._numbers: list[Rows] = []
        self._values: list[Column] = []
        self._totals, self._totalled = totals, 0
        self._held = self.rows = self.cost = self.distinct = 0

    @property
    def only_counts(self) -> bool:
        return self._constant is not None

    @property
    def keeps_values(self) -> bool:
        return bool(self._values)

    def _has_constant(self, values: Column) -> bool:
        one = self._constant
        return (
            one is not None
            and columns.is_constant(values)
            and columns.is_constant(columns.concat([one, values[:1]]))
        )

    def takes(self, batch: Batch) -> bool:
        if self._kind is None or self._kind_of(batch.keys) != self._kind:
            return False
        if self.rows + len(batch) > self._kernels.MOST_ROWS:
            return False
        return not self.only_counts or self.rows <= _MOST_LISTED or self._has_constant(batch.values)

    def _list_totals(self) -> None:
        totals, self._totals = self._totals, None
        if totals and self._totalled:
            self._list(np.arange(self._totalled), totals.column(self._totalled))

    def _list(self, numbers: Rows, values: Column) -> None:
        if self._totals and self._totals.add(numbers, values, self.distinct):
            self._totalled = self.distinct
            return
        self._list_totals()
        self._numbers.append(numbers)
        self._values.append(values)
        self._held += 2 * values.nbytes + 24 * len(numbers)

    def add(self, batch: Batch) -> None:
        if self._constant is not None and not self._has_constant(batch.values):
            if self.rows:
                numbers = np.repeat(np.arange(self.distinct), self._numbering.counts())
                self._list(numbers, columns.repeat(self._constant, self.rows))
            self._constant = None
        numbers, new = self._numbering.number(batch.keys)
        if len(new):
            self._keys.append(take(batch.keys, new))
            self._held += 2 * self._keys[-1].nbytes + 48 * len(new)
            self.distinct += len(new)
        if self._constant is None:
            self._list(numbers, batch.values)
        self.rows += len(batch)
        self.cost = self._held + self._numbering.size + (self._totals.nbytes if self._totals else 0)

    def grouped(self, by_key: bool) -> Grouped:
        self._list_totals()
        sizes = np.bincount(np.concatenate(self._numbers)) if self._totalled else self._numbering.counts()
        del self._numbering
        keys = columns.concat(self._keys)
        self._keys.clear()
        order: Rows | slice = sort.sort(keys).rows if by_key else slice(None)
        keys, sizes = keys if isinstance(order, slice) else take(keys, order), sizes[order]
        if self._constant is not None:
            return Grouped(keys, sizes, self._constant, None)
        starts = np.empty(len(sizes), np.int64)
        starts[order] = np.cumsum(sizes) - sizes
        values = columns.concat(self._values)
        is_one_group = len(sizes) == 1
        rows = np.arange(len(values)) if is_one_group else self._kernels.rows_by_number(self._numbers, starts)
        self._numbers, self._values = [], []
        return Grouped(keys, sizes, values, rows)


def pool_for(first: Batch, totals: Totals | None = None) -> Pool:
    if uses_kernels() and (tally := Tally(first, totals)).takes(first):
        return tally
    return Pile()
