"""A task's conversation with its JVM: the handshake, records down and up, and signs of life."""

import fcntl
import mmap
import os
import signal
import socket
import struct
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mloop.engines.hadoop import protocol
from mloop.engines.hadoop.protocol import Command

_SECRET_VARIABLES = ("hadoop_pipes_shared_secret_location", "hadoop.pipes.shared.secret.location")
_BUFFER_BYTES = 1 << 16
_BEAT_SECONDS = 0.5
_STATE = struct.Struct("f256p")


def read_secret() -> bytes:
    """Return the job's secret. Hadoop 3.5 renamed the variable that says where it is."""
    path = next(os.environ[name] for name in _SECRET_VARIABLES if name in os.environ)
    with open(path, "rb") as file:
        return file.read()


class Connection:
    """One task attempt."""

    def __init__(self, connected: socket.socket, secret: bytes) -> None:
        self._socket = connected
        self._lock = tempfile.TemporaryFile()  # noqa: SIM115
        self._state = mmap.mmap(-1, _STATE.size)
        self._heart = 0
        self._down = down = protocol.Downlink(connected.makefile("rb", _BUFFER_BYTES).read)
        down.command(Command.AUTHENTICATE)
        self.send(protocol.authenticated(secret, down.field(), down.field()))
        self.conf: Mapping[str, str] = down.job_conf()
        self.is_map = down.command(Command.RUN_MAP, Command.RUN_REDUCE) is Command.RUN_MAP
        self.split = down.field() if self.is_map else b""
        down.integer()  # The number of reducers or, for a reducer, always 0.
        self.java_reads = bool(down.integer()) and self.is_map
        self.has_input = self.is_map
        """False for a reducer that has had no key. Hadoop fails such a one if it sends a counter."""

    @contextmanager
    def _sending(self) -> Iterator[None]:
        fcntl.lockf(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._lock, fcntl.LOCK_UN)

    def send(self, *parts: bytes | memoryview) -> None:
        with self._sending():
            for part in parts:
                self._socket.sendall(part)

    def input_types(self) -> tuple[str, str]:
        """Return the Java classes of the keys and values that `map_items` will yield."""
        self._down.command(Command.SET_INPUT_TYPES)
        return self._down.text(), self._down.text()

    def map_items(self) -> Iterator[tuple[bytes, bytes]]:
        command, field = self._down.command, self._down.field
        while command(Command.MAP_ITEM, Command.CLOSE) is Command.MAP_ITEM:
            yield field(), field()

    def reduce_items(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each value with its key, in the byte order of keys."""
        command = self._down.command(Command.REDUCE_KEY, Command.CLOSE)
        while command is Command.REDUCE_KEY:
            self.has_input = True
            key = self._down.field()
            command = self._down.command(Command.REDUCE_VALUE)
            while command is Command.REDUCE_VALUE:
                yield key, self._down.field()
                command = self._down.command(Command.REDUCE_VALUE, Command.REDUCE_KEY, Command.CLOSE)

    def keep_alive(self) -> None:
        """Report progress from now on, so that Hadoop does not time out a task that is only quiet.

        A process does this, since user code can hold the interpreter's lock for as long as it likes.
        """
        worker = os.getpid()
        timeout = int(self.conf.get("mapreduce.task.timeout", 0)) / 1000
        self._heart = os.fork()
        if self._heart:
            return
        try:
            while os.getppid() == worker:
                fraction, status = _STATE.unpack(self._state)
                text = status.decode(errors="replace")
                self.send(protocol.progress(fraction), protocol.status(text) if text else b"")
                time.sleep(min(_BEAT_SECONDS, timeout / 4 or _BEAT_SECONDS))
        except OSError:
            os.kill(worker, signal.SIGKILL)  # The JVM has gone, and nobody wants this task's work.
        finally:
            os._exit(0)

    def advance(self, fraction: float, status: str) -> None:
        _STATE.pack_into(self._state, 0, fraction, status.encode(errors="replace"))

    def finish(self) -> None:
        """Say that the task has succeeded. Hadoop commits at once, so every file must be closed."""
        with self._sending():
            if self._heart:
                os.kill(self._heart, signal.SIGKILL)
            self._socket.sendall(protocol.done())
