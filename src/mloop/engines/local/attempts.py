"""Running one assignment in this process, with the shuffle in this machine's files."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from mloop.core import blocks
from mloop.core.context import Attempt
from mloop.core.map_task import run_map
from mloop.core.reduce_task import run_reduce
from mloop.engines.slots import PIPED, Assignment, Progress, Segment, Success
from mloop.shipping.hosting import Hosted


def _read(segments: Sequence[Segment]) -> Iterator[bytes]:
    with ExitStack() as stack:
        pipe = None
        for _, path, offset, size in segments:
            if offset == PIPED:
                pipe = pipe or stack.enter_context(open(path, "rb"))
                yield from blocks.read(pipe, size, "the map output from another rank")
                continue
            with open(path, "rb") as file:
                file.seek(offset)
                yield from blocks.read(file, size, path)


def run_assignment(
    job: Hosted, assignment: Assignment, scratch: str, notify: Callable[[Progress], None]
) -> Success:
    """`scratch` belongs to this slot and job."""
    os.makedirs(scratch, exist_ok=True)
    index, number, directory, split, segments = assignment
    attempt = Attempt(
        index,
        number,
        directory,
        scratch,
        lambda done, status: notify(Progress(done, status)),
        moved=job.payload.moved,
    )
    if split is None:
        return Success(job.attempt(attempt, False, lambda plan: run_reduce(plan, _read(segments), attempt)))
    extents: list[tuple[int, int, int]] = []
    with open(os.path.join(scratch, f"map-{index}-{number}"), "wb") as file:

        def emit(partition: int, block: memoryview) -> None:
            offset = file.tell()
            size = blocks.write(file, block)
            if extents and extents[-1][0] == partition:
                _, offset, earlier = extents.pop()
                size += earlier
            extents.append((partition, offset, size))

        report = job.attempt(attempt, True, lambda plan: run_map(plan, split, attempt, emit))
        return Success(report, file.name, extents)
