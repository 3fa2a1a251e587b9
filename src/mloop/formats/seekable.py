"""A file's content for users' readers, which may seek although most only read on."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from mloop.core.records import InputFile
from mloop.formats.codecs import codec_in, open_input

_BUFFER = 64 << 10


class _Content(io.RawIOBase):
    """Streams a compressed file, and turns to a decompressed copy once a stream will not do."""

    def __init__(self, file: InputFile, stream: io.BufferedReader, scratch: str, cleanup: ExitStack) -> None:
        self._file = file
        self._stream = stream
        self._scratch = scratch
        self._cleanup = cleanup
        self._position = 0
        self._copy: Any = None

    def _copied(self) -> Any:
        if self._copy is None:
            copy = self._cleanup.enter_context(tempfile.NamedTemporaryFile(dir=self._scratch))  # noqa: SIM115
            with open_input(self._file) as (stream, _):
                shutil.copyfileobj(stream, copy)
            copy.flush()
            self._copy = self._cleanup.enter_context(io.FileIO(copy.name))
            self._copy.seek(self._position)
        return self._copy

    @property
    def name(self) -> str:
        return str(self._copied().name)

    def fileno(self) -> int:
        return int(self._copied().fileno())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = (self._copy or self._stream).readinto(buffer)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        ahead = offset - self._position if whence == os.SEEK_SET else offset
        if self._copy or whence == os.SEEK_END or ahead < 0:
            return int(self._copied().seek(offset, whence))
        for done in range(0, ahead, _BUFFER):
            if not self._stream.read(min(_BUFFER, ahead - done)):
                break
        self._position += ahead
        return self._position


@contextmanager
def open_seekable(file: InputFile, scratch: str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Like `open_input`, with content that can seek."""
    with open_input(file) as (stream, stored), ExitStack() as cleanup:
        if codec_in(file):
            stream = io.BufferedReader(_Content(file, stream, scratch, cleanup), _BUFFER)
        yield stream, stored
