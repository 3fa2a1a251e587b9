"""The places where the scheduler runs attempts, and the messages that it exchanges with them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mloop.core.failures import Failure
from mloop.core.report import TaskReport
from mloop.shipping.payload import Payload

if TYPE_CHECKING:
    from mloop.core.records import Split


PIPED = -1
"""As a segment's offset: its bytes come next in the pipe at its path."""


class Segment(NamedTuple):
    """Consecutive blocks for one partition, in a file on the slot that made them."""

    slot: int
    path: str
    offset: int
    size: int


class Assignment(NamedTuple):
    """One attempt: a map if it has a split, otherwise a reduce of the segments in order."""

    task: int
    number: int
    directory: str
    split: Split | None = None
    segments: Sequence[Segment] = ()


class Progress(NamedTuple):
    done: float
    status: str


class Success(NamedTuple):
    report: TaskReport
    path: str = ""
    """A map's shuffle file."""
    extents: Sequence[tuple[int, int, int]] = ()
    """The partition, offset and size of each stretch of it."""


Notify = Callable[[Progress | Success | Failure], None]


class Slot(Protocol):
    """Runs one attempt at a time."""

    @property
    def is_warm(self) -> bool:
        """Whether an attempt would start without waiting for a new process."""

    def start(self, payload: Payload, assignment: Assignment, notify: Notify) -> None:
        """Begin an attempt. `notify` gets any `Progress`, then one `Success` or `Failure`, on any thread."""

    def cancel(self) -> None:
        """Stop the attempt, if it still runs. Its last message comes all the same."""

    def forget(self, token: str) -> None:
        """Remove a finished job's scratch files. The slot may be busy with another job."""


class Pool:
    """Slots that all the jobs of a process share."""

    def __init__(self, make_slot: Callable[[int], Slot]) -> None:
        self._make_slot = make_slot
        self._slots: list[Slot] = []
        self._busy: set[int] = set()
        self._waiting: set[Callable[[], None]] = set()
        self._lock = threading.RLock()

    def __getitem__(self, number: int) -> Slot:
        with self._lock:
            while len(self._slots) <= number:
                self._slots.append(self._make_slot(len(self._slots)))
            return self._slots[number]

    def acquire(self, limit: int, wake: Callable[[], None], warm_only: bool = False) -> int | None:
        """Take one of the first `limit` slots. If none is free, `wake` is called when one may be."""
        with self._lock:
            free = [number for number in range(limit) if number not in self._busy]
            warm = [number for number in free if self[number].is_warm]
            if choices := warm if warm or warm_only else free:
                self._busy.add(choices[0])
                return choices[0]
            self._waiting.add(wake)
            return None

    def release(self, number: int) -> None:
        with self._lock:
            self._busy.discard(number)
            waiting, self._waiting = self._waiting, set()
        for wake in waiting:
            wake()
