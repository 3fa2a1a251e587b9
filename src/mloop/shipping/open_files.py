"""Files that the driver is writing, such as logs, and that a worker's import of a module opens again."""

import builtins
import fcntl
import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any


def share(file: object) -> list[str]:
    """Make a file's writes go after those of tasks, and return its path, if it is such a file."""
    if not isinstance(file, io.TextIOWrapper | io.BufferedWriter) or file.closed or file.readable():
        return []
    raw = getattr(getattr(file, "buffer", file), "raw", None)
    if not isinstance(raw, io.FileIO) or not isinstance(raw.name, str | os.PathLike):
        return []
    file.flush()
    fcntl.fcntl(raw, fcntl.F_SETFL, fcntl.fcntl(raw, fcntl.F_GETFL) | os.O_APPEND)
    return [os.path.abspath(raw.name)]


def _append_from_now(file: IO[Any], path: str) -> None:
    file.flush()
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.dup2(descriptor, file.fileno(), inheritable=False)
    os.close(descriptor)
    if os.path.isfile(path):
        file.seek(0, os.SEEK_END)  # So that no second byte order mark is written.


@contextmanager
def sparing(paths: Collection[str]) -> Iterator[None]:
    """Keep the block from emptying these files or repeating a header. Afterwards, its files append."""
    original = builtins.open
    opened: list[tuple[IO[Any], str]] = []

    def muted(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if "r" in mode or not isinstance(file, str | os.PathLike) or os.path.abspath(file) not in paths:
            return original(file, mode, *arguments, **options)
        if builtins.open is not muted:  # Someone has kept this function, as a log's handler does.
            return original(file, mode.replace("w", "a").replace("x", "a"), *arguments, **options)
        options["opener"] = lambda *_: os.open(os.devnull, os.O_RDWR)
        opened.append((original(file, mode, *arguments, **options), os.path.abspath(file)))
        return opened[-1][0]

    if paths:
        builtins.open = io.open = muted
    try:
        yield
    finally:
        builtins.open = io.open = original
    for file, path in opened:
        if not file.closed:
            _append_from_now(file, path)
