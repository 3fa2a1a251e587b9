"""The built-in reducers. They work on whole columns where that gives what Python would, else in Python."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns, grouping, keys
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column
from mloop.core.stages import Reducer
from mloop.languages.python.functions import USER_ERRORS, explain
from mloop.languages.python.records import value_iterators


def _ones(length: int) -> Column:
    return pa.array(np.ones(length, np.int64))


def _integer_sums(values: Column, groups: Groups) -> Column | None:
    """Return each group's sum, if the values are integers whose sums cannot overflow."""
    if values.type not in (columns.INT, columns.BOOL):
        return None
    numbers = values.to_numpy(zero_copy_only=False).astype(np.int64, copy=False)
    if max(int(numbers.max()), -int(numbers.min())) * len(numbers) >= 2**63:
        return None
    return pa.array(np.add.reduceat(numbers, groups.offsets[:-1]))


def _sum(values: Iterable[Any]) -> Any:
    """Add as `sum` does, but the integers apart: combining adds those early, and that must not show."""
    integers = 0

    def others() -> Iterator[Any]:
        nonlocal integers
        for value in values:
            if type(value) is int or type(value) is bool:
                integers += value
            elif isinstance(value, np.integer | np.bool_):
                # These would wrap around.
                integers += int(value)
            else:
                yield value

    total = sum(others())
    return total + integers if integers else total


class _Aggregate(Reducer):
    """Yields one value for each key."""

    def exact(self, groups: Groups) -> Column | None:
        """Return partial results that can stand in for the values in any later step, if there are such."""
        return None

    @abstractmethod
    def of_values(self, values: Iterator[Any]) -> Any:
        """Return a group's result, in Python."""

    def of_groups(self, groups: Groups) -> Column | None:
        """Return all the groups' results at once, if that can be done."""
        return self.exact(groups)

    def combiner(self) -> Reducer:
        return _Partial(self)

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            if some.unfinished:
                pieces = map(self._condensed, grouping.pieces_of(some, groups))
                results = self._in_python(some, [chain.from_iterable(map(columns.to_python, pieces))])
            elif (quick := self.of_groups(some)) is not None:
                results = quick
            else:
                results = self._in_python(some, value_iterators(some))
            yield Batch(some.keys, results, some.keys)

    def _condensed(self, values: Column) -> Column:
        partial = self.exact(Groups(pa.nulls(1), np.array([0, len(values)]), values))
        return values if partial is None else partial

    def _in_python(self, groups: Groups, values: Iterable[Iterator[Any]]) -> Column:
        results: list[Any] = []
        try:
            for group in values:
                results.append(self.of_values(group))
        except USER_ERRORS as error:
            message = f"mloop.{type(self).__name__} cannot take these values: {explain(error)}"
            raise TaskError(
                message, place=f"key {keys.show(columns.item(groups.keys, len(results)))}"
            ) from error
        return columns.from_python(results)


class _Partial(Reducer):
    """An aggregate's combiner. It passes on the values that it cannot combine exactly."""

    def __init__(self, aggregate: _Aggregate) -> None:
        self._aggregate = aggregate

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            partial = self._aggregate.exact(some)
            yield some.records() if partial is None else Batch(some.keys, partial)


class Sum(_Aggregate):
    """Yields each key with the sum of its values."""

    def exact(self, groups: Groups) -> Column | None:
        # Floats are never combined: their sum depends on where the splits fall.
        return _integer_sums(groups.values, groups)

    def of_values(self, values: Iterator[Any]) -> Any:
        return _sum(values)

    def of_groups(self, groups: Groups) -> Column | None:
        if groups.values.type == columns.FLOAT:
            return pa.array(list(map(sum, value_iterators(groups))), columns.FLOAT)
        return self.exact(groups)


class Count(Sum):
    """Yields each key with the number of its values."""

    def prepare(self, batch: Batch) -> Batch:
        return Batch(batch.keys, _ones(len(batch)))


class Mean(_Aggregate):
    """Yields each key with the sum of its values divided by their number."""

    def prepare(self, batch: Batch) -> Batch:
        return Batch(batch.keys, columns.tuple_of([batch.values, _ones(len(batch))]))

    def exact(self, groups: Groups) -> Column | None:
        sums, counts = (_integer_sums(field, groups) for field in columns.fields(groups.values))
        return None if sums is None or counts is None else columns.tuple_of([sums, counts])

    def of_values(self, values: Iterator[Any]) -> Any:
        number = 0

        def totals() -> Iterator[Any]:
            nonlocal number
            for total, count in values:
                number += count
                yield total

        return _sum(totals()) / number

    def of_groups(self, groups: Groups) -> Column | None:
        totals, counts = (
            Sum().of_groups(Groups(groups.keys, groups.offsets, f)) for f in columns.fields(groups.values)
        )
        if totals is None or counts is None:
            return None
        pairs = zip(columns.to_python(totals), columns.to_python(counts), strict=True)
        return pa.array([total / count for total, count in pairs], columns.FLOAT)


def _totally_ordered(values: Column) -> bool:
    """Say whether a column's values all compare with each other, which NaN, sets and mixed types may not."""
    if columns.is_tuple(values):
        return all(map(_totally_ordered, columns.fields(values)))
    if values.type == columns.FLOAT:
        return not np.isnan(values.to_numpy()).any()
    return values.type in (columns.INT, columns.BOOL, columns.STR, columns.BYTES)


class Min(_Aggregate):
    """Yields each key with the first of its least values."""

    _ufunc: Any = np.minimum
    _builtin: Any = min

    def exact(self, groups: Groups) -> Column | None:
        if not _totally_ordered(groups.values):
            return None
        if groups.values.type in (columns.INT, columns.FLOAT):
            results = self._ufunc.reduceat(groups.values.to_numpy(), groups.offsets[:-1])
            # NumPy may pick either of 0.0 and -0.0.
            if groups.values.type == columns.INT or results.all():
                return cast(Column, pa.array(results, groups.values.type))
        return columns.from_frozen(list(map(self._builtin, value_iterators(groups))))

    def of_values(self, values: Iterator[Any]) -> Any:
        return self._builtin(values)


class Max(Min):
    """Yields each key with the first of its greatest values."""

    _ufunc = np.maximum
    _builtin = max
