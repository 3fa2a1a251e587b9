"""Numbering distinct keys in the order in which they come, with a hash table in native code.

Each key has an entry, at its number plus one: three words for the key, and its count. So the common keys,
which tend to come early, lie together in the processor's cache. A string of up to 23 bytes is its own key,
with its size in the last byte. A longer one has its hash there, the place of a copy in a heap, and its size.

The index is searched in sequence from a key's hash. A slot has 32 bits: the place of an entry, or 0, and
above that the bits of the hash that did not choose the slot.
"""

from typing import Any, cast

import numpy as np

from mloop.core import atoms, columns, flattening
from mloop.core.columns import Column, Rows
from mloop.core.workload import workload
from mloop.native import spans
from mloop.native.machine import Block, Context, load
from mloop.native.primitives import compare, copy, i64, prefetch, shift_right, stack, table, u32
from mloop.native.routines import native

MOST_ROWS = (1 << 31) - 1

_ENTRY, _SLOT, _SHORT = 32, 4, 23
_HASH = (1 << 32) - 1
_LONG = -1 << 63
_ODD = 0xBF58476D1CE4E5B9
_MASKS = table(b"\xff" * 24 + bytes(24))
# So many keys' slots are fetched into the cache, and then their entries, before the first is looked at.
_AHEAD = 512
_STEP = 1 << 14
# The places of a table's fields in its header.
_INDEX, _MASK, _ENTRIES, _KNOWN, _HEAP, _HEAP_USED = range(0, 48, 8)


@native(inline=True)
def _hash(a: int, b: int, c: int) -> int:
    found = spans.mix(a + c * _ODD, b)
    return (found ^ shift_right(found, 32)) & _HASH


@native(inline=False)
def _search(header: int, key: int, text: int) -> int:
    """Return the entry of a key that is laid out like one, with its hash. A new entry's count is 0."""
    index, mask, entries, heap = i64[header], i64[header + _MASK], i64[header + _ENTRIES], i64[header + _HEAP]
    a, b, c, at = i64[key], i64[key + 8], i64[key + 16], i64[key + 24]
    tag, size = at & ~mask, c - _LONG
    while True:
        slot = u32[index + _SLOT * (at & mask)]
        if slot == 0:
            break
        entry = entries + _ENTRY * (slot & mask)
        if slot & ~mask == tag and i64[entry] == a and i64[entry + 16] == c:  # noqa: SIM102
            if i64[entry + 8] == b if c >= 0 else compare(heap + i64[entry + 8], text, size) == 0:
                return entry
        at += 1
    if c < 0:
        b = i64[header + _HEAP_USED]
        copy(heap + b, text, size)
        i64[header + _HEAP_USED] = b + size
    i64[header + _KNOWN] = known = i64[header + _KNOWN] + 1
    u32[index + _SLOT * (at & mask)] = tag | known
    entry = entries + _ENTRY * known
    i64[entry], i64[entry + 8], i64[entry + 16], i64[entry + 24] = a, b, c, 0
    return entry


@native
def _number(header: int, words: int, data: int, count: int, numbers: int, new: int) -> int:
    """Number the keys, list the rows of new ones at `new`, and return the address after those.

    The keys are the `words`, unless there is `data`: then they are the strings at these offsets.
    """
    index, mask, entries = i64[header], i64[header + _MASK], i64[header + _ENTRIES]
    ready = stack(_AHEAD * _ENTRY)
    for start in range(0, count, _AHEAD):
        stop, key = min(start + _AHEAD, count), ready
        for row in range(start, stop):
            a, b, c = i64[words + 8 * row], 0, 0
            if data:
                text, size = data + a, i64[words + 8 * row + 8] - a
                if size > _SHORT:
                    # No entry has this place in the heap, so only `_search` can find the key.
                    a, b, c = spans.hash_long(text, size), -1, _LONG + size
                else:
                    masks = _MASKS + 24 - size
                    a, b = i64[text] & i64[masks], i64[text + 8] & i64[masks + 8]
                    c = i64[text + 16] & i64[masks + 16] | size << 56
            hashed = _hash(a, b, c)
            i64[key], i64[key + 8], i64[key + 16], i64[key + 24] = a, b, c, hashed
            prefetch(index + _SLOT * (hashed & mask))
            key += _ENTRY
        key = ready
        for row in range(start, stop):
            # Guess between the first two slots, without a branch.
            hashed = i64[key + 24]
            pair = i64[index + _SLOT * (hashed & mask)]
            guess = shift_right(pair, 32 * ((pair ^ hashed) & _HASH > mask)) & mask
            i64[numbers + 8 * row] = guess - 1
            prefetch(entries + _ENTRY * guess)
            key += _ENTRY
        key = ready
        for row in range(start, stop):
            entry = entries + _ENTRY * i64[numbers + 8 * row] + _ENTRY
            if i64[entry] ^ i64[key] | i64[entry + 8] ^ i64[key + 8] | i64[entry + 16] ^ i64[key + 16]:
                entry = _search(header, key, data + i64[words + 8 * row])
                i64[numbers + 8 * row] = shift_right(entry - entries, 5) - 1
                i64[new] = row
                new += 8 * (i64[entry + 24] == 0)
            i64[entry + 24] += 1
            key += _ENTRY
    return new


@native(inline=True)
def _hash_again(entry: int) -> int:
    return _hash(i64[entry], i64[entry + 8] | i64[entry + 16] >> 63, i64[entry + 16])


@native
def _fill_index(header: int) -> None:
    index, mask, entries = i64[header], i64[header + _MASK], i64[header + _ENTRIES]
    last = i64[header + _KNOWN]
    for known in range(1, last + 1):
        prefetch(index + _SLOT * (_hash_again(entries + _ENTRY * min(known + 32, last)) & mask))
        at = hashed = _hash_again(entries + _ENTRY * known)
        while u32[index + _SLOT * (at & mask)]:
            at += 1
        u32[index + _SLOT * (at & mask)] = hashed & ~mask | known


@native
def _scatter(records: int, count: int, places: int, rows: int) -> None:
    for record in range(records, records + 8 * count, 8):
        place = places + 8 * u32[record]
        i64[rows + 8 * i64[place]] = u32[record + 4]
        i64[place] += 1


def _run(context: Context, routine: Any, *arguments: Any) -> Any:
    given = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    return load(_number, _fill_index, _scatter).call(context, routine, *given)


def rows_by_number(pieces: list[Rows], starts: Rows) -> Rows:
    """Return the rows of all records, with those that have the number i from `starts[i]` on, in order.

    A record is its row, times 2**32, plus its number.
    """
    rows, places, context = columns.uncleared(sum(map(len, pieces))), starts.copy(), Context(0)
    for records in pieces:
        _run(context, _scatter, records, len(records), places, rows)
    return cast(Rows, rows)


def _grown(old: Block, used: int, needed: int) -> Block:
    """Memory costs nothing until it is used, and copying does, so a block grows in large steps."""
    if needed <= len(old.bytes):
        return old
    size = max(2 * needed, min(workload().memory // 4, 256 << 20) if needed > 2 << 20 else 0)
    block = Block(size, is_dense=True)
    block.bytes[:used] = old.bytes[:used]
    return block


class Numbering:
    """All of its columns must be of one `flattening.kind_of`."""

    def __init__(self) -> None:
        self._context, self._header = Context(0), np.zeros(6, np.int64)
        self._index = self._heap = self._data = Block(0)
        # Empty slots lead to this entry, which equals no key.
        self._entries = Block.of(np.full(_ENTRY // 8, -1))

    def __len__(self) -> int:
        return int(self._header[_KNOWN // 8])

    @property
    def size(self) -> int:
        return len(self._index.bytes) + _ENTRY * len(self) + int(self._header[_HEAP_USED // 8])

    def _make_room(self, keys: int, heap: int) -> None:
        header, known, slots = self._header, len(self), len(self._index.bytes) // _SLOT
        used = int(header[_HEAP_USED // 8])
        self._entries = _grown(self._entries, _ENTRY * (known + 1), _ENTRY * (known + 1 + keys))
        self._heap = _grown(self._heap, used, used + heap)
        header[_ENTRIES // 8], header[_HEAP // 8] = self._entries.address, self._heap.address
        if 2 * (known + keys) > slots:
            slots = max(1 << (2 * (known + keys)).bit_length(), min(8 * slots, 1 << 21))
            self._index = Block(slots * _SLOT, is_dense=True)
            header[_INDEX // 8], header[_MASK // 8] = self._index.address, slots - 1
            _run(self._context, _fill_index, header)

    def counts(self) -> Rows:
        """Return how often each key has come."""
        return self._entries.words.reshape(-1, _ENTRY // 8)[1 : len(self) + 1, -1].copy()

    def _room_for(self, size: int) -> Block:
        if size >= len(self._data.bytes):
            self._data = Block(size * 5 // 4)
        return self._data

    def _words(self, keys: Column) -> tuple[Rows, int]:
        """Return the keys as numbers and 0, or as the offsets and the address of strings with padding."""
        if not columns.is_atom(keys):
            return flattening.flatten(keys, self._room_for), self._data.address
        if isinstance(proxy := atoms.of(keys).ordered(keys), np.ndarray):
            return np.ascontiguousarray(proxy), 0
        offsets, data = columns.string_buffers(proxy)
        self._room_for(len(data)).bytes[: len(data)] = data
        return offsets, self._data.address

    def number(self, keys: Column) -> tuple[Rows, Rows]:
        """Return each key's number, and the rows of the keys that are new. There must be some keys."""
        if len(keys) > 1 and columns.is_constant(keys):
            # A total has one key throughout.
            [number], new = self.number(keys[:1])
            self._entries.words[(number + 2) * _ENTRY // 8 - 1] += len(keys) - 1
            return np.full(len(keys), number), new
        (words, data), count = self._words(keys), len(keys)
        numbers, new, found = np.empty(count, np.int64), np.empty(_STEP, np.int64), []
        for start in range(0, count, _STEP):
            step = min(_STEP, count - start)
            self._make_room(step, int(words[start + step] - words[start]) if data else 0)
            end = _run(self._context, _number, self._header, words[start:], data, step, numbers[start:], new)
            found.append(new[: (end - new.ctypes.data) // 8] + start)
        return numbers, np.concatenate(found)
