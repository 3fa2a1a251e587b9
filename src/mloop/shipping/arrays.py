"""Large arrays, which travel beside a job's pickle as files named by their content.

The rounds of a loop find an unchanged array's file already there. Workers map it into memory, so those on one
machine share its pages until a task writes to them.
"""

import mmap
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from pickle import PickleBuffer

import xxhash

from mloop.fs.scratch import Scratch

LARGE = 4 << 20
_JOBS_REMEMBERED = 4
"""A round of a loop may have several jobs, not all of which use the array."""


class ArrayFile:
    """Lasts as long as a job holds it."""

    def __init__(self, name: str, write: Callable[[str], object]) -> None:
        self._scratch = Scratch()
        self.path = f"{self._scratch.path}/{name}"
        write(self.path)


_files: weakref.WeakValueDictionary[str, ArrayFile] = weakref.WeakValueDictionary()
_recent: deque[Sequence[ArrayFile]] = deque(maxlen=_JOBS_REMEMBERED)
_lock = threading.Lock()


def kept(name: str, write: Callable[[str], object]) -> ArrayFile:
    """Return this process's file of that name. `write` is given its path if it has to be made."""
    with _lock:
        file = _files.get(name)
        if file is None or not os.path.exists(file.path):
            file = _files[name] = ArrayFile(name, write)
        return file


def stored(buffer: PickleBuffer) -> ArrayFile:
    def write(path: str) -> None:
        with open(path, "wb") as file:
            file.write(buffer.raw())

    return kept(xxhash.xxh3_128_hexdigest(buffer.raw()), write)


def remember(files: Sequence[ArrayFile]) -> None:
    """Keep a job's files for the next few jobs."""
    _recent.append(files)


def mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
