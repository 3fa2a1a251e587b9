"""Pools, in which records wait to be grouped by key."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.core import columns, grouping, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer, Groups
from mloop.core.columns import Column, Rows
from mloop.core.layouts import add_row_bytes
from mloop.core.taking import take
from mloop.core.totals import Totals
from mloop.core.workload import uses_kernels

# Up to so many records that were only counted are listed after all, when another value comes.
_MOST_LISTED = 1 << 18
# So many values of a batch show whether they come in runs, which are worth finding from this length on.
_PROBE, _LEAST_RUN = 256, 4
_SHORT_VALUE = 64


def _changes(values: Column) -> NDArray[np.bool_]:
    """Say for each value but the first whether it may differ in any way from the one before."""
    if columns.is_list(values) or columns.is_arrow(values):
        return np.ones(len(values) - 1, np.bool_)
    if not columns.is_atom(values):
        return reduce(np.logical_or, map(_changes, columns.fields(values)))
    return sort.changes(values.view(columns.INT) if values.type == columns.FLOAT else values)


def _runs(values: Column) -> tuple[Column, Rows]:
    """Return values without their repeats in a row, if those are many, and for each row its place there."""
    if len(values) < 4 * _PROBE or np.count_nonzero(_changes(values[:_PROBE])) > _PROBE // _LEAST_RUN:
        return values, np.arange(len(values))
    starts = np.append(0, np.flatnonzero(_changes(values)) + 1)
    return take(values, starts), np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))


class Grouped(NamedTuple):
    keys: Column
    sizes: Rows
    values: Column
    rows: Rows | None
    """Those of `values`, group after group. Without them, every record has the one value that there is."""
    shares_values: bool = False
    """A row may come many times."""

    def where(self, chosen: NDArray[np.bool_]) -> "Grouped":
        if chosen.all():
            return self
        rows = None if self.rows is None else self.rows[np.repeat(chosen, self.sizes)]
        kept = np.flatnonzero(chosen)
        return self._replace(keys=take(self.keys, kept), sizes=self.sizes[kept], rows=rows)

    def _value_bytes(self) -> tuple[int, Rows | None]:
        """Return a size for every record's value, and where that is no guide, each record's own."""
        values, rows = self.values, self.rows
        average = values.nbytes // max(1, len(values))
        if rows is None:
            return average, None
        if not self.shares_values:
            sizes = Batch(pa.nulls(len(values)), values).uneven_sizes()
            return average, None if sizes is None else sizes[rows]
        add_row_bytes(values, sizes := np.zeros(len(values), np.int64))
        fixed, most = average - int(sizes.mean()), int(sizes.max())
        return (fixed + most, None) if most <= _SHORT_VALUE else (fixed, sizes.take(rows))

    def groups(self, with_keys: bool = False) -> Iterator[Groups]:
        rows, values, offsets = self.rows, self.values, np.concatenate([[0], np.cumsum(self.sizes)])
        row_bytes, sizes = self._value_bytes()
        row_bytes = max(8, row_bytes) + self.keys.nbytes // max(1, len(self.keys)) * with_keys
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
        return grouping.from_offsets(self.keys, offsets, between, step, sizes)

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
        self._records: list[Rows] = []
        """In the form that `rows_by_number` takes."""
        self._values: list[Column] = []
        self._totals, self._totalled = totals, 0
        self._held = self._listed = self.rows = self.cost = self.distinct = 0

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
        # A call often yields one value under many keys, and a short column is much quicker to take from.
        kept, rows = _runs(values)
        rows += self._listed
        rows <<= 32
        rows |= numbers
        self._records.append(rows)
        self._values.append(kept)
        self._listed += len(kept)
        self._held += kept.nbytes + values.nbytes + 24 * len(numbers)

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
        sizes = self._numbering.counts()
        if self._totalled:
            sizes = np.bincount(np.concatenate(self._records) & (1 << 32) - 1)
        del self._numbering
        keys = columns.concat(self._keys)
        self._keys.clear()
        order: Rows | slice = sort.sort(keys).rows if by_key else slice(None)
        keys, sizes = keys if isinstance(order, slice) else take(keys, order), sizes[order]
        if self._constant is not None:
            return Grouped(keys, sizes, self._constant, None)
        starts = np.empty(len(sizes), np.int64)
        starts[order] = np.cumsum(sizes) - sizes
        values, records = columns.concat(self._values), self._records
        self._records, self._values = [], []
        rows = (
            self._kernels.rows_by_number(records, starts) if len(sizes) > 1 else np.concatenate(records) >> 32
        )
        return Grouped(keys, sizes, values, rows, len(values) < len(rows))


def pool_for(first: Batch, totals: Totals | None = None) -> Pool:
    if uses_kernels() and (tally := Tally(first, totals)).takes(first):
        return tally
    return Pile()
