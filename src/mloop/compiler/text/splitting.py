"""Cutting text into pieces, and joining pieces.

A list is a header of three words: its length, its capacity and the address of its items. An item is three
words too: an address, a size, and whether the text is known to be ASCII, which is called narrow.
"""

from mloop.compiler.text.strings import LEFT, RIGHT, find, is_ascii, rfind, space_at, strip
from mloop.compiler.text.unicode import decode, previous, width_of
from mloop.native.primitives import (
    allocate,
    fall_back,
    i64,
    mask_between,
    mask_equal,
    release,
    shift_right,
    trailing_zeros,
    u8,
)
from mloop.native.routines import native
from mloop.native.spans import copy_roughly

HEADER = ITEM = 24


@native(inline=True)
def begin(most: int) -> int:
    """Start a list of at most `most` items, and return the address of the first."""
    return allocate(HEADER + ITEM * most) + HEADER


@native(inline=True)
def add(item: int, start: int, end: int, narrow: bool) -> int:
    i64[item], i64[item + 8], i64[item + 16] = start, end - start, narrow
    return item + ITEM


@native(inline=True)
def header_of(items: int, end: int) -> int:
    header = items - HEADER
    i64[header] = i64[header + 8] = (end - items) // ITEM
    i64[header + 16] = items
    return header


@native(inline=True)
def finish(items: int, end: int) -> int:
    """Return the header of a list after which nothing was allocated, and give back its spare room."""
    release(end)
    return header_of(items, end)


@native(inline=False)
def _wide_spaces(start: int, at: int, size: int) -> int:
    """Return the mask of the 64 bytes from `at` on that belong to white space beyond ASCII."""
    found = 0
    if at > 0 and at < size and u8[start + at] & 0xC0 == 0x80:
        lead = previous(start + at)
        found = (1 << space_at(lead, True)) - 1 >> start + at - lead
    leads = mask_equal(start + at, 0xC2) | mask_between(start + at, 0xE1, 0xE3)
    while leads and trailing_zeros(leads) < size - at:
        index, leads = trailing_zeros(leads), leads & leads - 1
        found |= (1 << space_at(start + at + index, True)) - 1 << index
    return found


@native
def words(start: int, size: int, narrow: bool, text: bool) -> int:
    """`split()`"""
    items = item = begin(size // 2 + 1)
    narrow = narrow or not text or is_ascii(start, size)
    word, after_space = 0, 1
    for at in range(0, size + 1, 64):
        block = start + at
        spaces = mask_between(block, 9, 13) | mask_between(block, 28 if text else 32, 32)
        spaces |= -1 << size - at if size - at < 64 else 0
        if not narrow:
            spaces |= _wide_spaces(start, at, size)
        edges = spaces ^ (spaces << 1 | after_space)
        starts, ends = edges & ~spaces, edges & spaces
        if ends and not after_space:
            item, ends = add(item, word, block + trailing_zeros(ends), narrow), ends & ends - 1
        while ends:
            item = add(item, block + trailing_zeros(starts), block + trailing_zeros(ends), narrow)
            starts, ends = starts & starts - 1, ends & ends - 1
        word, after_space = block + trailing_zeros(starts) if starts else word, shift_right(spaces, 63)
    return finish(items, item)


@native
def at_byte(start: int, size: int, narrow: bool, byte: int) -> int:
    """`split(separator)` for a separator of one byte."""
    items = item = begin(size + 1)
    piece = start
    for at in range(0, size, 64):
        marks = mask_equal(start + at, byte) & ((1 << size - at) - 1 if size - at < 64 else -1)
        while marks:
            mark = start + at + trailing_zeros(marks)
            item, piece, marks = add(item, piece, mark, narrow), mark + 1, marks & marks - 1
    return finish(items, add(item, piece, start + size, narrow))


@native
def _reverse(items: int, end: int) -> None:
    while items < end - ITEM:
        end -= ITEM
        for word in range(0, ITEM, 8):
            i64[items + word], i64[end + word] = i64[end + word], i64[items + word]
        items += ITEM


@native
def at_separator(start: int, size: int, narrow: bool, part: int, part_size: int, cuts: int, side: int) -> int:
    """`split(part, cuts)` from the `LEFT`, or `rsplit` from the `RIGHT`."""
    if part_size == 0:
        fall_back()
    cuts = size if cuts < 0 else min(cuts, size)
    items = item = begin(cuts + 1)
    end = start + size
    for _ in range(cuts):
        at = (
            find(start, end - start, part, part_size)
            if side == LEFT
            else rfind(start, end - start, part, part_size)
        )
        if at < 0:
            break
        if side == LEFT:
            item, start = add(item, start, start + at, narrow), start + at + part_size
        else:
            item, end = add(item, start + at + part_size, end, narrow), start + at
    item = add(item, start, end, narrow)
    if side == RIGHT:
        _reverse(items, item)
    return finish(items, item)


@native(inline=False)
def some_words(start: int, size: int, narrow: bool, text: bool, cuts: int, side: int) -> int:
    """`split(None, cuts)` from the `LEFT`, or `rsplit` from the `RIGHT`."""
    items = item = begin(size // 2 + 1)
    while True:
        start, size = strip(start, size, side, text)
        if size == 0:
            break
        end = start + size
        if cuts == 0:
            item = add(item, start, end, narrow)
            break
        cuts -= cuts > 0
        if side == LEFT:
            at = start
            while at < end and space_at(at, text) == 0:
                at += width_of(u8[at]) if text else 1
            item, start, size = add(item, start, at, narrow), at, end - at
        else:
            at = end
            while at > start and space_at(previous(at) if text else at - 1, text) == 0:
                at = previous(at) if text else at - 1
            item, size = add(item, at, end, narrow), at - start
    if side == RIGHT:
        _reverse(items, item)
    return finish(items, item)


@native(inline=False)
def lines(start: int, size: int, narrow: bool, text: bool, keep_ends: bool) -> int:
    """`splitlines(keep_ends)`"""
    items = item = begin(size)
    at, end = start, start + size
    while at < end:
        code, width = u8[at], 1
        if text:
            code, width = decode(at)
        if code in b"\r\n" or (text and code in (11, 12, 28, 29, 30, 0x85, 0x2028, 0x2029)):
            width += code == ord("\r") and at + 1 < end and u8[at + 1] == ord("\n")
            item, start = add(item, start, at + width * keep_ends, narrow), at + width
        at += width
    return finish(items, add(item, start, end, narrow) if start < end else item)


@native(inline=False)
def join(between: int, between_size: int, header: int) -> tuple[int, int, bool]:
    """Return the joined text, and whether all the items were narrow."""
    items = i64[header + 16]
    end, total, narrow = items + ITEM * i64[header], 0, True
    for item in range(items, end, ITEM):
        total, narrow = total + i64[item + 8] + between_size, narrow & (u8[item + 16] != 0)
    made = target = allocate(total + 32)
    for item in range(items, end, ITEM):
        size = i64[item + 8]
        copy_roughly(target, i64[item], size)
        copy_roughly(target + size, between, between_size)
        target += size + between_size
    size = max(total - between_size, 0)
    release(made + size)
    return made, size, narrow
