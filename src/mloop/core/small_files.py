"""Joining the records of small files, for mappers that pay much for each chunk."""

from collections.abc import Iterator
from typing import NamedTuple

from mloop.core import context
from mloop.core.context import Task
from mloop.core.records import Range, Records
from mloop.core.stages import Mapper


class _Read(NamedTuple):
    records: Records
    path: str | None
    span: Range | None


def joined(chunks: Iterator[Records], mapper: Mapper, task: Task) -> Iterator[Records]:
    """Yield the same records. The task names each chunk's file meanwhile, and none for a joined chunk."""
    held: list[_Read] = []
    room = 0

    def release() -> Iterator[Records]:
        if not held:
            return
        reading = task.input_path, task.input_range
        first, task.input_path, task.input_range = held[0]
        if len(held) > 1:
            first = first.joined([each.records for each in held[1:]], [each.path for each in held])
            task.input_path = task.input_range = None
        held.clear()
        yield first
        task.input_path, task.input_range = reading

    for records in chunks:
        if not (records.joinable_size and (held or mapper.joins_files)):
            yield from release()
            yield records
            continue
        room = (room if held else mapper.chunk_size) - records.joinable_size
        held.append(_Read(records, task.input_path, task.input_range))
        if room <= 0:
            yield from release()
    yield from release()


def by_file(records: Records, rows: range) -> Iterator[range]:
    """Cut some rows where their file changes. The task names each piece's file while that is in hand."""
    if records.files is None:
        yield rows
        return
    paths, bounds = records.files
    start, task = rows.start, context.task()
    try:
        while start < rows.stop:
            index = int(bounds.searchsorted(start, "right")) - 1
            task.input_path, stop = paths[index], min(rows.stop, int(bounds[index + 1]))
            yield range(start, stop)
            start = stop
    finally:
        task.input_path = None
