"""Counting keys, for the many jobs whose records all carry the same value.

Hash tables miss the cache on every key, while sorting numbers streams through memory. So short strings are
packed into a few 64-bit words, with their length in the last byte, and are counted by sorting those.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from mloop.core import columns, sort
from mloop.core.columns import Column, Rows
from mloop.core.hashing import ODD
from mloop.core.strings import Strings, Words

K = TypeVar("K", Column, Words)

_MOST_WORDS = 4
_LENGTH_SHIFT = np.uint64(56)


class _Counts(ABC, Generic[K]):
    """Keys in one form: some counted, and later ones that are not yet."""

    def __init__(self) -> None:
        self._fresh: list[K] = []
        self._counted: tuple[K, Rows] | None = None

    @abstractmethod
    def _join(self, parts: list[K]) -> K: ...

    @abstractmethod
    def _add_up(self, keys: K, counts: Rows | None) -> tuple[K, Rows]:
        """Return the distinct keys and the sum of each one's counts, which default to 1."""

    @staticmethod
    def cost(keys: K) -> int:
        return int(2 * keys.nbytes + 8 * len(keys))

    def add(self, keys: K) -> int:
        if len(keys):
            self._fresh.append(keys)
        return self.cost(keys)

    def count(self) -> tuple[K, Rows] | None:
        if self._fresh:
            fresh, self._fresh = self._join(self._fresh), []
            keys, counts = self._add_up(fresh, None)
            if self._counted:
                old_keys, old_counts = self._counted
                keys, counts = self._add_up(
                    self._join([old_keys, keys]), np.concatenate([old_counts, counts])
                )
            self._counted = keys, counts
        return self._counted


def _sums(counts: Rows | None, rows: Rows, offsets: Rows) -> Rows:
    return offsets[1:] - offsets[:-1] if counts is None else np.add.reduceat(counts[rows], offsets[:-1])


class _ColumnCounts(_Counts[Column]):
    def _join(self, parts: list[Column]) -> Column:
        return columns.concat(parts)

    @staticmethod
    def cost(keys: Column) -> int:
        return int(2 * keys.nbytes + 40 * len(keys))

    def _add_up(self, keys: Column, counts: Rows | None) -> tuple[Column, Rows]:
        rows, offsets = sort.group(keys)
        return keys.take(rows[offsets[:-1]]), _sums(counts, rows, offsets)


class _PackedCounts(_Counts[Words]):
    """Each key is a row of words. If two keys' hashes collide, either may be listed more than once."""

    def _join(self, parts: list[Words]) -> Words:
        return np.concatenate(parts)

    def _add_up(self, keys: Words, counts: Rows | None) -> tuple[Words, Rows]:
        rows = np.empty(0, np.int64)
        if keys.shape[1] == 1 and counts is None:
            keys.reshape(-1).sort()
        else:
            hashes = keys[:, 0] * ODD
            for words in keys.T[1:]:
                hashes ^= hashes >> np.uint64(32)
                hashes += words
                hashes *= ODD
            positions = np.uint64((1 << len(keys).bit_length()) - 1)
            hashes &= ~positions
            hashes |= np.arange(len(keys), dtype=np.uint64)
            hashes.sort()
            hashes &= positions
            rows = hashes.view(np.int64)
            keys = keys.take(rows, axis=0)
        is_start = np.zeros(len(keys) + 1, np.bool_)
        is_start[[0, -1]] = True
        for words in keys.T:
            is_start[1:-1] |= words[1:] != words[:-1]
        offsets = np.flatnonzero(is_start)
        return keys.take(offsets[:-1], axis=0), _sums(counts, rows, offsets)


def _pack(strings: Strings, rows: Rows, width: int) -> Words:
    starts, lengths = strings.starts.take(rows), strings.lengths.take(rows)
    words = [strings.words(starts, lengths)]
    words += [strings.words(starts + depth, lengths - depth) for depth in range(8, 8 * width, 8)]
    words[-1] |= lengths.view(np.uint64) << _LENGTH_SHIFT
    return np.stack(words, axis=1)


def _unpack(packed: Words, kind: pa.DataType) -> Column:
    lengths = (packed[:, -1] >> _LENGTH_SHIFT).view(np.int64)
    data = packed.view(np.uint8)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return columns.from_buffers(kind, offsets, data[np.arange(data.shape[1]) < lengths[:, None]])


class _TypeTally:
    """The keys of one type."""

    def __init__(self, key_type: pa.DataType) -> None:
        self._key_type = key_type
        is_string = key_type in (columns.STR, columns.BYTES)
        self._packed = [_PackedCounts() for _ in range(_MOST_WORDS if is_string else 0)]
        self._others = _ColumnCounts()

    def add(self, keys: Column) -> int:
        """Take the keys, and return the memory that they need until they are counted."""
        if not self._packed:
            return self._others.add(keys)
        strings, cost, left = Strings(keys), 0, len(keys)
        widths = strings.lengths >> 3
        for width, counts in enumerate(self._packed):
            rows = np.flatnonzero(widths == width)
            cost += counts.add(_pack(strings, rows, width + 1)) if len(rows) else 0
            if not (left := left - len(rows)):
                return cost
        return cost + self._others.add(keys.take(np.flatnonzero(widths >= _MOST_WORDS)))

    def count(self) -> int:
        """Count what has been taken, and return the memory that the keys will need as groups."""
        counted = [*(packed.count() for packed in self._packed), self._others.count()]
        return sum(2 * int(found[0].nbytes) + 64 * len(found[0]) for found in counted if found)

    def parts(self) -> Iterator[tuple[Column, Rows]]:
        for packed in self._packed:
            if found := packed.count():
                yield _unpack(found[0], self._key_type), found[1]
        if others := self._others.count():
            yield others


class Tally:
    """How often each key has come with `value`. Its memory grows with the distinct keys alone."""

    def __init__(self, value: Column, memory: int) -> None:
        self.value = value
        self.rows = 0
        self._memory = memory
        self._cost = 0
        self._strings = {kind: _TypeTally(kind) for kind in (columns.STR, columns.BYTES)}
        # All other keys stay together and in order, since 1 and 1.0 are one key, under the first.
        self._others = _TypeTally(columns.NONE)

    def takes(self, values: Column) -> bool:
        return columns.is_constant(values) and columns.is_constant(columns.concat([self.value, values[:1]]))

    def add(self, keys: Column) -> bool:
        """Count the keys, and say whether there is room for more."""
        self.rows += len(keys)
        parts = [part for _, part in columns.variants(keys)] if columns.is_mixed(keys) else [keys]
        if sum(part.type not in self._strings for part in parts) > 1:
            parts = [keys]
        for part in parts:
            self._cost += self._strings.get(part.type, self._others).add(part)
        if self._cost < self._memory:
            return True
        self._cost = sum(tally.count() for tally in (*self._strings.values(), self._others))
        return self._cost < self._memory // 2

    def counts(self) -> tuple[Column, Rows]:
        """Return the keys and their counts. A string may be listed more than once, though seldom."""
        tallies = (*self._strings.values(), self._others)
        keys, counts = zip(*(part for tally in tallies for part in tally.parts()), strict=True)
        return columns.concat(keys), np.concatenate(counts)
