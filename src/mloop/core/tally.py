"""Counting keys, for the many jobs whose records all carry the same value."""

import numpy as np

from mloop.core import columns, sort
from mloop.core.columns import Column, Rows


def _add_up(keys: Column, counts: Rows | None) -> tuple[Column, Rows]:
    """Return the distinct keys and the sum of each one's counts, which default to 1."""
    if keys.type in (columns.STR, columns.BYTES):
        encoded = keys.dictionary_encode()
        sums = np.bincount(encoded.indices.to_numpy(), counts)
        return encoded.dictionary, sums.astype(np.int64, copy=False)
    rows, offsets = sort.group(keys)
    sums = np.diff(offsets) if counts is None else np.add.reduceat(counts[rows], offsets[:-1])
    return keys.take(rows[offsets[:-1]]), sums


class Tally:
    """How often each key has come with `value`. Its memory grows with the distinct keys alone."""

    def __init__(self, value: Column, memory: int) -> None:
        self.value = value
        self.rows = 0
        self._memory = memory
        self._fresh: list[Column] = []
        self._fresh_cost = 0
        self._counted: tuple[Column, Rows] | None = None

    @staticmethod
    def _cost(keys: Column) -> int:
        return int(2 * keys.nbytes + 24 * len(keys))

    def takes(self, values: Column) -> bool:
        return columns.is_constant(values) and columns.is_constant(columns.concat([self.value, values[:1]]))

    def add(self, keys: Column) -> bool:
        """Count the keys, and say whether there is room for more."""
        self.rows += len(keys)
        self._fresh.append(keys)
        self._fresh_cost += self._cost(keys)
        if self._fresh_cost < self._memory // 2:
            return True
        return self._cost(self.counts()[0]) < self._memory // 3

    def counts(self) -> tuple[Column, Rows]:
        if self._fresh:
            fresh, self._fresh, self._fresh_cost = columns.concat(self._fresh), [], 0
            keys, counts = _add_up(fresh, None)
            if self._counted:
                old_keys, old_counts = self._counted
                keys, counts = _add_up(columns.concat([old_keys, keys]), np.concatenate([old_counts, counts]))
            self._counted = keys, counts
        assert self._counted is not None
        return self._counted
