"""The running task, as user code and stages see it."""

import operator
import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mloop.base import limits
from mloop.base.errors import MLoopError, TaskError

if TYPE_CHECKING:
    from mloop.core.ranges import Range

T = TypeVar("T")

_SECONDS_BETWEEN_REPORTS = 0.1
_BURST_SECONDS = 2


@dataclass(frozen=True)
class Attempt:
    """What an engine tells the core about one try at one task."""

    index: int
    """The map's place among the splits, or the reduce's partition. It names the part file."""
    number: int
    """0 for the first attempt."""
    directory: str
    """A folder of its own for output, created when needed. Its manifest lists what it wrote there."""
    scratch: str
    """An existing folder on this machine, for spills."""
    on_progress: Callable[[float, str], None]
    """Called now and then, on the task's thread, with the share done and the status."""
    shipped: bool = False
    """Stages' files are in the working directory under their base names, not at their own paths."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """Otherwise, where copies are of any that are out of this machine's reach."""


class Params(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"no parameter {name!r}: give it with --param {name}=VALUE, or in params=")


def no_output(name: object, known: Collection[str]) -> TaskError:
    choices = f"it has {', '.join(map(repr, known))}" if known else "it declares none"
    return TaskError(f"the job has no output named {name!r} ({choices}); add it to the job's outputs")


def _no_outputs(name: str, key: Any, value: Any) -> None:
    raise no_output(name, ())


def _from_combiner(name: str, key: Any, value: Any) -> None:
    raise TaskError("a combiner cannot call mloop.emit, because it may run any number of times")


class Task:
    """What `mloop.task()` returns."""

    params: Mapping[str, Any]
    input_path: str | None
    """The file being mapped; None in a reduce."""
    partition: int
    """The number of the map or of the reduce."""
    attempt: int
    """0 unless the task is being retried or backed up."""

    def __init__(self, attempt: Attempt, params: Mapping[str, Any]) -> None:
        self.params = Params(params)
        self.input_path = None
        self.input_range: Range | None = None
        self.partition = attempt.index
        self.attempt = attempt.number
        self.scratch = attempt.scratch
        self.counters: dict[str, int] = {}
        self.statistics: Counter[str] = Counter()
        self.resources = ExitStack()
        """What stages start for the whole task, such as a process. Closed when the task ends."""
        self.emit: Callable[[str, Any, Any], None] = _no_outputs
        self.has_files = False
        """The attempt has made its output folder."""
        self._made: dict[object, Any] = {}
        self._attempt = attempt
        self._done = 0.0
        self._status = ""
        self._next_status = 0.0
        self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def set_status(self, status: str) -> None:
        """Show a short text beside the job's progress."""
        earlier, self._status = self._status, str(status)
        # A new text goes out at once, since a long call may follow it. Only a steady stream is thinned.
        now = time.monotonic()
        if self._status != earlier and self._next_status <= now:
            self._next_status = max(self._next_status, now - _BURST_SECONDS) + _SECONDS_BETWEEN_REPORTS
            self._next_report = now
        self.advance(self._done)

    def advance(self, done: float) -> None:
        self._done = done
        if (now := time.monotonic()) >= self._next_report:
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
            self._attempt.on_progress(done, self._status)

    def once(self, owner: object, make: Callable[[], T]) -> T:
        """Return what `make` gave on this task's first call for `owner`, such as a stage."""
        if owner not in self._made:
            self._made[owner] = make()
        return cast(T, self._made[owner])

    @contextmanager
    def emitting(self, how: Callable[[str, Any, Any], None]) -> Iterator[None]:
        """Give the calls of `mloop.emit` in this block to `how`."""
        previous, self.emit = self.emit, how
        try:
            yield
        finally:
            self.emit = previous

    def combining(self) -> AbstractContextManager[None]:
        return self.emitting(_from_combiner)

    def output_folder(self) -> str:
        """Create and return a folder whose files join the job's output, if there is one, on success."""
        from mloop import fs

        folder = self._attempt.directory or os.path.join(self.scratch, "output")
        fs.mkdir(folder)
        self.has_files = bool(self._attempt.directory)
        return folder

    def locate(self, path: str) -> str:
        """Return the absolute path, on this machine, of one of a stage's files."""
        if self._attempt.shipped:
            return os.path.abspath(os.path.basename(path))
        return self._attempt.moved.get(path, path)


# Not a context variable: threads that user code starts belong to the task too.
_current: Task | None = None


@contextmanager
def running(current: Task) -> Iterator[Task]:
    global _current
    previous, _current = _current, current
    try:
        with current.resources:
            yield current
    finally:
        _current = previous


def task() -> Task:
    """Return the running task, with its `params`, `input_path`, `partition`, `attempt` and `set_status`."""
    if _current is None:
        raise MLoopError("mloop.task() works only inside a running job's functions, and no task is running")
    return _current


def in_task() -> bool:
    return _current is not None


def emit(output: str, key: Any, value: Any) -> None:
    """Add a record to one of the job's named `outputs`. In a batch mapper, key and value are columns."""
    if _current is None:
        raise MLoopError("mloop.emit works only inside a running job's functions, or mloop.testing.task()")
    _current.emit(output, key, value)


def increment(name: str, n: int = 1) -> None:
    """Add `n` to a counter. Outside a task it does nothing, so that tests can call a mapper directly."""
    if _current is None:
        return
    counters = _current.counters
    if name not in counters:
        if not isinstance(name, str):
            raise TypeError(f"a counter's name is a str, not {type(name).__name__}")
        if len(counters) >= limits.COUNTERS:
            raise TaskError(f"counter {name!r} is one more than the limit of {limits.COUNTERS:,} counters")
        counters[name] = 0
    # Adding 0 makes an integer of NumPy's bool.
    counters[name] += operator.index(n + 0)
