"""S3 and the other URLs that fsspec knows.

Only fsspec's calls on single files are used, since those on many take `*` and `[` in a name for a pattern.
"""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, BinaryIO

import fsspec

from mloop.fs.base import FileInfo, failure
from mloop.fs.streams import Download, Upload

_WEB = {"http", "https"}
_CODES: dict[type, int] = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Each library has exceptions of its own, such as those for missing credentials."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.filename:
            raise
        # Over HTTP, fsspec reports every failure as a missing file, and gives the true one as its cause.
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
        if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
            raise OSError(errno.EIO, str(cause), path) from error
        if (status := getattr(cause, "status", 404)) != 404:
            raise OSError(errno.EIO, f"the server answered with status {status}", path) from error
        code = _CODES.get(type(error), errno.EIO)
        if code in (errno.ENOENT, errno.EEXIST):
            raise failure(code, path) from error
        raise OSError(code, str(error) or type(error).__name__, path) from error


def _modified(info: dict[str, Any]) -> float:
    for name in ("mtime", "LastModified", "last_modified"):
        # In whole seconds, since a listing may be more exact than the answer about one object.
        if isinstance(when := info.get(name), datetime):
            return float(int(when.timestamp()))
        if isinstance(when, int | float):
            return float(int(when))
    return 0.0


def described(path: str, info: dict[str, Any]) -> FileInfo:
    if info["type"] == "directory":
        return FileInfo(path, 0, True, 0.0)
    if info["size"] is None:
        raise OSError(errno.EIO, "the server does not tell the file's size; download it first", path)
    return FileInfo(path, info["size"], False, _modified(info))


class RemoteFileSystem:
    def __init__(self, scheme: str) -> None:
        self._scheme = scheme

    def locate(self, path: str) -> tuple[Any, str]:
        """Return fsspec's file system and its name for a path. Not `url_to_fs`, which cuts names at `::`."""
        try:
            kind = fsspec.get_filesystem_class(self._scheme)
        except (ImportError, ValueError) as error:
            raise OSError(
                errno.EPROTONOSUPPORT, f"cannot use {self._scheme}:// URLs: {error}", path
            ) from None
        # Other processes change the files, so no listing may be remembered.
        options = {**kind._get_kwargs_from_urls(path), "use_listings_cache": False}
        return kind(**options), kind._strip_protocol(self.qualify(path))

    def qualify(self, path: str) -> str:
        return path if self._scheme in _WEB else path.rstrip("/")

    def open(self, path: str, mode: str) -> BinaryIO:
        # Not every library checks this, or not for an empty file.
        if mode == "xb" and self.exists(path):
            raise failure(errno.EEXIST, path)
        with naming(path):
            system, name = self.locate(path)
            if mode != "rb":
                file = system.open(name, mode)
                return io.BufferedWriter(Upload(file, file.tell(), path, naming), 1 << 20)
        if (info := self.stat(path)).is_dir:
            raise failure(errno.EISDIR, path)

        def fetch(start: int, end: int) -> Iterator[tuple[int, bytes]]:
            data = system.cat_file(name, start=start, end=end)
            # A web server that knows no ranges sends the whole file.
            if len(data) not in (end - start, info.size):
                raise OSError(errno.EIO, "the file changed while it was read", path)
            yield 0 if len(data) == info.size else start, data

        return io.BufferedReader(Download(fetch, info.size, path, naming), 64 << 10)

    def stat(self, path: str) -> FileInfo:
        with naming(path):
            system, name = self.locate(path)
            return described(path, system.info(name))

    def ls(self, path: str) -> list[FileInfo]:
        with naming(path):
            system, name = self.locate(path)
            entries = {info["name"].rstrip("/"): info for info in system.ls(name, detail=True)}
            entries.pop(name, None)
            folder = path.rstrip("/")
            return [described(f"{folder}/{own.rpartition('/')[2]}", info) for own, info in entries.items()]

    def exists(self, path: str) -> bool:
        try:
            self.stat(path)
        except FileNotFoundError:
            return False
        return True

    def mkdir(self, path: str, private: bool) -> None:
        with naming(path):
            system, name = self.locate(path)
            system.makedirs(name, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        if self.exists(target):
            raise failure(errno.EEXIST, target)
        with naming(source):
            (system, old), (other, new) = self.locate(source), self.locate(target)
            if system is not other:
                raise failure(errno.EXDEV, target)
            system.mv(old, new, recursive=True)

    def copy_mode(self, source: str, target: str) -> None:
        """These have no modes."""

    def remove(self, path: str, recursive: bool) -> None:
        is_dir = self.stat(path).is_dir
        for entry in self.ls(path) if is_dir else ():
            if not recursive:
                raise failure(errno.ENOTEMPTY, path)
            self.remove(entry.path, recursive)
        with naming(path):
            system, name = self.locate(path)
            (system.rmdir if is_dir else system.rm_file)(name)
