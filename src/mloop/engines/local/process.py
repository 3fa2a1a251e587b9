"""A slot that runs its attempts in a worker process, and replaces the process if it dies."""

import atexit
import os
import pickle
import socket
import threading
from contextlib import suppress

from mloop.base.processes import describe_exit
from mloop.core.failures import Failure
from mloop.engines.local.allowance import Allowance
from mloop.engines.local.starting import ForkServer, Spawned, lifelines, socket_pair
from mloop.engines.slots import Assignment, Notify, Progress, Success
from mloop.fs.scratch import Scratch
from mloop.shipping.payload import Payload


class _Worker:
    def __init__(self, server: ForkServer | None) -> None:
        # Sockets, because this end can shut them while a process that the worker has forked holds the other.
        (requests, to_worker), (answers, from_worker) = socket_pair(), socket_pair()
        self._sockets = (to_worker, from_worker)
        lifeline, held = os.pipe()
        theirs = (requests.detach(), answers.detach(), lifeline)
        self.requests = open(to_worker.fileno(), "wb", closefd=False)  # noqa: SIM115
        self.answers = open(from_worker.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115
        lifelines.add(self._lifeline)
        self.token = ""
        self.status: int | None = None
        try:
            self._process = server.fork(theirs) if server else Spawned(theirs)
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self._watcher = threading.Thread(target=self._watch, name="mloop worker", daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        """When the process ends, wake whoever waits to read from it or write to it."""
        self.status = self._process.wait()
        self._lifeline.close()  # This ends a worker that has outlived its fork server.
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def end(self) -> int:
        """End the process and its children, and return its status."""
        self._process.kill()
        self._watcher.join()
        assert self.status is not None
        return self.status

    def bury(self) -> int:
        status = self.end()
        for channel in (self.requests, self.answers, *self._sockets):
            with suppress(OSError):
                channel.close()
        return status


class ProcessSlot:
    def __init__(self, server: ForkServer | None = None) -> None:
        self._server = server
        self._worker: _Worker | None = None
        self._scratches: dict[str, Scratch] = {}
        self._cancelled = False
        self._lock = threading.Lock()
        if not server:
            atexit.register(self._exit, os.getpid())

    @property
    def is_warm(self) -> bool:
        return bool(self._server or self._worker)

    def warm_up(self) -> None:
        with self._lock:
            if not (self._server and self._server.is_preparing):
                self._worker = self._worker or _Worker(self._server)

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
            if self._worker and self._worker.status is not None:
                self._worker.bury()
                self._worker = None
            worker = self._worker = self._worker or _Worker(self._server)
        new_job = (None, None) if worker.token == payload.token else (payload, Allowance.current())
        request = *new_job, assignment, self.scratch(payload.token)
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
                # Waited for now, or the next attempt could take it for alive.
                self._worker.end()

    def forget(self, token: str) -> None:
        if scratch := self._scratches.pop(token, None):
            scratch.remove()

    def _exit(self, pid: int) -> None:
        if os.getpid() == pid:
            self.cancel()
