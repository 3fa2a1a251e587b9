"""Arrow arrays without nulls, and the buffers under them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.base import without_pandas

if TYPE_CHECKING:
    Column: TypeAlias = pa.Array[Any]
else:
    Column = pa.Array
Rows: TypeAlias = NDArray[np.int64]
Pieces: TypeAlias = list[tuple[Rows, Column]]
"""Columns, each with the rows at which it belongs in a longer one."""

BYTES = pa.large_binary()
STR = pa.large_string()
INT = pa.int64()
FLOAT = pa.float64()
BOOL = pa.bool_()
NONE = pa.null()


def string_buffers(column: Column) -> tuple[Rows, NDArray[np.uint8]]:
    """Return the offsets of a str or bytes column, from 0, and the bytes that they index."""
    buffers: list[Any] = column.buffers()
    _, offset_buffer, data_buffer = buffers
    offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)[column.offset :][: len(column) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, data


def from_buffers(kind: pa.DataType, offsets: Any, data: Any) -> Column:
    """The inverse of `string_buffers`. Nothing is copied or validated."""
    buffers: list[Any] = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return cast(Column, pa.Array.from_buffers(kind, len(offsets) - 1, buffers))


def uncleared(count: int, kind: Any = np.int64) -> Any:
    """Like `np.empty`, in Arrow's memory, whose pool spares the cost of fresh pages."""
    return np.frombuffer(cast(Any, pa.allocate_buffer(count * np.dtype(kind).itemsize)), kind)


def counts(column: Column) -> Rows:
    """Return the days or microseconds of a column of dates, times or durations."""
    return column.view(pa.int32() if column.type.bit_width == 32 else INT).to_numpy().astype(np.int64)


def objects(column: Column) -> list[Any]:
    if column.type in (STR, INT, FLOAT, BYTES, BOOL) and without_pandas.is_worth_avoiding(len(column)):
        return column.to_pylist()
    # Up to several times quicker, but it makes Arrow look for pandas.
    return cast(list[Any], column.to_numpy(zero_copy_only=False).tolist())


def shared_objects(column: Column, convert: Callable[[Column], list[Any]] = objects) -> list[Any]:
    """Convert values that are slow to make and often repeat, such as days and prices, once each."""
    if len(column) < 256:
        return convert(column)
    encoded = column.dictionary_encode()
    distinct = convert(encoded.dictionary)
    if len(distinct) == len(column):
        return distinct
    return cast(
        list[Any], np.fromiter(distinct, object, len(distinct)).take(encoded.indices.to_numpy()).tolist()
    )
