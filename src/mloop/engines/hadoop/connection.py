"""A task's conversation with its JVM: the handshake, records down and up, and signs of life."""

import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping

from mloop.engines.hadoop import protocol
from mloop.engines.hadoop.protocol import Command

_SECRET_VARIABLES = ("hadoop_pipes_shared_secret_location", "hadoop.pipes.shared.secret.location")
_BUFFER_BYTES = 1 << 16


def read_secret() -> bytes:
    """Return the job's secret. Hadoop 3.5 renamed the variable that says where it is."""
    path = next(os.environ[name] for name in _SECRET_VARIABLES if name in os.environ)
    with open(path, "rb") as file:
        return file.read()


class Connection:
    """One task attempt. Any thread may send; one reads."""

    def __init__(self, connected: socket.socket, secret: bytes) -> None:
        self._socket = connected
        self._sending = threading.Lock()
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
        self.fraction = 0.0

    def send(self, *parts: bytes | memoryview) -> None:
        with self._sending:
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

    def keep_alive(self, seconds: float) -> None:
        """Report progress in the background, so that Hadoop does not time out a task that is only quiet."""

        def beat() -> None:
            try:
                while True:
                    self.send(protocol.progress(self.fraction))
                    time.sleep(seconds)
            except OSError:
                os._exit(0)  # The JVM has gone, and nobody wants this task's work.

        threading.Thread(target=beat, daemon=True).start()
