"""Compressed files. The suffix picks the codec."""

import io
import os
import shutil
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, BinaryIO, TypeVar, cast

import pyarrow as pa

from mloop import fs
from mloop.base import limits
from mloop.base.errors import Refused, TaskError
from mloop.core import context
from mloop.core.records import InputFile
from mloop.formats.decompression import TooLarge, TrailingData, decompress

T = TypeVar("T")

SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst", "deflate": ".deflate"}
_BY_SUFFIX = {suffix: codec for codec, suffix in SUFFIXES.items()}
_READ_BY_SUFFIX = _BY_SUFFIX | {
    ".snappy": "snappy",
    ".lz4": "lz4",
    ".bgz": "gzip",
    ".gzip": "gzip",
    ".zstd": "zstd",
    ".tgz": "gzip",
    ".tbz2": "bzip2",
    ".txz": "xz",
}
JAVA_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "SnappyCodec": "snappy",
    "Lz4Codec": "lz4",
    "ZStandardCodec": "zstd",
}
_UNSUPPORTED = (".lzo", ".lzo_deflate")
_BUFFER = 64 << 10


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def codec_of(path: str) -> str | None:
    return _READ_BY_SUFFIX.get(_suffix(path))


class Unpacked(InputFile):
    """A compressed file whose `location` is a decompressed copy."""

    __slots__ = ()


def codec_in(file: InputFile) -> str | None:
    return None if isinstance(file, Unpacked) else codec_of(file.path)


def codec_named(name: str) -> str:
    """Return the codec that `--compress` names, by its name or its suffix."""
    codec = name if name in SUFFIXES else _BY_SUFFIX.get("." + name)
    if codec is None:
        raise Refused(f"there is no codec {name!r}; choose from {', '.join(SUFFIXES)}")
    return codec


def check_codec(path: str, *others: str) -> None:
    """Refuse a file whose suffix names a codec that MLoop lacks, or is one of the `others`."""
    if (suffix := _suffix(path)) in (*_UNSUPPORTED, *others):
        raise Refused(
            f"input {path} is compressed with {suffix[1:]}, which MLoop cannot read. Decompress it, as "
            f"`hadoop fs -text` does, or compress it as {', '.join(_BY_SUFFIX)}"
        )


class Concatenation(io.RawIOBase):
    """Reads what an iterator yields."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)) and (piece := next(self._pieces, None)) is not None:
            self._ready = io.BytesIO(piece)
        return count


def note_passed_over(file: InputFile, statistic: str, count: int) -> None:
    """Count in the task's statistics, once however often the file is opened."""
    if context.in_task():
        task = context.task()
        task.once((file, statistic), lambda: task.statistics.update({statistic: count}))


def blamed(content: Iterator[T], kind: str, file: InputFile) -> Generator[T]:
    """Yield what is read from some kind of file, and turn exceptions into errors that name the file."""
    try:
        yield from content
    except TrailingData as error:
        raise TaskError(
            f"{file.path} has other data after its {kind} data, from byte {error}. If that is not needed, "
            f"`head -c {error}` makes a copy without it"
        ) from None
    except TooLarge as error:
        raise TaskError(
            f"a block or a record holds more than the limit of {limits.RECORD_BYTES >> 20:,} MiB once it is "
            "decompressed. Write the file again with smaller ones",
            place=f"{file.path}, byte {error}",
        ) from None
    except Exception as error:
        if isinstance(error, ImportError | MemoryError | TaskError) or getattr(error, "errno", None):
            raise
        raise TaskError(f"{file.path} is truncated or is not a valid {kind} file: {error}") from None


def reading(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(Concatenation(pieces), _BUFFER)


@contextmanager
def open_input(file: InputFile) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
    """Open a file. Yield its content, decompressed, and the stored file, whose position is the progress."""
    check_codec(file.path)
    with fs.open(file.location, "rb") as stored:
        if codec := codec_in(file):
            on_stray = partial(note_passed_over, file, "skipped_trailing_bytes")
            pieces = decompress(cast(BinaryIO, _Borrowed(stored)), codec, file.size, on_stray)
            with closing(blamed(pieces, codec, file)) as content:
                yield reading(content), stored
        elif isinstance(stored, io.BufferedReader):
            yield stored, stored
        else:
            yield io.BufferedReader(cast(io.RawIOBase, stored), _BUFFER), stored


def unpack(file: InputFile, location: str) -> Unpacked:
    """Copy a file's content to `location`."""
    with open_input(file) as (stream, _), fs.open(location, "wb") as copy:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return Unpacked(file.source, file.path, location, fs.stat(location).size)


class _Borrowed(io.RawIOBase):
    """A file that stays open when this is closed, since it may be stdout."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def readable(self) -> bool:
        return self._file.readable()

    def writable(self) -> bool:
        return self._file.writable()

    def seekable(self) -> bool:
        return self._file.seekable()

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)

    def write(self, data: Any) -> int:
        return self._file.write(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


def borrow(file: BinaryIO) -> BinaryIO:
    """Return a stream that writes into `file`, for code that may close what it is given."""
    return io.BufferedWriter(_Borrowed(file), _BUFFER)


class _Blocks(io.RawIOBase):
    """Passes on what is written in blocks of one size, as a compressor's output can depend on its calls."""

    def __init__(self, take: Callable[[bytes], object]) -> None:
        self._take = take
        self._held = bytearray()
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _BUFFER):
            self._held += view[start : start + _BUFFER]
            if len(self._held) >= _BUFFER:
                self._take(bytes(self._held[:_BUFFER]))
                del self._held[:_BUFFER]
        self._written += len(view)
        return len(view)

    def finish(self) -> None:
        self._take(bytes(self._held))


def _compressor(codec: str) -> Any:
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Compressor()
    if codec == "xz":
        import lzma

        return lzma.LZMACompressor()
    # Not ISA-L, whose output depends on the processor.
    return zlib.compressobj(wbits=zlib.MAX_WBITS + (16 if codec == "gzip" else 0))


@contextmanager
def compressing(file: BinaryIO, codec: str | None) -> Iterator[BinaryIO]:
    """Yield a stream that writes into `file`. The same content always gives the same bytes."""
    if codec is None:
        yield file
    elif codec == "zstd":
        with pa.CompressedOutputStream(pa.PythonFile(cast(Any, _Borrowed(file)), "w"), "zstd") as stream:
            blocks = _Blocks(stream.write)
            yield cast(BinaryIO, blocks)
            blocks.finish()
    else:
        compressor = _compressor(codec)
        blocks = _Blocks(lambda block: file.write(compressor.compress(block)))
        yield cast(BinaryIO, blocks)
        blocks.finish()
        file.write(compressor.flush())
