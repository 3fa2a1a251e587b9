"""What the driver asks of an engine."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from mloop.base.options import Options
from mloop.fs.scratch import Scratch

if TYPE_CHECKING:
    from mloop.core.history import JobHistory
    from mloop.core.plan import Plan
    from mloop.core.records import Split
    from mloop.shipping.payload import Payload
    from mloop.shipping.pickling import Needs

LARGE_SPLIT = 128 << 20


@dataclass(frozen=True)
class Submission:
    """A plan with its splits: all that an engine is given."""

    plan: Plan
    payload: Payload
    needs: Needs
    splits: Sequence[Split]
    directory: str | None
    """An empty folder, inside a scratch folder, to commit the parts into. None if the plan has no writer."""
    history: JobHistory
    cancelled: threading.Event
    """Set by another thread to stop the job, as Ctrl-C does in this one."""


class Capabilities(NamedTuple):
    """What the rest of MLoop may know of an engine, in place of its name."""

    one_machine: bool = False
    """Tasks run on the driver's machine, with its programs and libraries."""
    ships_files: bool = False
    """Tasks see none of the driver's files, but read-only copies of those that the job names."""
    properties: bool = False
    """It takes Hadoop's properties."""
    own_properties: str = ""
    """How the names start of the settings that it takes instead."""
    java_formats: bool = False
    """It can read and write with Hadoop's own formats."""
    joins_ranks: bool = False
    """The copies of a command that a launcher starts share one job."""
    slow_start: bool = False
    """Starting a job takes seconds."""


class Engine(ABC):
    """Made for each job, and cheap to make: what lasts, such as workers, belongs to the process."""

    capabilities: ClassVar[Capabilities]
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

        The parts of the attempts that count are committed to the submission's directory.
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
