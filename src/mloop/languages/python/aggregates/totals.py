"""Running totals for each key, which spare a map task from keeping and grouping its values."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.core import columns, decimals
from mloop.core.columns import Column, Rows
from mloop.core.totals import Totals

Step = Callable[[Rows, int], None]
_FEW_PLACES = 6


def magnitude(numbers: Any) -> int:
    return max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))


def limb_bound(high: Rows) -> int:
    """Weigh decimals by their high halves. Sums that weigh under 2**63 overflow no limb and no column."""
    return max(2**32, 2 * magnitude(high) + 2)


class Running(Totals):
    @abstractmethod
    def step(self, values: Column) -> Step | None:
        """Return what adds the values, if any does. All fields of a tuple must agree before one is added."""

    def add(self, numbers: Rows, values: Column, keys: int) -> bool:
        if step := self.step(values):
            step(numbers, keys)
        return step is not None


class _OfNumbers(Running):
    def __init__(self, ufunc: Any) -> None:
        self._ufunc = ufunc
        self._type: pa.DataType | None = None
        self._totals: Any = np.empty(0, np.int64)

    @abstractmethod
    def _numbers(self, values: Column) -> tuple[Any, Any] | None:
        """Return the values as an array, and the total of none, unless a total might not be exact."""

    def step(self, values: Column) -> Step | None:
        if (self._type is not None and self._type != values.type) or not (found := self._numbers(values)):
            return None
        given, start = found

        def add(numbers: Rows, keys: int) -> None:
            if keys > len(old := self._totals):
                self._totals = np.full(2 * keys, start, given.dtype)
                self._totals[: len(old)] = old
            self._type = values.type
            self._ufunc.at(self._totals, numbers, given)

        return add

    def column(self, keys: int) -> Column:
        totals = self._totals[:keys].copy()
        if isinstance(self._type, pa.Decimal128Type):
            return decimals.from_coefficients(totals, self._type.scale)
        return pa.array(totals)  # type: ignore[no-any-return]

    @property
    def nbytes(self) -> int:
        return int(self._totals.nbytes)


def _integers(values: Column) -> Rows | None:
    if pa.types.is_decimal(values.type):
        return decimals.coefficients(values)
    return values.to_numpy() if values.type == columns.INT else None


class _ShortSums(_OfNumbers):
    def __init__(self) -> None:
        super().__init__(np.add)
        self._bound = 0

    def _numbers(self, values: Column) -> tuple[Any, Any] | None:
        given = values.to_numpy(False).astype(np.int64) if values.type == columns.BOOL else _integers(values)
        if given is None:
            return None
        self._bound += magnitude(given) * len(given)
        return (given, 0) if self._bound < 2**63 else None


class _LongSums(Running):
    """For decimals of many places, whose sums soon need more than 64 bits."""

    def __init__(self, kind: pa.Decimal128Type) -> None:
        self._type, self._bound = kind, 0
        self._limbs = Fields([_ShortSums() for _ in range(3)])

    def step(self, values: Column) -> Step | None:
        if values.type != self._type:
            return None
        limbs = decimals.limbs(values)
        self._bound += limb_bound(limbs[-1]) * len(values)
        return self._limbs.step(columns.tuple_of(list(map(pa.array, limbs)))) if self._bound < 2**63 else None

    def column(self, keys: int) -> Column:
        first, second, high = (limb.to_numpy() for limb in columns.fields(self._limbs.column(keys)))
        return decimals.from_limbs(first, second, high, self._type.scale)

    @property
    def nbytes(self) -> int:
        return self._limbs.nbytes


class Sums(Running):
    """The first values say which kind of sums it keeps."""

    def __init__(self) -> None:
        self._sums: Running | None = None

    def step(self, values: Column) -> Step | None:
        if self._sums is None:
            kind = values.type
            is_long = isinstance(kind, pa.Decimal128Type) and kind.scale > _FEW_PLACES
            self._sums = _LongSums(kind) if is_long else _ShortSums()
        return self._sums.step(values)

    def column(self, keys: int) -> Column:
        assert self._sums
        return self._sums.column(keys)

    @property
    def nbytes(self) -> int:
        return self._sums.nbytes if self._sums else 0


class Extremes(_OfNumbers):
    def _numbers(self, values: Column) -> tuple[Any, Any] | None:
        is_least = self._ufunc is np.minimum
        if values.type == columns.FLOAT:
            # Which NaN or which zero wins depends on their order.
            floats = values.to_numpy()
            is_plain = not np.isnan(floats).any() and floats.view(np.int64).min() != -(2**63)
            return (floats, np.inf if is_least else -np.inf) if is_plain else None
        given = _integers(values)
        return None if given is None else (given, 2**63 - 1 if is_least else -(2**63))


class Fields(Running):
    """For tuples, each of whose fields has totals of its own."""

    def __init__(self, parts: Sequence[Running]) -> None:
        self._parts = parts

    def step(self, values: Column) -> Step | None:
        if not columns.is_tuple(values) or values.type.num_fields != len(self._parts):
            return None
        found = [part.step(field) for part, field in zip(self._parts, columns.fields(values), strict=True)]
        steps = [step for step in found if step]

        def add(numbers: Rows, keys: int) -> None:
            for step in steps:
                step(numbers, keys)

        return add if len(steps) == len(found) else None

    def column(self, keys: int) -> Column:
        return columns.tuple_of([part.column(keys) for part in self._parts])

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts)
