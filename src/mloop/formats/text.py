"""The `text` input format: a record is a line, and its key is the line's byte offset."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import columns
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats import lines
from mloop.formats.codecs import Concatenation, check_codec, codec_of, open_input
from mloop.formats.encodings import Encoding

_TAR = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz)$", re.IGNORECASE)


def decimal(numbers: Rows) -> Column:
    """Return positions as the keys of `Records.raw`."""
    return pa.array(numbers).cast(columns.STR).view(columns.BYTES)


def text_table(records: Records, named: dict[str, Column]) -> pa.RecordBatch:
    """Return columns of decoded text as a batch mapper gets them."""
    if any(column.type == columns.PICKLED for column in named.values()):
        raise BadRecord("a batch cannot hold surrogates; use another --encoding-errors", records, None)
    return pa.RecordBatch.from_arrays(list(named.values()), list(named))


def progress(span: Range, position: int, stored: BinaryIO) -> float:
    """Return the share of a range that lies before `position` in the content."""
    if span.end is None:
        return min(1, stored.tell() / max(1, span.file.size))
    return min(1, (position - span.start) / (span.end - span.start))


class TextRecords(Records):
    """The whole lines in `data`, which starts at `offset` in its file."""

    def __init__(self, path: str, offset: int, data: bytes, encoding: Encoding) -> None:
        self.path = path
        self.offset = offset
        self.data = data
        self.encoding = encoding
        self.bounds = lines.bounds(data)
        self.is_small = len(data) < 32 << 10

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def offsets(self) -> Rows:
        return self.bounds[:-1] + self.offset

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
            raise BadRecord(
                self.encoding.explain(error, int(self.offsets[row]) + column), self, row
            ) from None

    def lines(self) -> list[str]:
        found = self.text().split("\n")
        found.pop()
        if len(found) != len(self):
            # A lenient decoder took a line end for part of a broken character.
            return [line.decode(*self.encoding) for line in self.content.split(b"\n")[:-1]]
        return found

    def line_column(self) -> Column:
        """Return the decoded lines as a column."""
        if self.encoding.is_utf8(self.content):
            return self._byte_lines().view(columns.STR)
        return columns.from_frozen(self.lines())

    def _byte_lines(self) -> Column:
        content = self.content
        bounds = self.bounds if content is self.data else lines.bounds(content)
        return columns.from_buffers(
            columns.BYTES, bounds - np.arange(len(bounds)), content.replace(b"\n", b"")
        )

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.offsets.tolist(), self.lines()

    def batch(self) -> Batch:
        return Batch(pa.array(self.offsets), self.line_column())

    def table(self) -> pa.RecordBatch:
        return text_table(self, {"offset": pa.array(self.offsets), "line": self.line_column()})

    def raw(self) -> Batch:
        return Batch(decimal(self.offsets), self._byte_lines())

    def slice(self, start: int, stop: int) -> "TextRecords":
        begin, end = int(self.bounds[start]), int(self.bounds[stop])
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
        self.stream_encoding = Encoding() if encoding.is_wide else encoding
        """The encoding of the stream that `open` yields."""

    def check(self, file: InputFile) -> None:
        check_codec(file.path)
        # Its headers and padding are valid text, and would be mapped like any line.
        if _TAR.search(file.path):
            raise Refused(f"input {file.path} is a tar archive. Unpack it, and give its folder as the input")

    def splittable(self, file: InputFile) -> bool:
        return not codec_of(file.path) and not self.encoding.is_wide

    @contextmanager
    def open(self, file: InputFile) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
        """Like `open_input`, with wide encodings turned into UTF-8, in which offsets then count."""
        with open_input(file) as (stream, stored):
            if self.encoding.is_wide:
                stream = io.BufferedReader(Concatenation(self.encoding.transcode(stream, file.path)))
            yield stream, stored

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with self.open(file) as (stream, stored):
            for offset, data in lines.chunks(stream, start, end, chunk_size, file.path):
                if not offset and data == codecs.BOM_UTF8:
                    return  # An empty file, as Notepad saves it.
                records = self.records(file.path, offset, data, self.stream_encoding)
                records.progress = progress(span, offset + len(data), stored)
                yield records

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces) if self.splittable(file) else None

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        starts: list[int] = []
        seen, end = 0, file.size
        for chunk in self.read(Range(file, 0, None, file.size), BATCH_BYTES):
            offsets = cast(TextRecords, chunk).offsets
            starts += offsets[-seen % records :: records].tolist()
            seen += len(offsets)
            end = max(end, int(offsets[-1]) + 1)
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
