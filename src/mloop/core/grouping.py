"""Turning records into the groups that reducers and combiners read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from mloop.core import columns, sort
from mloop.core.batch import BATCH_BYTES, BATCH_ROWS, Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.keys import comparable
from mloop.core.taking import take


def _key(groups: Groups, row: int) -> object:
    return comparable(columns.item(groups.keys, row))


def from_sorted(batches: Iterable[Batch]) -> Iterator[Groups]:
    """Group a stream whose equal keys are adjacent. Each group takes the first of its keys."""
    held: Groups | None = None  # It waits until it is known whether its last group goes on.
    for batch in batches:
        starts = np.flatnonzero(sort.changes(batch.keys)) + 1
        offsets = np.concatenate([[0], starts, [len(batch)]])
        keys = batch.keys if len(offsets) > len(batch) else take(batch.keys, offsets[:-1])
        groups = Groups(keys, offsets, batch.values)
        if held is not None and _key(held, last := len(held) - 1) == _key(groups, 0):
            if last:
                yield held.slice(0, last)
                held = held.slice(last, last + 1)
            yield replace(held, unfinished=True)
            held = replace(groups.slice(0, 1), keys=held.keys, continued=True)
            if len(groups) == 1:
                continue
            groups = groups.slice(1, len(groups))
        if held is not None:
            yield held
        held = groups
    if held is not None:
        yield held


def from_offsets(
    keys: Column, offsets: Rows, values: Callable[[int, int], Column], rows: int, sizes: Rows | None = None
) -> Iterator[Groups]:
    """Cut known groups into `Groups` of at most `rows` values. `values(start, stop)` supplies those.

    Given the values' `sizes`, it takes fewer where they are large.
    """
    before = None
    if sizes is not None:
        before = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=before[1:])

    def reach(start: int) -> int:
        if before is None:
            return start + rows
        fitting = int(before.searchsorted(before[start] + 2 * BATCH_BYTES, "right")) - 1
        return min(start + rows, max(start + 1, fitting))

    first = 0
    while first < len(keys):
        start = int(offsets[first])
        last = min(int(offsets.searchsorted(reach(start), "right")) - 1, first + BATCH_ROWS)
        if last > first:
            yield Groups(
                keys[first:last], offsets[first : last + 1] - start, values(start, int(offsets[last]))
            )
        else:
            last = first + 1
            stop, end = start, int(offsets[last])
            while stop < end:
                begin, stop = stop, min(end, reach(stop))
                piece = values(begin, stop)
                yield Groups(keys[first:last], np.array([0, len(piece)]), piece, begin > start, stop < end)
        first = last


def pieces_of(first: Groups, rest: Iterator[Groups]) -> Iterator[Column]:
    """Yield the values of the unfinished group `first`, taking its other pieces from `rest`."""
    piece = first
    yield piece.values
    while piece.unfinished:
        piece = next(rest)
        yield piece.values
