"""The scheduling loop of the engines that have no scheduler of their own.

Maps run, then reduces; a task goes to whichever slot is free. A crashed attempt is retried. With
`--backup-tasks` a straggler gets a backup on an idle slot, and the first attempt to succeed is committed.
"""

import queue
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import AttemptRecord, Phase
from mloop.engines.base import Submission
from mloop.engines.commit import attempts_folder, commit
from mloop.engines.retries import Retries
from mloop.engines.slots import Assignment, Pool, Progress, Segment, Success

_TICK = 0.1
# Starting a process takes longer than a small job does, so one waits this long for the warm slots.
_SMALL_JOB = 4 << 20
_PATIENCE = 0.3
# A straggler has run this long, and this many times as long as the median task.
_STRAGGLER_SECONDS = 3.0
_STRAGGLER_RATIO = 3.0


@dataclass(eq=False)
class _Running:
    record: AttemptRecord
    assignment: Assignment
    slot: int
    done: float = 0.0
    advanced: float = field(default_factory=time.time)
    """When `done` last grew."""


class Scheduler:
    """Runs one job on the first `limit` slots of a pool."""

    def __init__(self, submission: Submission, options: Options, pool: Pool, limit: int) -> None:
        self._submission = submission
        self._history = submission.history
        self._retries = Retries(options, submission.history)
        self._backs_up = options.backup_tasks
        self._pool = pool
        self._limit = limit
        self._events: queue.SimpleQueue[tuple[_Running, Progress | Success | Failure] | None]
        self._events = queue.SimpleQueue()
        self._running: list[_Running] = []
        self._used: set[int] = set()
        self._small = sum(self._history.split_sizes) < _SMALL_JOB
        self._started = time.monotonic()

    def run(self) -> None:
        submission, history = self._submission, self._history
        try:
            maps = self._run_phase(
                "map",
                [Assignment(i, 0, "", split) for i, split in enumerate(submission.splits)],
                history.split_sizes,
            )
            segments: list[list[Segment]] = [[] for _ in range(submission.plan.reducers)]
            for slot, (_, path, extents) in maps:
                for partition, offset, size in extents:
                    segments[partition].append(Segment(slot, path, offset, size))
            if segments:
                self._run_phase(
                    "reduce",
                    [Assignment(i, 0, "", None, some) for i, some in enumerate(segments)],
                    [sum(segment.size for segment in some) for some in segments],
                )
        finally:
            self._stop_all()
            for slot in self._used:
                self._pool[slot].forget(submission.payload.token)
        if submission.directory:
            commit([*history.map_reports, *history.reduce_reports], submission.directory)

    def _run_phase(
        self, phase: Phase, tasks: list[Assignment], sizes: Sequence[int]
    ) -> list[tuple[int, Success]]:
        """Return each task's slot and outcome."""
        history = self._history
        history.phase, history.done = phase, 0.0
        # Reduces go largest first, so that a heavy partition is not left for the end.
        waiting = deque(sorted(range(len(tasks)), key=lambda i: -sizes[i] if phase == "reduce" else i))
        finished: dict[int, tuple[int, Success]] = {}
        reports = history.map_reports if phase == "map" else history.reduce_reports
        started: Counter[int] = Counter()
        durations: list[float] = []
        total, completed = sum(sizes) + len(sizes), 0
        while len(finished) < len(tasks):
            while (index := waiting[0] if waiting else self._straggler(durations, started)) is not None:
                if not self._start(phase, tasks[index]._replace(number=started[index]), backup=not waiting):
                    break
                started[index] += 1
                if waiting:
                    waiting.popleft()
            running, message = self._next_event() or (None, None)
            if running is None or running.record.outcome == "stopped":
                continue
            record, index = running.record, running.record.index
            rivals = [
                other for other in self._running if other is not running and other.record.index == index
            ]
            if isinstance(message, Progress):
                running.advanced = time.time() if message.done > running.done else running.advanced
                running.done, history.status = message.done, message.status or history.status
            elif isinstance(message, Success):
                record.outcome = "succeeded"
                self._stop(rivals)
                finished[index] = running.slot, message
                reports.append(message.report)
                durations.append(time.time() - record.started)
                completed += sizes[index] + 1
            elif isinstance(message, Failure):
                self._retries.failed(record, message, bool(rivals))
                if not rivals:
                    waiting.appendleft(index)
            partial = sum(
                r.done * sizes[r.record.index] for r in self._running if r.record.outcome == "running"
            )
            history.done = min(1.0, (completed + partial) / total)
        self._stop_all()
        in_order = [finished[index] for index in range(len(tasks))]
        reports[:] = [success.report for _, success in in_order]
        return in_order

    def _wake(self) -> None:
        self._events.put(None)

    def _start(self, phase: Phase, assignment: Assignment, backup: bool) -> bool:
        patient = self._small and bool(self._running) and time.monotonic() < self._started + _PATIENCE
        slot = self._pool.acquire(self._limit, self._wake, warm_only=patient)
        if slot is None:
            return False
        index, number = assignment.task, assignment.number
        if self._submission.directory:
            directory = f"{attempts_folder(self._submission.directory)}/{phase}-{index}-{number}"
            assignment = assignment._replace(directory=directory)
        record = AttemptRecord(phase, index, number, f"worker {slot}", time.time(), backup=backup)
        running = _Running(record, assignment, slot)

        def notify(message: Progress | Success | Failure) -> None:
            self._events.put((running, message))

        self._history.attempts.append(record)
        self._used.add(slot)
        self._running.append(running)
        self._pool[slot].start(self._submission.payload, assignment, notify)
        return True

    def _next_event(self) -> tuple[_Running, Progress | Success | Failure] | None:
        if self._submission.cancelled.is_set():
            raise JobFailed("the job was cancelled")
        return self._receive()

    def _receive(self) -> tuple[_Running, Progress | Success | Failure] | None:
        """Wait a moment for a message. An attempt's last one frees its slot."""
        try:
            event = self._events.get(timeout=_TICK)
        except queue.Empty:
            return None
        if event and not isinstance(event[1], Progress):
            event[0].record.ended = time.time()
            self._running.remove(event[0])
            self._pool.release(event[0].slot)
        return event

    def _straggler(self, durations: list[float], started: Counter[int]) -> int | None:
        """Return a task that deserves a backup."""
        if not self._backs_up:
            return None
        now, typical = time.time(), None
        for running in self._running:
            record, age = running.record, now - running.record.started
            if durations and age > _STRAGGLER_SECONDS and started[record.index] == 1:
                typical = typical or sorted(durations)[len(durations) // 2]
                # A backup cannot win against an attempt that is nearly done, unless that has stalled.
                left = max(age * (1 - running.done) / max(running.done, 0.01), now - running.advanced)
                if age > _STRAGGLER_RATIO * typical and left > typical:
                    return record.index
        return None

    def _stop(self, attempts: list[_Running]) -> None:
        for running in attempts:
            running.record.outcome = "stopped"
            self._pool[running.slot].cancel()

    def _stop_all(self) -> None:
        self._stop(self._running)
        # Ctrl-C can land between a message and its bookkeeping, so this does not wait for ever.
        deadline = time.monotonic() + 10
        while self._running and time.monotonic() < deadline:
            self._receive()
        while self._running:
            self._pool.release(self._running.pop().slot)
