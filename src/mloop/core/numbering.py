"""Numbering distinct keys in the order in which they come, with a hash table in native code.

A slot has two words for the key, and one whose halves are its count and its number plus one. A string of up
to 15 bytes is its own key, with its size in the last byte. A longer one has its hash there, and the place of
a copy in a heap.
"""

from typing import Any

import numpy as np

from mloop.core import atoms, columns
from mloop.core.columns import Column, Rows
from mloop.native import spans
from mloop.native.machine import Block, Context, load
from mloop.native.primitives import copy, i64, prefetch, stack
from mloop.native.routines import native

MOST_ROWS = (1 << 31) - 1

_SLOT = 24
_NUMBER = (1 << 32) - 1
_LONG = -1 << 56
# So many keys' slots are fetched into the cache before the first is looked at.
_AHEAD = 64
_STEP = 1 << 15
# No key of one of these types equals one of another.
_UNLIKE = [columns.NONE, columns.INT, columns.STR, columns.BYTES]


@native(inline=True)
def _home(low: int, high: int, mask: int) -> int:
    return (spans.mix(low, max(high, 0)) & mask) * _SLOT


@native
def _number(
    table: int, first: int, second: int, are_strings: bool, count: int, numbers: int, new: int
) -> int:
    """Number the keys, list the rows of new ones at `new`, and return the address after those.

    `table` has the slots' address, their mask, the number of keys, and the heap's address and size. A key is
    a word from `first` and one from `second`, or else these are the offsets and the data of strings.
    """
    slots, mask, known, heap = i64[table], i64[table + 8], i64[table + 16], i64[table + 24]
    ready = stack(_AHEAD * 24)
    for start in range(0, count, _AHEAD):
        stop, at = min(start + _AHEAD, count), ready
        for row in range(start, stop):
            low = i64[first + 8 * row]
            if are_strings:
                text, size = second + low, i64[first + 8 * row + 8] - low
                low, high = spans.head(text, size)
                high |= size << 56
                if size > 15:
                    low, high = spans.hash_of(text, size), _LONG
            else:
                high = i64[second + 8 * row]
            i64[at], i64[at + 8], i64[at + 16] = low, high, _home(low, high, mask)
            prefetch(slots + i64[at + 16])
            at += 24
        at = ready
        for row in range(start, stop):
            low, high, slot = i64[at], i64[at + 8], slots + i64[at + 16]
            at += 24
            while i64[slot + 16] != 0:
                if (i64[slot] ^ low) | (i64[slot + 8] ^ high) == 0 and high >= 0:
                    break
                if i64[slot] == low and i64[slot + 8] & high < 0:
                    kept, begin = heap + i64[slot + 8] - _LONG, i64[first + 8 * row]
                    if spans.equal(kept + 8, i64[kept], second + begin, i64[first + 8 * row + 8] - begin):
                        break
                slot = slots if slot == slots + mask * _SLOT else slot + _SLOT
            if i64[slot + 16] == 0:
                if high < 0:
                    used, begin = i64[table + 32], i64[first + 8 * row]
                    i64[heap + used] = size = i64[first + 8 * row + 8] - begin
                    copy(heap + used + 8, second + begin, size)
                    i64[table + 32], high = used + 8 + size, high + used
                known += 1
                i64[slot], i64[slot + 8], i64[slot + 16], i64[new] = low, high, known, row
                new += 8
            i64[numbers + 8 * row] = (i64[slot + 16] & _NUMBER) - 1
            i64[slot + 16] += 1 << 32
    i64[table + 16] = known
    return new


@native
def _move(old: int, size: int, slots: int, mask: int) -> None:
    for source in range(old, old + size, _SLOT):
        if i64[source + 16] != 0:
            slot = slots + _home(i64[source], i64[source + 8], mask)
            while i64[slot + 16] != 0:
                slot = slots if slot == slots + mask * _SLOT else slot + _SLOT
            copy(slot, source, _SLOT)


@native
def _count(slots: int, size: int, totals: int) -> None:
    for slot in range(slots, slots + size, _SLOT):
        i64[totals + 8 * (i64[slot + 16] & _NUMBER)] = i64[slot + 16] >> 32


@native
def _scatter(numbers: int, count: int, places: int, rows: int, first: int) -> None:
    for row in range(count):
        place = places + 8 * i64[numbers + 8 * row]
        i64[rows + 8 * i64[place]] = first + row
        i64[place] += 1


def _run(context: Context, routine: Any, *arguments: Any) -> Any:
    given = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    return load(_number, _move, _count, _scatter).call(context, routine, *given)


def rows_by_number(pieces: list[Rows], starts: Rows) -> Rows:
    """Return the rows of all `pieces`, with those that have the number i from `starts[i]` on, in order."""
    rows, places, first, context = np.empty(sum(map(len, pieces)), np.int64), starts.copy(), 0, Context(0)
    for numbers in pieces:
        _run(context, _scatter, numbers, len(numbers), places, rows, first)
        first += len(numbers)
    return rows


class _Table:
    def __init__(self) -> None:
        self._context, self._header = Context(0), np.zeros(5, np.int64)
        self._slots = self._heap = self._data = Block(0)

    @property
    def size(self) -> int:
        return len(self._slots.bytes) + len(self._heap.bytes)

    def _make_room(self, keys: int, heap: int) -> None:
        header, old = self._header, self._slots
        # Not all of the next keys will be new, but there must be a free slot even if they are.
        known, slots = int(header[2]), len(old.bytes) // _SLOT
        if 10 * known > 7 * slots or 8 * (known + keys) > 7 * slots:
            slots = max(1 << (3 * (known + keys) // 2).bit_length(), min(4 * slots, 1 << 20))
            self._slots = Block(slots * _SLOT, is_dense=True)
            header[:2] = self._slots.address, slots - 1
            _run(self._context, _move, old.address, len(old.bytes), self._slots.address, slots - 1)
        if (used := int(header[4])) + heap > len(self._heap.bytes):
            old, self._heap = self._heap, Block(2 * used + heap)
            self._heap.bytes[:used] = old.bytes[:used]
            header[3] = self._heap.address

    def counts(self) -> Rows:
        totals = np.empty(int(self._header[2]) + 1, np.int64)
        _run(self._context, _count, self._slots.address, len(self._slots.bytes), totals)
        return totals[1:]

    def number(self, first: Rows, second: Any, are_strings: bool) -> tuple[Rows, Rows]:
        """The words in `second` must not be negative."""
        count = len(first) - are_strings
        if are_strings:
            if len(second) > len(self._data.bytes):
                self._data = Block(len(second) * 5 // 4)
            self._data.bytes[: len(second)] = second
        numbers, new, found = np.empty(count, np.int64), np.empty(min(count, _STEP), np.int64), []
        for start in range(0, count, _STEP):
            step = min(_STEP, count - start)
            self._make_room(step, 2 * int(first[start + step] - first[start]) if are_strings else 0)
            other = self._data.address if are_strings else second[start:]
            given = self._header, first[start:], other, are_strings, step, numbers[start:], new
            found.append(new[: (_run(self._context, _number, *given) - new.ctypes.data) // 8] + start)
        return numbers, np.concatenate(found)


def kind_of(keys: Column) -> object:
    """Return what is the same for all columns that one `Numbering` can take, or None if it can take none."""
    if columns.is_tuple(keys):
        kinds = tuple(map(kind_of, columns.fields(keys)))
        return None if None in kinds else kinds
    if columns.is_mixed(keys):
        return "mixed" if all(part.type in _UNLIKE for part in columns.fields(keys)[1:]) else None
    return keys.type if keys.type in (*_UNLIKE, columns.FLOAT, columns.BOOL) else None


class Numbering:
    def __init__(self) -> None:
        self._tables: dict[object, _Table] = {}

    @property
    def size(self) -> int:
        return sum(table.size for table in self._tables.values())

    def _table(self, *place: object) -> _Table:
        if place not in self._tables:
            self._tables[place] = _Table()
        self._last = self._tables[place]
        return self._last

    def counts(self) -> Rows:
        """Return how often each key has come."""
        # A whole key is numbered after its parts.
        return self._last.counts()

    def number(self, keys: Column, *place: object) -> tuple[Rows, Rows]:
        """Return each key's number, and the rows of the keys that are new. There must be some keys."""
        if columns.is_tuple(keys):
            first, *others = columns.fields(keys)
            numbers, new = self.number(first, *place, 0)
            for index, field in enumerate(others, 1):
                words = _words(field) if field.type == columns.INT else self.number(field, *place, index)[0]
                numbers, new = self._table(*place, "up to", index).number(words, numbers, False)
            return numbers, new
        if columns.is_mixed(keys):
            numbers, kinds = np.empty((2, len(keys)), np.int64)
            for rows, part in columns.variants(keys):
                kinds[rows] = kind = _UNLIKE.index(part.type)
                numbers[rows] = (
                    _words(part) if part.type == columns.INT else self.number(part, *place, kind)[0]
                )
            return self._table(*place).number(numbers, kinds, False)
        if keys.type in (columns.STR, columns.BYTES):
            return self._table(*place).number(*columns.string_buffers(keys), True)
        return self._table(*place).number(_words(keys), np.zeros(len(keys), np.int64), False)


def _words(column: Column) -> Rows:
    return np.ascontiguousarray(atoms.of(column).ordered(column), np.int64)
