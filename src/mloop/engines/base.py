"""What the driver asks of an engine."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mloop.options import Options
from mloop.scratch import Scratch

if TYPE_CHECKING:
    from mloop.core.plan import Plan
    from mloop.core.records import Split
    from mloop.core.shipping import Payload
    from mloop.history import JobHistory

LARGE_SPLIT = 128 << 20


@dataclass(frozen=True)
class Submission:
    plan: Plan
    payload: Payload
    """The plan, pickled for `shipping.loads`."""
    splits: Sequence[Split]
    files: Sequence[str]
    """The user's files, absolute, which tasks open by base name."""
    directory: str | None
    """An empty, private folder for the committed parts, if the plan has a writer. The driver publishes it."""
    history: JobHistory
    cancelled: threading.Event
    """Set by another thread to stop the job, as Ctrl-C does in this one."""


class Engine(ABC):
    """Made for each job, and cheap to make: what lasts, such as workers, belongs to the process."""

    compress_blocks = False
    tasks_per_slot = 4
    """Several tasks for each slot even out the load, where tasks are cheap to start."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at once."""

    @abstractmethod
    def run(self, submission: Submission) -> None:
        """Run every task, keeping the history up to date, and leave the reports there in task order.

        Raises `JobFailed`. However it ends, no attempt is still running afterwards.
        """

    def split_size(self, total: int) -> int:
        """Return the default size of a split, for `total` bytes of input."""
        share = -(-total // self.slots)
        tasks = max(self.tasks_per_slot, -(-share // LARGE_SPLIT))
        return max(64 << 10, -(-share // tasks))

    def scratch(self) -> Scratch:
        """Return a new folder that the driver and all tasks can read and write."""
        return Scratch()

    def place(self, paths: Sequence[str], scratch: Scratch) -> Sequence[str]:
        """Return where tasks can read these files, having copied any that are out of their reach."""
        return paths

    def for_light_work(self, size: int) -> Engine:
        """Return the engine for a pass of MLoop's own, such as sampling or saving, over `size` bytes."""
        return self
