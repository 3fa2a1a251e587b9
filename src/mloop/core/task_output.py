"""Writing a task's output and its named outputs: as part files, as typed pairs, or both."""

import os
import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import named
from mloop.core.batch import Batch
from mloop.core.context import Attempt, Task
from mloop.core.output import Unwritable, keep_pairs, part_name
from mloop.core.plan import Plan
from mloop.core.records import Range, Records, Split
from mloop.core.report import Manifest, PairsFile, Skipped, TaskReport
from mloop.core.skipping import map_skipping
from mloop.core.stages import Writer
from mloop.core.streams import lent, measured

_SUSPECTED_CHUNKS = 64


def _files_below(folder: str, prefix: str = "") -> Iterator[str]:
    for entry in fs.ls(folder):
        name = prefix + posixpath.basename(entry.path)
        yield from _files_below(entry.path, f"{name}/") if entry.is_dir else [name]


def named_statistic(name: str) -> str:
    """Return what `_records` and `_bytes` follow in the statistics of a named output."""
    return f"output:{name}"


def _input_place(plan: Plan, split: Split, task: Task) -> str | None:
    """Find the input record behind one that cannot be written, by mapping the latest ones again."""
    unread = task.statistics["input_records"]
    suspects: deque[tuple[Range, Records]] = deque(maxlen=_SUSPECTED_CHUNKS)
    for span in split:
        source = plan.sources[span.file.source]
        if unread <= 0 or not source.reader.repeatable:
            break
        for records in source.reader.read(span, source.mapper.chunk_size):
            suspects.append((span, records))
            if (unread := unread - len(records)) <= 0:
                break
    found: list[Skipped] = []
    for span, records in suspects:
        task.input_path, task.input_range = span.file.path, span
        mapper = plan.sources[span.file.source].mapper
        # A second bad record raises, and the first is then known.
        with suppress(TaskError):
            deque(map_skipping(mapper, iter([records]), replace(plan, skip_bad_records=1), task, found), 0)
        if found:
            return found[0].place
    return None


class TaskOutput:
    """All that one attempt writes. A map task gives its `split`."""

    def __init__(self, plan: Plan, attempt: Attempt, task: Task, split: Split | None = None) -> None:
        self._plan, self._attempt, self._task, self._split = plan, attempt, task, split
        self._named = named.of(task, plan.outputs)
        self._pairs: PairsFile | None = None
        self._named_pairs: dict[str, PairsFile] = {}
        self._blank: Batch | None = None

    def noting_blanks(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if not len(batch) and self._blank is None and not self._plan.reducers:
                # A slice would keep the whole of its parent.
                self._blank = batch.take(np.zeros(0, np.int64))
            yield batch

    def _write(
        self, stream: Iterator[Batch], writer: Writer | None, part: str, folder: str = ""
    ) -> PairsFile | None:
        pairs = None
        if self._plan.pairs_folder:
            # Each attempt has a file of its own, and only a successful one reports it.
            pairs = PairsFile(f"{self._plan.pairs_folder}/{part}-{os.urandom(4).hex()}", [], set())
            stream = keep_pairs(stream, pairs)
        if writer:
            directory = self._task.output_folder() + folder
            if folder:
                fs.mkdir(directory)
            try:
                with lent(stream) as borrowed:
                    writer.write(borrowed, f"{directory}/{part}")
            except OSError as error:
                error.filename = error.filename or f"{directory} or {self._attempt.scratch}"
                raise
        # A user's writer may stop early, and counters and pairs must be whole all the same.
        deque(stream, maxlen=0)
        return pairs

    def write(self, batches: Iterable[Batch]) -> None:
        """Write the task's part of the job's own output."""
        plan, task = self._plan, self._task
        stream = measured(batches, task.statistics, "output")
        try:
            self._pairs = self._write(stream, plan.writer, part_name(self._attempt.index))
        except Unwritable as error:
            if self._split and (place := _input_place(plan, self._split, task)):
                raise TaskError(f"writing {error.place} failed: {error}", place=place) from None
            raise

    def finish(self) -> None:
        """Write the named outputs, once the user's functions have ended."""
        phase, index = "r" if self._split is None else "m", self._attempt.index
        for name, spool in self._named.spools.items():
            # One part is always there, so that even an empty output can be read.
            if not spool.flush() and (phase, index) != ("m", 0):
                continue
            stream = measured(spool.batches(), self._task.statistics, named_statistic(name))
            try:
                pairs = self._write(
                    stream, self._plan.outputs[name], f"part-{phase}-{index:05d}", f"/_{name}"
                )
            except Unwritable as error:
                raise TaskError(str(error), place=f"{error.place} of the output {name!r}") from None
            if pairs:
                self._named_pairs[name] = pairs

    def report(self, **more: Any) -> TaskReport:
        """Return the report of the task, once it has ended."""
        task, folder = self._task, self._attempt.directory
        return TaskReport(
            task.counters,
            dict(task.statistics),
            self._pairs,
            Manifest(folder, tuple(_files_below(folder))) if task.has_files else Manifest(),
            named_pairs=self._named_pairs,
            blank=None if task.statistics.get("output_records") else self._blank,
            **more,
        )
