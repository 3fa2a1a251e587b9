"""Files on another machine as raw streams, for HDFS and fsspec alike."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from mloop.fs.base import failure

_LEAST_FETCH = 128 << 10
_MOST_FETCH = 16 << 20

Errors = Callable[[str], AbstractContextManager[None]]
"""Turns a library's exceptions into `OSError`s that name a path."""
Fetch = Callable[[int, int], Iterator[tuple[int, bytes]]]
"""Given a start and an end, yields consecutive pieces that cover them, each after its position."""


class Download(io.RawIOBase):
    """Fetches little after a seek, for a header or a sample, and more the longer it reads straight on."""

    def __init__(self, fetch: Fetch, size: int, path: str, errors: Errors) -> None:
        self.name = path
        self._fetch = fetch
        self._size = size
        self._errors = errors
        self._position = self._start = self._window = 0
        self._held = b""
        self._pieces: Iterator[tuple[int, bytes]] = iter(())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise failure(errno.EINVAL, self.name)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._start < len(self._held):
            with self._errors(self.name):
                self._start, self._held = self._next_piece(len(buffer))
        piece = memoryview(self._held)[self._position - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _next_piece(self, wanted: int) -> tuple[int, bytes]:
        is_straight_on = self._position == self._start + len(self._held)
        if is_straight_on and (piece := next(self._pieces, None)):
            return piece
        self._window = max(wanted, _LEAST_FETCH, min(4 * self._window * is_straight_on, _MOST_FETCH))
        self._pieces = self._fetch(self._position, min(self._size, self._position + self._window))
        return next(self._pieces)


class Upload(io.RawIOBase):
    def __init__(self, file: Any, position: int, path: str, errors: Errors) -> None:
        self.name = path
        self._file = file
        self._position = position
        self._errors = errors

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        with self._errors(self.name):
            # hdfs-native converts any other buffer byte by byte, ten times slower.
            count: int = self._file.write(bytes(data))
        self._position += count
        return count

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._errors(self.name):
                self._file.close()
