"""What MLoop needs from a file system."""

import os
from typing import BinaryIO, NamedTuple, Protocol


class FileInfo(NamedTuple):
    path: str
    size: int
    is_dir: bool
    modified: float
    """Seconds since the epoch."""


class BadPath(OSError):
    """Its `strerror` is the rest of a sentence that starts with the path."""

    def __str__(self) -> str:
        return f"{self.filename} {self.strerror}"


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class FileSystem(Protocol):
    """Paths go in and come out whole, with their scheme, and are never percent-encoded.

    Failures are the `OSError` subclasses that `os` raises, and name the path.
    """

    def qualify(self, path: str) -> str:
        """Return the absolute form, which means the same file in any process."""

    def open(self, path: str, mode: str) -> BinaryIO:
        """Open as a buffered file: "rb" (seekable), "wb", "xb" or "ab"."""

    def stat(self, path: str) -> FileInfo: ...

    def ls(self, path: str) -> list[FileInfo]:
        """Return a directory's entries, in any order."""

    def mkdir(self, path: str, private: bool) -> None:
        """Create a directory and its parents, unless it exists."""

    def rename(self, source: str, target: str) -> None:
        """Move to exactly `target`; raise `FileExistsError` if that exists."""

    def copy_mode(self, source: str, target: str) -> None:
        """Give `target` the permissions of `source`, where there are any."""

    def remove(self, path: str, recursive: bool) -> None: ...
