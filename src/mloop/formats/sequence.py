"""The `sequencefile` input format, read without Hadoop.

After the header come records, or compressed blocks of them, with a sync marker now and then. A range has
what follows the markers that start in it, and the first range also has what precedes them all.
"""

import io
import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import BinaryIO, NamedTuple

from mloop import fs
from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats import markers
from mloop.formats.codecs import blamed
from mloop.formats.decompression import decompress_bytes
from mloop.formats.encodings import Encoding
from mloop.formats.text import even_bounds, progress
from mloop.formats.writables import BYTES, TEXT, WritableRecords, varying, varying_size

_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "SnappyCodec": "snappy",
    "Lz4Codec": "lz4",
    "ZStandardCodec": "zstd",
}
_ESCAPE = b"\xff" * 4
_INTEGER = struct.Struct(">i").unpack

Items = list[tuple[bytes, bytes]]


def _exactly(stream: BinaryIO, count: int) -> bytes:
    if not 0 <= count <= limits.RECORD_BYTES:
        raise ValueError(f"it has a length of {count}")
    if len(data := stream.read(count)) < count:
        raise EOFError("it ends too soon")
    return data


def _varying(stream: BinaryIO) -> int:
    first = _exactly(stream, 1)
    return first[0] if first[0] < 0x80 else varying(first + _exactly(stream, varying_size(first[0]) - 1))


def _field(stream: BinaryIO) -> bytes:
    return _exactly(stream, _varying(stream))


class _Header(NamedTuple):
    types: tuple[str, str]
    codec: str | None
    by_block: bool
    sync: bytes
    size: int


def _header(stream: BinaryIO) -> _Header:
    if _exactly(stream, 4) != b"SEQ\6":
        raise ValueError("it does not start as one of version 6")
    types = _field(stream).decode(), _field(stream).decode()
    is_compressed, by_block = _exactly(stream, 2)
    codec = _field(stream).decode() if is_compressed else None
    for _ in range(2 * _INTEGER(_exactly(stream, 4))[0]):
        _field(stream)  # Metadata.
    return _Header(types, codec, bool(by_block), _exactly(stream, 16), stream.tell())


def _block(stream: BinaryIO, codec: str) -> Items:
    count, sides = _varying(stream), []
    for _ in ("keys", "values"):
        lengths, data = (decompress_bytes(_field(stream), codec) for _ in range(2))
        source = io.BytesIO(lengths)
        bounds = [
            0,
            *accumulate(lengths if len(lengths) == count else (_varying(source) for _ in range(count))),
        ]
        if bounds[-1] != len(data):
            raise ValueError("a block's lengths do not fit its data")
        sides.append([data[start:end] for start, end in pairwise(bounds)])
    return list(zip(*sides, strict=True))


def _payloads(items: Items, types: Sequence[str]) -> Items:
    """Drop the lengths that `Text` and `BytesWritable` start with."""

    def side(kind: str, found: Sequence[bytes]) -> Sequence[bytes]:
        if kind == TEXT:
            return [data[1 if data[0] < 0x80 else varying_size(data[0]) :] for data in found]
        return [data[4:] for data in found] if kind == BYTES else found

    return list(zip(*map(side, types, zip(*items, strict=True)), strict=True))


def _runs(
    stream: BinaryIO, header: _Header, codec: str | None, end: int | None, size: int
) -> Iterator[tuple[int, int, Items]]:
    """Yield runs of records, each after the position of their marker and the number of the first since."""
    items: Items = []
    marker, first, held = stream.tell(), 0, 0
    while True:
        start = stream.read(4)
        if items and (start in (b"", _ESCAPE) or held >= size):
            yield marker, first, _payloads(items, header.types)
            items, first, held = [], first + len(items), 0
        if not start:
            return
        if start == _ESCAPE:
            marker, first = stream.tell() - 4, 0
            if _exactly(stream, 16) != header.sync:
                raise ValueError(f"the marker at byte {marker} is damaged")
            if end is not None and marker >= end:
                return
            if header.by_block and codec:
                items = _block(stream, codec)
        elif header.by_block:
            raise ValueError(f"a marker is missing at byte {stream.tell() - len(start)}")
        else:
            length, key_length = struct.unpack(">ii", start + _exactly(stream, 8 - len(start)))
            key, value = _exactly(stream, key_length), _exactly(stream, length - key_length)
            items.append((key, value := decompress_bytes(value, codec) if codec else value))
            held += 8 + key_length + len(value)


class SequenceRecords(WritableRecords):
    marker = 0

    def place(self, row: int) -> str:
        return f"{self.path}, record {self.first + row} after byte {self.marker}"


class SequenceReader(Reader):
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces)

    def _read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with fs.open(file.location, "rb") as stream:
            header = _header(stream)
            codec = header.codec and _CODECS.get(header.codec.rpartition(".")[2])
            if header.codec and not codec:
                raise TaskError(
                    f"MLoop cannot read {header.codec}; use --engine hadoop with --java-reader",
                    place=file.path,
                )
            if start:
                if (
                    found := markers.find(stream, _ESCAPE + header.sync, max(start, header.size), end)
                ) is None:
                    return
                stream.seek(found)
            for marker, first, items in _runs(stream, header, codec, end, chunk_size):
                records = SequenceRecords(file.path, header.types, items, self._encoding, first)
                records.marker, records.progress = marker, progress(span, stream.tell(), stream)
                yield records

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        return blamed(self._read(span, chunk_size), "sequence", span.file)
