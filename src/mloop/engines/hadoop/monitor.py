"""Follows a running job: keeps its history, and decides when it has failed."""

import re
import time
from collections import defaultdict
from collections.abc import Collection

from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import AttemptRecord, JobHistory, Phase
from mloop.core.report import TaskReport
from mloop.engines import notices
from mloop.engines.hadoop import client
from mloop.engines.hadoop.messages import AttemptId, Ended
from mloop.engines.retries import Retries

_POLL_SECONDS = 0.5
_STDERR = re.compile(r"Last \d+ bytes of stderr :\n(.*?mloop(?: cannot start|: the worker).*?)$", re.S | re.M)

_TaskId = tuple[bool, int]


def failure_in(diagnostics: str) -> Failure:
    """Explain an attempt that ended without a word from its worker."""
    if memory := re.search(r"beyond the '(\w+)' memory limit\. (Current usage: .*?used)\. ", diagnostics):
        advice = "Raise -D mapreduce.map.memory.mb and -D mapreduce.reduce.memory.mb, or lower --memory"
        return Failure(
            f"YARN killed it for its {memory[1].lower()} memory. {memory[2]}. {advice}", crashed=True
        )
    if stderr := _STDERR.search(diagnostics):
        *before, verdict = stderr[1].splitlines()
        if verdict.startswith("mloop cannot start: "):
            return Failure(verdict.removeprefix("mloop cannot start: "))
        lines = [line for line in before if not line.startswith(("log4j:", "SLF4J:", "WARNING: "))]
        return Failure("\n".join([*lines, verdict.removeprefix("mloop: ")]), crashed=True)
    lines = [line for line in diagnostics.splitlines() if line.strip() and not line.startswith("\t")]
    return Failure("\n".join(lines[:8]), crashed=True)


class Monitor:
    def __init__(self, history: JobHistory, options: Options, notices: str) -> None:
        self._history = history
        self._retries = Retries(options, history)
        self._notices = notices
        self._next_poll = 0.0
        self._silent = False
        self._successes: dict[_TaskId, dict[AttemptId, tuple[Ended, AttemptRecord]]] = defaultdict(dict)
        self._failed: set[AttemptId] = set()
        self.last_failure = ""

    def observe(self, event: client.Event | None) -> None:
        """Raises `JobFailed` once a task has had all its attempts, whatever Hadoop would go on to do."""
        history = self._history
        if isinstance(event, client.Submitted):
            history.tell(f"{history.name}: tracking at {event.url}")
        elif isinstance(event, client.JobProgress):
            reducing = event.maps == 1 and history.reducers > 0
            history.phase, history.done = ("reduce", event.reduces) if reducing else ("map", event.maps)
        if isinstance(event, client.AttemptFailed) or time.monotonic() > self._next_poll:
            self._try_polling()
        if isinstance(event, client.AttemptFailed):
            attempt, now = AttemptId.parse(event.attempt), time.time()
            if attempt not in self._failed:
                self._end(
                    Ended(attempt, attempt.task, b"", "a node", now, now, failure_in(event.diagnostics))
                )

    def _try_polling(self) -> None:
        """Hadoop's job outlasts a NameNode's restart, and the notices keep."""
        was_silent, self._silent = self._silent, False
        try:
            self.poll()
        except OSError as error:
            self._silent, self._next_poll = True, time.monotonic() + _POLL_SECONDS
            if not was_silent:
                self._history.tell(f"the cluster does not answer ({error.strerror}). Waiting, as Hadoop does")
        if was_silent and not self._silent:
            self._history.tell("the cluster answers again")

    def poll(self) -> None:
        for notice in notices.collect(self._notices):
            if isinstance(notice, str):
                self._history.status = notice
            else:
                self._end(notice)
        self._next_poll = time.monotonic() + _POLL_SECONDS

    def _end(self, ended: Ended) -> None:
        attempt, outcome, history = ended.attempt, ended.outcome, self._history
        phase: Phase = "map" if attempt.is_map else "reduce"
        record = AttemptRecord(phase, ended.task, attempt.number, ended.host, ended.started, ended.ended)
        history.attempts.append(record)
        if isinstance(outcome, TaskReport):
            record.outcome = "succeeded"
            if not self._successes[attempt[:2]]:
                (history.map_reports if attempt.is_map else history.reduce_reports).append(outcome)
            self._successes[attempt[:2]][attempt] = ended, record
            return
        self._failed.add(attempt)
        self._retries.failed(record, outcome)
        self.last_failure = record.message

    def settle(self) -> None:
        """After success, keep one report for each task: for a map, that of the attempt that was reduced."""
        reduces = self._winners(False, ())
        maps = self._winners(True, set(reduces[0].consumed if reduces else ()))
        for winners, reports in ((maps, self._history.map_reports), (reduces, self._history.reduce_reports)):
            reports[:] = [ended.outcome for ended in winners if isinstance(ended.outcome, TaskReport)]

    def _winners(self, is_map: bool, known: Collection[AttemptId]) -> list[Ended]:
        winners = []
        for task, attempts in self._successes.items():
            if task[0] == is_map:
                winner = max(attempts, key=lambda attempt: (attempt in known, attempt))
                winners.append(attempts[winner][0])
                for attempt, (_, record) in attempts.items():
                    record.outcome = "succeeded" if attempt == winner else "stopped"
        return sorted(winners, key=lambda ended: ended.order)
