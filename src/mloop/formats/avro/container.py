"""The blocks of an Avro file.

fastavro believes their counts and sizes, ignores their checksums and expands them without a limit. So they
are read and decompressed here, and it only decodes their records.
"""

import copy
import io
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from mloop.base import limits
from mloop.core.records import Range
from mloop.formats import markers
from mloop.formats.avro import library
from mloop.formats.decompression import TooLarge, decompress_bytes
from mloop.formats.text import progress

_MAGIC, _MARKER_BYTES, _CHECKSUM_BYTES = b"Obj\1", 16, 4
_METADATA = {"type": "map", "values": "bytes"}
_STREAMS = {"bzip2": "bzip2", "xz": "xz", "zstandard": "zstd"}
_CODECS = ("null", "deflate", "snappy", "lz4", *_STREAMS)


def _damaged(position: int, fault: object) -> ValueError:
    return ValueError(f"the block at byte {position} is damaged: {fault}")


class _Choices(dict[int, Any]):
    def __missing__(self, index: int) -> Any:
        raise ValueError(f"an enum or a union has no choice number {index}")


def _strict(schema: Any) -> Any:
    """Make a schema refuse a negative index, which a list would count from its end.

    It is changed in place, since fastavro finds the same objects by their names.
    """
    if isinstance(schema, list):
        # A union must be a list. A dict's own method spares a call of Python for each value.
        choose = _Choices(enumerate(map(_strict, schema))).__getitem__
        # Cython adds the length to a negative index before it asks.
        return type("Union", (list,), {"__getitem__": choose, "__len__": lambda _: 0})(schema)
    if isinstance(schema, dict):
        if schema["type"] == "enum":
            schema["symbols"] = _Choices(enumerate(schema["symbols"]))
        elif schema["type"] in ("record", "error"):
            for field in schema["fields"]:
                field["type"] = _strict(field["type"])
        elif part := {"array": "items", "map": "values"}.get(schema["type"]):
            schema[part] = _strict(schema[part])
    return schema


def _expanded(data: bytes, codec: str, position: int) -> bytes:
    def check(size: int) -> None:
        if size > limits.RECORD_BYTES:
            raise TooLarge(position)

    if codec == "null":
        return data
    if codec in _STREAMS:
        return decompress_bytes(data, _STREAMS[codec], position)
    if codec == "deflate":
        from isal import isal_zlib

        content = isal_zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, limits.RECORD_BYTES + 1)
        check(len(content))
        return content
    import cramjam

    if codec == "lz4":
        check(int.from_bytes(data[:4], "little"))
        return bytes(cramjam.lz4.decompress_block(data))
    check(cramjam.snappy.decompress_raw_len(data))
    content = bytes(cramjam.snappy.decompress_raw(data[:-_CHECKSUM_BYTES]))
    if zlib.crc32(content) != int.from_bytes(data[-_CHECKSUM_BYTES:]):
        raise ValueError("its checksum is wrong")
    return content


class Block(NamedTuple):
    position: int
    rows: int
    content: bytes
    progress: float


class _Bounded:
    """A stream that allocates no more than its file holds."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._size = stream, size

    def read(self, size: int) -> bytes:
        if size < 0:
            raise ValueError("a size is negative")
        if size > self._size or len(data := self._stream.read(size)) < size:
            raise EOFError("it ends too soon")
        return data


class Container:
    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._bounded = stream, _Bounded(stream, size)
        if self._bounded.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("it does not start as one")
        metadata = library().schemaless_reader(self._bounded, _METADATA)
        self._marker, self._header_size = self._bounded.read(_MARKER_BYTES), stream.tell()
        self._codec = metadata.get("avro.codec", b"null").decode()
        if self._codec not in _CODECS:
            raise ValueError(f"its codec is {self._codec!r}, and not one of {', '.join(_CODECS)}")
        self._plain = io.BytesIO()
        """What fastavro reads: a file without a codec, which holds one block at a time."""
        self._offer(_MAGIC, (_METADATA, {"avro.schema": metadata["avro.schema"]}))
        self._decoder = library().block_reader(self._plain)
        self.schema = copy.deepcopy(self._decoder.writer_schema)
        self._strict = _strict(self._decoder.writer_schema)

    def _offer(self, start: bytes, *fields: tuple[Any, Any]) -> None:
        plain = self._plain
        plain.truncate(plain.seek(0))
        plain.write(start)
        for schema, value in fields:
            library().schemaless_writer(plain, schema, value)
        plain.write(self._marker)
        plain.seek(0)

    def values(self, block: Block) -> Iterator[Any]:
        self._offer(b"", ("long", block.rows), ("bytes", block.content))
        records = next(self._decoder)
        records.writer_schema = self._strict
        try:
            yield from records
        except (EOFError, IndexError, ValueError, OverflowError) as error:
            raise _damaged(block.position, str(error) or "it ends too soon") from None
        if block.rows < 0 or records.bytes_.tell() != len(block.content):
            raise _damaged(block.position, f"its count of {block.rows} does not match its records")

    def first_block(self, span: Range) -> int | None:
        start = max(span.start, self._header_size - _MARKER_BYTES)
        found = markers.find(self._stream, self._marker, start, span.end)
        return None if found is None else found + _MARKER_BYTES

    def _head(self, position: int) -> tuple[int, int]:
        """Read the start of a block: its count and its stored size."""
        try:
            rows, size = (library().schemaless_reader(self._bounded, "long") for _ in range(2))
        except EOFError:
            raise _damaged(position, "it ends too soon") from None
        if size < 0:
            raise _damaged(position, "a size is negative")
        return rows, size

    def count(self, end: int) -> int:
        """Return the number of records before the block at `end`."""
        stream, records = self._stream, 0
        stream.seek(self._header_size)
        while (position := stream.tell()) < end:
            rows, size = self._head(position)
            records += rows
            stream.seek(size + _MARKER_BYTES, 1)
        return records

    def blocks(self, position: int, span: Range) -> Iterator[Block]:
        """Yield the range's blocks, from the one at `position`."""
        stream = self._stream
        stream.seek(position)
        while position < span.file.size and (span.end is None or position - _MARKER_BYTES < span.end):
            rows, size = self._head(position)
            if stream.tell() + size + _MARKER_BYTES > span.file.size:
                raise _damaged(position, "it ends too soon")
            if size > limits.RECORD_BYTES:
                raise TooLarge(position)
            data = stream.read(size)
            if stream.read(_MARKER_BYTES) != self._marker:
                raise _damaged(position, "no marker follows it")
            try:
                content = _expanded(data, self._codec, position)
            except (TooLarge, ImportError, MemoryError):
                raise
            except Exception as error:  # Each codec has its own.
                raise _damaged(position, error) from None
            yield Block(position, rows, content, progress(span, position, stream))
            position = stream.tell()
