"""The `text` input format: a record is a line, and its key is the line's byte offset."""

import codecs
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats import lines
from mloop.formats.codecs import codec_of, open_input
from mloop.formats.encodings import Encoding, Transcoding


class TextRecords(Records):
    """The whole lines in `data`, which starts at `offset` in its file."""

    def __init__(self, path: str, offset: int, data: bytes, encoding: Encoding) -> None:
        self.path = path
        self.offset = offset
        self.data = data
        self.encoding = encoding
        self._bounds = lines.bounds(data)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    @cached_property
    def offsets(self) -> Rows:
        return self._bounds[:-1] + self.offset

    @cached_property
    def content(self) -> bytes:
        """The lines, each ended by LF, without a byte order mark."""
        return lines.with_line_feeds(self.data if self.offset else self.data.removeprefix(codecs.BOM_UTF8))

    def text(self) -> str:
        """Return `content` decoded."""
        name, errors = self.encoding
        try:
            return self.content.decode(name, errors)
        except UnicodeDecodeError as error:
            row = self.content.count(b"\n", 0, error.start)
            column = error.start - self.content.rfind(b"\n", 0, error.start) - 1
            if not row and not self.offset and self.data.startswith(codecs.BOM_UTF8):
                column += len(codecs.BOM_UTF8)
            raise BadRecord(self.encoding.explain(error, self.offsets[row] + column), self, row) from None

    def lines(self) -> list[str]:
        found = self.text().split("\n")
        found.pop()
        return found

    def is_utf8(self) -> bool:
        """Say whether `content` is already the UTF-8 of its text, so that Arrow can use it as it is."""
        if self.encoding.name != "utf-8":
            return False
        try:
            columns.from_buffers(columns.STR, np.array([0, len(self.content)]), self.content).validate(
                full=True
            )
        except pa.ArrowInvalid:
            return False
        return True

    def line_column(self) -> Column:
        """Return the decoded lines as a column."""
        return self._byte_lines().view(columns.STR) if self.is_utf8() else columns.from_frozen(self.lines())

    def _byte_lines(self) -> Column:
        content = self.content
        bounds = self._bounds if content is self.data else lines.bounds(content)
        return columns.from_buffers(
            columns.BYTES, bounds - np.arange(len(bounds)), content.replace(b"\n", b"")
        )

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.offsets.tolist(), self.lines()

    def batch(self) -> Batch:
        return Batch(pa.array(self.offsets), self.line_column())

    def table(self) -> pa.RecordBatch:
        column = self.line_column()
        if column.type != columns.STR:
            raise BadRecord("a batch cannot hold surrogates; use another --encoding-errors", self, None)
        return pa.RecordBatch.from_arrays([pa.array(self.offsets), column], ["offset", "line"])

    def raw(self) -> Batch:
        return Batch(pa.array(self.offsets).cast(columns.STR).view(columns.BYTES), self._byte_lines())

    def slice(self, start: int, stop: int) -> "TextRecords":
        begin, end = int(self._bounds[start]), int(self._bounds[stop])
        return self.like(self.offset + begin, self.data[begin:end])

    def like(self, offset: int, data: bytes) -> "TextRecords":
        return type(self)(self.path, offset, data, self.encoding)

    def describe(self, row: int) -> str:
        return self.slice(row, row + 1).content[:-1].decode(self.encoding.name, "backslashreplace")

    def place(self, row: int) -> str:
        return f"{self.path}, byte {self.offsets[row]}"


class TextReader(Reader):
    """Reads lines. A format with one record on each line needs only its own `records`."""

    records = TextRecords

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def splittable(self, file: InputFile) -> bool:
        return not codec_of(file.path) and not self.encoding.is_wide

    @contextmanager
    def open(self, file: InputFile) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
        """Like `open_input`, with wide encodings turned into UTF-8, in which offsets then count."""
        with open_input(file) as (stream, stored):
            if self.encoding.is_wide:
                stream = io.BufferedReader(Transcoding(stream, self.encoding, file.path))
            yield stream, stored

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        encoding = Encoding() if self.encoding.is_wide else self.encoding
        with self.open(file) as (stream, stored):
            for offset, data in lines.chunks(stream, start, end, chunk_size, file.path):
                if not offset and data == codecs.BOM_UTF8:
                    return  # An empty file, as Notepad saves it.
                records = self.records(file.path, offset, data, encoding)
                if end is None:
                    records.progress = min(1, stored.tell() / max(1, file.size))
                else:
                    records.progress = min(1, (offset + len(data) - start) / (end - start))
                yield records

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces) if self.splittable(file) else None

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        starts: list[int] = []
        seen = end = 0
        with self.open(file) as (stream, _):
            for offset, data in lines.chunks(stream, 0, None, BATCH_BYTES, file.path):
                found = lines.bounds(data)[:-1]
                starts += (found[-seen % records :: records] + offset).tolist()
                seen += len(found)
                end = offset + len(data)
        return [*starts, end]


class _EvenBounds(Sequence[int]):
    """Computed on demand, since sampling picks a few among millions."""

    def __init__(self, length: int, pieces: int) -> None:
        self._length = length
        self._pieces = pieces

    def __len__(self) -> int:
        return self._pieces + 1

    def __getitem__(self, index: Any) -> Any:
        return self._length * range(len(self))[index] // self._pieces


def even_bounds(length: int, pieces: int) -> Sequence[int]:
    """Return the bounds that cut `length` units into at most `pieces` equal ranges."""
    return _EvenBounds(length, max(1, min(length, pieces)))
