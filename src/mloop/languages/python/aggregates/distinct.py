"""CountDistinct and Quantile, which take values as keys are taken, and sort them on disk if need be."""

import math
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import atoms, columns, context, grouping, keys, sort
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.spill import external_sort
from mloop.core.taking import take
from mloop.core.workload import uses_kernels
from mloop.languages.python.aggregates.base import Condensed, Preparing, offsets_of, one_group

# The task's own sort holds most of its memory meanwhile.
_MEMORY = 16 << 20


def _packed(groups: Groups, values: Column, in_order: bool) -> Rows | None:
    """Return one integer for each value and its group, which sorts several times as fast as the pair."""
    if not columns.is_atom(values):
        return None
    numbers = atoms.of(values).ordered(values)
    if not isinstance(numbers, np.ndarray):
        if in_order or not uses_kernels():
            return None
        from mloop.core.numbering import Numbering

        numbers = Numbering().number(values)[0]
    least = int(numbers.min())
    if (span := int(numbers.max()) - least + 1) * len(groups) >= 2**63:
        return None
    packed = np.repeat(np.arange(len(groups)) * span, groups.sizes)
    packed += numbers - least
    return packed


def _runs(groups: Groups, values: Column, in_order: bool) -> tuple[sort.Order, Rows]:
    """Bring the equal values of each group together, and count how many distinct ones each group has."""
    if (packed := _packed(groups, values, in_order)) is not None:
        order = sort.sort(pa.array(packed))
    else:
        numbers = pa.array(np.repeat(np.arange(len(groups)), groups.sizes))
        order = (sort.sort if in_order else sort.group)(columns.tuple_of([numbers, values]))
    return order, np.diff(order.offsets.searchsorted(groups.offsets))


def _numbers(counts: Column) -> Rows:
    numbers = np.ones(len(counts), np.int64)
    for rows, part in columns.variants(counts):
        if part.type != columns.NONE:
            numbers[rows] = part.to_numpy()
    return numbers


def _sorted(batches: Iterable[Batch]) -> Iterator[Groups]:
    task = context.task()
    return grouping.from_sorted(external_sort(batches, _MEMORY, task.scratch, task.statistics))


class OfKeys(Preparing):
    def states(self, batch: Batch) -> Column:
        try:
            return keys.from_column(batch.values)
        except keys.BadKey as error:
            raise self.refusal(f"it compares them as keys, but met {error}", batch.keys, error.row) from None


class CountDistinct(OfKeys):
    """Yields each key with the number of its values that differ from each other."""

    empty = 0

    def condense(self, groups: Groups) -> Condensed:
        (rows, offsets), sizes = _runs(groups, groups.values, in_order=False)
        return Condensed(take(groups.values, rows[offsets[:-1]]), sizes)

    def of_groups(self, groups: Groups) -> Column:
        if (packed := _packed(groups, groups.values, in_order=False)) is None:
            return pa.array(_runs(groups, groups.values, in_order=False)[1])
        packed.sort()
        are_new = np.append(True, packed[1:] != packed[:-1])
        return pa.array(np.add.reduceat(are_new, groups.offsets[:-1], dtype=np.int64))

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        distinct = (self.condense(one_group(key, piece)).values for piece in pieces)
        runs = _sorted(Batch(values, pa.nulls(len(values))) for values in distinct)
        return pa.array([sum(len(some) for some in runs if not some.continued)], columns.INT)


class Quantile(OfKeys):
    """Yields each key with the value that the share `q` of its values lies below. 0.5 gives the median.

    Between two numbers it interpolates, as NumPy and pandas do. Of two other values it takes the lower.
    """

    def __init__(self, q: float | Decimal | Fraction) -> None:
        if isinstance(q, bool) or not isinstance(q, int | float | Real | Decimal) or not 0 <= float(q) <= 1:
            raise Refused(f"mloop.Quantile takes a number from 0 to 1, such as 0.5 for the median, not {q!r}")
        # As it was written, so that 0.1 of eleven values is exactly the second.
        share = Fraction(str(q))
        self._share: int = share.numerator
        self._whole: int = share.denominator

    def states(self, batch: Batch) -> Column:
        """Each value travels with the number of times that it came. None is once, and takes no room."""
        return columns.tuple_of([super().states(batch), pa.nulls(len(batch))])

    def condense(self, groups: Groups) -> Condensed:
        values, counts = columns.fields(groups.values)
        (rows, offsets), sizes = _runs(groups, values, in_order=True)
        sums = np.add.reduceat(_numbers(counts)[rows], offsets[:-1])
        return Condensed(columns.tuple_of([values.take(rows[offsets[:-1]]), pa.array(sums)]), sizes)

    def _in_order(self, groups: Groups) -> tuple[Rows, Callable[[Rows], Column]]:
        """Sort each group. Return the ranks at which the groups start, and what finds the values at some."""
        values, counts = columns.fields(groups.values)
        is_plain = counts.type == columns.NONE and values.type == columns.INT
        if is_plain and (packed := _packed(groups, values, in_order=True)) is not None:
            # Sorting numbers is several times as fast as finding their order.
            added, ordered = packed - values.to_numpy(), np.sort(packed)
            return groups.offsets, lambda ranks: pa.array(ordered[ranks] - added[ranks])
        states, sizes = self.condense(groups)
        values, counts = columns.fields(states)
        ends = offsets_of(counts.to_numpy())
        return ends[offsets_of(sizes)], lambda ranks: values.take(ends.searchsorted(ranks, "right") - 1)

    def of_groups(self, groups: Groups) -> Column:
        bounds, at = self._in_order(groups)
        below, rests = zip(*map(self._position, np.diff(bounds).tolist()), strict=True)
        lower = bounds[:-1] + below
        ranks = (lower, lower + np.array(list(map(bool, rests))))
        sides = [columns.to_python(at(rank)) for rank in ranks]
        return columns.from_python(map(self._between, *sides, rests))

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        total = seen = 0

        def counted() -> Iterator[Batch]:
            nonlocal total
            for piece in pieces:
                values, counts = columns.fields(self.condense(one_group(key, piece)).values)
                total += int(counts.to_numpy().sum())
                yield Batch(values, counts)

        sides: list[Any] = []
        rest = 0
        # The sort has read everything before it yields anything.
        for runs in _sorted(counted()):
            below, rest = self._position(total)
            ends = seen + np.cumsum(runs.values.to_numpy())[runs.offsets[1:] - 1]
            for rank in (below, below + bool(rest)):
                if seen <= rank < ends[-1]:
                    sides.append(columns.item(runs.keys, int(ends.searchsorted(rank, "right"))))
            seen = int(ends[-1])
        return columns.from_python([self._between(sides[0], sides[1], rest)])

    def _position(self, count: int) -> tuple[int, int]:
        """Return how many values lie below the quantile, and how far it is towards the next one."""
        return divmod(self._share * (count - 1), self._whole)

    def _between(self, low: Any, high: Any, rest: int) -> Any:
        kinds = {type(low), type(high)}
        if not kinds <= {bool, int, float, Decimal}:
            return low
        if low == high:
            return float(low) if type(low) in (bool, int) and abs(low) <= 2**53 else low
        if Decimal in kinds:
            return (Decimal(low) * (self._whole - rest) + Decimal(high) * rest) / self._whole
        if low == -math.inf or high == math.inf:
            return low + high
        # Rounded once.
        (a, b), (c, d) = low.as_integer_ratio(), high.as_integer_ratio()
        return (a * d * (self._whole - rest) + c * b * rest) / (b * d * self._whole)
