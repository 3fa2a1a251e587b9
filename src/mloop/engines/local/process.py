"""A slot that runs its attempts in a worker process, and replaces the process if it dies."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress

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


class _Worker:
    """A fresh interpreter, never a fork: the driver may have threads, and has its own hash seed."""

    def __init__(self) -> None:
        (requests, to_worker), (from_worker, answers), (lifeline, held) = os.pipe(), os.pipe(), os.pipe()
        theirs = (requests, answers, lifeline)
        self.requests = open(to_worker, "wb")  # noqa: SIM115
        self.answers = open(from_worker, "rb")  # noqa: SIM115
        self._lifeline = open(held, "wb")  # noqa: SIM115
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

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def bury(self) -> int:
        """End the process and its children, and return its status."""
        self.kill()
        status = self.process.wait()
        for pipe in (self.requests, self.answers, self._lifeline):
            with suppress(OSError):
                pipe.close()
        return status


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
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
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
