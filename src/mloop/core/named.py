"""A task's named outputs, which wait in scratch until its own output is written."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mloop.base.errors import TaskError
from mloop.core import blocks, columns, context, keys
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.context import Task
from mloop.core.freezing import freeze_sized

_MOST_HELD = 1 << 12


def as_record(key: Any, value: Any) -> tuple[Any, Any, int]:
    """Return a valid key, a frozen value and its size, or raise while the traceback still shows the call."""
    if hasattr(value, "__next__"):
        raise TypeError("mloop.emit was given an iterator as a value; give it list(...) of it")
    try:
        return key if key is None or type(key) in (str, int) else keys.normalize(key), *freeze_sized(value)
    except keys.BadKey as error:
        raise TypeError(f"mloop.emit was given as a key {error}") from None


class Spool:
    """The records of one named output."""

    def __init__(self, task: Task) -> None:
        # It is never left buffered, so a forked child and its parent can take turns at its position.
        self._file = task.resources.enter_context(tempfile.TemporaryFile(dir=task.scratch))  # noqa: SIM115
        self._source = f"a named output in {task.scratch}"
        self._held: list[tuple[Any, Any]] = []
        self._bytes = 0
        self._lock = threading.RLock()
        self._failure: OSError | None = None

    def add(self, key: Any, value: Any) -> None:
        key, frozen, size = as_record(key, value)
        with self._lock:
            self._held.append((key, frozen))
            self._bytes += size
            if len(self._held) >= _MOST_HELD or self._bytes >= BATCH_BYTES:
                self.flush()

    def add_batch(self, batch: Batch) -> None:
        with self._lock:
            self.flush()
            try:
                for piece in batch.bounded(4 * BATCH_BYTES):
                    blocks.write(self._file, blocks.encode(piece))
                self._file.flush()
            except OSError as error:
                # The user's code may catch this, and the output must not then pass for whole.
                self._failure = error
                raise

    def flush(self) -> int:
        """Write what is held, and return the size of the file."""
        with self._lock:
            if self._failure:
                raise self._failure
            held, self._held, self._bytes = self._held, [], 0
            if held:
                found, values = zip(*held, strict=True)
                self.add_batch(Batch(keys.from_python(found), columns.from_frozen(values)))
            return os.fstat(self._file.fileno()).st_size

    def truncate(self, size: int) -> None:
        self._held.clear()
        self._file.seek(self._file.truncate(size))

    def batches(self) -> Iterator[Batch]:
        size = self.flush()
        # The buffer does not know that a child has moved the position, until it is made to ask.
        self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        for block in blocks.read(self._file, size, self._source):
            yield blocks.decode(block, self._source)


class NamedOutputs:
    """Takes the calls of `mloop.emit` for a task."""

    def __init__(self, task: Task, names: Iterable[str]) -> None:
        self.spools = {name: Spool(task) for name in names}
        self._process = os.getpid()
        task.emit = self._emit

    def spool(self, name: str) -> Spool:
        if name not in self.spools:
            raise context.no_output(name, self.spools)
        if os.getpid() != self._process:
            raise TaskError("mloop.emit works only in the task's own process, and not in one that it started")
        return self.spools[name]

    def _emit(self, name: str, key: Any, value: Any) -> None:
        self.spool(name).add(key, value)

    def mark(self) -> Callable[[], None]:
        """Return a function that takes back whatever is emitted from now on."""
        sizes = [spool.flush() for spool in self.spools.values()]

        def rewind() -> None:
            for spool, size in zip(self.spools.values(), sizes, strict=True):
                spool.truncate(size)

        return rewind

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        """Let a forked child emit while its parent waits."""
        self._process = os.getpid()
        yield
        for spool in self.spools.values():
            spool.flush()


def of(task: Task, names: Iterable[str] = ()) -> NamedOutputs:
    """Return a task's named outputs. The first call, at the task's start, gives their names."""
    return task.once(NamedOutputs, lambda: NamedOutputs(task, names))


@contextmanager
def emitting_columns(convert: Callable[[tuple[Any, Any]], Batch]) -> Iterator[None]:
    """Make `mloop.emit` take what a batch mapper returns."""
    task = context.task()
    outputs = of(task)
    with task.emitting(lambda name, *pair: outputs.spool(name).add_batch(convert(pair))):
        yield
