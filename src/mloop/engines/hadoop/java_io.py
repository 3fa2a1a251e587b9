"""A reader and a writer that leave the files to Hadoop's `InputFormat` and `OutputFormat`."""

from collections.abc import Iterator

from mloop.core import columns
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.records import Range, Records
from mloop.core.stages import Reader, Writer
from mloop.engines.hadoop import protocol
from mloop.engines.hadoop.connection import Connection
from mloop.formats.encodings import Encoding
from mloop.formats.text_output import to_text
from mloop.formats.writables import TEXT, WritableRecords


class JavaRecords(WritableRecords):
    def place(self, row: int) -> str:
        return f"{self.path}, record {self.first + row} of the split"


class JavaLines(WritableRecords):
    names = ("offset", "line")

    def text_start(self, row: int) -> int:
        return int.from_bytes(self.stored.keys[row].as_py())

    def place(self, row: int) -> str:
        return f"{self.path}, byte {self.text_start(row)}"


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
            TEXT,
        )

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        items: list[tuple[bytes, bytes]] = []
        first = size = 0

        def records() -> Records:
            stored = Batch(*map(columns.from_frozen, zip(*items, strict=True)))
            kind = JavaLines if self.reads_lines else JavaRecords
            return kind(span.file.path, self.types, stored, self.encoding, first)

        for item in self._connection.map_items():
            items.append(item)
            size += len(item[0]) + len(item[1])
            if size >= chunk_size or len(items) == BATCH_ROWS:
                yield records()
                items, first, size = [], first + len(items), 0
        if items:
            yield records()


class JavaWriter(Writer):
    """Hands each record to the task's JVM, with its key and its value as `Text`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, batches: Iterator[Batch], path: str) -> None:
        for batch in batches:
            keys, values = columns.to_python(to_text(batch.keys)), columns.to_python(to_text(batch.values))
            self._connection.send(b"".join(map(protocol.output, keys, values)))
