"""Stable sorting and grouping of a column of keys.

NumPy sorts plain 64-bit numbers several times faster than anything sorts indices. So each round packs a
row's group so far, the next bits of its key and its position into one number, sorts those, and leaves only
the rows that are still tied for the next round.
"""

import math
import os
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.base import compute as pc
from mloop.core import atoms, columns, keys
from mloop.core.columns import Column, Rows
from mloop.core.strings import Strings, Words
from mloop.core.taking import is_native, take
from mloop.core.workload import uses_kernels

# Rows still tied after these many rounds have long, alike keys, which hashing settles sooner.
_STRING_ROUNDS = 5
_FEW_ROWS = 512
# The radix sort gains most on long keys, so towards repaying its compiling, so many bytes count as a row.
_BYTES_PER_ROW = 20


class Order(NamedTuple):
    rows: Rows
    """The rows in order. Equal keys keep their order."""
    offsets: Rows
    """Where each distinct key starts in `rows`, and then the number of rows."""


def sort(column: Column) -> Order:
    """Order the rows by key."""
    return _Sorting(len(column), by_key=True).by(column).order()


def group(column: Column) -> Order:
    """Bring equal keys together, in an order that depends on the column."""
    return _Sorting(len(column), by_key=False).by(column).order()


def changes(column: Column) -> NDArray[np.bool_]:
    """Say for each row but the first whether its key differs from the one before."""
    if column.type == columns.NONE:
        return np.zeros(len(column) - 1, np.bool_)
    if columns.is_tuple(column):
        return cast(NDArray[np.bool_], np.logical_or.reduce([changes(f) for f in columns.fields(column)]))
    if isinstance(column.type, pa.StructType):
        ranks = _Sorting(0, by_key=False).ranks(column)
        return cast(NDArray[np.bool_], ranks[1:] != ranks[:-1])
    different = pc.not_equal(column.slice(1), column.slice(0, len(column) - 1))
    return cast(NDArray[np.bool_], different.to_numpy(zero_copy_only=False))


def _encode(column: Column) -> tuple[Column, Rows]:
    if len(column) > _FEW_ROWS and uses_kernels():
        from mloop.core.numbering import Numbering

        numbers, new = Numbering().number(column)
        return take(column, new), numbers
    encoded = column.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)


def _mostly_repeats(column: Column) -> bool:
    size = max(1024, 4 * math.isqrt(len(column)))
    sample = column.take(np.arange(0, len(column), max(1, len(column) // size)))
    return len(sample.unique()) < 0.9 * len(sample)


class _Sorting:
    """Rows ordered by the fields seen so far. `tied` holds the positions that later fields may move."""

    def __init__(self, length: int, by_key: bool) -> None:
        self.by_key = by_key
        self.rows = np.arange(length)
        self.is_start = np.zeros(length + 1, np.bool_)
        self.is_start[[0, -1]] = True

    def order(self) -> Order:
        return Order(self.rows, np.flatnonzero(self.is_start))

    def by(self, column: Column) -> "_Sorting":
        tied = np.flatnonzero(~(self.is_start[:-1] & self.is_start[1:]))
        if not len(tied) or columns.is_constant(column):
            return self
        if columns.is_tuple(column):
            for field in columns.fields(column):
                self.by(field)
        elif isinstance(column.type, pa.StructType):
            self._by_numbers(tied, self.ranks(column).view(np.uint64))
        elif isinstance(proxy := atoms.of(column).ordered(column), np.ndarray):
            self._by_numbers(tied, (proxy - proxy.min()).view(np.uint64))
        else:
            self._by_strings(tied, proxy)
        return self

    def _by_strings(self, tied: Rows, column: Column) -> None:
        if not self.by_key:
            self._by_numbers(tied, _encode(column)[1].view(np.uint64))
        elif len(tied) < _FEW_ROWS:
            self._by_comparing(tied, column)
        elif is_native("sort", len(tied) * column.nbytes // len(column) // _BYTES_PER_ROW):
            from mloop.core import radix

            radix.refine(column, self.rows, self.is_start)
        elif _mostly_repeats(column):
            distinct, codes = _encode(column)
            ranks = np.empty(len(distinct), np.uint64)
            ranks[sort(distinct).rows] = np.arange(len(distinct), dtype=np.uint64)
            self._by_numbers(tied, ranks[codes])
        else:
            self._by_bytes(tied, column)

    def ranks(self, column: Column) -> Rows:
        """Number the keys of a mixed or pickled column."""
        by_class = {keys.rank_of(part): (rows, part) for rows, part in columns.variants(column)}
        # Only Python compares an int with a float exactly, or tuples of different lengths.
        if None in by_class or sum(len(rows) for rows, _ in by_class.values()) < len(column):
            return keys.ranks(column)
        ranks, taken = np.empty(len(column), np.int64), 0
        for _, (rows, part) in sorted(by_class.items()):
            sorting = _Sorting(len(part), self.by_key).by(part)
            ranks[rows[sorting.rows]] = np.cumsum(sorting.is_start[:-1]) + taken
            taken += len(part)
        return ranks

    def _free_bits(self, tied: Rows) -> int:
        groups = int(np.count_nonzero(self.is_start[tied]))
        return 64 - (len(tied) - 1).bit_length() - (groups - 1).bit_length()

    def _round(self, tied: Rows, digits: Words, bits: int) -> tuple[Words, NDArray[np.bool_]]:
        """Order each tied group by `digits`, which it consumes. Return them sorted, and which still tie."""
        shift = np.uint64((len(tied) - 1).bit_length())
        where = slice(len(tied)) if len(tied) == len(self.rows) else tied
        starts = self.is_start[where]
        if starts[1:].any():
            groups = np.cumsum(starts, dtype=np.uint64)
            groups -= np.uint64(1)
            groups <<= np.uint64(bits)
            digits |= groups
        digits <<= shift
        digits |= np.arange(len(tied), dtype=np.uint64)
        digits.sort()
        self.rows[where] = self.rows[where][(digits & np.uint64((1 << int(shift)) - 1)).view(np.int64)]
        digits >>= shift
        starts = np.ones(len(tied) + 1, np.bool_)
        np.not_equal(digits[1:], digits[:-1], out=starts[1:-1])
        self.is_start[where] = starts[:-1]
        return digits, ~(starts[:-1] & starts[1:])

    def _by_numbers(self, tied: Rows, numbers: Words) -> None:
        left = int(numbers.max()).bit_length()
        while left and len(tied):
            bits = min(left, self._free_bits(tied))
            left -= bits
            digits = numbers[self.rows[tied]]
            digits >>= np.uint64(left)
            digits &= np.uint64((1 << bits) - 1)
            _, still_tied = self._round(tied, digits, bits)
            if left:
                tied = tied[still_tied]

    def _by_bytes(self, tied: Rows, column: Column) -> None:
        strings = Strings(column)
        depth = 0
        if column[0].as_buffer()[:2] == column[-1].as_buffer()[:2]:
            # Paths, URLs and timestamps would spend their first rounds on what they all share.
            least, greatest = (end.as_py() for end in pc.min_max(column.view(columns.BYTES)).values())
            depth = len(os.path.commonprefix([least, greatest]))  # noqa: RUF071
        for _ in range(_STRING_ROUNDS):
            # Three bits hold the bytes left, so that "a" comes before "a\0".
            width = min(6, (self._free_bits(tied) - 3) // 8)
            if len(tied) < _FEW_ROWS or width < 2:
                break
            rows = self.rows[tied]
            left = strings.lengths[rows] - depth
            digits = strings.words(strings.starts[rows] + depth, left).byteswap(inplace=True)
            digits >>= np.uint64(64 - 8 * width)
            digits <<= np.uint64(3)
            digits |= np.minimum(left, width + 1).view(np.uint64)
            digits, still_tied = self._round(tied, digits, 8 * width + 3)
            tied = tied[still_tied & (digits & np.uint64(7) > width)]
            depth += width
        if len(tied):
            self._by_comparing(tied, column)

    def _by_comparing(self, tied: Rows, column: Column) -> None:
        rows = self.rows[tied]
        distinct, codes = _encode(take(column, rows))
        ranks = np.zeros(len(column), np.uint64)
        ranks[rows] = pc.rank(distinct).to_numpy()[codes]
        self._by_numbers(tied, ranks)
