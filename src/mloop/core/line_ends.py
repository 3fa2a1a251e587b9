"""Finding where lines and fields end, in native code."""

from typing import Any

import numpy as np

from mloop.core.columns import Rows
from mloop.native.machine import Context, load
from mloop.native.primitives import count_ones, i64, mask_equal, trailing_zeros, u8
from mloop.native.routines import native


@native
def _starts(data: int, size: int, found: int, room: int, mark: int, lone: int) -> int:
    """List the offset after each end before the last byte. Return their number, or -1 if over `room`.

    An end is the byte `mark`, or the byte `lone` where `mark` does not follow.
    """
    count = at = 0
    # The data has no padding, so its last bytes are looked at one by one.
    while at + 65 < size:
        ends = mask_equal(data + at, mark) | mask_equal(data + at, lone) & ~mask_equal(data + at + 1, mark)
        if count + 128 > room:
            return -1
        place = found + 8 * count
        count += count_ones(ends)
        while True:
            # Some too many, which the next will overwrite, cost less than a branch that is guessed wrong.
            i64[place] = at + 1 + trailing_zeros(ends)
            ends &= ends - 1
            i64[place + 8] = at + 1 + trailing_zeros(ends)
            ends &= ends - 1
            i64[place + 16] = at + 1 + trailing_zeros(ends)
            ends &= ends - 1
            place += 24
            if ends == 0:
                break
        at += 64
    for last in range(data + at, data + size - 1):
        if u8[last] == mark or (u8[last] == lone and u8[last + 1] != mark):
            i64[found + 8 * count] = last + 1 - data
            count += 1
    return count


def bounds(data: Any, mark: int = 10, lone: int = 13) -> Rows:
    """Return the offset at which each line starts, and then the length of `data`, which is not empty."""
    address, count = np.frombuffer(data, np.uint8).ctypes.data, -1
    rooms = [len(data) + 256, len(data) // 12 + 256]
    while count < 0:
        found = np.empty((room := rooms.pop()) + 8, np.int64)
        given = address, len(data), found.ctypes.data + 8, room, mark, lone
        count = load(_starts).call(Context(0), _starts, *given)
    found[0], found[count + 1] = 0, len(data)
    return found[: count + 2]
