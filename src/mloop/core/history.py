"""What has happened in a job so far. Engines and the driver write it; progress and reports read it."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from mloop.core.report import TaskReport

Phase = Literal["map", "reduce"]


@dataclass
class AttemptRecord:
    phase: Phase
    index: int
    number: int
    worker: str
    started: float
    """Seconds since the epoch, like every time here."""
    ended: float | None = None
    outcome: Literal["running", "succeeded", "failed", "crashed", "stopped"] = "running"
    message: str = ""
    backup: bool = False

    @property
    def task(self) -> str:
        return f"{self.phase} task {self.index}"


@dataclass
class JobHistory:
    name: str
    engine: str
    tell: Callable[[str], None]
    """Shows the user a line now, such as a retry or a tracking address."""
    started: float = field(default_factory=time.time)
    ended: float | None = None
    split_sizes: list[int] = field(default_factory=list)
    unsplittable: list[str] = field(default_factory=list)
    """Files that one task had to read whole although they are larger than a split."""
    skipped_files: list[str] = field(default_factory=list)
    """Hidden files and directories in the inputs, which were not read."""
    reducers: int = 0
    slots: int = 1
    has_combiner: bool = False
    follows: list["JobHistory"] = field(default_factory=list, repr=False)
    """The jobs whose results it reads."""
    reused: bool = False
    """An earlier run finished it, and `--resume` took that result."""
    internal: bool = False
    """MLoop's own pass, such as sampling or saving. Its counters are not the user's."""

    phase: Phase = "map"
    done: float = 0.0
    """The share of the phase that is done."""
    status: str = ""
    attempts: list[AttemptRecord] = field(default_factory=list)

    map_reports: list[TaskReport] = field(default_factory=list)
    reduce_reports: list[TaskReport] = field(default_factory=list)
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return (self.ended or time.time()) - self.started

    @property
    def last_reports(self) -> list[TaskReport]:
        """Those of the tasks that made the output."""
        return self.reduce_reports or self.map_reports

    @property
    def counters(self) -> dict[str, int]:
        return add_up([report.counters for report in self.map_reports + self.reduce_reports])

    @property
    def statistics(self) -> dict[str, int]:
        reports = self.map_reports + self.reduce_reports
        skipped = {"skipped_records": sum(len(report.skipped) for report in reports)}
        if self.skipped_files:
            skipped["skipped_files"] = len(self.skipped_files)
        return add_up([*(report.statistics for report in reports), skipped])


def add_up(counts: list[dict[str, int]]) -> dict[str, int]:
    """Add counters by name, keeping those that are zero or negative."""
    total: Counter[str] = Counter()
    for some in counts:
        total.update(some)
    return dict(sorted(total.items()))
