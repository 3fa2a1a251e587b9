"""Sorting more records than fit in memory."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator

from mloop.core import blocks, sort
from mloop.core.batch import BATCH_BYTES, Batch, Buffer
from mloop.core.merge import merge

# A merge's cost for each record grows with the number of runs.
FAN_IN = 16
_MOST_HELD = 8
_TINY_COST = 192


class _Run:
    """Sorted batches in a file that has no name, so that no crash can leave it behind."""

    def __init__(self, batches: Iterable[Batch], folder: str, size: int) -> None:
        self._source = f"a spill file in {folder}"
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        pieces = (piece for batch in batches for piece in batch.bounded(size))
        self.size = sum(blocks.write(self._file, blocks.encode(piece)) for piece in pieces)
        self._file.flush()

    def __iter__(self) -> Iterator[Batch]:
        with self._file:
            self._file.seek(0)
            for block in blocks.read(self._file, self.size, self._source):
                yield blocks.decode(block, self._source)


def _sorted(buffer: Buffer) -> tuple[Iterator[Batch], int]:
    """Return a buffer's records in order, and the memory that they hold until they have been read."""
    batch = buffer.drain()
    rows = sort.sort(batch.keys).rows
    return batch.in_order(rows), batch.nbytes + rows.nbytes


def external_sort(
    batches: Iterable[Batch], memory: int, folder: str, statistics: Counter[str]
) -> Iterator[Batch]:
    """Yield the records in key order, with ties in input order, using about `memory` bytes."""
    batch_size = max(1 << 14, min(2 * BATCH_BYTES, memory // (8 * FAN_IN)))

    def spill(ordered: Iterable[Batch]) -> _Run:
        run = _Run(ordered, folder, batch_size)
        statistics["spilled_bytes"] += run.size
        return run

    # A run on one level is FAN_IN runs of the level below, and came before all that are there now.
    levels: list[list[_Run]] = []

    def add(run: _Run, level: int) -> None:
        if level == len(levels):
            levels.append([])
        if len(levels[level]) == FAN_IN:
            full, levels[level] = levels[level], []
            add(spill(merge([iter(run) for run in full])), level + 1)
        levels[level].append(run)

    # A sorted run needs less memory than sorting it did. So runs stay while the rest has room to be sorted
    # beside them. Not so for tiny records, whose cost is mostly the sort's own arrays: the allocator keeps
    # that memory from Arrow, so their runs would come on top of it. They get a margin instead.
    held: list[Iterator[Batch]] = []
    buffer, room = Buffer(), memory
    for batch in batches:
        is_tiny = buffer.cost < _TINY_COST * buffer.rows
        if buffer.cost >= (room * 2 // 3 if is_tiny else room):
            run, size = _sorted(buffer)
            held.append(run)
            room -= size
            if levels or is_tiny or room < memory // 5 or len(held) == _MOST_HELD:
                while held:
                    add(spill(held.pop(0)), 0)
                room = memory
        buffer.add(batch)
    if buffer.rows:
        held.append(_sorted(buffer)[0])
    if levels and held:
        add(spill(held.pop()), 0)
    runs = [*(iter(run) for level in reversed(levels) for run in level), *held]
    yield from runs[0] if len(runs) == 1 else merge(runs)
