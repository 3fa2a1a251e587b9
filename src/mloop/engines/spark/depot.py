"""What may change from job to job, on its way to executors: large arrays, the user's code and side files.

They go through scratch, since Spark never drops an added file.
"""

import fcntl
import os
import shutil
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mloop.engines.spark.bootstrap import unpack
from mloop.fs.copying import copy_file
from mloop.fs.scratch import Scratch
from mloop.shipping.layers import Layer

ROLES = ("code", "stages", "files")
"""Those of the layers that go this way."""
_JOBS_REMEMBERED = 4


class Offer(NamedTuple):
    arrays: Sequence[str]
    layers: Mapping[str, str]
    """Their URLs by role."""
    current: frozenset[str]
    """The names of all that running jobs use, or later ones soon may."""
    moment: int
    """When that was so."""


class Depot:
    """The driver's side. A file stays while a running job or one of the last few has it."""

    def __init__(self) -> None:
        self._folders: weakref.WeakValueDictionary[str, Scratch] = weakref.WeakValueDictionary()
        self._recent: deque[list[Scratch]] = deque(maxlen=_JOBS_REMEMBERED)
        self._lock = threading.Lock()

    def offer(
        self, arrays: Sequence[str], layers: Sequence[Layer], scratch: Callable[[], Scratch]
    ) -> tuple[Offer, list[Scratch]]:
        """Return what a job's tasks need to know, and the folders that the job must hold while it runs."""
        held: list[Scratch] = []

        def url(name: str, source: str | Layer) -> str:
            if (folder := self._folders.get(name)) is None:
                building = Scratch()
                path = source if isinstance(source, str) else str(source.build(Path(building.path)))
                copy_file(path, f"{(folder := scratch()).path}/{name}")
                self._folders[name] = folder
            held.append(folder)
            return f"{folder.path}/{name}"

        with self._lock:
            urls = [url(os.path.basename(path), path) for path in arrays]
            by_role = {layer.role: url(layer.name, layer) for layer in layers}
            self._recent.append(held.copy())
            return Offer(urls, by_role, frozenset(self._folders), time.monotonic_ns()), held


def fetch(offer: Offer, store: str) -> dict[str, str]:
    """Bring a job's files into the folder that an executor's tasks share. Return their folders by role."""
    os.makedirs(store, 0o700, exist_ok=True)
    with open(f"{store}.lock", "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        # An earlier job knows nothing of what later ones use.
        if offer.moment > int(lock.read() or 0):
            lock.truncate(0)
            lock.write(str(offer.moment))
            for name in set(os.listdir(store)) - offer.current:
                _remove(store, name)
        for url in (*offer.arrays, *offer.layers.values()):
            if not os.path.exists(copy := f"{store}/{os.path.basename(url)}"):
                copy_file(url, partial := f"{store}/partial")
                if url in offer.arrays:
                    os.rename(partial, copy)
                else:
                    unpack(partial, copy)
                    os.remove(partial)
    folders = {role: f"{store}/{os.path.basename(url)}" for role, url in offer.layers.items()}
    return folders | {f"array-{os.path.basename(url)}": store for url in offer.arrays}


def _remove(store: str, name: str) -> None:
    # If this task is killed, half a folder must not be left under the name of the whole.
    os.rename(f"{store}/{name}", doomed := f"{store}/{os.urandom(8).hex()}")
    (shutil.rmtree if os.path.isdir(doomed) else os.remove)(doomed)
