"""The fork server: a process that imports what workers need once, and forks one for each order.

It runs none of the user's code, so every worker begins as clean as a fresh interpreter.
"""

import importlib
import os
import selectors
import signal
import socket
from contextlib import suppress

from mloop.base import compute
from mloop.base.processes import kill_group
from mloop.engines.local import worker
from mloop.engines.local.booting import PREPARE

# What nearly every job imports. Arrow asks for NumPy's masked arrays in its first conversion.
_COMMON = (
    "mloop.engines.local.allowance",
    "mloop.engines.local.attempts",
    "mloop.languages.python.records",
    "mloop.formats.text",
    "mloop.formats.text_output",
    "mloop.core.identity",
    "numpy.ma",
)


class _Server:
    def __init__(self, orders: socket.socket) -> None:
        self._orders = orders
        self._lines: dict[int, socket.socket] = {}
        """Each worker's socket to the driver, by its process's number."""
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # A mask is inherited, and with this signal blocked no worker's death would be noticed.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        self._selector = selectors.PollSelector()
        for source in (orders, self._woken):
            self._selector.register(source, selectors.EVENT_READ)

    def serve(self) -> list[int]:
        """Return only in a new worker, with its descriptors."""
        while True:
            key, _ = self._selector.select()[0]
            if key.fileobj is self._woken:
                self._woken.recv(4096)
                self._reap()
            elif key.fileobj is not self._orders:
                self._selector.unregister(key.fileobj)
                kill_group(key.data)
            elif descriptors := self._obey():
                return descriptors

    def _obey(self) -> list[int]:
        """Carry out the next order. Return descriptors only in a new worker."""
        order, given, _, _ = socket.recv_fds(self._orders, 1, 8)
        if order == PREPARE:
            from mloop.engines.local import idling

            idling.import_compiler(self._orders.fileno())
        elif not given:
            self._end()
        elif self._fork(*given[:3]):
            return given[3:]
        for descriptor in given[1:]:
            os.close(descriptor)
        return []

    def _fork(self, line: int, errors: int, folder: int) -> bool:
        """Say whether this is the new worker."""
        pid = os.fork()
        # In both processes, since neither may go on before it is done.
        with suppress(ProcessLookupError, PermissionError):
            os.setpgid(pid, pid)
        self._lines[pid] = socket.socket(fileno=line)
        if pid:
            self._selector.register(self._lines[pid], selectors.EVENT_READ, pid)
            return False
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for own in (self._orders, self._woken, self._waker, *self._lines.values()):
            own.close()
        os.dup2(errors, 1)
        os.dup2(errors, 2)
        os.fchdir(folder)
        os.close(errors)
        os.close(folder)
        return True

    def _reap(self) -> None:
        while self._lines and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            kill_group(pid)
            with self._lines.pop(pid) as line:
                with suppress(KeyError):
                    self._selector.unregister(line)
                with suppress(ConnectionError):
                    line.send(b"%d" % os.waitstatus_to_exitcode(status))

    def _end(self) -> None:
        for pid in self._lines:
            kill_group(pid)
        for pid in self._lines:
            os.waitpid(pid, 0)
        os._exit(0)


def main(orders: int) -> None:
    for name in _COMMON:
        importlib.import_module(name)
    compute.import_briefly()
    with suppress(ImportError):  # Arrow's first conversion asks for this too, if it is installed.
        importlib.import_module("dateutil.relativedelta")
    worker.main(*_Server(socket.socket(fileno=orders)).serve())
