"""Notices a loop of short jobs, for which Hadoop is the wrong engine."""

import itertools
import threading

from mloop.core.history import JobHistory

_ROUNDS = 3
_jobs = itertools.count(1)
_untold = threading.Lock()


def busy_seconds(history: JobHistory) -> float:
    """Return for how long at least one attempt was running."""
    total = reached = 0.0
    for start, end in sorted((each.started, each.ended or each.started) for each in history.attempts):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def advise(history: JobHistory) -> None:
    """Call as a job ends. It speaks at most once in a process."""
    if history.internal or next(_jobs) < _ROUNDS:
        return
    if busy_seconds(history) < history.seconds / 2 and _untold.acquire(blocking=False):
        history.tell(
            "most of this job's time went on starting it, and Hadoop starts a job anew for each round of a "
            "loop. --engine spark keeps its workers on the same cluster: see docs/engines.md"
        )
