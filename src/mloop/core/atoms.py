"""The table of atoms: the Python types that have a column type of their own, and that keys are made of.

One entry says how a type is converted, ordered and hashed. Nothing else in the core lists the types.
"""

import sys
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple, TypeAlias, cast
from uuid import UUID

import numpy as np
import pyarrow as pa

from mloop.core import arrays, decimals, times
from mloop.core.arrays import Column, Pieces, Rows

Proxy: TypeAlias = Rows | Column
"""What the core's kernels work on in place of a column: 64-bit integers, or a column of str or bytes."""

_INT64 = range(-(2**63), 2**63)


def _integers(column: Column) -> Rows:
    return column.to_numpy(zero_copy_only=False).astype(np.int64, copy=False)


def _same(given: Any) -> Any:
    return given


def _zeros(column: Column) -> Rows:
    return np.zeros(len(column), np.int64)


def _nones(column: Column) -> list[Any]:
    return [None] * len(column)


def _floats_in_order(column: Column) -> Rows:
    # Adding zero turns -0.0 into 0.0. Negative floats order in reverse as bits.
    bits = (column.to_numpy() + 0.0).view(np.int64)
    return cast(Rows, bits ^ ((bits >> 63) & np.iinfo(np.int64).max))


def _floats_as_equal_integers(column: Column) -> Rows:
    numbers = column.to_numpy()
    whole = (np.floor(numbers) == numbers) & (numbers >= -(2.0**63)) & (numbers < 2.0**63)
    return np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))


def _decimals_as_equal_integers(column: Column) -> Rows | None:
    floats = decimals.nearest_floats(column)
    return None if floats is None else _floats_as_equal_integers(floats)


def _integer_stand_in(number: int) -> int | float | bytes:
    if number in _INT64:
        return number
    is_float = abs(number) <= sys.float_info.max and float(number) == number
    return float(number) if is_float else hex(number).encode()


def _decimal_stand_in(number: Decimal) -> int | float | bytes:
    is_whole = number.is_finite() and number == number.to_integral_value()
    return _integer_stand_in(int(number)) if is_whole else float(number)


def _as_bytes(column: Column) -> Column:
    return column.cast(arrays.BYTES)


def _uuids_from_python(values: Sequence[UUID]) -> Pieces:
    return [(np.arange(len(values)), pa.array([value.int.to_bytes(16) for value in values], pa.binary(16)))]


class Atom(NamedTuple):
    python: type
    arrow: pa.DataType
    """Decimals vary in their scale, and datetimes in their zone."""
    rank: int
    """Its place among unlike types. Types of one rank compare with each other."""
    exact: Callable[[Any], Any]
    """Turns an instance of a subclass into one of this very type, or raises `ValueError`."""
    ordered: Callable[[Column], Proxy]
    """Returns rows that order, and are equal, as the column's are."""
    hashed: Callable[[Column], Proxy | None]
    """Returns rows that are the same for equal keys, even of another type. They pick the partition.

    None leaves the column to `stand_in`.
    """
    to_python: Callable[[Column], list[Any]] = arrays.objects
    from_python: Callable[[Sequence[Any]], Pieces] | None = None
    """Returns columns for the values that fit one. Without it, Arrow converts them all."""
    stand_in: Callable[[Any], Any] = _same
    """Does what `hashed` does for one key, giving an atom that Arrow converts."""
    comparable: Callable[[Any], Any] | None = None
    """Returns what to compare in place of a key, where Python's own order has gaps."""


TABLE = (
    Atom(NoneType, arrays.NONE, 0, _same, _zeros, _zeros, _nones),
    Atom(bool, arrays.BOOL, 1, _same, _integers, _integers),
    Atom(int, arrays.INT, 1, int.__int__, _integers, _integers, stand_in=_integer_stand_in),
    Atom(float, arrays.FLOAT, 1, float.__float__, _floats_in_order, _floats_as_equal_integers),
    Atom(
        Decimal,
        pa.decimal128(decimals.DIGITS, 0),
        1,
        Decimal,
        decimals.in_order,
        _decimals_as_equal_integers,
        decimals.to_python,
        decimals.from_python,
        _decimal_stand_in,
    ),
    Atom(str, arrays.STR, 2, str.__str__, _same, _same, stand_in=lambda s: s.encode(errors="surrogatepass")),
    Atom(bytes, arrays.BYTES, 3, bytes.__bytes__, _same, _same),
    Atom(
        date,
        pa.date32(),
        4,
        lambda day: date(day.year, day.month, day.day),
        arrays.counts,
        arrays.counts,
        arrays.shared_objects,
    ),
    Atom(
        datetime,
        times.NAIVE,
        5,
        times.exact_datetime,
        arrays.counts,
        arrays.counts,
        times.datetimes_to_python,
        times.datetimes_from_python,
        lambda moment: times.comparable_datetime(moment)[1],
        times.comparable_datetime,
    ),
    Atom(
        time,
        times.TIME,
        6,
        times.exact_time,
        arrays.counts,
        arrays.counts,
        from_python=times.times_from_python,
        stand_in=lambda value: times.comparable_time(value)[1],
        comparable=times.comparable_time,
    ),
    Atom(
        timedelta,
        times.DURATION,
        7,
        times.exact_duration,
        arrays.counts,
        arrays.counts,
        from_python=times.durations_from_python,
        stand_in=lambda value: _integer_stand_in(value // times.MICROSECOND),
    ),
    Atom(
        UUID,
        pa.binary(16),
        8,
        lambda value: UUID(int=value.int),
        _as_bytes,
        _as_bytes,
        lambda column: [UUID(bytes=data) for data in arrays.objects(column)],
        _uuids_from_python,
    ),
)
BY_PYTHON = {atom.python: atom for atom in TABLE}
_BY_ARROW = {atom.arrow.id: atom for atom in TABLE}


def of(column: Column) -> Atom:
    """Return the entry for a column that is no struct."""
    try:
        return _BY_ARROW[column.type.id]
    except KeyError:
        raise TypeError(f"the table of atoms has no entry for a column of {column.type}") from None
