"""A job in the process that runs its attempts. Every engine's workers go through this.

job = Hosted(payload)
report = job.attempt(attempt, True, lambda plan: run_map(plan, split, attempt, emit))
"""

import os
import pickle
import site
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace

from mloop.base.errors import TaskError
from mloop.core.context import Attempt
from mloop.core.failures import user_traceback
from mloop.core.plan import Plan
from mloop.core.report import TaskReport
from mloop.core.workload import has_llvm
from mloop.shipping import (
    children,
    generators,
    handles,
    modules,
    open_files,
    overlay,
    pickling,
    usage,
    variables,
)
from mloop.shipping.generators import Stream
from mloop.shipping.payload import Payload
from mloop.shipping.pickling import Loaded
from mloop.shipping.side_files import WorkingFolder

_INSTALLED = ("runtime", "compiler", "packages")
"""The roles of the layers that hold libraries."""

_own_variables: dict[str, str] = {}
"""Those that a node's worker had before its first job."""


class Hosted:
    """Taking on a job ends the one before: nothing that it set in the process stays."""

    def __init__(self, payload: Payload, run: str = "") -> None:
        """`run` tells apart the runs of one payload."""
        if payload.withheld:
            layers = payload.layers
            names = map(os.path.basename, payload.arrays)
            held = (layers[role] for role in ("files", "stages") if role in layers)
            payload = payload._replace(
                arrays=[f"{layers[f'array-{name}']}/{name}" for name in names],
                files=[entry.path for layer in held for entry in os.scandir(layer)],
            )
        self.payload = payload
        self._run = run
        self._withheld = payload.withheld.marks if payload.withheld else {}
        self._loaded: Loaded | None = None
        self._folder: WorkingFolder | None = None
        self._appended: set[str] = set()
        self._take_on()

    def _take_on(self) -> None:
        payload = self.payload
        overlay.undo()
        modules.count_as_installed(payload.layers[role] for role in _INSTALLED if role in payload.layers)
        modules.forget()
        sys.path[:] = payload.path or sys.path
        has_llvm.cache_clear()  # This job may bring the library that the last one did not.
        if "packages" in payload.layers:
            site.addsitedir(payload.layers["packages"])
        if payload.withheld:
            _own_variables.update({} if _own_variables else os.environ)
            variables.replace_all({**_own_variables, **payload.environment})
        else:
            variables.replace_all(payload.environment)
        tempfile.tempdir = None  # It remembers the first TMPDIR that it saw.
        if (numpy := generators.numpy_global()) is not None:
            numpy.seed()  # An earlier job's tasks may have given every worker the same seed.

    def _load(self, scratch: str) -> Loaded:
        payload = self.payload
        if payload.withheld:
            variables.adopt_zone(payload.withheld.zone, scratch)
        job = payload.data, payload.arrays, not payload.withheld
        try:
            with (
                usage.watching(False, self._withheld, is_loading=True),
                open_files.sparing(payload.open_files),
            ):
                loaded = pickling.loads(*job)
        except TaskError:
            raise
        except Exception as error:
            raise TaskError(user_traceback(error), place="loading the job") from error
        if folder := self._folder:
            handles.flush()
            folder.settle()
            names = (os.path.relpath(path, payload.directory or ".") for path in payload.open_files)
            self._appended.update(os.path.realpath(os.path.join(folder.path, name)) for name in names)
        if loaded.shared:
            children.share(loaded.shared, job, _load_in_child, scratch)
        # The compiler's library is large, and travels to nodes only with jobs that gain from it.
        if payload.withheld and not has_llvm():
            return loaded._replace(plan=replace(loaded.plan, compiles=False))
        return loaded

    def attempt(self, attempt: Attempt, is_map: bool, run: Callable[[Plan], TaskReport]) -> TaskReport:
        """Call `run` with the plan, in the task's surroundings. All attempts share one scratch folder."""
        payload = self.payload
        if self._folder is None and (payload.files or payload.withheld):
            self._folder = WorkingFolder(os.path.join(attempt.scratch, "files"), payload.files)
        folder, withheld = self._folder, payload.withheld
        with chdir(folder.path if folder else payload.directory):
            loaded = self._loaded = self._loaded or self._load(attempt.scratch)
            generators.reseed(loaded.streams, f"{self._run} {is_map} {attempt.index}")
            before = generators.process_wide_states() if payload.recorded else []
            records = payload.recorded or bool(folder and not withheld)
            with usage.watching(records, self._withheld) as used:
                report = run(loaded.plan)
        handles.flush()
        if folder and withheld and (left := folder.left()):
            raise TaskError(
                f"the task wrote {os.path.relpath(left[0], folder.path)} in its working folder, which the "
                "node removes. Write to a URL with mloop.fs.open, or use tempfile for a passing file"
            )
        if folder:
            self._appended.update(path for kind, path in used if kind == usage.APPENDED)
            folder.deliver(payload.directory, self._appended)
        if payload.recorded:
            states = enumerate(zip(before, generators.process_wide_states(), strict=False))
            used.update((usage.DRAWN, str(number)) for number, (old, new) in states if old != new)
            private = os.path.realpath(attempt.scratch), attempt.scratch
            report.used = frozenset(use for use in used if not use[1].startswith(private))
        return report


class Inline(Hosted):
    """A job whose attempts run in the driver, on the user's very objects."""

    def __init__(self, payload: Payload, plan: Plan, streams: Sequence[Stream]) -> None:
        super().__init__(payload)
        self._loaded = Loaded(plan, streams, ())
        self._streams = streams

    def _take_on(self) -> None:
        """The process is the driver's already."""

    def attempt(self, attempt: Attempt, is_map: bool, run: Callable[[Plan], TaskReport]) -> TaskReport:
        with (
            self._given_variables(),
            generators.nothing_drawn([stream.generator for stream in self._streams]),
        ):
            return super().attempt(attempt, is_map, run)

    @contextmanager
    def _given_variables(self) -> Iterator[None]:
        try:
            with variables.temporarily({name: self.payload.environment[name] for name in self.payload.given}):
                time.tzset()
                yield
        finally:
            time.tzset()


def _load_in_child(path: str) -> Sequence[object]:
    with open(path, "rb") as file:
        return pickling.loads(*pickle.load(file)).shared
