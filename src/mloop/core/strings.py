"""Reading a column of str or bytes eight bytes at a time, for sorting and hashing."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.taking import is_native

Words = NDArray[np.uint64]

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Strings:
    def __init__(self, column: Column) -> None:
        offsets, self._data = columns.string_buffers(column)
        self.starts = offsets[:-1]
        self.lengths = offsets[1:] - self.starts
        self._is_native = is_native("words", len(column))

    @cached_property
    def _words(self) -> Words:
        # Padded, so that a word can be read at any offset.
        padded = np.concatenate([self._data, np.zeros(8, np.uint8)])
        return np.ndarray(len(self._data) + 1, "<u8", padded.data, strides=(1,))

    def words(self, starts: Rows, lengths: Rows) -> Words:
        """Return up to 8 of `lengths` bytes at each of `starts`, as little-endian numbers."""
        if self._is_native:
            from mloop.core import gathering

            return gathering.words(self._data, starts, lengths)
        words: Words = self._words[starts]
        words &= _LOW_BYTES.take(lengths, mode="clip")
        return words

    def heads(self) -> Words:
        """Return numbers that order as the first 8 bytes do."""
        return self.words(self.starts, self.lengths).byteswap(inplace=True)
