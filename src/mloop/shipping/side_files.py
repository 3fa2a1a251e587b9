"""Side files: those that a job names so that its tasks can open them by base name."""

import filecmp
import os
import shutil
import time
from collections.abc import Container, Iterable, Sequence

from mloop.base.errors import Refused, TaskError

# A file that a task delivered is known by this fraction of a second in its time, which any edit changes.
_DELIVERED_NS = 314_159_000


def side_files(paths: Sequence[str]) -> list[str]:
    """Return the absolute paths of the files that tasks open by base name, or refuse."""
    by_name: dict[str, str] = {}
    for given in paths:
        path = os.path.abspath(os.path.expanduser(given))
        if not os.path.exists(path):
            raise Refused(f"--file {given} does not exist on this machine")
        if (other := by_name.setdefault(os.path.basename(path), path)) != path:
            raise Refused(f"--file {other} and {path} have the same base name, by which tasks open them")
    return list(by_name.values())


def link_files(folder: str, paths: Iterable[str]) -> None:
    """Let a folder hold some files under their base names."""
    for path in paths:
        if not os.path.lexists(link := os.path.join(folder, os.path.basename(path))):
            os.symlink(os.path.abspath(path), link)


def _version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _put(path: str, target: str) -> None:
    """Replace only what a task delivered. Any other file of that name was out of the task's sight."""
    if os.path.exists(target) and os.stat(target).st_mtime_ns % 10**9 != _DELIVERED_NS:
        if filecmp.cmp(path, target, shallow=False):
            return
        raise TaskError(
            f"the task wrote {os.path.basename(path)} in a folder that holds only the job's files, so it "
            f"could not see {target}, which is left as it is. Remove that, or add it to the job's files"
        )
    partial = shutil.copy(path, f"{target}.{os.urandom(4).hex()}")
    os.utime(partial, ns=(moment := int(time.time()) * 10**9 + _DELIVERED_NS, moment))
    os.replace(partial, target)


class WorkingFolder:
    """Where a worker's tasks run if the job has side files: a folder with links to those."""

    def __init__(self, path: str, files: Iterable[str]) -> None:
        self.path = path
        self._settled: dict[str, tuple[int, int]] = {}
        self._delivered: dict[str, tuple[int, int]] = {}
        os.makedirs(path, exist_ok=True)
        link_files(path, files)

    def settle(self) -> None:
        """Pass over what is here now. Importing the job's modules made it, as it did in the driver."""
        self._settled.update({path: _version(path) for path in self.left()})

    def left(self) -> list[str]:
        """Return the files that tasks have written here."""
        paths = (os.path.join(folder, name) for folder, _, names in os.walk(self.path) for name in names)
        files = (path for path in paths if os.path.isfile(path) and not os.path.islink(path))
        return sorted(path for path in files if _version(path) != self._settled.get(path))

    def deliver(self, directory: str, appended: Container[str]) -> None:
        """Copy what is new to the driver's directory, where a job without side files would have written it.

        The files stay here too, since a task may keep one open for the next.
        """
        for path in self.left():
            sent, _ = before = self._delivered.get(path) or self._settled.get(path, (0, 0))
            self._delivered[path] = _version(path)
            if self._delivered[path] == before:
                continue
            target = os.path.join(directory, os.path.relpath(path, self.path))
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.realpath(path) not in appended:
                _put(path, target)
                continue
            with open(path, "rb") as source, open(target, "ab") as file:
                source.seek(sent)
                # Whole lines at a time, since other workers append too.
                while lines := source.readlines(1 << 20):
                    file.write(b"".join(lines))
                    file.flush()
