"""Finding out which files all workers see, and a folder for those that they must."""

import functools
import os
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.folders import cache_folder
from mloop.fs.copying import copy_file
from mloop.fs.scratch import Scratch

_CHOICE = "MLOOP_SHARED"


Sight = tuple[int, int] | None


def sight(path: str) -> Sight:
    """Return what tells a file from another of its name: its size and time. None if there is none."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def _is_local(path: str) -> bool:
    return fs.scheme(path) == "file"


def _region(folder: str) -> tuple[object, ...]:
    """Return what folders have in common that workers are taken to see alike."""
    return os.stat(folder).st_dev, *folder.split(os.sep)[:3]


class Sharing:
    def __init__(self, look: Callable[[Sequence[str]], Mapping[str, list[Sight]]]) -> None:
        """`look` returns what each worker, by a name such as "rank 3", sees at some absolute paths."""
        self._look = look
        self._lock = threading.Lock()
        self._make_scratch: Callable[[], Scratch] | None = None

    def blind_worker(self, folder: str) -> str | None:
        """Return a worker that cannot see a new folder, if there is one."""
        seen = self._look([folder] if _is_local(folder) else [])
        return next((worker for worker, [found] in seen.items() if found is None), None)

    def hidden(self, paths: Sequence[str]) -> list[str]:
        """Return the local paths at which some worker finds another file than this one does, or none."""
        theirs = self._look(paths).values()
        mine = [sight(path) for path in paths]
        return [path for n, path in enumerate(paths) if any(seen[n] != mine[n] for seen in theirs)]

    def scratch(self) -> Scratch:
        """Return a new folder that every worker sees."""
        with self._lock:
            if self._make_scratch is None:
                self._make_scratch, first = self._find_scratch()
                return first
        return self._make_scratch()

    def _candidates(self) -> Iterator[str | None]:
        if chosen := os.environ.get(_CHOICE):
            yield fs.qualify(chosen)
        else:
            # --resume needs what is kept there, and Slurm's next job may have another temporary directory.
            is_slurm = "SLURM_JOB_ID" in os.environ
            yield from () if is_slurm else (None,)
            yield os.getcwd()
            yield str(cache_folder("shared"))
            yield from (None,) if is_slurm else ()

    def _find_scratch(self) -> tuple[Callable[[], Scratch], Scratch]:
        problems = []
        try:
            for parent in self._candidates():
                try:
                    scratch = Scratch(parent)
                except Refused as refusal:
                    problems.append(str(refusal))
                    continue
                if (worker := self.blind_worker(scratch.path)) is None:
                    return functools.partial(Scratch, parent), scratch
                scratch.remove()
                problems.append(f"{worker} does not share {parent or 'the temporary directory'}")
        except (OSError, Refused) as error:
            problems.append(str(error))
        raise Refused(
            f"the workers need one folder that they all can write, but {'; '.join(problems)}. "
            f"Set {_CHOICE} to a folder on a shared file system or on HDFS"
        )

    def place(self, paths: Sequence[str], scratch: Scratch) -> list[str]:
        """Return where every worker can read these files, having copied into `scratch` any that need it."""
        # Asking every worker about every file would swamp a shared file system, so one stands for its region.
        region = functools.cache(_region)
        regions = {path: region(os.path.dirname(path)) for path in paths if _is_local(path)}
        samples = {found: path for path, found in regions.items()}
        hidden = {regions[path] for path in self.hidden(list(samples.values()))}
        return [_copied(path, scratch) if regions.get(path) in hidden else path for path in paths]


def _copied(path: str, scratch: Scratch) -> str:
    # The name's suffix picks the codec.
    folder = f"{scratch.path}/{secrets.token_hex(8)}"
    fs.mkdir(folder)
    copy_file(path, copy := f"{folder}/{os.path.basename(path)}")
    return copy
