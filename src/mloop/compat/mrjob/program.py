"""A job on its way to the tasks, and the surroundings that mrjob's process for each part of a task has."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from mloop.compat.mrjob.aliases import Aliases
from mloop.compat.mrjob.base import BaseJob, ReadLine, WriteLine
from mloop.compat.mrjob.script import Script
from mloop.compat.mrjob.step import PARTS, MRStep
from mloop.core import context
from mloop.core.batch import Batch
from mloop.core.ownership import Owner
from mloop.languages.commands.directory import Directories
from mloop.languages.commands.environment import Environment
from mloop.languages.python.functions import blaming
from mloop.shipping.modules import user_modules


class Started(NamedTuple):
    step: MRStep
    read: ReadLine
    write: WriteLine
    owner: Owner


class _Leftovers:
    """Frees the modules of earlier tasks if they may be large. Looking takes as long as mapping 20 MB."""

    def __init__(self) -> None:
        self._seconds, self._objects = 0.0, 0

    @contextmanager
    def collected(self) -> Iterator[None]:
        self._objects = self._objects or sys.getallocatedblocks()
        # Arrays are few objects, but loading them takes time.
        if self._seconds > 0.01 or sys.getallocatedblocks() > self._objects + 500_000:
            gc.collect()
            self._seconds, self._objects = 0.0, sys.getallocatedblocks()
        started = time.thread_time()
        yield
        self._seconds += time.thread_time() - started


_LEFTOVERS = _Leftovers()


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@dataclass(frozen=True)
class StepProgram:
    aliases: Aliases | None
    """First, so that a worker has them before it imports any of the job's modules."""
    job: Script | type[BaseJob]
    arguments: Sequence[str]
    step: int
    environment: Environment
    directories: Directories
    imports: Sequence[str]
    """Entries for `sys.path`, in the task's directory."""
    stays: bool
    """Tasks run in the driver, so the class, and all that it refers to, need not be picklable."""

    def __getstate__(self) -> dict[str, Any]:
        return {} if self.stays else vars(self)

    def run(self, role: str, work: Callable[["Visit"], Iterator[Batch]]) -> Iterator[Batch]:
        """Yield the batches of one mapper, combiner or reducer, each made in that part's surroundings."""
        with self.directories.private() as folder, ExitStack() as resources:
            visit = Visit(self, role, folder, resources)
            with visit.entered():
                batches = work(visit)
            try:
                while True:
                    with visit.entered():
                        batch = next(batches, None)
                    if batch is None:
                        return
                    yield batch
            finally:
                with visit.entered():
                    getattr(batches, "close", lambda: None)()


class Visit:
    """One part's directory and module. A mapper and its combiner take turns in one process."""

    def __init__(self, program: StepProgram, role: str, folder: str, resources: ExitStack) -> None:
        self.folder = folder
        self._program, self._role, self._resources = program, role, resources
        self._arguments = [f"--{role}", f"--step-num={program.step}", *program.arguments]
        self._module = program.job.module(folder) if isinstance(program.job, Script) else None

    @contextmanager
    def entered(self) -> Iterator[None]:
        with chdir(self.folder), ExitStack() as undo:
            if module := self._module:
                name = self._program.job.name  # type: ignore[union-attr]
                if name in sys.modules:
                    undo.callback(sys.modules.__setitem__, name, sys.modules[name])
                else:
                    undo.callback(sys.modules.pop, name, None)
                undo.callback(setattr, sys, "argv", sys.argv)
                # Pickles find the script's classes there.
                sys.modules[name] = module
                sys.argv = [str(module.__file__), *self._arguments]
            yield

    def start(self) -> Started:
        """Make a new instance of the job, with the task's variables set until the part ends."""
        program, resources = self._program, self._resources
        variables = program.environment.of(context.task())
        resources.callback(_set_variables, {name: os.environ.get(name) for name in variables})
        _set_variables(variables)
        resources.callback(sys.path.__setitem__, slice(None), sys.path.copy())
        sys.path += map(os.path.abspath, program.imports)
        resources.callback(self._forget_modules, set(sys.modules))
        job_class = program.job
        if isinstance(job_class, Script):
            assert self._module
            with _LEFTOVERS.collected(), blaming("the script's top level"):
                job_class = job_class.run(self._module)
        assert isinstance(job_class, type)
        with blaming(f"{job_class.__name__}()"):
            job = job_class(self._arguments)
            step, (read, write) = job.steps()[program.step], job.pick_protocols(program.step, self._role)
            return Started(step, read, write, Owner(job, [read, write, *(step[name] for name in PARTS)]))

    def _forget_modules(self, earlier: set[str]) -> None:
        """Make the next task import the user's modules for itself. The driver keeps all but sent ones."""
        if added := sys.modules.keys() - earlier:
            own = () if self._program.stays else user_modules()
            for name in added:
                path = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
                if name in own or (path.startswith(self.folder) and path.endswith(".py")):
                    del sys.modules[name]
