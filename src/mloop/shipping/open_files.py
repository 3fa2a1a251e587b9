"""Text files that the driver is writing, such as logs, and that a worker's import of a module opens again."""

import builtins
import fcntl
import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any


def share(file: object) -> list[str]:
    """Make a file's writes go after those of tasks, and return its path, if it is such a file."""
    if not isinstance(file, io.TextIOWrapper) or file.closed or file.readable():
        return []
    raw = getattr(file.buffer, "raw", None)
    if not isinstance(raw, io.FileIO) or not isinstance(raw.name, str | os.PathLike):
        return []
    file.flush()
    fcntl.fcntl(raw, fcntl.F_SETFL, fcntl.fcntl(raw, fcntl.F_GETFL) | os.O_APPEND)
    return [os.path.abspath(raw.name)]


@contextmanager
def sparing(paths: Collection[str]) -> Iterator[None]:
    """Let `open` append to these files where it is asked to empty them."""
    original = builtins.open

    def appending(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if isinstance(file, str | os.PathLike) and os.path.abspath(file) in paths:
            mode = mode.replace("w", "a").replace("x", "a")
        return original(file, mode, *arguments, **options)

    if paths:
        builtins.open = io.open = appending
    try:
        yield
    finally:
        builtins.open = io.open = original
