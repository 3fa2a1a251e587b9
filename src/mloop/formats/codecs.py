"""Compressed files. The suffix picks the codec."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import pyarrow as pa

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.core.records import InputFile

SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst", "deflate": ".deflate"}
_BY_SUFFIX = {suffix: codec for codec, suffix in SUFFIXES.items()}
# Hadoop frames these in its own way, so the suffix does not say what the bytes are.
_UNSUPPORTED = (".snappy", ".lz4", ".lzo", ".lzo_deflate")
_BUFFER = 64 << 10


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def codec_of(path: str) -> str | None:
    return _BY_SUFFIX.get(_suffix(path))


def codec_named(name: str) -> str:
    """Return the codec that `--compress` names, by its name or its suffix."""
    codec = name if name in SUFFIXES else _BY_SUFFIX.get("." + name)
    if codec is None:
        raise Refused(f"there is no codec {name!r}; choose from {', '.join(SUFFIXES)}")
    return codec


def check_codec(path: str) -> None:
    """Refuse a file whose suffix names a codec that MLoop lacks."""
    if (suffix := _suffix(path)) in _UNSUPPORTED:
        raise Refused(
            f"input {path} is compressed with {suffix[1:]}, which MLoop cannot read. Decompress it, as "
            f"`hadoop fs -text` does, or compress it as {', '.join(_BY_SUFFIX)}"
        )


def _decompressor(codec: str) -> Any:
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        return lzma.LZMADecompressor()
    # Two to three times as quick as zlib.
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP if codec == "gzip" else igzip_lib.DECOMP_ZLIB)


def _decompress(stored: BinaryIO, codec: str) -> Iterator[bytes]:
    """Yield the content of every member. `bz2.open` and `lzma.open` drop a damaged one without a word."""
    if codec == "zstd":
        stream = pa.CompressedInputStream(pa.PythonFile(cast(Any, _Borrowed(stored)), "r"), "zstd")
        yield from iter(lambda: stream.read(_BUFFER), b"")
        return
    member, data = _decompressor(codec), b""
    while True:
        if member.needs_input and not data and not (data := stored.read(_BUFFER)):
            raise EOFError("it ends too soon")
        yield member.decompress(data, 4 * _BUFFER)
        data = b""
        if member.eof:
            # Tapes and some tools pad members with zeros.
            data = member.unused_data.lstrip(b"\0")
            while not data:
                if not (data := stored.read(_BUFFER)):
                    return
                data = data.lstrip(b"\0")
            member = _decompressor(codec)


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


def _content(stored: BinaryIO, codec: str, file: InputFile) -> Iterator[bytes]:
    problem = f"{file.path} is truncated or is not a valid {codec} file"
    try:
        yield from _decompress(stored, codec)
    except Exception as error:
        if isinstance(error, ImportError) or getattr(error, "errno", None):
            raise
        raise TaskError(f"{problem}: {error}") from None
    if not stored.tell():
        raise TaskError(f"{problem}: it is empty")


@contextmanager
def open_input(file: InputFile) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
    """Open a file. Yield its content, decompressed, and the stored file, whose position is the progress."""
    check_codec(file.path)
    with fs.open(file.location, "rb") as stored:
        if codec := codec_of(file.path):
            yield io.BufferedReader(Concatenation(_content(stored, codec, file)), _BUFFER), stored
        elif isinstance(stored, io.BufferedReader):
            yield stored, stored
        else:
            yield io.BufferedReader(cast(io.RawIOBase, stored), _BUFFER), stored


@contextmanager
def open_seekable(file: InputFile, scratch: str) -> Iterator[tuple[BinaryIO, int]]:
    """Yield a file's content and its size. A compressed file is first unpacked into `scratch`."""
    with open_input(file) as (stream, _):
        if not codec_of(file.path):
            yield stream, file.size
            return
        with tempfile.NamedTemporaryFile(dir=scratch) as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            with open(copy.name, "rb") as content:
                yield content, copy.tell()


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
    import zlib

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
