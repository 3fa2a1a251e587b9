"""What the client and its workers tell each other. A notice is an `Ended`, or a task's status as text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mloop.core.failures import Failure
from mloop.core.report import TaskReport
from mloop.shipping.payload import Payload


class Work(NamedTuple):
    """A job that MLoop submits. Each worker finds this in its program."""

    plan: Payload
    splits: Sequence[bytes]
    """Each pickled by itself, so that a task loads only its own."""
    files: Mapping[str, tuple[int, int, str]]
    """If Hadoop's reader cuts the splits: by location, each input's rank, source and name."""
    notices: str
    """The folder for notices."""
    attempts: str
    """The folder in which each attempt makes its own, for its output."""
    encoding: tuple[str, str]


class Built(NamedTuple):
    """A job from `mloop build`. Hadoop's command line decides its input, output and reducers."""

    map_only_plan: Payload
    shuffled_plan: Payload
    own_reader: bool
    own_writer: bool
    encoding: tuple[str, str]


class AttemptId(NamedTuple):
    is_map: bool
    task: int
    number: int

    @staticmethod
    def parse(name: str) -> "AttemptId":
        """Parse a name that ends like `attempt_1700000000000_0001_m_000003_0`."""
        kind, task, number = name.split("_")[-3:]
        return AttemptId(kind == "m", int(task), int(number))


class Ended(NamedTuple):
    attempt: AttemptId
    task: int
    """The task's number in MLoop. Hadoop numbers maps by size."""
    order: bytes
    """Sorts the tasks of a phase into input order."""
    host: str
    started: float
    ended: float
    outcome: TaskReport | Failure
    consumed: Sequence[AttemptId] = ()
    """For reducer 0, the map attempts whose output Hadoop gave it."""
