"""The process that Pipes starts for one task attempt."""

import gc
import os
import pickle
import socket
import sys
from collections.abc import Mapping
from typing import NoReturn

from mloop.engines.hadoop.connection import Connection, read_secret
from mloop.shipping.side_files import link_files

# The launcher has connected.
_SOCKET = 3
# The status that the launcher takes for success.
_FINISHED = 99


def _enter_working_folder(layers: Mapping[str, str]) -> None:
    """Move to a folder with only the job's files, so that their names cannot clash with Hadoop's."""
    folder = f"mloop-work-{os.getpid()}"
    os.mkdir(folder, 0o700)
    os.chdir(folder)
    for layer in filter(None, map(layers.get, ("files", "stages"))):
        link_files(".", (entry.path for entry in os.scandir(layer)))


def main(job: bytes, layers: Mapping[str, str]) -> NoReturn:
    os.set_inheritable(_SOCKET, False)
    connected = socket.socket(fileno=_SOCKET)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    connection = Connection(connected, read_secret())
    connection.keep_alive()
    scratch = os.path.abspath(f"mloop-scratch-{os.getpid()}")
    os.mkdir(scratch, 0o700)
    os.environ["TMPDIR"] = scratch
    _enter_working_folder(layers)

    # The collector would search the libraries' objects again and again, during import and afterwards.
    gc.disable()
    from mloop.engines import runtime
    from mloop.engines.hadoop.attempts import run_attempt

    runtime.tune()
    succeeded = run_attempt(connection, pickle.loads(job), scratch)
    sys.stdout.flush()
    if succeeded:
        connection.finish()
    # Not through the interpreter's shutdown, where a thread that the job left behind could hold it.
    os._exit(_FINISHED if succeeded else 1)
