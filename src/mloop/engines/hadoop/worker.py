"""The process that Pipes starts for one task attempt."""

import gc
import os
import pickle
import socket
import sys
from collections.abc import Mapping
from typing import NoReturn

from mloop.engines.hadoop.connection import Connection, read_secret

# The launcher has connected.
_SOCKET = 3
# The status that the launcher takes for success.
_FINISHED = 99


def main(job: bytes, layers: Mapping[str, str]) -> NoReturn:
    os.set_inheritable(_SOCKET, False)
    connected = socket.socket(fileno=_SOCKET)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    connection = Connection(connected, read_secret())
    connection.keep_alive()
    scratch = os.path.abspath(f"mloop-scratch-{os.getpid()}")
    os.mkdir(scratch, 0o700)
    os.environ["TMPDIR"] = scratch

    # The collector would search the libraries' objects again and again, during import and afterwards.
    gc.disable()
    from mloop.engines import runtime
    from mloop.engines.hadoop.attempts import run_attempt

    runtime.tune()
    succeeded = run_attempt(connection, pickle.loads(job), layers, scratch)
    sys.stdout.flush()
    if succeeded:
        connection.finish()
    # Not through the interpreter's shutdown, where a thread that the job left behind could hold it.
    os._exit(_FINISHED if succeeded else 1)
