"""Sum, Count and Mean."""

import decimal
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import chain, starmap
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base.limits import DECIMAL_PLACES
from mloop.core import arrays, columns, context, decimals, times
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.vectors import Vectors
from mloop.languages.python.aggregates.base import Aggregate, Condensed, Preparing, one_group, without_nones
from mloop.languages.python.aggregates.totals import Fields, Running, Sums, limb_bound, magnitude
from mloop.languages.python.records import value_iterators

_UNROUNDED = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_USUAL_PRECISION = 28


def _ones(length: int) -> Column:
    return pa.array(np.ones(length, np.int64))


def _is_integer_array(value: Any) -> bool:
    if type(value) is not np.ndarray:
        return False
    return value.dtype.kind in "biu" or (value.dtype == object and set(map(type, value.flat)) == {int})


class _ArraySum:
    """Adds arrays of integers as int64, or as Python's integers while a sum might not fit in that."""

    def __init__(self) -> None:
        self._total: Any = np.int64(0)
        self._bound = 0

    def add(self, array: Any) -> None:
        self._bound += 1 << 8 * array.itemsize if array.itemsize < 8 else magnitude(array)
        if self._bound < 2**63:
            self._total = self._total + array.astype(np.int64, copy=False)
        else:
            self._total = np.asarray(self._total).astype(object) + array.astype(object)

    def total(self) -> Any:
        total = np.asarray(self._total)
        return total.astype(np.int64, copy=False) if magnitude(total) < 2**63 else total


def _sum(values: Iterable[Any]) -> Any:
    """Add as `sum` does, but what adds exactly apart: combining adds that early, which must not show."""
    integers = count = 0
    exact: dict[type, Any] = {}
    of_arrays = _ArraySum()

    def others() -> Iterator[Any]:
        nonlocal integers, count
        for value in values:
            kind = type(value)
            if kind is int or kind is bool:
                integers += value
            elif kind is float:
                count += 1
                yield value
            elif kind is decimal.Decimal:
                exact[kind] = _UNROUNDED.add(exact.get(kind, 0), value)
            elif isinstance(value, timedelta | np.timedelta64):
                exact[timedelta] = exact[timedelta] + value if timedelta in exact else value
            elif isinstance(value, np.integer | np.bool_):
                # These would wrap around.
                integers += int(value)
            elif _is_integer_array(value):
                of_arrays.add(value)
                exact[kind] = None
            else:
                count += 1
                dtype = getattr(value, "dtype", None)
                is_narrow = getattr(dtype, "kind", "f") in "biu" and getattr(dtype, "itemsize", 8) < 8
                # A Series or a masked array would wrap around too.
                yield (
                    value.astype(np.int64 if isinstance(dtype, np.dtype) else "Int64") if is_narrow else value
                )

    parts = [sum(others())][:count]
    if np.ndarray in exact:
        of_arrays.add(np.array(integers, object))
        exact[np.ndarray], integers = of_arrays.total(), 0
    elif decimal.Decimal in exact:
        exact[decimal.Decimal], integers = _UNROUNDED.add(exact[decimal.Decimal], integers), 0
    parts += [*exact.values(), *([integers] if integers else [])]
    return sum(parts[1:], parts[0]) if parts else 0


def _added(numbers: Rows | None, groups: Groups, limit: int = 2**63) -> Rows | None:
    if numbers is None or magnitude(numbers) * int(groups.sizes.max()) >= limit:
        return None
    return np.add.reduceat(numbers, groups.offsets[:-1])


def _vector_sums(groups: Groups, kinds: str) -> Column | None:
    """Add arrays of one shape, if their type is of one of NumPy's `kinds`. Floats are added in order."""
    vectors = Vectors.of(groups.values)
    if vectors is None or vectors.matrix.dtype.kind not in kinds:
        return None
    matrix, width = vectors.matrix, vectors.matrix.shape[1]
    if matrix.dtype.kind == "f":
        sums = np.zeros((len(groups), width), matrix.dtype)
        places = np.repeat(np.arange(sums.size).reshape(sums.shape), groups.sizes, 0)
        np.add.at(sums.reshape(-1), places.reshape(-1), matrix.reshape(-1))
    elif magnitude(matrix) * int(groups.sizes.max()) < 2**63:
        sums = np.add.reduceat(matrix, groups.offsets[:-1], dtype=np.int64)
    else:
        return None
    return Vectors(sums, vectors.shape).column()


def _folded(
    key: Column, pieces: Iterator[Column], add: Callable[[Groups], Column | None]
) -> Iterator[Column]:
    """Put one total in place of a group's first pieces, for as long as `add` can make it."""
    held: list[Column] = []
    for piece in pieces:
        if (total := add(one_group(key, columns.concat([*held, piece])))) is None:
            return chain(held, [piece], pieces)
        held = [total]
    return iter(held)


def _adds_exactly(column: Column) -> bool:
    if columns.is_mixed(column):
        return all(_adds_exactly(part) for _, part in columns.variants(column))
    if column.type != columns.PICKLED:
        return column.type in (columns.INT, columns.BOOL) or pa.types.is_decimal(column.type)
    # The first value nearly always settles it, and saves loading the others.
    found = (value for part in (column[:1], column[1:]) for value in columns.to_python(part))
    return all(type(value) in (int, decimal.Decimal) or _is_integer_array(value) for value in found)


def _sums_of_scales(groups: Groups) -> Column | None:
    """Add decimals of several scales. Each sum has the greatest of its own."""
    pieces = columns.variants(groups.values)
    if not all(pa.types.is_decimal(part.type) for _, part in pieces):
        return None
    finest = max(decimals.scale_of(part) for _, part in pieces)
    numbers, scales = np.empty((2, len(groups.values)), np.int64)
    for rows, part in pieces:
        found, factor = decimals.coefficients(part), 10 ** (finest - decimals.scale_of(part))
        if found is None or max(1, magnitude(found)) * factor >= 2**63:
            return None
        numbers[rows], scales[rows] = found * factor, decimals.scale_of(part)
    if (sums := _added(numbers, groups)) is None:
        return None
    scales = np.maximum.reduceat(scales, groups.offsets[:-1])
    sums //= 10 ** (finest - scales)
    chosen = {scale: np.flatnonzero(scales == scale) for scale in np.unique(scales).tolist()}
    made = [(rows, decimals.from_coefficients(sums[rows], scale)) for scale, rows in chosen.items()]
    return columns.assemble(made, len(groups))


def _exact_sums(groups: Groups) -> Column | None:
    """Return each group's sum, unless it depends on the order of adding, as that of floats does."""
    values, kind = groups.values, groups.values.type
    if kind in (columns.INT, columns.BOOL):
        if (sums := _added(values.to_numpy(False).astype(np.int64, copy=False), groups)) is not None:
            return pa.array(sums)
    elif pa.types.is_decimal(kind):
        if (sums := _added(decimals.coefficients(values), groups)) is not None:
            return decimals.from_coefficients(sums, decimals.scale_of(values))
        limbs = decimals.limbs(values)
        if limb_bound(limbs[-1]) * int(groups.sizes.max()) < 2**63:
            first, second, high = (np.add.reduceat(limb, groups.offsets[:-1]) for limb in limbs)
            return decimals.from_limbs(first, second, high, decimals.scale_of(values))
    elif kind == times.DURATION:
        sums = _added(arrays.counts(values), groups, times.LONGEST // times.MICROSECOND)
        return None if sums is None else pa.array(sums).view(kind)
    elif columns.is_mixed(values) and (found := _sums_of_scales(groups)) is not None:
        return found
    if (found := _vector_sums(groups, "biu")) is not None:
        return found
    if not _adds_exactly(values):
        return None
    try:
        return columns.from_python(map(_sum, value_iterators(groups)))
    except (ValueError, TypeError, ArithmeticError):
        return None  # Such as arrays of unlike shapes. The reducer meets the same error, and names the key.


def _sums(groups: Groups) -> Column | None:
    if groups.values.type == columns.FLOAT:
        return pa.array(list(map(sum, value_iterators(groups))), columns.FLOAT)
    if columns.is_mixed(groups.values):
        return _sums_of_scales(groups)
    return _exact_sums(groups) if columns.is_atom(groups.values) else _vector_sums(groups, "biuf")


class Sum(Aggregate):
    """Yields each key with the sum of its values."""

    def condense(self, groups: Groups) -> Condensed | None:
        return Condensed.one_each(_exact_sums(groups))

    def running(self) -> Running:
        return Sums()

    def of_groups(self, groups: Groups) -> Column | None:
        return _sums(groups)

    def of_values(self, values: Iterator[Any]) -> Any:
        return _sum(values)

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        return super().of_pieces(key, _folded(key, pieces, lambda groups: _vector_sums(groups, "f")))


class Count(Preparing, Sum):
    """Yields each key with the number of its values that are not None."""

    empty = 0

    def prepared(self, batch: Batch) -> Column:
        # A table's rows need no converting to be counted.
        values = columns.fields(batch.values)[0] if columns.is_arrow(batch.values) else None
        present = without_nones(batch.values)[1] if values is None else values.is_valid().to_numpy(False)
        return _ones(len(batch)) if present is None else pa.array(present.astype(np.int64))

    def prepare(self, batch: Batch) -> Batch:
        if batch.values.type == columns.NONE and context.in_task():
            context.task().statistics["uncounted_records"] += len(batch)
        return super().prepare(batch)


def _totals_and_counts(groups: Groups) -> list[Groups]:
    return [Groups(groups.keys, groups.offsets, without_nones(f)[0]) for f in columns.fields(groups.values)]


def _divided(total: Any, count: int) -> Any:
    """Decimals keep the places that a table holds, unless they have more or the user asked for more digits.

    Python would give a third of 10 as many as 27, and the job would fail at the very end, in its writer.
    """
    mean = total / count
    if type(mean) is not decimal.Decimal or not mean.is_finite():
        return mean
    own, last = decimal.getcontext(), min(-DECIMAL_PLACES, total.as_tuple().exponent)
    if own.prec > _USUAL_PRECISION or cast(int, mean.as_tuple().exponent) >= last:
        return mean
    # After this way of rounding, a second one gives what it would for the exact quotient.
    with decimal.localcontext(rounding=decimal.ROUND_05UP):
        mean = total / count
    return mean.quantize(decimal.Decimal((0, (1,), last)))


class Mean(Preparing):
    """Yields each key with the sum of its values divided by their number."""

    def states(self, batch: Batch) -> Column:
        return columns.tuple_of([batch.values, _ones(len(batch))])

    def condense(self, groups: Groups) -> Condensed | None:
        if not columns.is_tuple(groups.values):
            return None
        sums, counts = map(_exact_sums, _totals_and_counts(groups))
        return Condensed.one_each(
            None if sums is None or counts is None else columns.tuple_of([sums, counts])
        )

    def running(self) -> Running:
        return Fields([Sums(), Sums()])

    def of_groups(self, groups: Groups) -> Column | None:
        if not columns.is_tuple(groups.values):
            return None
        totals, counts = map(_sums, _totals_and_counts(groups))
        if totals is None or counts is None:
            return None
        pairs = zip(columns.to_python(totals), columns.to_python(counts), strict=True)
        return columns.from_python(starmap(_divided, pairs))

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        def add(groups: Groups) -> Column | None:
            if not columns.is_tuple(groups.values):
                return None
            totals, counts = _totals_and_counts(groups)
            sums = _vector_sums(totals, "f")
            numbers = None if sums is None else _exact_sums(counts)
            return None if sums is None or numbers is None else columns.tuple_of([sums, numbers])

        return super().of_pieces(key, _folded(key, pieces, add))

    def of_values(self, values: Iterator[Any]) -> Any:
        number = 0

        def totals() -> Iterator[Any]:
            nonlocal number
            for total, count in values:
                number += count
                yield total

        total = _sum(totals())
        return _divided(total, number)
