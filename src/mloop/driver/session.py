"""What the jobs of one run share: a command line's settings, and the record of what ran."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from mloop import fs
from mloop.base.options import Options
from mloop.core.history import JobHistory
from mloop.fs.scratch import Scratch

if TYPE_CHECKING:
    from mloop.driver.outcome import Outcome
    from mloop.driver.request import Request


class Journal(Protocol):
    """What a session asks of its checkpoints."""

    def digest(self, request: "Request") -> str: ...

    def run(self, request: "Request", cancelled: threading.Event) -> "Outcome": ...

    def close(self, succeeded: bool) -> None: ...


class Session:
    def __init__(
        self,
        options: Options,
        inputs: Sequence[str] = (),
        params: Mapping[str, Any] | None = None,
        files: Sequence[str] = (),
    ) -> None:
        self.options = options
        self.inputs = set(inputs)
        self.params = params or {}
        self.files = files
        self.started = time.time()
        self.jobs: list[JobHistory] = []
        self.read: set[str] = set()
        """Every file that its jobs read, which no output may overwrite."""
        self.checkpoints: Journal | None = None
        self.run_instead: Callable[[Request], Outcome] | None = _current.run_instead if _current else None
        """Runs the session's jobs in its own way, as `mloop check` does. Inner sessions inherit it."""
        self.publish_with: Callable[[Any, Options], tuple[str, Options]] | None = None
        """Given the writer and options of the job that ends a workflow, returns its output and options."""
        self._warnings: set[str] = set()
        self._streams: dict[str, Scratch] = {}
        self._lock = threading.Lock()

    def _is_input(self, path: str) -> bool:
        def plain(path: str) -> str:
            return fs.qualify(path) if fs.scheme(path) == "file" else path.rstrip("/")

        return path in self.inputs or plain(path) in map(plain, self.inputs)

    def defaults(self, path: object = None) -> Options:
        """Return the options that a job starts from. Those for input hold only for `inputs`."""
        groups = [
            "where",
            "hadoop",
            "job",
            *(["input"] if isinstance(path, str) and self._is_input(path) else []),
        ]
        return replace(Options(**self.options.only(*groups)), reducers=None)

    def begin(self, name: str, engine: str, internal: bool) -> JobHistory:
        history = JobHistory(name, engine, self.tell, internal=internal)
        self.jobs.append(history)
        return history

    def tell(self, text: str) -> None:
        if not self.options.quiet:
            print(f"mloop: {text}", file=sys.stderr)

    def warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            print(f"mloop: warning: {text}", file=sys.stderr)

    def spooled(self, stream: str) -> str:
        """Return a file with a stream's content, so that several jobs can read it."""
        from mloop.driver.listing import spool

        with self._lock:
            if stream not in self._streams:
                self._streams[stream] = spool(stream)
        return f"{self._streams[stream].path}/input"


# Not a context variable: threads that a workflow starts belong to its session too.
_current: Session | None = None


def current() -> Session | None:
    return _current


@contextmanager
def entered(session: Session) -> Iterator[Session]:
    """Make every job that runs in this block part of `session`."""
    global _current
    previous, _current = _current, session
    try:
        yield session
    finally:
        _current = previous
