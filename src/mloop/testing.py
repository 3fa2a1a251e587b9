"""Calling a job's functions directly, in a test."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mloop.core import columns, context
from mloop.core.context import Attempt, Task
from mloop.core.named import as_record

__all__ = ["TrialTask", "task"]


class TrialTask(Task):
    """A task that keeps what the functions did, for the test to read."""

    def __init__(self, attempt: Attempt, params: Mapping[str, Any]) -> None:
        super().__init__(attempt, params)
        self.counters = Counter()
        self.outputs: defaultdict[str, list[tuple[Any, Any]]] = defaultdict(list)
        """The pairs that `mloop.emit` was given, by output, as they were then."""
        self.emit = self._keep

    def _keep(self, output: str, key: Any, value: Any) -> None:
        key, frozen, _ = as_record(key, value)
        self.outputs[output].append((key, columns.item(columns.from_frozen([frozen]), 0)))


@contextmanager
def task(
    params: Mapping[str, Any] | None = None, *, input_path: str | None = None, partition: int = 0
) -> Iterator[TrialTask]:
    """Make `mloop.task()`, `mloop.increment` and `mloop.emit` work in this block, as they do in a job."""
    with tempfile.TemporaryDirectory(prefix="mloop-test-") as scratch:
        trial = TrialTask(Attempt(partition, 0, "", scratch, lambda done, status: None), params or {})
        trial.input_path = input_path
        with context.running(trial):
            yield trial
