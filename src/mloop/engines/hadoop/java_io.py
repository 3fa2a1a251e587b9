"""A reader and a writer that leave the files to Hadoop's `InputFormat` and `OutputFormat`."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.records import BadRecord, Range, Records
from mloop.core.stages import Reader, Writer
from mloop.engines.hadoop import protocol
from mloop.engines.hadoop.connection import Connection
from mloop.formats.encodings import Encoding
from mloop.formats.text_output import to_text

_TEXT = "org.apache.hadoop.io.Text"


def _number(code: str) -> Callable[[bytes], Any]:
    unpack = struct.Struct(">" + code).unpack
    return lambda payload: unpack(payload)[0]


def _varying(payload: bytes) -> int:
    return protocol.Downlink(io.BytesIO(payload).read).integer()


# Any other Writable reaches the job as the bytes of its own serialization.
_DECODERS: dict[str, Callable[[bytes], Any]] = {
    f"org.apache.hadoop.io.{name}Writable": decode
    for name, decode in {
        "Boolean": _number("?"),
        "Byte": _number("b"),
        "Short": _number("h"),
        "Int": _number("i"),
        "Long": _number("q"),
        "Float": _number("f"),
        "Double": _number("d"),
        "VInt": _varying,
        "VLong": _varying,
        "Null": lambda _: None,
    }.items()
}


class JavaRecords(Records):
    def __init__(self, reader: "JavaReader", path: str, first: int, items: list[tuple[bytes, bytes]]) -> None:
        self.path = path
        self._reader = reader
        self._first = first
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def _side(self, side: int, decode_text: bool) -> list[Any]:
        kind, payloads = self._reader.types[side], [item[side] for item in self._items]
        if kind in _DECODERS:
            return list(map(_DECODERS[kind], payloads))
        if kind != _TEXT or not decode_text:
            return payloads
        encoding, texts = self._reader.encoding, list[str]()
        try:
            for payload in payloads:
                texts.append(payload.decode(*encoding))
        except UnicodeDecodeError as error:
            start = self._offset(len(texts)) if self._reader.reads_lines else 0
            raise BadRecord(encoding.explain(error, start + error.start), self, len(texts)) from None
        return texts

    def _offset(self, row: int) -> int:
        return int.from_bytes(self._items[row][0])

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self._side(0, True), self._side(1, True)

    def batch(self) -> Batch:
        return Batch(*map(columns.from_frozen, self.pairs()))

    def table(self) -> pa.RecordBatch:
        batch = self.batch()
        names = ["offset", "line"] if self._reader.reads_lines else ["key", "value"]
        return pa.RecordBatch.from_arrays([batch.keys, batch.values], names)

    def raw(self) -> Batch:
        return Batch(*(to_text(columns.from_frozen(self._side(side, False))) for side in (0, 1)))

    def slice(self, start: int, stop: int) -> "JavaRecords":
        return JavaRecords(self._reader, self.path, self._first + start, self._items[start:stop])

    def place(self, row: int) -> str:
        if self._reader.reads_lines:
            return f"{self.path}, byte {self._offset(row)}"
        return f"{self.path}, record {self._first + row} of the split"


class JavaReader(Reader):
    """Gathers into batches the records that the task's JVM sends."""

    repeatable = False

    def __init__(self, connection: Connection, encoding: Encoding) -> None:
        self._connection = connection
        self.encoding = encoding
        self.types = connection.input_types()
        format = connection.conf.get("mapred.input.format.class", "TextInputFormat")
        self.reads_lines = format.endswith(("TextInputFormat", "NLineInputFormat")) and self.types == (
            "org.apache.hadoop.io.LongWritable",
            _TEXT,
        )

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        items: list[tuple[bytes, bytes]] = []
        first = size = 0
        for item in self._connection.map_items():
            items.append(item)
            size += len(item[0]) + len(item[1])
            if size >= chunk_size or len(items) == BATCH_ROWS:
                yield JavaRecords(self, span.file.path, first, items)
                items, first, size = [], first + len(items), 0
        if items:
            yield JavaRecords(self, span.file.path, first, items)


class JavaWriter(Writer):
    """Hands each record to the task's JVM, with its key and its value as `Text`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, batches: Iterator[Batch], path: str) -> None:
        for batch in batches:
            keys, values = columns.to_python(to_text(batch.keys)), columns.to_python(to_text(batch.values))
            self._connection.send(b"".join(map(protocol.output, keys, values)))
