"""When a failed task is tried again, on every engine."""

from collections import Counter

from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import AttemptRecord, JobHistory


class Retries:
    def __init__(self, options: Options, history: JobHistory) -> None:
        self._options = options
        self._history = history
        self._failures: Counter[str] = Counter()

    def failed(self, record: AttemptRecord, failure: Failure, has_rival: bool = False) -> None:
        """Record a failure, and raise `JobFailed` if it was the task's last chance.

        A crash is not, while another attempt at the task still runs.
        """
        record.outcome = "crashed" if failure.crashed else "failed"
        record.message = failure.explain(record.task)
        self._failures[record.task] = count = self._failures[record.task] + 1
        allowed = self._options.crash_attempts if failure.crashed else self._options.error_attempts
        if count >= allowed and not (has_rival and failure.crashed):
            raise JobFailed(record.message + (f"\nGave up after {count} attempts." if count > 1 else ""))
        self._history.tell(f"{record.task} failed and is tried again: {failure.message.splitlines()[-1]}")
