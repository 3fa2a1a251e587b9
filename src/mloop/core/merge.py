"""Merging sorted runs, a window of rows at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from mloop.core import columns, keys, sort
from mloop.core.batch import Batch


class _Cursor:
    """The unread part of a run's current batch."""

    def __init__(self, run: Iterator[Batch]) -> None:
        self._run = filter(len, run)

    def advance(self) -> bool:
        batch = next(self._run, None)
        if batch is not None:
            self.batch = batch
            self.last = self._key(len(batch) - 1)
        return batch is not None

    def _key(self, row: int) -> tuple[int, Any]:
        return keys.comparable(columns.item(self.batch.keys, row))

    def cut(self, bound: tuple[int, Any], inclusive: bool) -> Batch:
        """Remove and return the rows before `bound`."""
        search = bisect_right if inclusive else bisect_left
        count = search(range(len(self.batch)), bound, key=self._key)
        head, self.batch = self.batch.slice(0, count), self.batch.slice(count, len(self.batch))
        return head


def merge(runs: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    """Yield the records of sorted runs in key order; ties keep run order. Holds one batch of each run."""
    cursors = [cursor for cursor in map(_Cursor, runs) if cursor.advance()]
    while cursors:
        # No later batch of any run can come before the end of the batch that ends first.
        first = min(range(len(cursors)), key=lambda index: cursors[index].last)
        bound = cursors[first].last
        heads = [cursor.cut(bound, index <= first) for index, cursor in enumerate(cursors)]
        heads = [head for head in heads if len(head)]
        if len(heads) == 1:
            yield heads[0]
        else:
            window = Batch.concat(heads)
            yield from window.in_order(sort.sort(window.keys).rows)
        if not cursors[first].advance():
            del cursors[first]
