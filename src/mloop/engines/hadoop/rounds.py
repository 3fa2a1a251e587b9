"""Notices a loop of short jobs, for which Hadoop is the wrong engine."""

from mloop.core.history import JobHistory

_ROUNDS = 3


def busy_seconds(history: JobHistory) -> float:
    """Return for how long at least one attempt was running."""
    total = reached = 0.0
    for start, end in sorted((each.started, each.ended or each.started) for each in history.attempts):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


class Advisor:
    def __init__(self) -> None:
        self._jobs = 0
        self._has_told = False

    def advise(self, history: JobHistory) -> None:
        """Call as each job ends. It speaks at most once."""
        if history.internal or self._has_told:
            return
        self._jobs += 1
        if self._jobs >= _ROUNDS and busy_seconds(history) < history.seconds / 2:
            self._has_told = True
            history.tell(
                "most of this job's time went on starting it, and Hadoop starts a job anew for each round of "
                "a loop. --engine spark keeps its workers on the same cluster: see docs/engines.md"
            )
