"""Running one assignment in this process, with the shuffle in this machine's files."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir

from mloop.core import blocks
from mloop.core.context import Attempt
from mloop.core.map_task import run_map
from mloop.core.plan import Plan
from mloop.core.reduce_task import run_reduce
from mloop.engines.slots import PIPED, Assignment, Progress, Segment, Success
from mloop.shipping.payload import Payload
from mloop.shipping.side_files import link_files


def _working_directory(payload: Payload, scratch: str) -> str:
    """Return the driver's directory or, if the job has files, one that holds them."""
    if not payload.files:
        return payload.directory
    folder = os.path.join(scratch, "files")
    os.makedirs(folder, exist_ok=True)
    link_files(folder, payload.files)
    return folder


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
    load: Callable[[], Plan],
    payload: Payload,
    assignment: Assignment,
    scratch: str,
    notify: Callable[[Progress], None],
) -> Success:
    """`scratch` belongs to this slot and job. The plan is loaded where the job's files can be opened."""
    os.makedirs(scratch, exist_ok=True)
    index, number, directory, split, segments = assignment
    attempt = Attempt(
        index,
        number,
        directory,
        scratch,
        lambda done, status: notify(Progress(done, status)),
        moved=payload.moved,
    )
    with chdir(_working_directory(payload, scratch)):
        plan = load()
        if split is None:
            return Success(run_reduce(plan, _read(segments), attempt))
        extents: list[tuple[int, int, int]] = []
        with open(os.path.join(scratch, f"map-{index}-{number}"), "wb") as file:

            def emit(partition: int, block: memoryview) -> None:
                offset = file.tell()
                size = blocks.write(file, block)
                if extents and extents[-1][0] == partition:
                    _, offset, earlier = extents.pop()
                    size += earlier
                extents.append((partition, offset, size))

            return Success(run_map(plan, split, attempt, emit), file.name, extents)
