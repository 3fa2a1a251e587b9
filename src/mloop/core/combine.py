"""Combining a map task's output before it is partitioned."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mloop.core import columns, sort
from mloop.core.batch import Batch, Buffer
from mloop.core.stages import Reducer, ValueOrder
from mloop.core.tally import Grouped, Pile, Pool, Tally, pool_for

# Beyond this, a bigger pool loses more to cache misses than it gains in repeats.
_MOST_MEMORY = 256 << 20
_LEAST_MEMORY = 16 << 20
# What is kept is combined again, so a pool first grows to these multiples of its records and its memory.
_ROW_GROWTH, _GROWTH = 16, 4
# A combiner that keeps more than this share of a full pool costs more than it saves.
_WORTHWHILE = 0.8
# With so few keys for each record, it is the combiner that keeps them, and a larger pool would not help.
_REPEATING = 0.1
# Keys that hardly repeat among so many records are not worth filling a pool with.
_FAIR_TRIAL = 1 << 18
_ALL_DISTINCT = 0.995


class _Combining:
    def __init__(self, reducer: Reducer, value_order: ValueOrder | None, memory: int) -> None:
        self._reducer = reducer
        self._value_order = value_order
        self._memory = min(memory, _MOST_MEMORY)
        self._pool: Pool | None = None
        self._first_try = _LEAST_MEMORY
        self._least_rows = 0
        self._was_final = False
        self.pays = True

    def add(self, batch: Batch) -> Iterator[Batch]:
        if self._pool and not self._pool.takes(batch):
            yield from self._keeping(self.drain(), batch)
        pool = self._pool = self._pool or pool_for(batch, self._reducer.totals())
        pool.add(batch)
        exhaustive = self._reducer.exhaustive
        if isinstance(pool, Tally) and pool.rows > _FAIR_TRIAL and pool.distinct > _ALL_DISTINCT * pool.rows:
            self.pays = exhaustive
        if pool.cost >= self._memory:
            kept = 0
            for piece in self._keeping(self.drain(), batch):
                kept += len(piece)
                yield piece
            self.pays = exhaustive or kept + (self._pool.rows if self._pool else 0) <= _WORTHWHILE * pool.rows
        elif (
            pool.cost >= self._first_try
            and pool.rows >= self._least_rows
            and not exhaustive
            and (not isinstance(pool, Tally) or pool.keeps_values)
        ):
            # Few keys need no large pool, whose fresh memory is slow to get. Many keys make it grow.
            yield from self._keeping(self.drain(), batch)
            if self._was_final:
                repeats = isinstance(pool, Tally) and pool.distinct < _REPEATING * pool.rows
                self._first_try *= 1 if repeats else 2
                return
            if isinstance(pool, Tally) and self._pool and pool.distinct < _REPEATING * pool.rows:
                self.pays = self._pool.rows <= _WORTHWHILE * pool.rows
            self._first_try = max(self._first_try, _GROWTH * self._pool.cost if self._pool else self._memory)
            self._least_rows = _ROW_GROWTH * self._pool.rows if self._pool else 0

    def _keeping(self, combined: Iterator[Batch], like: Batch) -> Iterator[Batch]:
        """Put a small remainder back, to be combined with batches `like` this one, and yield a large one."""
        buffer = Buffer()
        for piece in combined:
            buffer.add(piece)
            self._was_final = self._reducer.is_final(piece)
            if self._reducer.exhaustive or self._was_final or buffer.cost > self._memory // 4:
                if buffer.rows:
                    yield buffer.drain()
                yield from combined
        if buffer.rows:
            pool = pool_for(rest := buffer.drain(), self._reducer.totals())
            self._pool = pool if pool.takes(like) else Pile()
            self._pool.add(rest)

    def drain(self) -> Iterator[Batch]:
        """Combine all that waits."""
        if self._pool is None:
            return
        grouped, self._pool = self._pool.grouped(by_key=self._reducer.exhaustive), None
        if not self._reducer.exhaustive:
            yield from grouped.where(grouped.sizes == 1).records()
            grouped = grouped.where(grouped.sizes > 1)
        if len(grouped.keys):
            yield from self._reducer.reduce(self._in_value_order(grouped).groups())

    def _in_value_order(self, grouped: Grouped) -> Grouped:
        if not self._value_order or grouped.rows is None:
            return grouped
        numbers = np.repeat(np.arange(len(grouped.sizes)), grouped.sizes)
        order = self._value_order.of(Batch(grouped.keys.take(numbers), grouped.values.take(grouped.rows)))
        return grouped._replace(
            rows=grouped.rows[sort.sort(columns.tuple_of([pa.array(numbers), order])).rows]
        )


def combine(
    batches: Iterator[Batch], reducer: Reducer, value_order: ValueOrder | None, memory: int
) -> Iterator[Batch]:
    """Yield the records with runs of one key's values combined. Each key's values keep their order."""
    combining = _Combining(reducer, value_order, memory)
    for batch in filter(len, batches):
        yield from combining.add(batch)
        if not combining.pays:
            break
    yield from combining.drain()
    yield from batches
