"""The two shapes in which records move through a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.layouts import add_row_bytes
from mloop.core.taking import take

# Large enough to hide the cost of a call into Arrow, small enough to stay in the processor's cache.
BATCH_BYTES = 1 << 20
BATCH_ROWS = 1 << 16
_MOST_TAKEN = 4 * BATCH_BYTES


@dataclass(frozen=True)
class Batch:
    """Records as two columns of one length, in the forms of `columns`."""

    keys: Column
    values: Column
    origins: Column | None = None
    """In a reducer's output, the key of the group that made each record. Results are read in this order."""

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def nbytes(self) -> int:
        return int(self.keys.nbytes + self.values.nbytes)

    def slice(self, start: int, stop: int) -> "Batch":
        origins = None if self.origins is None else self.origins[start:stop]
        return Batch(self.keys[start:stop], self.values[start:stop], origins)

    def take(self, rows: Rows) -> "Batch":
        return Batch(take(self.keys, rows), take(self.values, rows))

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        return zip(columns.to_python(self.keys), columns.to_python(self.values), strict=True)

    def rows_in(self, size: int) -> int:
        """Return how many rows of average size fit in `size` bytes: at least one, at most a batch's."""
        return max(1, min(BATCH_ROWS, size * len(self) // max(1, self.nbytes)))

    def bounded(self, size: int) -> Iterator["Batch"]:
        """Cut into batches of at most `size` bytes, or else of one record. None is empty."""
        length = len(self)
        if length > 1 and (nbytes := self.nbytes) > size:
            step = max(1, 3 * size * length // (4 * nbytes))
            for start in range(0, length, step):
                yield from self.slice(start, start + step).bounded(size)
        elif length:
            yield self

    def in_order(self, rows: Rows) -> Iterator["Batch"]:
        """Yield `take(rows)` in batches of a handy size, without holding all of it at once."""
        step, sizes = self.rows_in(BATCH_BYTES), self.uneven_sizes()
        for start in range(0, len(rows), step):
            chosen = rows[start : start + step]
            cuts: Any = (
                [] if sizes is None else np.flatnonzero(np.diff(np.cumsum(sizes[chosen]) // _MOST_TAKEN)) + 1
            )
            for piece in np.split(chosen, cuts):
                yield from self.take(piece).bounded(_MOST_TAKEN)

    def uneven_sizes(self) -> Rows | None:
        """Return the size of each row, if some are so far above the average that it is no guide."""
        if self.nbytes <= _MOST_TAKEN:
            return None
        sizes = np.zeros(len(self), np.int64)
        add_row_bytes(self.keys, sizes)
        add_row_bytes(self.values, sizes)
        return sizes if min(sizes.max() * self.rows_in(BATCH_BYTES), sizes.sum()) > 4 * _MOST_TAKEN else None

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        return Batch(columns.concat([b.keys for b in batches]), columns.concat([b.values for b in batches]))


@dataclass(frozen=True, slots=True)
class Groups:
    """Keys with their values: those of `keys[i]` are `values[offsets[i]:offsets[i + 1]]`.

    No group is empty. One that does not fit comes as consecutive pieces, each alone in its `Groups` and each
    under the same key: all but the last are `unfinished`, and all but the first are `continued`.
    """

    keys: Column
    offsets: Rows
    values: Column
    continued: bool = False
    unfinished: bool = False

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sizes(self) -> Rows:
        return self.offsets[1:] - self.offsets[:-1]

    def slice(self, start: int, stop: int) -> "Groups":
        offsets = self.offsets[start : stop + 1]
        return Groups(self.keys[start:stop], offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def records(self) -> Batch:
        """Return each value beside its key."""
        keys = self.keys
        if len(keys) != len(self.values):
            keys = take(keys, np.repeat(np.arange(len(keys)), self.sizes))
        return Batch(keys, self.values, keys)


class Buffer:
    """Batches waiting to be sorted or grouped, with the memory that this will take."""

    # Joining copies the data once, and sorting holds several 8-byte numbers for each row.
    _COPIES = 2
    _BYTES_PER_ROW = 64

    def __init__(self) -> None:
        self._batches: list[Batch] = []
        self.rows = 0
        self.cost = 0

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._batches.append(batch)
            self.rows += len(batch)
            self.cost += self._COPIES * batch.nbytes + self._BYTES_PER_ROW * len(batch)

    def drain(self) -> Batch:
        batches, self._batches = self._batches, []
        self.rows = self.cost = 0
        return Batch.concat(batches)
