"""The blocks of an Avro file. fastavro believes their counts and sizes and ignores their checksums."""

import copy
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from mloop.core.records import Range
from mloop.formats import markers
from mloop.formats.avro import library
from mloop.formats.text import progress

_MARKER_BYTES = 16
_CHECKSUM_BYTES = 4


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


class Block(NamedTuple):
    position: int
    rows: int
    content: Any
    """fastavro's block."""
    size: int
    progress: float

    def values(self) -> Iterator[Any]:
        try:
            yield from self.content
        except (EOFError, IndexError, ValueError, OverflowError) as error:
            raise _damaged(self.position, str(error) or "it ends too soon") from None
        if self.rows < 0 or self.content.bytes_.tell() != self.size:
            raise _damaged(self.position, f"its count of {self.rows} does not match its records")


class _Bounded:
    """A stream that allocates no more than its file holds, and keeps what ends a block."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._size, self.tell = stream, size, stream.tell
        self.tail = b""

    def read(self, size: int) -> bytes:
        if size < 0:
            raise ValueError("a size is negative")
        if size > self._size:
            raise EOFError("it ends too soon")
        data, kept = self._stream.read(size), _CHECKSUM_BYTES + _MARKER_BYTES
        self.tail = (self.tail + data[-kept:])[-kept:]
        return data


class Container:
    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._bounded = stream, _Bounded(stream, size)
        self._blocks = library().block_reader(self._bounded)
        self._header_size, self._marker = stream.tell(), self._bounded.tail[-_MARKER_BYTES:]
        self.schema = copy.deepcopy(self._blocks.writer_schema)
        self._strict = _strict(self._blocks.writer_schema)

    def first_block(self, span: Range) -> int | None:
        start = max(span.start, self._header_size - _MARKER_BYTES)
        found = markers.find(self._stream, self._marker, start, span.end)
        return None if found is None else found + _MARKER_BYTES

    def count(self, end: int) -> int:
        """Return the number of records before the block at `end`."""
        read, stream, records = library().schemaless_reader, self._stream, 0
        stream.seek(self._header_size)
        while (position := stream.tell()) < end:
            records += read(stream, "long")
            if (size := read(stream, "long")) < 0:
                raise _damaged(position, "a size is negative")
            stream.seek(size + _MARKER_BYTES, 1)
        return records

    def blocks(self, position: int, span: Range) -> Iterator[Block]:
        """Yield the range's blocks, from the one at `position`."""
        stream = self._stream
        stream.seek(position)
        while position < span.file.size and (span.end is None or position - _MARKER_BYTES < span.end):
            try:
                block = next(self._blocks)
            except (StopIteration, EOFError, ValueError) as error:
                raise _damaged(position, str(error) or "it ends too soon") from None
            block.writer_schema = self._strict
            content, checksum = block.bytes_.getvalue(), self._bounded.tail[:_CHECKSUM_BYTES]
            if self._blocks.codec == "snappy" and zlib.crc32(content) != int.from_bytes(checksum):
                raise _damaged(position, "its checksum is wrong")
            yield Block(position, block.num_records, block, len(content), progress(span, position, stream))
            position = stream.tell()
