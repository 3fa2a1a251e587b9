"""Dividing a map task's output among the reducers."""

from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np

from mloop.core import columns, hashing, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer
from mloop.core.columns import Column, Rows
from mloop.core.stages import Partitioner
from mloop.core.strings import Strings, Words
from mloop.core.taking import take

BLOCK_BYTES = 2 * BATCH_BYTES
_FEW_MARKS = 100


class HashPartitioner(Partitioner):
    def partition(self, batch: Batch, count: int) -> Rows:
        high = hashing.hash_keys(batch.keys) >> np.uint64(32)
        # Scaling is quicker than a remainder.
        return ((high * np.uint64(count)) >> np.uint64(32)).view(np.int64)


def _places(marks: Words, numbers: Words) -> Rows:
    """Return for each number how many of the sorted marks are at most that."""
    if len(marks) > _FEW_MARKS:
        return marks.searchsorted(numbers, "right")
    # A search guesses wrong at every other branch.
    return cast(Rows, (numbers >= marks[:, None]).view(np.uint8).sum(0, np.uint8).astype(np.int64))


class RangePartitioner(Partitioner):
    """Partition i has the keys from `bounds[i - 1]` up to, but without, `bounds[i]`."""

    def __init__(self, bounds: Column) -> None:
        self._bounds = bounds

    def partition(self, batch: Batch, count: int) -> Rows:
        keys, bounds = batch.keys, self._bounds
        if keys.type != bounds.type or keys.type not in (columns.STR, columns.BYTES) or not len(bounds):
            return self._by_sorting(keys)
        # The first eight bytes place most strings.
        heads, marks = Strings(keys).heads(), Strings(bounds).heads()
        partitions = _places(marks, heads)
        if len(tied := np.flatnonzero(marks[partitions - 1] == heads)):
            partitions[tied] = self._by_sorting(take(keys, tied))
        return partitions

    def _by_sorting(self, keys: Column) -> Rows:
        # The bounds go first, so that the stable sort puts each before the keys that equal it.
        rows = sort.sort(columns.concat([self._bounds, keys])).rows
        partitions = np.empty(len(rows), np.int64)
        partitions[rows] = np.cumsum(rows < len(self._bounds))
        return partitions[len(self._bounds) :]


def partitioned(
    batches: Iterable[Batch], partitioner: Partitioner, count: int, memory: int
) -> Iterator[tuple[int, Batch]]:
    """Yield block-sized batches with their partitions. Within a partition, records keep their order."""
    # Enough to make blocks of a useful size, and otherwise small enough for the cache.
    memory = min(memory, max(8 * BLOCK_BYTES, count * BLOCK_BYTES // 2))
    buffer = Buffer()
    numbers: list[Rows] = []

    def drain() -> Iterator[tuple[int, Batch]]:
        batch, partitions = buffer.drain(), np.concatenate(numbers)
        numbers.clear()
        rows = np.argsort(partitions.astype(np.uint16), kind="stable")
        sizes = np.bincount(partitions)
        ends = np.cumsum(sizes)
        step = batch.rows_in(BLOCK_BYTES)
        for partition in np.flatnonzero(sizes).tolist():
            chosen = rows[ends[partition] - sizes[partition] : ends[partition]]
            for start in range(0, len(chosen), step):
                for piece in batch.take(chosen[start : start + step]).bounded(2 * BLOCK_BYTES):
                    yield partition, piece

    for batch in batches:
        for piece in batch.bounded(2 * BATCH_BYTES):
            buffer.add(piece)
            numbers.append(
                partitioner.partition(piece, count) if count > 1 else np.zeros(len(piece), np.int64)
            )
            if buffer.cost >= memory:
                yield from drain()
    if buffer.rows:
        yield from drain()
