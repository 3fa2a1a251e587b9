"""Min, Max and Top."""

import heapq
import operator
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import atoms, columns, decimals, sort, times
from mloop.core.batch import Groups
from mloop.core.columns import Column, Rows
from mloop.languages.python.aggregates.base import Aggregate, Condensed, offsets_of, places
from mloop.languages.python.aggregates.totals import Extremes, Running
from mloop.languages.python.records import value_iterators

_NUMBERS = atoms.BY_PYTHON[int].rank


def _totally_ordered(values: Column) -> bool:
    """Say whether a column's values all compare with each other, which NaN, sets and mixed types may not."""
    if columns.is_tuple(values):
        return all(map(_totally_ordered, columns.fields(values)))
    if values.type == columns.FLOAT:
        return not np.isnan(values.to_numpy()).any()
    if columns.is_mixed(values):
        parts = [part for _, part in columns.variants(values)]
        is_numbers = all(columns.is_atom(part) and atoms.of(part).rank == _NUMBERS for part in parts)
        return (is_numbers or len(parts) == 1) and all(map(_totally_ordered, parts))
    return (
        columns.is_atom(values) and values.type != columns.NONE and not times.has_clock_changes(values.type)
    )


class Min(Aggregate):
    """Yields each key with the first of its least values."""

    _ufunc: Any = np.minimum
    _builtin: Any = min

    def condense(self, groups: Groups) -> Condensed | None:
        return Condensed.one_each(self.of_groups(groups))

    def running(self) -> Running:
        return Extremes(self._ufunc)

    def of_groups(self, groups: Groups) -> Column | None:
        values, starts = groups.values, groups.offsets[:-1]
        if not _totally_ordered(values):
            return None
        if pa.types.is_decimal(values.type):
            low, high = decimals.halves(values).T
            rows = self._best(high, groups.offsets)
            ties = rows.searchsorted(groups.offsets)
            finalists = self._best(low[rows].view(np.uint64), ties)
            return values.take(rows[finalists[finalists.searchsorted(ties[:-1])]])
        if not columns.is_atom(values) or not isinstance(
            order := atoms.of(values).ordered(values), np.ndarray
        ):
            return columns.from_frozen(list(map(self._builtin, value_iterators(groups))))
        if values.type == columns.INT:
            return pa.array(self._ufunc.reduceat(order, starts), columns.INT)
        rows = self._best(order, groups.offsets)
        return values.take(rows[rows.searchsorted(starts)])

    def _best(self, numbers: Any, offsets: Rows) -> Rows:
        """Return all rows that have their group's best number."""
        return np.flatnonzero(
            numbers == np.repeat(self._ufunc.reduceat(numbers, offsets[:-1]), np.diff(offsets))
        )

    def of_values(self, values: Iterator[Any]) -> Any:
        return self._builtin(values)


class Max(Min):
    """Yields each key with the first of its greatest values."""

    _ufunc = np.maximum
    _builtin = max


def _without_nan(value: Any) -> Any:
    if isinstance(value, tuple | list):
        for field in value:
            _without_nan(field)
    elif isinstance(value, float | Decimal | np.floating) and value != value:
        raise ValueError("NaN has no place in an order")
    return value


class Top(Aggregate):
    """Yields each key with a list of its `n` largest values, largest first. Equal ones keep their order."""

    def __init__(self, n: int) -> None:
        if isinstance(n, bool) or not hasattr(n, "__index__") or n < 1:
            raise Refused(f"mloop.Top takes the number of values to keep, which is 1 or more, not {n!r}")
        self._n = operator.index(n)
        self.empty = []

    def condense(self, groups: Groups) -> Condensed | None:
        if not _totally_ordered(groups.values):
            return None
        # Sorted backwards and read from the end, so that the first of equal values comes first.
        numbers = pa.array(np.repeat(np.arange(len(groups)), groups.sizes))
        backwards = np.arange(len(numbers))[::-1].copy()
        rows = backwards[sort.sort(columns.tuple_of([numbers, groups.values]).take(backwards)).rows]
        sizes = np.minimum(groups.sizes, min(self._n, len(rows)))
        chosen = np.repeat(groups.offsets[1:] - 1, sizes) - places(sizes)
        return Condensed(groups.values.take(rows[chosen]), sizes)

    def of_groups(self, groups: Groups) -> Column | None:
        found = self.condense(groups)
        return columns.list_of(offsets_of(found.sizes), found.values) if found else None

    def of_values(self, values: Iterator[Any]) -> Any:
        return heapq.nlargest(self._n, map(_without_nan, values))
