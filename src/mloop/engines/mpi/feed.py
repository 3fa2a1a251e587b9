"""Passing other ranks' map output to this rank's worker through a named pipe, and not through the disk."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from mloop.base.processes import enlarge


@contextmanager
def feeding(
    path: str, pieces: Iterable[memoryview], failed: Callable[[BaseException], None]
) -> Iterator[None]:
    """Write the pieces into a new pipe at `path`, as fast as they are read.

    Its reader never meets an end, so whoever is told that the pieces `failed` must stop that reader.
    """
    os.mkfifo(path, 0o600)
    # With both ends open here, the worker can open the pipe at any time without waiting.
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    writer = os.open(path, os.O_WRONLY)
    enlarge(writer)
    left = threading.Event()

    def feed() -> None:
        with suppress(BrokenPipeError), open(writer, "wb") as pipe:
            try:
                pipe.writelines(pieces)
                pipe.flush()
            except BaseException as error:
                failed(error)
            left.wait()

    threading.Thread(target=feed, name="mloop feed", daemon=True).start()
    try:
        yield
    finally:
        left.set()
        os.close(reader)
        with suppress(FileNotFoundError):
            os.remove(path)
