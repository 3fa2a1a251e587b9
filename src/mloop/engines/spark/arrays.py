"""Large arrays on their way to executors. They go through scratch, since Spark never drops an added file."""

import fcntl
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mloop.fs.copying import copy_file
from mloop.fs.scratch import Scratch

_JOBS_REMEMBERED = 4


class Offer(NamedTuple):
    urls: Mapping[str, str]
    """Where each of a job's arrays is, by name."""
    current: frozenset[str]
    """The names of those that other jobs use, or soon may."""


class Depot:
    """The driver's side. An array stays while a running job or one of the last few has it."""

    def __init__(self) -> None:
        self._folders: weakref.WeakValueDictionary[str, Scratch] = weakref.WeakValueDictionary()
        self._recent: deque[list[Scratch]] = deque(maxlen=_JOBS_REMEMBERED)
        self._lock = threading.Lock()

    def offer(self, paths: Sequence[str], scratch: Callable[[], Scratch]) -> tuple[Offer, list[Scratch]]:
        """Return what a job's tasks need to know, and the folders that the job must hold while it runs."""
        held: dict[str, Scratch] = {}
        with self._lock:
            for path in paths:
                if (folder := self._folders.get(name := os.path.basename(path))) is None:
                    copy_file(path, f"{(folder := scratch()).path}/{name}")
                held[name] = self._folders[name] = folder
            self._recent.append(list(held.values()))
            urls = {name: f"{folder.path}/{name}" for name, folder in held.items()}
            return Offer(urls, frozenset(self._folders)), list(held.values())


def fetch(offer: Offer, shared: str, own: str) -> None:
    """Link a job's arrays into the folder `own`. The executor's tasks keep one copy of each in `shared`.

    Removing a copy harms no job, since its link remains.
    """
    os.makedirs(shared, 0o700, exist_ok=True)
    with open(f"{shared}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in set(os.listdir(shared)) - offer.current:
            os.remove(f"{shared}/{name}")
        for name, url in offer.urls.items():
            if Path(own, name).exists():
                continue
            if not (copy := Path(shared, name)).exists():
                copy_file(url, partial := f"{shared}/partial")
                os.rename(partial, copy)
            os.link(copy, f"{own}/{name}")
