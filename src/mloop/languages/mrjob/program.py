"""A job's class on its way to the tasks, and the instance that each part of a task makes of it."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mloop.core import context
from mloop.languages.python.functions import blaming
from mloop.languages.streaming.settings import Environment
from mloop.mrjob.job import MRJob, Read, Write
from mloop.mrjob.step import MRStep


class Started(NamedTuple):
    step: MRStep
    read: Read
    write: Write


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@dataclass(frozen=True)
class Program:
    job_class: type[MRJob]
    arguments: Sequence[str]
    step: int
    environment: Environment
    imports: Sequence[str]
    """Entries for `sys.path`, in the task's directory."""
    stays: bool
    """Tasks run in the driver, so the class, and all that it refers to, need not be picklable."""

    def __getstate__(self) -> dict[str, Any]:
        return {} if self.stays else vars(self)

    def start(self, role: str) -> Started:
        """Make a new instance of the job, with the task's variables set until the task ends."""
        task = context.task()
        variables = self.environment.of(task)
        task.resources.callback(_set_variables, {name: os.environ.get(name) for name in variables})
        _set_variables(variables)
        task.resources.callback(sys.path.__setitem__, slice(None), sys.path.copy())
        sys.path += map(os.path.abspath, self.imports)
        with blaming(f"{self.job_class.__name__}()"):
            job = self.job_class([f"--{role}", f"--step-num={self.step}", *self.arguments])
            return Started(job.steps()[self.step], *job.pick_protocols(self.step, role))
