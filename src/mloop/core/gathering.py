"""Copying many strings at once, in native code. Their data needs no padding."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.native.machine import Context, load
from mloop.native.primitives import below, copy, fall_back, i64, prefetch, u8
from mloop.native.routines import native

_AHEAD = 24
_ROUGH = 32


@native(inline=True)
def copy_within(target: int, source: int, size: int, limit: int) -> None:
    """Copy without reading from `limit` on. Up to 32 bytes after the target's end may be overwritten."""
    if size <= _ROUGH and source + _ROUGH <= limit:
        copy(target, source, _ROUGH)
    else:
        copy(target, source, size)


@native
def _measure(offsets: int, length: int, rows: int, count: int, starts: int, ends: int) -> None:
    size = 0
    for at in range(0, 8 * count, 8):
        prefetch(offsets + 8 * i64[rows + min(at + 16 * _AHEAD, 8 * count - 8)])
        if not below(i64[rows + at], length):
            fall_back()
        place = offsets + 8 * i64[rows + at]
        i64[starts + at] = i64[place]
        size += i64[place + 8] - i64[place]
        i64[ends + at + 8] = size


@native
def _copy(data: int, data_size: int, starts: int, ends: int, count: int, target: int) -> None:
    for at in range(0, 8 * count, 8):
        ahead = min(at + 8 * _AHEAD, 8 * count - 8)
        later, size = data + i64[starts + ahead], i64[ends + ahead + 8] - i64[ends + ahead]
        prefetch(later)
        prefetch(later + min(size, 64))
        prefetch(later + size)
        end = i64[ends + at]
        copy_within(target + end, data + i64[starts + at], i64[ends + at + 8] - end, data + data_size)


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
    offsets: Rows = columns.uncleared(count + 1)
    offsets[0] = 0
    return offsets


@native
def _join(parts: int, end: int, count: int, ends: int, target: int) -> None:
    """A part is its offsets, the step from one row's to the next, and the start and end of its data."""
    at = target
    for row in range(count):
        for part in range(parts, end, 32):
            place = i64[part] + i64[part + 8] * row
            text, size = i64[part + 16] + i64[place], i64[place + 8] - i64[place]
            copy_within(at, text, size, i64[part + 24])
            at += size
        i64[ends + 8 * row + 8] = at - target


def joined(parts: Sequence[Column | bytes], count: int) -> Column:
    """Join columns of `count` strings, and constants, row by row."""
    kept = [
        (np.array([0, len(part)]), np.frombuffer(part + bytes(_ROUGH), np.uint8))
        if isinstance(part, bytes)
        else columns.string_buffers(part)
        for part in parts
    ]
    described, size = np.empty((len(parts), 4), np.int64), 0
    for row, part, (offsets, data) in zip(described, parts, kept, strict=True):
        is_constant = isinstance(part, bytes)
        assert is_constant or len(part) == count
        row[:] = offsets.ctypes.data, 0 if is_constant else 8, data.ctypes.data, data.ctypes.data + len(data)
        size += int(offsets[-1]) * (count if is_constant else 1)
    ends, made, start = _offsets(count), pa.allocate_buffer(size + _ROUGH), described.ctypes.data
    load(_join).call(
        Context(0), _join, start, start + described.nbytes, count, ends.ctypes.data, made.address
    )
    return columns.from_buffers(columns.BYTES, ends, made[:size])


@native(inline=True)
def word_at(data: int, data_size: int, start: int, size: int) -> int:
    """Return from 0 to 8 bytes as a little-endian number."""
    word = 0
    if below(start, data_size) and start + 8 <= data_size:
        word = i64[data + start]
    elif below(start, data_size):
        for last in range(data_size - 1, start - 1, -1):
            word = word << 8 | u8[data + last]
    return word & ~(-1 << 4 * size << 4 * size)


@native
def _words(data: int, data_size: int, starts: int, lengths: int, count: int, target: int) -> None:
    for at in range(0, 8 * count, 8):
        i64[target + at] = word_at(data, data_size, i64[starts + at], max(0, min(i64[lengths + at], 8)))


def words(data: NDArray[np.uint8], starts: Rows, lengths: Rows) -> NDArray[np.uint64]:
    """Return up to 8 of `lengths` bytes at each of `starts`, as little-endian numbers."""
    starts, lengths = np.ascontiguousarray(starts), np.ascontiguousarray(lengths)
    made = np.empty(len(starts), np.uint64)
    given = data.ctypes.data, len(data), starts.ctypes.data, lengths.ctypes.data, len(made), made.ctypes.data
    load(_words).call(Context(0), _words, *given)
    return made
