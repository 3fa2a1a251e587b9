"""A process at work for a task: its requests take and give batches, and its counts go to the task."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from mloop.base.errors import Refused, TaskError
from mloop.core import context, named
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.context import Attempt, Task
from mloop.languages.sml import frames
from mloop.languages.sml.frames import Field, Frame
from mloop.languages.sml.process import Process, ProgramFailed
from mloop.languages.sml.services import Services
from mloop.shipping.side_files import link_files

if TYPE_CHECKING:
    from mloop.languages.sml.build import Program


class Conversation:
    def __init__(self, process: Process, counting: bool) -> None:
        self.process = process
        self.counting = counting
        self.flags = {frames.text(flag) for flag in self._last(process.replies()).fields}
        """The job's flags that are true, and NAME=FORMAT for each of its named outputs."""

    def _counted(self, replies: Iterator[Frame]) -> Iterator[Frame]:
        for frame in replies:
            if frame.verb == "named":
                spool = named.of(context.task()).spool(frames.text(frame.fields[0]))
                spool.add_batch(frames.to_batch(frame.fields[1:], None))
            elif frame.verb != "count":
                yield frame
            elif self.counting:
                name, amount = frame.fields
                context.increment(frames.text(name), frames.to_number(amount))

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
    uses_key: bool = True
    uses_path: bool = True

    @staticmethod
    def of(program: "Program") -> "Executable":
        return Executable(str(program.executable), program.source, program.uses_key, program.uses_path)

    def _runnable(self, task: Task) -> str:
        path = task.locate(self.path)
        if os.access(path, os.X_OK):
            return path
        # Shipping lost its mode, and the file may be another user's.
        copy = os.path.join(task.scratch, os.path.basename(path))
        if not os.path.exists(copy):
            os.chmod(shutil.copyfile(path, copy), 0o700)
        return copy

    @contextmanager
    def start(self, rehearsal: Task | None = None) -> Iterator[Conversation]:
        """Run the program for the current task. An uncaught `ProgramFailed` fails the task.

        The driver gives a `rehearsal` instead, which runs in its own scratch folder and counts nothing.
        """
        task = rehearsal or context.task()
        folder = rehearsal.scratch if rehearsal else None
        process = Process(self._runnable(task), self.source, Services(task, folder), folder)
        try:
            with closing(process):
                conversation = Conversation(process, counting=not rehearsal)
                yield conversation
                conversation.ask("close")
                process.finish()
        except ProgramFailed as failure:
            raise TaskError(str(failure), crashed=failure.crashed) from None

    def rehearse(self, params: Mapping[str, Any], files: Sequence[str]) -> set[str]:
        """Run the job's top-level declarations as a task would, and return the flags that they set."""
        with tempfile.TemporaryDirectory(prefix="mloop-sml-") as folder:
            link_files(folder, files)
            rehearsal = Task(Attempt(0, 0, folder, folder, lambda done, status: None), params)
            try:
                with self.start(rehearsal) as conversation:
                    return conversation.flags
            except TaskError as error:
                raise Refused(str(error)) from None
