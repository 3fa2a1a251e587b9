"""Copying many strings into a column, in native code that fetches them into the cache ahead."""

from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.native.machine import Context, load
from mloop.native.primitives import below, copy, fall_back, i64, prefetch
from mloop.native.routines import native

_AHEAD = 24
_ROUGH = 32


@native
def _measure(offsets: int, length: int, rows: int, count: int, starts: int, ends: int) -> None:
    size = 0
    for at in range(0, 8 * count, 8):
        if not below(i64[rows + at], length):
            fall_back()
        place = offsets + 8 * i64[rows + at]
        i64[starts + at] = i64[place]
        size += i64[place + 8] - i64[place]
        i64[ends + at + 8] = size


@native
def _copy(data: int, data_size: int, starts: int, ends: int, count: int, target: int) -> None:
    for at in range(0, 8 * count, 8):
        later = data + i64[starts + min(at + 8 * _AHEAD, 8 * count - 8)]
        prefetch(later)
        start, size = i64[starts + at], i64[ends + at + 8] - i64[ends + at]
        if size <= _ROUGH and start + _ROUGH <= data_size:
            prefetch(later + _ROUGH - 1)
            copy(target + i64[ends + at], data + start, _ROUGH)
        else:
            prefetch(later + 64)
            prefetch(later + size)
            copy(target + i64[ends + at], data + start, size)


def _copied(kind: pa.DataType, data: Any, starts: Rows, ends: Rows) -> Column:
    made, source = pa.allocate_buffer(int(ends[-1]) + _ROUGH), pa.py_buffer(data)
    given = source.address, source.size, starts.ctypes.data, ends.ctypes.data, len(starts), made.address
    load(_measure, _copy).call(Context(0), _copy, *given)
    return columns.from_buffers(kind, ends, made[: int(ends[-1])])


def strings(column: Column, rows: Rows) -> Column:
    """Return `column.take(rows)` for str or bytes."""
    _, offsets, data = cast(Any, column.buffers())
    rows = np.ascontiguousarray(rows, np.int64)
    starts, ends = np.empty(len(rows), np.int64), _offsets(len(rows))
    given = offsets.address + 8 * column.offset, len(column), rows.ctypes.data, len(rows)
    load(_measure, _copy).call(Context(0), _measure, *given, starts.ctypes.data, ends.ctypes.data)
    return _copied(column.type, data or b"", starts, ends)


def pieces(data: Any, starts: Rows, stops: Rows) -> Column:
    """Return the bytes of `data` from each start up to its stop."""
    sizes, ends = stops - starts, _offsets(len(starts))
    assert starts.min() >= 0 <= sizes.min() and stops.max() <= len(data), "a piece is not within the data"
    np.cumsum(sizes, out=ends[1:])
    return _copied(columns.BYTES, data, np.ascontiguousarray(starts, np.int64), ends)


def _offsets(count: int) -> Rows:
    """They outlive the call, so they are in Arrow's memory."""
    offsets = np.frombuffer(cast(Any, pa.allocate_buffer(8 * count + 8)), np.int64)
    offsets[0] = 0
    return offsets
