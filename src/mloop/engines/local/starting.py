"""Two ways to start a worker: as a fresh interpreter, or as a fork of one that has only imported MLoop.

A worker is never a fork of the driver, which may have threads, and has its own hash seed. This module
imports little, so that a command can start the fork server before its own imports.
"""

import atexit
import functools
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import FileIO
from itertools import accumulate

from mloop.base.limits import LARGE_INPUT
from mloop.base.processes import kill_group
from mloop.engines import runtime
from mloop.engines.local.booting import PREPARE, command

_FILES_SAMPLED = 16

lifelines: weakref.WeakSet[FileIO | socket.socket] = weakref.WeakSet()


def _drop_lifelines() -> None:
    """A fork of the driver would keep the workers alive after the driver's death."""
    for lifeline in lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


def socket_pair(kind: int = socket.SOCK_STREAM) -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair(type=kind)
    for end in pair:
        end.setblocking(True)  # The program may have set a default timeout.
    return pair


class Spawned:
    def __init__(self, descriptors: Sequence[int], module: str = "worker") -> None:
        self.process = subprocess.Popen(
            command(module, descriptors),
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=descriptors,
            env=runtime.environment(os.environ),
            # Ctrl-C then reaches only the driver, and one signal reaches all of the worker's children.
            process_group=0,
        )

    def wait(self) -> int:
        """Wait for the process to end, end its children, and return its status."""
        status = self.process.wait()
        kill_group(self.process.pid)
        return status

    def kill(self) -> None:
        if self.process.returncode is None:
            kill_group(self.process.pid)


class Forked:
    """The fork server kills the worker when `line` is shut, and writes its status there when it has ended."""

    def __init__(self, line: socket.socket, server: Spawned) -> None:
        self._line, self._server = line, server
        self._lock = threading.Lock()

    def wait(self) -> int:
        status = b""
        with suppress(ConnectionError):
            status = self._line.recv(16)
        with self._lock:
            self._line.close()
        return int(status) if status else self._server.process.wait()

    def kill(self) -> None:
        with self._lock, suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)


class ForkServer:
    """The driver's end of the process in `forking.py`. A fork takes a fiftieth as long as a fresh start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()
        atexit.register(self._exit, os.getpid())

    def _start(self) -> None:
        self._orders, theirs = socket_pair(socket.SOCK_SEQPACKET)
        lifelines.add(self._orders)
        self._has_forked = self.is_preparing = False
        with theirs:
            self._server = Spawned([theirs.fileno()], "forking")

    def prepare(self) -> None:
        """Let the server import the compiler until a worker is ordered, which saves each worker that time."""
        with self._lock, suppress(ConnectionError):
            self._orders.send(PREPARE)
            self.is_preparing = True

    def fork(self, descriptors: Sequence[int]) -> Forked:
        """Order a worker, with the standard error and the working folder that this process has now."""
        line, theirs = socket_pair()
        with self._lock, theirs:
            if self._server.process.poll() is not None:
                self._orders.close()
                self._start()
            folder = os.open(".", os.O_PATH)
            try:
                # If the server has just died, the line ends, and so the worker seems to have died with it.
                with suppress(ConnectionError):
                    socket.send_fds(self._orders, [b"."], [theirs.fileno(), 2, folder, *descriptors])
            finally:
                os.close(folder)
            self._has_forked, self.is_preparing = True, False
            return Forked(line, self._server)

    def _exit(self, pid: int) -> None:
        if os.getpid() == pid:
            if self._has_forked:
                # It reaps the workers first, so that their time counts as this command's.
                self._orders.shutdown(socket.SHUT_RDWR)
            else:
                self._server.kill()
            self._server.process.wait()
            self._orders.close()


@functools.cache
def _fork_server(pid: int) -> ForkServer:
    return ForkServer()


def fork_server() -> ForkServer | None:
    """Start this process's server, unless it runs already. Other systems' libraries do not survive a fork."""
    return _fork_server(os.getpid()) if sys.platform == "linux" else None


def _rough_size(path: str) -> int:
    """Guess the bytes in a local file, or directly in a folder. Anything else counts as nothing."""
    try:
        if not os.path.isdir(path):
            return os.path.getsize(path)
        names = os.listdir(path)
        sizes = [os.path.getsize(os.path.join(path, name)) for name in names[:_FILES_SAMPLED]]
    except (OSError, ValueError):
        return 0
    return sum(sizes) * len(names) // max(1, len(sizes))


def start_early(inputs: Iterable[object]) -> None:
    """Start the fork server for a first job, so that its imports overlap with the driver's."""
    paths = (os.fspath(given) for given in inputs if isinstance(given, str | os.PathLike))
    # Two workers would each get a large share.
    is_large = any(total >= 2 * LARGE_INPUT for total in accumulate(map(_rough_size, paths)))
    with suppress(FileNotFoundError):  # The driver will explain that the working directory is gone.
        if (server := fork_server()) and is_large:
            server.prepare()
