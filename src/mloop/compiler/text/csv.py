"""One line of CSV, as `csv.reader` reads it with its default dialect."""

from mloop.native.primitives import allocate, fall_back, i64, mask_equal, release, trailing_zeros, u8
from mloop.native.routines import native

FIELD_LIMIT = 1 << 17
"""Python's default for `csv.field_size_limit`."""


@native(inline=True)
def _marks(at: int, delimiter: int) -> int:
    return mask_equal(at, delimiter) | mask_equal(at, ord("\n")) | mask_equal(at, ord("\r"))


@native(inline=False)
def _unquote(at: int, end: int, target: int) -> tuple[int, int]:
    """Copy the quoted field that opens at `at`. Return the address after it, and the copy's size."""
    size = 0
    while True:
        at += 1
        if at >= end:
            fall_back()
        if u8[at] == ord('"'):
            at += 1
            if at == end or u8[at] != ord('"'):
                return at, size
        u8[target + size], size = u8[at], size + 1


@native(inline=False)
def fields(line: int, size: int, delimiter: int) -> tuple[int, int]:
    """Return the address and number of the fields, each of which is an address and a size.

    The delimiter is an ASCII character other than a quote or a line end. Falls back on a quote that is left
    open or followed by text, and on a line end before the last field's end.
    """
    while size > 0 and u8[line + size - 1] in b"\r\n":
        size -= 1
    if size > FIELD_LIMIT:
        fall_back()
    copies = allocate(size)
    items = item = allocate(16 * (size + 1))
    start, end, block = line, line + size, line
    marks = _marks(block, delimiter)
    while start <= end and size > 0:
        if start < end and u8[start] == ord('"'):
            stop, copied = _unquote(start, end, copies)
            i64[item], i64[item + 8] = copies, copied
            copies, block, marks = copies + copied, stop, _marks(stop, delimiter)
        else:
            while marks == 0 and block + 64 < end:
                block += 64
                marks = _marks(block, delimiter)
            stop = min(block + trailing_zeros(marks), end)
            i64[item], i64[item + 8] = start, stop - start
        if stop < end and u8[stop] != delimiter:
            fall_back()
        start, item, marks = stop + 1, item + 16, marks & marks - 1
    release(item)
    return items, item - items >> 4
