"""Combining a map task's output before it is partitioned."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from mloop.core import columns, grouping, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer
from mloop.core.columns import Column, Rows
from mloop.core.stages import Reducer, ValueOrder
from mloop.core.tally import Tally

# Beyond this, a bigger buffer loses more to cache misses than it gains in repeats.
_MOST_MEMORY = 256 << 20
_LEAST_MEMORY = 16 << 20
_GROWTH = 16
# A combiner that keeps more than this share of a full buffer costs more than it saves.
_WORTHWHILE = 0.8


class _Combining:
    """Records wait in the tally or in the buffer, never in both, or they would lose their order."""

    def __init__(self, reducer: Reducer, value_order: ValueOrder | None, memory: int) -> None:
        self._reducer = reducer
        self._value_order = value_order
        self._memory = min(memory, _MOST_MEMORY)
        # The most values that a key may have and still be passed on as it is.
        self._few = 0 if reducer.exhaustive else 1
        self._tally: Tally | None = None
        self._buffer = Buffer()
        self._first_try = _LEAST_MEMORY
        self.pays = True

    def add(self, batch: Batch) -> Iterator[Batch]:
        if self._tally and not self._tally.takes(batch.values):
            yield from self._keeping(self.drain())
        elif not self._tally and not self._buffer.rows and columns.is_constant(batch.values):
            self._tally = Tally(batch.values.take([0]), self._memory)
        if self._tally:
            rows = self._tally.rows + len(batch)
            if not self._tally.add(batch.keys):
                yield from self._judging(self.drain(), rows)
            return
        self._buffer.add(batch)
        if self._buffer.cost >= self._memory:
            rows = self._buffer.rows
            yield from self._judging(self._keeping(self.drain()), rows)
        elif self._buffer.cost >= self._first_try and not self._reducer.exhaustive:
            # Few keys need no large buffer, whose fresh memory is slow to get. Many keys make it grow.
            for piece in self.drain():
                self._buffer.add(piece)
            self._first_try = max(self._first_try, _GROWTH * self._buffer.cost)

    def _judging(self, combined: Iterator[Batch], rows: int) -> Iterator[Batch]:
        """Yield what is left of `rows` records, and decide whether to go on combining."""
        kept = 0
        for piece in combined:
            kept += len(piece)
            yield piece
        self.pays = self._reducer.exhaustive or kept + self._buffer.rows <= _WORTHWHILE * rows

    def _keeping(self, combined: Iterator[Batch]) -> Iterator[Batch]:
        """Put a small remainder back, to be combined with what follows, and yield a large one."""
        for piece in combined:
            self._buffer.add(piece)
        if self._buffer.rows and (self._reducer.exhaustive or self._buffer.cost > self._memory // 4):
            yield self._buffer.drain()

    def drain(self) -> Iterator[Batch]:
        """Combine all that waits."""
        if self._tally:
            tally, self._tally = self._tally, None
            yield from self._of_tally(tally)
        elif self._buffer.rows:
            yield from self._of_batch(self._buffer.drain())

    def _of_tally(self, tally: Tally) -> Iterator[Batch]:
        keys, counts = tally.counts()
        single = np.flatnonzero(counts <= self._few)
        several = sort.sort(keys).rows if self._reducer.exhaustive else np.flatnonzero(counts > self._few)
        rows = min(tally.rows, max(1, 2 * BATCH_BYTES // max(8, tally.value.nbytes)))
        values = columns.repeat(tally.value, rows)
        for start in range(0, len(single), rows):
            chosen = single[start : start + rows]
            yield Batch(keys.take(chosen), values[: len(chosen)])
        yield from self._reduce(keys.take(several), counts[several], lambda a, b: values[: b - a], rows)

    def _of_batch(self, batch: Batch) -> Iterator[Batch]:
        rows, offsets = (sort.sort if self._reducer.exhaustive else sort.group)(batch.keys)
        sizes = np.diff(offsets)
        several = sizes > self._few
        firsts = rows[offsets[:-1]]
        yield batch.take(firsts[~several])
        rows, sizes = rows[np.repeat(several, sizes)], sizes[several]
        if self._value_order and len(rows):
            numbers = pa.array(np.repeat(np.arange(len(sizes)), sizes))
            rows = rows[sort.sort(columns.tuple_of([numbers, self._value_order.of(batch.take(rows))])).rows]
        keys, step = batch.keys.take(firsts[several]), batch.rows_in(BATCH_BYTES)
        yield from self._reduce(keys, sizes, lambda a, b: batch.values.take(rows[a:b]), step)

    def _reduce(
        self, keys: Column, sizes: Rows, values: Callable[[int, int], Column], step: int
    ) -> Iterator[Batch]:
        if len(keys):
            offsets = np.concatenate([[0], np.cumsum(sizes)])
            yield from self._reducer.reduce(grouping.from_offsets(keys, offsets, values, step))


def combine(
    batches: Iterator[Batch], reducer: Reducer, value_order: ValueOrder | None, memory: int
) -> Iterator[Batch]:
    """Yield the records with runs of one key's values combined. Each key's values keep their order."""
    combining = _Combining(reducer, value_order, memory)
    for batch in batches:
        yield from combining.add(batch)
        if not combining.pays:
            break
    yield from combining.drain()
    yield from batches
