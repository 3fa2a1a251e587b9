"""Turning what a task raised into a message."""

import os
import traceback
from typing import NamedTuple

from mloop.base.errors import TaskError, full_disk

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Failure(NamedTuple):
    """The outcome of a failed attempt."""

    message: str
    place: str | None = None
    crashed: bool = False
    """A process died or ran out of memory, so another attempt may succeed."""

    def explain(self, task: str) -> str:
        where = f" at {self.place}" if self.place else ""
        return f"{task} failed{where}:" + ("\n" if "\n" in self.message else " ") + self.message


def user_traceback(error: BaseException) -> str:
    """Format an exception that user code raised, without MLoop's own frames."""
    summary = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in summary.stack if not frame.filename.startswith(_PACKAGE)]
    summary.stack = traceback.StackSummary.from_list(frames)
    return "".join(summary.format()).rstrip()


def describe(error: BaseException, scratch: str) -> Failure:
    """Describe what a task raised."""
    if isinstance(error, TaskError):
        return Failure(str(error), error.place, error.crashed or isinstance(error.__cause__, MemoryError))
    if isinstance(error, OSError):
        return Failure(full_disk(error, scratch) or str(error))
    return Failure(
        "".join(traceback.format_exception(error)).rstrip(), crashed=isinstance(error, MemoryError)
    )
