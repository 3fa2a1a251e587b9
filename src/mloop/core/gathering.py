"""Copying chosen rows of a column of strings, in native code that fetches them into the cache ahead."""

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
def _measure(offsets: int, length: int, rows: int, count: int, starts: int, ends: int) -> int:
    size = i64[ends] = 0
    for at in range(0, 8 * count, 8):
        if not below(i64[rows + at], length):
            fall_back()
        place = offsets + 8 * i64[rows + at]
        i64[starts + at] = i64[place]
        size += i64[place + 8] - i64[place]
        i64[ends + at + 8] = size
    return size


@native
def _copy(data: int, data_size: int, starts: int, ends: int, count: int, target: int) -> None:
    for at in range(0, 8 * count, 8):
        later = data + i64[starts + at + 8 * _AHEAD]
        prefetch(later)
        start, size = i64[starts + at], i64[ends + at + 8] - i64[ends + at]
        if size <= _ROUGH and start + _ROUGH <= data_size:
            prefetch(later + _ROUGH - 1)
            copy(target + i64[ends + at], data + start, _ROUGH)
        else:
            prefetch(later + 64)
            prefetch(later + size)
            copy(target + i64[ends + at], data + start, size)


def strings(column: Column, rows: Rows) -> Column:
    """Return `column.take(rows)` for str or bytes. There must be some rows."""
    program, context, count = load(_measure, _copy), Context(0), len(rows)
    _, offsets, data = cast(Any, column.buffers())
    rows, starts = np.ascontiguousarray(rows, np.int64), np.zeros(count + _AHEAD, np.int64)
    ends = pa.allocate_buffer(8 * count + 8)
    given = offsets.address + 8 * column.offset, len(column), rows.ctypes.data, count
    size = program.call(context, _measure, *given, starts.ctypes.data, ends.address)
    made = pa.allocate_buffer(size + _ROUGH)
    if size:
        program.call(
            context, _copy, data.address, data.size, starts.ctypes.data, ends.address, count, made.address
        )
    return columns.from_buffers(column.type, np.frombuffer(cast(Any, ends), np.int64), made[:size])
