"""Compressed files. The suffix picks the codec."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import pyarrow as pa

from mloop import fs
from mloop.core.records import InputFile
from mloop.errors import Refused, TaskError

SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}
_BY_SUFFIX = {suffix: codec for codec, suffix in SUFFIXES.items()}
_ARROW_NAMES: dict[str, Any] = {"gzip": "gzip", "bzip2": "bz2", "zstd": "zstd"}
_BUFFER = 64 << 10


def codec_of(path: str) -> str | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def codec_named(name: str) -> str:
    """Return the codec that `--compress` names, by its name or its suffix."""
    codec = name if name in SUFFIXES else _BY_SUFFIX.get("." + name)
    if codec is None:
        raise Refused(f"there is no codec {name!r}; choose from {', '.join(SUFFIXES)}")
    return codec


class _Decompressing(io.RawIOBase):
    """Reads every member of a compressed file, and names the file if it is damaged."""

    def __init__(self, stored: BinaryIO, codec: str, file: InputFile) -> None:
        self._problem = f"{file.path} is truncated or is not a valid {codec} file"
        self._stream: Any
        if not file.size:
            raise TaskError(f"{self._problem}: it is empty")
        if codec == "xz":
            import lzma

            self._stream = lzma.open(stored)  # noqa: SIM115
        else:
            self._stream = pa.CompressedInputStream(pa.PythonFile(stored, "r"), _ARROW_NAMES[codec])

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except Exception as error:
            raise TaskError(f"{self._problem}: {error}") from None


@contextmanager
def open_input(file: InputFile) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
    """Open a file. Yield its content, decompressed, and the stored file, whose position is the progress."""
    with fs.open(file.location, "rb") as stored:
        if codec := codec_of(file.path):
            yield io.BufferedReader(_Decompressing(stored, codec, file), _BUFFER), stored
        elif isinstance(stored, io.BufferedReader):
            yield stored, stored
        else:
            yield io.BufferedReader(cast(io.RawIOBase, stored), _BUFFER), stored


class _KeptOpen(io.RawIOBase):
    """Arrow closes the file that it compresses into, which may be stdout."""

    def __init__(self, file: BinaryIO) -> None:
        self.write = file.write  # type: ignore[method-assign, assignment]

    def writable(self) -> bool:
        return True


@contextmanager
def compressing(file: BinaryIO, codec: str | None) -> Iterator[BinaryIO]:
    """Yield a stream that writes into `file`. The same writes always give the same bytes."""
    if codec is None:
        yield file
    elif codec == "xz":
        import lzma

        with lzma.open(file, "wb") as stream:
            yield cast(BinaryIO, stream)
    else:
        with pa.CompressedOutputStream(pa.PythonFile(_KeptOpen(file), "w"), _ARROW_NAMES[codec]) as stream:
            yield cast(BinaryIO, stream)
