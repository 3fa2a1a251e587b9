"""A slot that runs its attempts in a worker process, and replaces the process if it dies."""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from io import FileIO

from mloop.base.processes import describe_exit
from mloop.core.failures import Failure
from mloop.engines import runtime
from mloop.engines.slots import Assignment, Notify, Progress, Success
from mloop.fs.scratch import Scratch
from mloop.shipping.payload import Payload

_BOOT = (
    "import sys; descriptors = map(int, sys.argv[1:4]); sys.path[:] = sys.argv[4:]; del sys.argv[1:]\n"
    "from mloop.engines.local.worker import main; main(*descriptors)"
)

_lifelines: weakref.WeakSet[FileIO] = weakref.WeakSet()


def _drop_lifelines() -> None:
    """A fork of the driver would keep the workers alive after the driver's death."""
    for lifeline in _lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


class _Worker:
    """A fresh interpreter, never a fork: the driver may have threads, and has its own hash seed."""

    def __init__(self) -> None:
        # Sockets, because this end can shut them while a process that the worker has forked holds the other.
        (requests, to_worker), (answers, from_worker) = socket.socketpair(), socket.socketpair()
        self._sockets = (to_worker, from_worker)
        for end in (requests, answers, *self._sockets):
            end.setblocking(True)  # The program may have set a default timeout.
        lifeline, held = os.pipe()
        theirs = (requests.detach(), answers.detach(), lifeline)
        self.requests = open(to_worker.fileno(), "wb", closefd=False)  # noqa: SIM115
        self.answers = open(from_worker.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115
        _lifelines.add(self._lifeline)
        self.token = ""
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, theirs), *map(os.path.abspath, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=theirs,
                env=runtime.environment(os.environ),
                # Ctrl-C then reaches only the driver, and one signal reaches all of the worker's children.
                process_group=0,
            )
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self._watcher = threading.Thread(target=self._watch, name="mloop worker", daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        """When the process ends, end its children, and wake whoever waits to read from it or write to it."""
        self.process.wait()
        self._kill_group()
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def kill(self) -> None:
        if self.process.returncode is None:
            self._kill_group()

    def bury(self) -> int:
        """End the process and its children, and return its status."""
        self.kill()
        self._watcher.join()
        for channel in (self.requests, self.answers, self._lifeline, *self._sockets):
            with suppress(OSError):
                channel.close()
        return self.process.returncode


class ProcessSlot:
    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._scratches: dict[str, Scratch] = {}
        self._cancelled = False
        self._lock = threading.Lock()
        atexit.register(self._exit, os.getpid())

    @property
    def is_warm(self) -> bool:
        return self._worker is not None

    def warm_up(self) -> None:
        with self._lock:
            self._worker = self._worker or _Worker()

    def scratch(self, token: str) -> str:
        """Return the folder for a job's files on this slot."""
        if token not in self._scratches:
            self._scratches[token] = Scratch()
        return self._scratches[token].path

    def start(self, payload: Payload, assignment: Assignment, notify: Notify) -> None:
        self._cancelled = False

        def run() -> None:
            try:
                outcome = self._run(payload, assignment, notify)
            except Exception as error:
                outcome = Failure(f"cannot start a worker: {error}")
            notify(outcome)

        threading.Thread(target=run, name="mloop attempt", daemon=True).start()

    def _run(self, payload: Payload, assignment: Assignment, notify: Notify) -> Success | Failure:
        with self._lock:
            if self._cancelled:
                return Failure("cancelled")
            if self._worker and self._worker.process.poll() is not None:
                self._worker.bury()
                self._worker = None
            worker = self._worker = self._worker or _Worker()
        request = (
            None if worker.token == payload.token else payload,
            assignment,
            self.scratch(payload.token),
        )
        worker.token = payload.token
        try:
            pickle.dump(request, worker.requests)
            worker.requests.flush()
            while isinstance(message := pickle.load(worker.answers), Progress):
                notify(message)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            with self._lock:
                self._worker = None
            return Failure(f"its worker {describe_exit(worker.bury())}", crashed=True)
        outcome: Success | Failure = message
        return outcome

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._worker:
                self._worker.kill()
                # Reaped now, or the next attempt could take it for alive.
                self._worker.process.wait()

    def forget(self, token: str) -> None:
        if scratch := self._scratches.pop(token, None):
            scratch.remove()

    def _exit(self, pid: int) -> None:
        if os.getpid() == pid:
            self.cancel()
