"""Open files of an fsspec file system, whose failures are `OSError`s that name them."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mloop.fs.base import failure

_LEAST_FETCH = 128 << 10
_MOST_FETCH = 16 << 20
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


class Download(io.RawIOBase):
    """Fetches little after a seek, for a header or a sample, and more the longer it reads straight on."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, path: str) -> None:
        self._fetch = fetch
        self._size = size
        self.name = path
        self._position = self._start = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._start < len(self._held):
            self._refill(len(buffer))
        piece = memoryview(self._held)[self._position - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _refill(self, wanted: int) -> None:
        ahead = 4 * len(self._held) if self._position == self._start + len(self._held) else 0
        end = min(self._size, self._position + max(wanted, _LEAST_FETCH, min(ahead, _MOST_FETCH)))
        with naming(self.name):
            data = self._fetch(self._position, end)
        # A web server that knows no ranges sends the whole file.
        if len(data) not in (end - self._position, self._size):
            raise OSError(errno.EIO, "the file changed while it was read", self.name)
        self._start, self._held = 0 if len(data) == self._size else self._position, data


class Upload(io.RawIOBase):
    def __init__(self, file: Any, path: str) -> None:
        self._file = file
        self.name = path

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._file.tell())

    def write(self, data: Any) -> int:
        with naming(self.name):
            self._file.write(bytes(data))
        return memoryview(data).nbytes

    def close(self) -> None:
        if not self.closed:
            super().close()
            with naming(self.name):
                self._file.close()
