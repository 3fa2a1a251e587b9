"""Directories and renames on a store that has only objects, such as S3.

A directory is the objects under a prefix, and `mkdir` adds a hidden one so that it can be empty. A rename
copies. `_SUCCESS` arrives last and leaves first, so that it always marks a whole output.
"""

import errno
import io
import posixpath
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from mloop.fs.base import FileInfo, failure
from mloop.fs.remote import RemoteFileSystem, described, naming
from mloop.fs.streams import Download

# A lock that has not been renewed for this long has lost its owner.
LOCK_SECONDS = 30.0

_FOLDER = ".mloop-folder"
# Hadoop's older clients, and Amazon EMR, mark the directory `a` with an empty object `a_$folder$`.
_HADOOP_FOLDER = "_$folder$"
_REQUESTS = 16
_SMALL_OBJECT = 128 << 10


def _for_each(action: Callable[[str], object], names: list[str]) -> None:
    try:
        with ThreadPoolExecutor(_REQUESTS) as pool:
            list(pool.map(action, names))
    except RuntimeError:
        # Scratch is also removed while Python exits, when no thread can start.
        if threading.main_thread().is_alive():
            raise
        for name in names:
            action(name)


def _acquire(system: Any, lock: str) -> None:
    seen, since = None, time.monotonic()
    while True:
        with suppress(FileExistsError):
            system.pipe_file(lock, _stamp(), mode="create")
            return
        with suppress(FileNotFoundError):
            if (stamp := system.cat_file(lock)) != seen:
                seen, since = stamp, time.monotonic()
            elif time.monotonic() - since > LOCK_SECONDS:
                system.rm_file(lock)
        time.sleep(LOCK_SECONDS / 100)


def _stamp() -> bytes:
    return str(time.time_ns()).encode()


@contextmanager
def _locked(system: Any, name: str) -> Iterator[None]:
    """Keep other renames away from a directory, so that of two runs into one output, one wins whole."""
    folder, base = posixpath.split(name)
    lock = f"{folder}/.mloop-lock-{base}"
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LOCK_SECONDS / 6):
            with suppress(OSError):
                system.pipe_file(lock, _stamp())

    _acquire(system, lock)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        system.rm_file(lock)


def _objects(system: Any, name: str) -> list[str]:
    """Return what follows `name` in the names of the objects below it."""
    return [found[len(name) :] for found in system.find(name) if found.startswith(name + "/")]


def _delete(system: Any, name: str, objects: list[str]) -> None:
    for group in reversed(_success_last(objects)):
        _for_each(lambda rest: system.rm_file(name + rest), group)


def _success_last(objects: list[str]) -> list[list[str]]:
    return [[rest for rest in objects if rest.endswith("/_SUCCESS") == last] for last in (False, True)]


def _without_markers(entries: list[FileInfo]) -> list[FileInfo]:
    """Drop the empty objects by which one client or another marks a directory."""
    folders = {entry.path for entry in entries if entry.is_dir}
    return [
        entry
        for entry in entries
        if entry.is_dir
        or entry.size
        or not (entry.path in folders or entry.path.endswith(("/" + _FOLDER, _HADOOP_FOLDER)))
    ]


class ObjectStore(RemoteFileSystem):
    def open(self, path: str, mode: str) -> BinaryIO:
        if mode == "rb":
            # One request reads a small object. After any failure, the general way finds the cause.
            with suppress(OSError), naming(path):
                system, name = self.locate(path)
                data = system.cat_file(name, start=0, end=_SMALL_OBJECT) if "/" in name else b""
                if 0 < len(data) < _SMALL_OBJECT:
                    return io.BufferedReader(Download(lambda *_: iter([(0, data)]), len(data), path, naming))
        return super().open(path, mode)

    def stat(self, path: str) -> FileInfo:
        """An object and a directory may share a name, which means the object unless that is empty."""
        try:
            info = super().stat(path)
        except PermissionError:
            # A policy for `a/*` does not cover `a`.
            if not self._has_entries(path):
                raise
        else:
            if info.is_dir or (info.size and not path.endswith("/")) or not self._has_entries(path):
                return info
        return FileInfo(path, 0, True, 0.0)

    def _has_entries(self, path: str) -> bool:
        with suppress(FileNotFoundError, PermissionError), naming(path):
            system, name = self.locate(path)
            return any(info["name"].startswith(name + "/") for info in system.ls(name, detail=True))
        return False

    def ls(self, path: str) -> list[FileInfo]:
        folder = path.rstrip("/")
        with naming(path):
            system, name = self.locate(path)
            listed = [(info["name"][len(name) :], info) for info in system.ls(name, detail=True)]
        if any(not rest.strip("/") and info["type"] == "directory" for rest, info in listed):
            return self.tree(path)[folder]
        return _without_markers(
            [described(folder + rest.rstrip("/"), info) for rest, info in listed if rest.strip("/")]
        )

    def tree(self, path: str) -> dict[str, list[FileInfo]]:
        """Return the entries of a directory and of each one below it. `a//b` is an entry of `a`."""
        top = path.rstrip("/")
        with naming(path):
            system, name = self.locate(path)
            objects = system.find(name, detail=True)
        tree: defaultdict[str, list[FileInfo]] = defaultdict(list)
        folders = {top}
        for key, info in objects.items():
            if not key.startswith(name + "/"):
                continue
            url = top + key[len(name) :]
            if url.endswith("/") and info["size"]:
                raise OSError(errno.EINVAL, "this object holds data, but is named like a directory", url)
            entry = FileInfo(url.rstrip("/"), 0, True, 0.0) if url.endswith("/") else described(url, info)
            while not (entry.is_dir and entry.path in folders):
                if entry.is_dir:
                    folders.add(entry.path)
                parent = entry.path.rpartition("/")[0].rstrip("/")
                tree[parent].append(entry)
                entry = FileInfo(parent, 0, True, 0.0)
        return {folder: _without_markers(tree[folder]) for folder in folders}

    def mkdir(self, path: str, private: bool) -> None:
        """Who may read is the bucket's policy. Unlike fsspec's `makedirs`, this never creates a bucket."""
        with suppress(FileNotFoundError):
            if not self.stat(path).is_dir:
                raise failure(errno.EEXIST, path)
            return
        with naming(path):
            system, name = self.locate(path)
            system.pipe_file(f"{name}/{_FOLDER}", b"")

    def _below_bucket(self, path: str) -> tuple[Any, str]:
        system, name = self.locate(path)
        if "/" not in name:
            raise PermissionError(errno.EPERM, "a bucket cannot be moved or removed", path)
        return system, name

    def rename(self, source: str, target: str) -> None:
        is_dir = self.stat(source).is_dir
        with naming(target), ExitStack() as locks:
            (system, old), (_, new) = self._below_bucket(source), self._below_bucket(target)
            if (new + "/").startswith(old + "/"):
                raise failure(errno.EEXIST if new == old else errno.EINVAL, target)
            for name in sorted([old, new]) if is_dir else ():
                locks.enter_context(_locked(system, name))
            if self.exists(target):
                raise failure(errno.EEXIST, target)
            if not (objects := _objects(system, old) if is_dir else [""]):
                raise failure(errno.ENOENT, source)
            marks = {rest for rest in objects if rest.endswith("/" + _FOLDER)}
            filled = {"/", *(str(up) for rest in set(objects) - marks for up in PurePosixPath(rest).parents)}
            needless = {rest for rest in marks if posixpath.dirname(rest) in filled}
            markers = [rest for rest in objects if rest.endswith("/") or rest in needless]
            self._copy(system, old, new, [rest for rest in objects if rest not in markers])
            if markers == objects:
                self.mkdir(target, False)
            _delete(system, old, objects)
            if is_dir:
                # The parent is no longer empty, and users should find nothing of MLoop's beside their output.
                with suppress(FileNotFoundError):
                    system.rm_file(f"{posixpath.dirname(new)}/{_FOLDER}")

    def _copy(self, system: Any, old: str, new: str, objects: list[str]) -> None:
        try:
            for group in _success_last(objects):
                _for_each(lambda rest: system.cp_file(old + rest, new + rest), group)
        except BaseException:
            with suppress(Exception):
                _delete(system, new, objects)
            raise

    def remove(self, path: str, recursive: bool) -> None:
        is_dir = self.stat(path).is_dir
        with naming(path):
            system, name = self._below_bucket(path)
            objects = _objects(system, name) if is_dir else [""]
            if not recursive and set(objects) - {"", "/", "/" + _FOLDER}:
                raise failure(errno.ENOTEMPTY, path)
            _delete(system, name, objects)
