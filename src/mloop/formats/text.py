"""The `text` input format: a record is a line, and its key is the line's byte offset."""

import codecs
import copy
import io
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import columns, taking
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.formats import lines
from mloop.formats.codecs import blamed, check_codec, codec_in, open_input, reading
from mloop.formats.encodings import SIGNATURE_BYTES, Encoding

_UTF16_WITHOUT_MARK = re.compile(rb"(?:[\t-~]\0){8}|(?:\0[\t-~]){8}")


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


class PlacedRecords(Records):
    """Records that start at `offsets` in their file's content."""

    offsets: Rows
    origin: Callable[[], int] | None = None
    """If the offsets count from the middle of the file, this finds out from where. That can take long."""

    def byte(self, row: int) -> int:
        return int(self.offsets[row]) + (self.origin() if self.origin else 0)

    def place(self, row: int) -> str:
        path = self.files[0][bisect_right(self.files[1], row) - 1] if self.files else self.path
        return f"{path}, byte {self.byte(row)}"


class TextRecords(PlacedRecords):
    """The whole lines in `data`, which starts at `offset` in its file."""

    def __init__(self, path: str, offset: int, data: bytes, encoding: Encoding) -> None:
        self.path = path
        self.offset = offset
        self.data = data
        self.encoding = encoding
        self.is_small = len(data) < 32 << 10
        if type(self) is TextRecords and not offset and len(data) < 128 << 10:
            self.joinable_size = 0 if data.startswith(codecs.BOM_UTF8) else len(data)

    @cached_property
    def bounds(self) -> Rows:
        return lines.bounds(self.data)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def offsets(self) -> Rows:  # type: ignore[override]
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
            raise BadRecord(self.encoding.explain(error, self.byte(row) + column), self, row) from None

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
        return taking.pieces(content, bounds[:-1], bounds[1:] - 1)

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.offsets.tolist(), self.lines()

    def batch(self) -> Batch:
        return Batch(pa.array(self.offsets), self.line_column())

    def table(self) -> pa.RecordBatch:
        return text_table(self, {"offset": pa.array(self.offsets), "line": self.line_column()})

    def raw(self) -> Batch:
        return Batch(decimal(self.offsets), self._byte_lines())

    def raw_values(self) -> Column:
        return self._byte_lines() if type(self) is TextRecords else self.raw().values

    def slice(self, start: int, stop: int) -> "TextRecords":
        begin, end = int(self.bounds[start]), int(self.bounds[stop])
        made = self.like(self.offset + begin, self.data[begin:end])
        if self.files:
            made.offsets = self.offsets[start:stop]
            made.files = self.files[0], np.clip(self.files[1] - start, 0, stop - start)
        return made

    def joined(self, others: Sequence["TextRecords"], paths: Sequence[str | None]) -> Records:
        texts = [each.data if each.data.endswith(b"\n") else each.data + b"\n" for each in (self, *others)]
        made, starts = self.like(0, b"".join(texts)), np.cumsum([0, *map(len, texts)])
        rows = made.bounds.searchsorted(starts)
        made.offsets, made.files = made.bounds[:-1] - np.repeat(starts[:-1], np.diff(rows)), (paths, rows)
        return made

    def like(self, offset: int, data: bytes) -> "TextRecords":
        records = type(self)(self.path, offset, data, self.encoding)
        records.origin = self.origin
        return records

    def describe(self, row: int) -> str:
        return self.slice(row, row + 1).content[:-1].decode(self.encoding.name, "backslashreplace")


def _content_before(file: InputFile, position: int) -> int:
    """Return the size of the text in those blocks of a bzip2 file that start before `position`."""
    from mloop.formats import bzip2

    with fs.open(file.location, "rb") as stored:
        content = bzip2.owned(stored, 0, position, lambda _: iter(()))
        return sum(map(len, blamed(content, "bzip2", file)))


class TextReader(Reader):
    """Reads lines. A format with one record on each line needs only its own `records`."""

    records = TextRecords
    cuts_at_any_line = True
    """A range needs nothing of the text before it."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.stream_encoding = Encoding() if encoding.is_wide else encoding
        """The encoding of the stream that `open` yields."""
        self._needs_offsets = True

    def check(self, file: InputFile) -> None:
        # A user's reader may decompress these itself.
        check_codec(file.path, ".br", ".lzma")

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        reader = copy.copy(self)
        reader._needs_offsets = uses.key or not self.cuts_at_any_line
        return reader

    def _by_block(self, file: InputFile) -> bool:
        """Say whether ranges count the stored bytes of a bzip2 file. Offsets are then not known."""
        return not self._needs_offsets and codec_in(file) == "bzip2" and not self.encoding.is_wide

    def splittable(self, file: InputFile) -> bool:
        return self._by_block(file) or not (codec_in(file) or self.encoding.is_wide)

    def _check_start(self, stream: io.BufferedReader, path: str) -> None:
        start = stream.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
        if cause := self.encoding.misfit(start):
            raise TaskError(cause, place=path)
        if self.cuts_at_any_line and not self.encoding.is_wide and _UTF16_WITHOUT_MARK.match(start):
            name = "utf-16-le" if start[0] else "utf-16-be"
            raise TaskError(
                f"every other byte is NUL. If the file is UTF-16, use --encoding {name}", place=path
            )

    @contextmanager
    def open(self, file: InputFile, checked: bool = True) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
        """Like `open_input`, with wide encodings turned into UTF-8, in which offsets then count."""
        with open_input(file) as (stream, stored):
            if checked:
                self._check_start(stream, file.path)
            if self.encoding.is_wide:
                stream = reading(self.encoding.transcode(stream, file.path))
            yield stream, stored

    @contextmanager
    def _open_blocks(
        self, file: InputFile, start: int, end: int
    ) -> Iterator[tuple[io.BufferedReader, BinaryIO]]:
        """Open the text of a range's blocks, through the line that has the next block's first byte."""
        from mloop.formats import bzip2

        with fs.open(file.location, "rb") as stored:
            content = bzip2.owned(stored, start, end, lambda later: lines.first_line(reading(later)))
            stream = reading(blamed(content, "bzip2", file))
            if not start:
                self._check_start(stream, file.path)
            yield stream, stored

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        opened, origin, by_block = self.open(file, checked=not start), None, False
        if end is not None and (by_block := self._by_block(file)):
            opened = self._open_blocks(file, start, end)
            # The range before has read the line that has this one's first byte.
            origin, start, end = cache(partial(_content_before, file, start)), min(start, 1), None
        with opened as (stream, stored):
            for offset, data in lines.chunks(stream, start, end, chunk_size, file.path):
                if not offset and data == codecs.BOM_UTF8:
                    return  # An empty file, as Notepad saves it.
                records = self.records(file.path, offset, data, self.stream_encoding)
                records.progress = progress(span, stored.tell() if by_block else offset + len(data), stored)
                records.origin = origin
                yield records

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces) if self.splittable(file) else None

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        starts: list[int] = []
        seen, end = 0, file.size
        for chunk in self.read(Range(file, 0, None, file.size), BATCH_BYTES):
            offsets = cast(PlacedRecords, chunk).offsets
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
