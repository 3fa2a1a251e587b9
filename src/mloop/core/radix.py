"""Sorting strings in native code, by a stable radix sort from the first byte on.

An item is a word and a row. The word has seven of the string's bytes, the first one highest, and then how
many are left from there, up to 8. So "a" comes before "a\\0", and only equal words that end in 8 need more.
"""

import numpy as np
from numpy.typing import NDArray

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.gathering import word_at
from mloop.native.machine import Context, load
from mloop.native.primitives import (
    below,
    copy,
    fill,
    i64,
    leading_zeros,
    prefetch,
    shift_right,
    stack,
    swap_bytes,
    u8,
)
from mloop.native.routines import native

_ITEM, _WIDTH, _GOES_ON = 16, 7, 8
_AHEAD = 8 * _ITEM
_FEW = 24 * _ITEM
_MOST_BITS = 13
# A late item can make the search for shared words useless, round after round, so it goes only so far.
_MOST_SKIPPED = 128


@native(inline=True)
def _offset(offsets: int, data: int, depth: int, item: int, end: int) -> int:
    """Return the address of an item's offset, and fetch those and the bytes of later ones into the cache."""
    prefetch(offsets + 8 * i64[min(item + 2 * _AHEAD, end - _ITEM) + 8])
    prefetch(data + depth + i64[offsets + 8 * i64[min(item + _AHEAD, end - _ITEM) + 8]])
    return offsets + 8 * i64[item + 8]


@native(inline=True)
def _deepen(offsets: int, data: int, data_size: int, depth: int, start: int, end: int) -> int:
    """Give the items their next words, after some more whole words that all share. Return their depth."""
    place = offsets + 8 * i64[start + 8]
    first, shared = data + i64[place], min(i64[place + 8] - i64[place], depth + _MOST_SKIPPED)
    for item in range(start + _ITEM, end, _ITEM):
        place, at = _offset(offsets, data, depth, item, end), depth
        shared = min(shared, i64[place + 8] - i64[place])
        while at + 8 <= shared and i64[first + at] == i64[data + i64[place] + at]:
            at += 8
        shared = at
        if shared == depth:
            break
    for item in range(start, end, _ITEM):
        place = _offset(offsets, data, shared, item, end)
        left = i64[place + 8] - i64[place] - shared
        word = word_at(data, data_size, i64[place] + shared, min(left, _WIDTH))
        i64[item] = swap_bytes(word) | min(left, _GOES_ON)
    return shared


@native(inline=True)
def _insert(start: int, end: int) -> None:
    for item in range(start + _ITEM, end, _ITEM):
        word, row, at = i64[item], i64[item + 8], item
        while at > start and below(word, i64[at - _ITEM]):
            copy(at, at - _ITEM, _ITEM)
            at -= _ITEM
        i64[at], i64[at + 8] = word, row


@native(inline=True)
def _distribute(start: int, end: int, differing: int, spare: int) -> int:
    """Order the items by the highest bits that differ. Return the place of the lowest of those."""
    places, bits = stack(8 << _MOST_BITS), min(_MOST_BITS, 64 - leading_zeros((end - start) >> 4))
    shift, mask = max(0, 64 - leading_zeros(differing) - bits), (1 << bits) - 1
    fill(places, 0, 8 << bits)
    for item in range(start, end, _ITEM):
        i64[places + 8 * (shift_right(i64[item], shift) & mask)] += _ITEM
    at = spare
    for place in range(places, places + (8 << bits), 8):
        size = i64[place]
        i64[place] = at
        at += size
    for item in range(start, end, _ITEM):
        place = places + 8 * (shift_right(i64[item], shift) & mask)
        copy(i64[place], item, _ITEM)
        i64[place] += _ITEM
    copy(start, spare, end - start)
    return shift


@native
def _sort(offsets: int, data: int, data_size: int, rows: int, is_start: int, count: int, items: int) -> None:
    """After the items there is room for as many again, and then for the stretches that are yet to sort."""
    spare, bottom = items + _ITEM * count, items + 2 * _ITEM * count
    first = 0
    while first < count:
        last = first + 1
        while u8[is_start + last] == 0:
            last += 1
        for index in range(last - first):
            i64[items + _ITEM * index] = _GOES_ON
            i64[items + _ITEM * index + 8] = i64[rows + 8 * (first + index)]
        i64[bottom], i64[bottom + 8], i64[bottom + 16] = items, items + _ITEM * (last - first), -_WIDTH
        top = bottom + 24 * (last - first > 1)
        while top > bottom:
            top -= 24
            start, end, depth = i64[top], i64[top + 8], i64[top + 16]
            differing = shift = 0
            for item in range(start, end, _ITEM):
                differing |= i64[item] ^ i64[start]
            if differing == 0:
                if u8[start] == _GOES_ON:
                    i64[top + 16] = _deepen(offsets, data, data_size, depth + _WIDTH, start, end)
                    top += 24
                continue
            if end - start <= _FEW:
                _insert(start, end)
            else:
                shift = _distribute(start, end, differing, spare)
            i64[top] = start
            for item in range(start + _ITEM, end, _ITEM):
                # Without branches, which would often be guessed wrong.
                is_new = int(shift_right(i64[item] ^ i64[item - _ITEM], shift) != 0)
                u8[is_start + first + ((item - items) >> 4)] = is_new
                i64[top + 8], i64[top + 16] = item, depth
                top += 24 * (is_new & int(item - start > _ITEM))
                start = item if is_new else start
                i64[top] = start
            i64[top + 8], i64[top + 16] = end, depth
            top += 24 * (end - start > _ITEM)
        for index in range(last - first):
            i64[rows + 8 * (first + index)] = i64[items + _ITEM * index + 8]
        first = last


def refine(column: Column, rows: Rows, is_start: NDArray[np.bool_]) -> None:
    """Order the `rows` between each two starts by their strings, and add a start wherever those differ."""
    offsets, data = columns.string_buffers(column)
    # A waiting stretch takes 24 bytes, and has two items at least.
    items = columns.uncleared(2 * _ITEM * len(rows) + 12 * len(rows) + 24, np.uint8)
    given = offsets.ctypes.data, data.ctypes.data, len(data), rows.ctypes.data, is_start.ctypes.data
    load(_sort).call(Context(0), _sort, *given, len(rows), items.ctypes.data)
