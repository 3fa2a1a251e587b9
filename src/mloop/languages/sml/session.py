"""A process at work for a task: its requests take and give batches, and its counts go to the task."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from mloop.core import context
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.errors import TaskError
from mloop.languages.sml import frames
from mloop.languages.sml.build import Program
from mloop.languages.sml.frames import Field, Frame
from mloop.languages.sml.process import Failure, Process
from mloop.languages.sml.services import Services


class Session:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.flags = {frames.text(flag) for flag in self._last(process.replies()).fields}
        """The job's flags that are true."""

    def _counted(self, replies: Iterator[Frame]) -> Iterator[Frame]:
        for frame in replies:
            if frame.verb == "count":
                name, amount = frame.fields
                context.increment(frames.text(name), frames.to_number(amount))
            else:
                yield frame

    def _last(self, replies: Iterator[Frame]) -> Frame:
        return list(self._counted(replies))[-1]

    def ask(self, verb: str, fields: Sequence[Field] = ()) -> Sequence[Field]:
        """Make a request that emits nothing, and return its results."""
        return self._last(self.process.request(verb, fields)).fields

    def batches(self, verb: str, fields: Sequence[Field] = (), keys: Column | None = None) -> Iterator[Batch]:
        """Make a request, and yield what it emits. A reducer's `keys` give the batches their origins."""
        for frame in self._counted(self.process.request(verb, fields)):
            if frame.verb == "pairs":
                yield frames.to_batch(frame.fields, keys)


class Executable(NamedTuple):
    """A compiled job, as stages carry it to their tasks."""

    path: str
    source: str

    @staticmethod
    def of(program: Program) -> "Executable":
        return Executable(str(program.executable), program.source)

    def _runnable(self) -> str:
        task = context.task()
        path = task.locate(self.path)
        if os.access(path, os.X_OK):
            return path
        # Shipping lost its mode, and the file may be another user's.
        copy = os.path.join(task.scratch, os.path.basename(path))
        if not os.path.exists(copy):
            os.chmod(shutil.copyfile(path, copy), 0o700)
        return copy

    @contextmanager
    def start(self) -> Iterator[Session]:
        """Run the program for the current task. A `Failure` that the caller does not place fails the task."""
        try:
            with closing(Process(self._runnable(), self.source, Services(context.task()))) as process:
                session = Session(process)
                yield session
                session.ask("close")
        except Failure as failure:
            raise TaskError(str(failure), crashed=failure.crashed) from None
