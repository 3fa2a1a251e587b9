"""The table of atoms: the Python types that have a column type of their own, and that keys are made of.

One entry says how a type is converted, ordered and hashed. Nothing else in the core lists the types.
"""

from collections.abc import Callable
from types import NoneType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

if TYPE_CHECKING:
    Column: TypeAlias = pa.Array[Any]
else:
    Column = pa.Array
Rows: TypeAlias = NDArray[np.int64]
Proxy: TypeAlias = Rows | Column
"""What the core's kernels work on in place of a column: 64-bit integers, or a column of str or bytes."""


def _integers(column: Column) -> Rows:
    return column.to_numpy(zero_copy_only=False).astype(np.int64, copy=False)


def _objects(column: Column) -> list[Any]:
    # Several times quicker than `to_pylist`.
    return cast(list[Any], column.to_numpy(zero_copy_only=False).tolist())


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


class Atom(NamedTuple):
    python: type
    arrow: pa.DataType
    rank: int
    """Its place among unlike types. Types of one rank compare with each other."""
    exact: Callable[[Any], Any]
    """Turns an instance of a subclass into one of this very type."""
    ordered: Callable[[Column], Proxy]
    """Returns rows that order, and are equal, as the column's are."""
    hashed: Callable[[Column], Proxy]
    """Returns rows that are the same for equal keys, even of another type. They pick the partition."""
    to_python: Callable[[Column], list[Any]] = _objects


TABLE = (
    Atom(NoneType, pa.null(), 0, _same, _zeros, _zeros, _nones),
    Atom(bool, pa.bool_(), 1, _same, _integers, _integers),
    Atom(int, pa.int64(), 1, int.__int__, _integers, _integers),
    Atom(float, pa.float64(), 1, float.__float__, _floats_in_order, _floats_as_equal_integers),
    Atom(str, pa.large_string(), 2, str.__str__, _same, _same),
    Atom(bytes, pa.large_binary(), 3, bytes.__bytes__, _same, _same),
)
BY_PYTHON = {atom.python: atom for atom in TABLE}
_BY_ARROW = {atom.arrow.id: atom for atom in TABLE}


def of(column: Column) -> Atom:
    """Return the entry for a column that is no struct."""
    try:
        return _BY_ARROW[column.type.id]
    except KeyError:
        raise TypeError(f"the table of atoms has no entry for a column of {column.type}") from None
