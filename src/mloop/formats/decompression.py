"""The content of compressed bytes, for each codec. Whatever is damaged or cut short raises an exception."""

import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

from mloop.base import limits

_BUFFER = 64 << 10
_FIRST_BYTES = {"gzip": b"\x1f", "bzip2": b"B", "xz": b"\xfd", "zstd": b"(PQRSTUVWXYZ[\\]^_", "deflate": b"x"}
# Tapes pad a file with zeros, and editors and web servers add a line end.
_PADDING = b"\0\r\n"
# Too few for a member of gzip, whose own tool passes over them.
_STRAY_BYTES = 16
_ZSTD_WINDOW_BITS = 31
_LZ4_FRAME, _SNAPPY_FRAME = b"\x04\x22\x4d\x18", b"\xff\x06\0\0"
_LARGEST_HADOOP_BLOCK = 1 << 30
_THREADED_BYTES = 2 << 20
_MOST_THREADS = 8
_SHORT_BYTES, _WINDOW_BITS = 4096, {"deflate": zlib.MAX_WBITS, "gzip": zlib.MAX_WBITS + 16}


class TrailingData(Exception):
    """Sound compressed data, up to the byte in `args[0]`, is followed by something else."""


class TooLarge(Exception):
    """The record or block at the byte in `args[0]` holds more than `limits.RECORD_BYTES`."""


def _decompressor(codec: str) -> Any:
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        return lzma.LZMADecompressor()
    if codec == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_BITS})
    # Two to three times as quick as zlib.
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP if codec == "gzip" else igzip_lib.DECOMP_ZLIB)


def _members(stored: BinaryIO, codec: str, on_stray: Callable[[int], object]) -> Iterator[bytes]:
    """Yield the content of every member. `bz2.open` and `lzma.open` drop a damaged one without a word."""
    data = stored.read(_BUFFER)
    while data:
        member = _decompressor(codec)
        while not member.eof:
            if member.needs_input and not data and not (data := stored.read(_BUFFER)):
                raise EOFError("it ends too soon")
            yield member.decompress(data, 4 * _BUFFER)
            data = b""
        data = member.unused_data.lstrip(_PADDING)
        # ISA-L needs a member's whole header in one call.
        while len(data) < _BUFFER and (more := stored.read(_BUFFER)):
            data = (data + more).lstrip(_PADDING)
        if data and data[:1] not in _FIRST_BYTES[codec]:
            if codec != "gzip" or len(data) > _STRAY_BYTES:
                raise TrailingData(stored.tell() - len(data))
            on_stray(len(data))
            return


def _exactly(stored: BinaryIO, count: int) -> bytes:
    if count > _LARGEST_HADOOP_BLOCK or len(data := stored.read(count)) < count:
        raise EOFError("it ends too soon")
    return data


def _hadoop_blocks(stored: BinaryIO, codec: str) -> Iterator[bytes]:
    """Hadoop writes each block's size, and then its compressed pieces, each after its own size."""
    import cramjam

    while start := stored.read(1):
        left = int.from_bytes(start + _exactly(stored, 3))
        if left > _LARGEST_HADOOP_BLOCK:
            raise ValueError("it does not have Hadoop's blocks")
        while left:
            piece = _exactly(stored, int.from_bytes(_exactly(stored, 4)))
            if codec == "snappy":
                content = bytes(cramjam.snappy.decompress_raw(piece))
            else:
                # No byte of LZ4 stands for more than 255.
                room = bytearray(min(left, 255 * len(piece)))
                content = bytes(room[: cramjam.lz4.decompress_block_into(piece, room, len(room))])
            if len(content) > left:
                raise ValueError("a block is longer than it says")
            left -= len(content)
            yield content


def _snappy_frames(stored: BinaryIO) -> Iterator[bytes]:
    import cramjam

    while start := stored.read(1):
        head = start + _exactly(stored, 3)
        frame = head + _exactly(stored, int.from_bytes(head[1:], "little"))
        yield bytes(cramjam.snappy.decompress(_SNAPPY_FRAME + b"sNaPpY" + frame))


def _lz4_frames(stored: BinaryIO) -> Iterator[bytes]:
    import pyarrow as pa

    stream = pa.CompressedInputStream(pa.PythonFile(cast(Any, stored), "r"), "lz4")
    return iter(lambda: stream.read(_BUFFER), b"")


def decompress(stored: BinaryIO, codec: str, size: int, on_stray: Callable[[int], object]) -> Iterator[bytes]:
    """Yield the content of `size` bytes. `on_stray` is told of a few at the end that are no member."""
    if codec in ("snappy", "lz4"):
        # The codecs' own tools use the same suffixes as Hadoop.
        start = stored.read(4)
        stored.seek(0)
        if (codec, start) == ("lz4", _LZ4_FRAME):
            yield from _lz4_frames(stored)
        else:
            is_framed = (codec, start) == ("snappy", _SNAPPY_FRAME)
            yield from _snappy_frames(stored) if is_framed else _hadoop_blocks(stored, codec)
    elif codec == "bzip2" and size > _THREADED_BYTES and (cores := len(os.sched_getaffinity(0))) > 1:
        from mloop.formats import bzip2

        for _, content in bzip2.blocks(stored, threads=min(cores, _MOST_THREADS)):
            yield content
    else:
        yield from _members(stored, codec, on_stray)


def _refuse_stray(count: int) -> None:
    raise TrailingData


def decompress_bytes(data: bytes, codec: str, position: int) -> bytes:
    """Return the whole content of the record or the block that starts at `position` in its file."""
    if len(data) < _SHORT_BYTES and codec in _WINDOW_BITS:
        # Hadoop's default is to compress each value by itself, and setting up a stream takes far longer.
        member = zlib.decompressobj(_WINDOW_BITS[codec])
        content = member.decompress(data, limits.RECORD_BYTES)
        if member.eof and not member.unused_data:
            return content
    pieces, room = [], limits.RECORD_BYTES
    try:
        for piece in decompress(io.BytesIO(data), codec, 0, _refuse_stray):
            if (room := room - len(piece)) < 0:
                raise TooLarge(position)
            pieces.append(piece)
    except TrailingData:
        raise ValueError(f"other data follows what is compressed at byte {position}") from None
    return b"".join(pieces)
