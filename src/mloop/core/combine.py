"""Combining a map task's output before it is partitioned."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from mloop.core import columns, grouping, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer
from mloop.core.columns import Rows
from mloop.core.stages import Reducer, ValueOrder
from mloop.core.tally import Tally

# Beyond this, a bigger buffer loses more to cache misses than it gains in repeats.
_MOST_MEMORY = 256 << 20
# A combiner that keeps more than this share of a full buffer costs more than it saves.
_WORTHWHILE = 0.8


def _offsets(sizes: Rows) -> Rows:
    return np.concatenate([[0], np.cumsum(sizes)])


class _Combiner:
    """Groups records and hands the combiner each key that has several values."""

    def __init__(self, reducer: Reducer, value_order: ValueOrder | None) -> None:
        self._reducer = reducer
        self._value_order = value_order

    def of_tally(self, tally: Tally) -> Iterator[Batch]:
        keys, counts = tally.counts()
        single, several = np.flatnonzero(counts == 1), np.flatnonzero(counts > 1)
        rows = min(tally.rows, max(1, 2 * BATCH_BYTES // max(8, tally.value.nbytes)))
        values = columns.repeat(tally.value, rows)
        groups = grouping.from_offsets(
            keys.take(several), _offsets(counts[several]), lambda start, stop: values[: stop - start], rows
        )
        for start in range(0, len(single), rows):
            chosen = single[start : start + rows]
            yield Batch(keys.take(chosen), values[: len(chosen)])
        if len(several):
            yield from self._reducer.reduce(groups)

    def of_batch(self, batch: Batch) -> Iterator[Batch]:
        rows, offsets = sort.group(batch.keys)
        sizes = np.diff(offsets)
        several = sizes > 1
        firsts = rows[offsets[:-1]]
        yield batch.take(firsts[~several])
        if not several.any():
            return
        rows, sizes = rows[np.repeat(several, sizes)], sizes[several]
        if self._value_order:
            numbers = pa.array(np.repeat(np.arange(len(sizes)), sizes))
            rows = rows[sort.sort(columns.tuple_of([numbers, self._value_order.of(batch.take(rows))])).rows]
        yield from self._reducer.reduce(
            grouping.from_offsets(
                batch.keys.take(firsts[several]),
                _offsets(sizes),
                lambda start, stop: batch.values.take(rows[start:stop]),
                batch.rows_in(BATCH_BYTES),
            )
        )


def combine(
    batches: Iterable[Batch], reducer: Reducer, value_order: ValueOrder | None, memory: int
) -> Iterator[Batch]:
    """Yield the records with runs of one key's values combined. Each key's values keep their order."""
    memory = min(memory, _MOST_MEMORY)
    combiner = _Combiner(reducer, value_order)
    batches = filter(len, batches)
    # Records wait in one of these, never both, or they would lose their order.
    tally: Tally | None = None
    buffer = Buffer()
    for batch in batches:
        if not buffer.rows and columns.is_constant(batch.values):
            tally = tally or Tally(batch.values.take([0]), memory)
        if tally and tally.takes(batch.values):
            if tally.add(batch.keys):
                continue
            rows, combined, tally = tally.rows, combiner.of_tally(tally), None
            kept = 0
            for piece in combined:
                kept += len(piece)
                yield piece
        else:
            if tally:
                for piece in combiner.of_tally(tally):
                    buffer.add(piece)
                tally = None
            buffer.add(batch)
            if buffer.cost < memory:
                continue
            rows = buffer.rows
            for piece in combiner.of_batch(buffer.drain()):
                buffer.add(piece)
            kept = buffer.rows
            # A small remainder stays, to be combined with what follows.
            if buffer.cost > memory // 4:
                yield buffer.drain()
        if kept > _WORTHWHILE * rows:
            if buffer.rows:
                yield buffer.drain()
            yield from batches
    if tally:
        yield from combiner.of_tally(tally)
    elif buffer.rows:
        yield from combiner.of_batch(buffer.drain())
