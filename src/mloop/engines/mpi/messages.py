"""What ranks say to each other. Rank 0 is the coordinator: it runs the driver, and tasks like any other."""

from collections.abc import Sequence
from typing import NamedTuple

from mloop.core.failures import Failure
from mloop.engines.slots import Assignment, Progress, Segment, Success
from mloop.shipping.payload import Payload

COORDINATOR = 0


class Start(NamedTuple):
    token: str
    payload: Payload | None
    """None if the rank has it already."""
    assignment: Assignment


class Cancel(NamedTuple):
    """Stop the attempt, if it still runs."""


class News(NamedTuple):
    """News of the sender's attempt."""

    news: Progress | Success | Failure


class Forget(NamedTuple):
    token: str


class Fetch(NamedTuple):
    """Asks for the bytes of some segments, joined."""

    segments: Sequence[Segment]


class Look(NamedTuple):
    """Asks what the rank sees at some paths."""

    paths: Sequence[str]


class Question(NamedTuple):
    number: int
    request: Fetch | Look


class Answer(NamedTuple):
    number: int
    value: object
    """An `OSError` if the request failed."""


class Stop(NamedTuple):
    """The driver has ended."""


class Ping(NamedTuple):
    """Needs no answer: its sender learns from MPI that it has been received."""
