"""Mapping past bad records, for every language.

The input is mapped in stretches, each by a fresh call of the mapper, and a stretch's output and counters are
kept only if all of it succeeds. One that fails is cut around the bad record, or in half if that is unknown.
So a skipped record leaves no trace, not even in a mapper's state.
"""

import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

from mloop.base.errors import TaskError
from mloop.base.processes import describe_exit
from mloop.core import blocks, named
from mloop.core.batch import Batch
from mloop.core.context import Task
from mloop.core.failures import Failure, describe
from mloop.core.output import Unwritable
from mloop.core.plan import Plan
from mloop.core.records import BadRecord, Records
from mloop.core.report import Skipped
from mloop.core.stages import Mapper, Writer

_STRETCH_BYTES = 8 << 20


class _Fault(NamedTuple):
    failure: Failure
    chunk: int | None = None
    row: int | None = None
    skippable: bool = True


def too_many(limit: int) -> str:
    return f"there are more bad records than the {limit:,} that --skip-bad-records allows"


def _try(
    mapper: Mapper, stretch: list[Records], spool: BinaryIO, task: Task, writer: Writer | None
) -> _Fault | None:
    try:
        with named.of(task).in_this_process():
            for batch in mapper.map(iter(stretch)):
                if writer:
                    writer.check(batch)
                blocks.write(spool, blocks.encode(batch))
        spool.flush()
    except Unwritable as error:
        return _Fault(Failure(f"writing {error.place} failed: {error}"))
    except BadRecord as error:
        failure = describe(error, task.scratch)
        chunk = next((i for i, records in enumerate(stretch) if records is error.records), None)
        return _Fault(failure, chunk, error.row) if error.row is not None else _Fault(failure)
    except Exception as error:
        return _Fault(describe(error, task.scratch), skippable=False)
    return None


def _try_in_child(
    mapper: Mapper, stretch: list[Records], spool: BinaryIO, task: Task, writer: Writer | None
) -> _Fault | None:
    """Like `_try`, but outlives a record that kills the process."""
    with tempfile.TemporaryFile(dir=task.scratch) as outcome:
        sys.stdout.flush()
        if not (child := os.fork()):
            try:
                pickle.dump((_try(mapper, stretch, spool, task, writer), task.counters), outcome)
                outcome.flush()
                sys.stdout.flush()
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status or not outcome.seek(0, os.SEEK_END):
            return _Fault(Failure(f"the mapper's process {describe_exit(status)}", crashed=True))
        outcome.seek(0)
        found: tuple[_Fault | None, dict[str, int]] = pickle.load(outcome)
        fault, task.counters = found
        return fault


def _around(stretch: list[Records], chunk: int, start: int, stop: int) -> list[list[Records]]:
    """Cut out the rows from `start` to `stop` of one chunk, and return what is before and after them."""
    records = stretch[chunk]
    before = stretch[:chunk] + ([records.slice(0, start)] if start else [])
    after = ([records.slice(stop, len(records))] if stop < len(records) else []) + stretch[chunk + 1 :]
    return [before, after]


def map_skipping(
    mapper: Mapper, chunks: Iterator[Records], plan: Plan, task: Task, skipped: list[Skipped]
) -> Iterator[Batch]:
    """Yield the mapper's output for the good records, and list the others in `skipped`.

    `chunks` are those of one range, which is the task's input for as long as this runs.
    """
    # Forking costs time, so only a retry, which follows a crash, pays for it, if there can be one.
    attempt = _try_in_child if task.attempt or not plan.retries else _try
    limit = plan.skip_bad_records
    per_stretch = max(1, _STRETCH_BYTES // mapper.chunk_size)
    while stretch := list(islice(chunks, per_stretch)):
        waiting: list[list[Records] | Skipped] = [stretch]
        while waiting:
            step = waiting.pop()
            if isinstance(step, Skipped):
                if len(skipped) == limit:
                    raise TaskError(f"{too_many(limit)}. This one:\n{step.error}", place=step.place)
                skipped.append(step)
                continue
            counters, rewind = dict(task.counters), named.of(task).mark()
            with tempfile.TemporaryFile(dir=task.scratch) as spool:
                fault = attempt(mapper, step, spool, task, None if plan.reducers else plan.writer)
                if fault is None:
                    size = spool.seek(0, os.SEEK_END)
                    spool.seek(0)
                    for block in blocks.read(spool, size, task.scratch):
                        yield blocks.decode(block, task.scratch)
                    continue
            task.counters = counters
            rewind()
            waiting += reversed(_divide(step, fault))


def _divide(stretch: list[Records], fault: _Fault) -> list[list[Records] | Skipped]:
    """Return what to do, in order, in place of a stretch that failed."""
    message, place, crashed = fault.failure
    if not fault.skippable:
        raise TaskError(message, place=place, crashed=crashed)
    steps: list[list[Records] | Skipped]
    if fault.chunk is not None or sum(map(len, stretch)) == 1:
        chunk, row = fault.chunk or 0, fault.row or 0
        before, after = _around(stretch, chunk, row, row + 1)
        records = stretch[chunk]
        if crashed and (before or after):
            # The process may have been killed by chance, so the record gets a try of its own.
            steps = [before, [records.slice(row, row + 1)], after]
        else:
            steps = [before, Skipped(records.place(row), records.describe(row), message), after]
    elif len(stretch) > 1:
        steps = [stretch[: len(stretch) // 2], stretch[len(stretch) // 2 :]]
    else:
        middle = len(stretch[0]) // 2
        steps = [*_around(stretch, 0, middle, middle)]
    return [step for step in steps if step]
