"""Text whose records end at a delimiter of the user's choice, as XML pages and paragraphs do.

Delimiters are found from the left and do not overlap. A record belongs to the range in which it starts.
"""

import codecs
import copy
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from mloop.base import limits
from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Rows
from mloop.core.records import BadRecord, Range, Records
from mloop.formats.encodings import Encoding
from mloop.formats.text import DecodedRecords, PlacedRecords, TextReader, decimal, progress

_LINE_END = rb"(?:\r\n|\r(?!\n)|\n)"


class DelimitedRecords(DecodedRecords, PlacedRecords):
    names = ("offset", "line")

    def __init__(self, path: str, offsets: Rows, pieces: list[bytes], encoding: Encoding) -> None:
        self.path = path
        self.offsets = offsets
        self._pieces = pieces
        self.encoding = encoding

    def __len__(self) -> int:
        return len(self._pieces)

    def _texts(self) -> list[str]:
        found: list[str] = []
        try:
            for piece in self._pieces:
                found.append(piece.decode(*self.encoding))
        except UnicodeDecodeError as error:
            message = self.encoding.explain(error, self.byte(len(found)) + error.start)
            raise BadRecord(message, self, len(found)) from None
        return found

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.offsets.tolist(), self._texts()

    def raw(self) -> Batch:
        return Batch(decimal(self.offsets), columns.from_frozen(self._pieces))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.offsets, part._pieces = self.offsets[start:stop], self._pieces[start:stop]
        return part

    def describe(self, row: int) -> str:
        return self._pieces[row].decode(self.encoding.name, "backslashreplace")


class DelimitedPairs(DelimitedRecords):
    """For the `keyvalue` format."""

    names = ("key", "value")

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        keys, _, values = zip(*(text.partition("\t") for text in self._texts()), strict=True)
        return keys, values

    def raw(self) -> Batch:
        keys, _, values = zip(*(piece.partition(b"\t") for piece in self._pieces), strict=True)
        return Batch(columns.from_frozen(keys), columns.from_frozen(values))


class DelimitedReader(TextReader):
    cuts_at_any_line = False

    def __init__(self, encoding: Encoding, delimiter: str | bytes, records: type[DelimitedRecords]) -> None:
        super().__init__(encoding)
        self._records = records
        # Paragraphs are the same paragraphs when Windows has saved them.
        self._any_line_end = (
            isinstance(delimiter, str) and len(delimiter) > 1 and "\n" in delimiter and "\r" not in delimiter
        )
        try:
            exact = delimiter if isinstance(delimiter, bytes) else delimiter.encode(self.stream_encoding.name)
        except UnicodeError as error:
            raise Refused(f"the delimiter {delimiter!r} cannot be in {encoding.name} text: {error}") from None
        pieces = exact.split(b"\n") if self._any_line_end else [exact]
        self._pattern = re.compile(_LINE_END.join(map(re.escape, pieces)))
        self._alphabet = exact + b"\r" * self._any_line_end
        self._starts_with_line_end = self._any_line_end and exact.startswith(b"\n")

    def _last(self, piece: bytes) -> bytes:
        """Where the delimiter takes the other records' last line end, the last record loses its own too."""
        return piece.removesuffix(b"\n").removesuffix(b"\r") if self._starts_with_line_end else piece

    def _safe_start(self, stream: io.BufferedReader, start: int) -> int:
        """Return a byte before `start` that is in no delimiter, or 0. From there, they are found rightly."""
        size = 256
        while start:
            stream.seek(earlier := max(0, start - size))
            if kept := len(stream.read(start - earlier).rstrip(self._alphabet)):
                return earlier + kept - 1
            start, size = earlier, min(2 * size, 1 << 20)
        return 0

    def _pieces(
        self, stream: io.BufferedReader, position: int, end: int | None, size: int, path: str
    ) -> Iterator[tuple[list[int], list[bytes]]]:
        """Yield where pieces start and their bytes. The first is no record, unless `position` is 0."""
        data, is_record = b"", not position
        while end is None or position < end:
            # An unfinished record is searched again only when it has doubled, which keeps the time linear.
            more = stream.read(min(max(size, len(data)), limits.RECORD_BYTES // 4))
            data += more
            starts, pieces, start = [], [], 0
            for match in self._pattern.finditer(data):
                if more and match.end() == len(data):
                    break  # Its CR may have an LF after it.
                starts.append(position + start)
                pieces.append(data[start : match.start()])
                start = match.end()
            if not more and start < len(data):
                starts.append(position + start)
                pieces.append(self._last(data[start:]))
            yield (starts, pieces) if is_record else (starts[1:], pieces[1:])
            data, position, is_record = data[start:], position + start, is_record or bool(start)
            # Or each of the many ranges inside a huge record would read all the rest of it.
            if not more or (not is_record and end is not None and position + len(data) > end):
                return
            if len(data) > limits.RECORD_BYTES:
                message = (
                    f"no delimiter ends the record within the limit of {limits.RECORD_BYTES >> 20:,} MiB"
                )
                raise TaskError(message, place=f"{path}, byte {position}")

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with self.open(file, checked=not start) as (stream, stored):
            position = stream.seek(self._safe_start(stream, start)) if stream.seekable() else 0
            for starts, pieces in self._pieces(stream, position, end, chunk_size, file.path):
                if starts[:1] == [0] and pieces[0].startswith(codecs.BOM_UTF8):
                    pieces[0] = pieces[0].removeprefix(codecs.BOM_UTF8)
                    if not pieces[0] and len(starts) == 1 and file.size <= 4:
                        return  # An empty file, as Notepad saves it.
                if self._any_line_end:
                    pieces = [piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for piece in pieces]
                offsets = np.array(starts, np.int64)
                first, last = (
                    offsets.searchsorted(start),
                    len(offsets) if end is None else offsets.searchsorted(end),
                )
                if first < last:
                    records = self._records(
                        file.path, offsets[first:last], pieces[first:last], self.stream_encoding
                    )
                    records.progress = progress(span, int(offsets[last - 1]), stored)
                    yield records
