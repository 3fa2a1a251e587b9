"""The private working directory of one mapper, combiner or reducer, with its own copies of the job's files.

Permissions stop neither root nor a file's owner, so only copies keep the originals safe. A copy that a task
leaves as it was goes to the worker's next task.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mloop.core import context

_SMALL_FILE = 1 << 20


def _is_binary_program(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.X_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _copy(source: str, target: str, above: Sequence[str]) -> None:
    """Copy a file or a tree, so that no link in it leads back to the user's data.

    `above` are the real paths of directories not to enter: the scratch folder, then those being copied.
    """
    if not os.path.isdir(source):
        shutil.copy2(source, target)
        os.chmod(target, os.stat(target).st_mode | stat.S_IWUSR)
        return
    os.mkdir(target)
    above = [*above, source]
    for name in os.listdir(source):
        path, copy = os.path.join(source, name), os.path.join(target, name)
        real = os.path.realpath(path)
        if real != path and all(os.path.commonpath([above[1], p]) == above[1] for p in (source, real)):
            os.symlink(os.path.relpath(real, source), copy)
        elif real != path and _is_binary_program(real):
            # A packed environment's interpreter finds its libraries from where it really is.
            os.symlink(real, copy)
        elif os.path.isfile(real) or (os.path.isdir(real) and real not in above):
            _copy(real, copy, above)


def _version(path: str) -> object:
    """Return something that any change to a file or a tree changes, apart from Python's own caches."""
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
    names = set(os.listdir(path)) - {"__pycache__"}
    return status.st_mode, {name: _version(os.path.join(path, name)) for name in names}


class Directories:
    """Makes directories that hold `paths`. With `cached`, tasks find those in Hadoop's cache on the node."""

    def __init__(self, paths: Sequence[str], cached: bool) -> None:
        self._paths = {path: os.path.isdir(path) for path in paths}
        self._cached = cached

    @contextmanager
    def private(self) -> Iterator[str]:
        """Make a new directory for the running task. Enter this from the engine's working directory."""
        task = context.task()
        scratch = os.path.realpath(task.scratch)
        with tempfile.TemporaryDirectory(prefix="task-", dir=scratch, ignore_cleanup_errors=True) as folder:
            placed = []
            for path, is_directory in self._paths.items():
                name = os.path.basename(path)
                target, spares = os.path.join(folder, name), os.path.join(scratch, "spare", name)
                os.makedirs(spares, exist_ok=True)
                if unused := os.listdir(spares):
                    os.rename(os.path.join(spares, unused[0]), target)
                else:
                    self._place(os.path.realpath(task.locate(path)), target, is_directory, scratch)
                placed.append((target, spares, _version(target)))
            try:
                yield folder
            finally:
                for target, spares, version in placed:
                    with suppress(OSError):  # The task may have removed it.
                        if _version(target) == version:
                            os.rename(target, os.path.join(spares, os.path.basename(folder)))

    def _place(self, source: str, target: str, is_directory: bool, scratch: str) -> None:
        if self._cached and is_directory and not os.path.exists(source):
            os.mkdir(target)  # Only files travel to the cache.
        elif (
            self._cached
            and not os.access(source, os.W_OK)
            and (is_directory or os.path.getsize(source) > _SMALL_FILE)
        ):
            # On Hadoop no later task could reuse a copy, and the cache is not the original.
            os.symlink(source, target)
        else:
            _copy(source, target, [scratch])
