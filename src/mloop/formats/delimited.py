"""Text whose records end at a delimiter of the user's choice, as XML pages and paragraphs do.

Delimiters are found from the left and do not overlap. A record belongs to the range in which it starts.
"""

import codecs
import copy
import io
import re
from collections.abc import Iterator
from typing import Self

import numpy as np
import pyarrow as pa

from mloop.base import limits
from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import Range, Records
from mloop.formats.decoded import DecodedRecords
from mloop.formats.encodings import Encoding
from mloop.formats.text import PlacedRecords, TextReader, decimal, progress

_LINE_END = rb"(?:\r\n|\r(?!\n)|\n)"


class DelimitedRecords(DecodedRecords, PlacedRecords):
    names = ("offset", "line")

    def __init__(self, path: str, offsets: Rows, pieces: Column, encoding: Encoding) -> None:
        self.path = path
        self.offsets = offsets
        self._pieces = pieces
        self.encoding = encoding

    def __len__(self) -> int:
        return len(self._pieces)

    def _texts(self) -> Column:
        return self.encoding.decode_column(self._pieces, self, self.byte)

    def batch(self) -> Batch:
        return Batch(pa.array(self.offsets), self._texts())

    def raw(self) -> Batch:
        return Batch(decimal(self.offsets), self._pieces)

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.offsets, part._pieces = self.offsets[start:stop], self._pieces[start:stop]
        return part

    def describe(self, row: int) -> str:
        piece: bytes = self._pieces[row].as_py()
        return piece.decode(self.encoding.name, "backslashreplace")


def _parted(texts: Column, tab: str | bytes) -> Batch:
    keys, _, values = zip(*(text.partition(tab) for text in columns.to_python(texts)), strict=True)
    return Batch(columns.from_frozen(keys), columns.from_frozen(values))


class DelimitedPairs(DelimitedRecords):
    """For the `keyvalue` format."""

    names = ("key", "value")

    def batch(self) -> Batch:
        return _parted(self._texts(), "\t")

    def raw(self) -> Batch:
        return _parted(self._pieces, b"\t")


def _lengths(pieces: list[bytes]) -> Rows:
    return np.fromiter(map(len, pieces), np.int64, len(pieces))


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
        self._exact = exact
        self._pattern = re.compile(b"(%b)" % _LINE_END.join(map(re.escape, exact.split(b"\n"))))
        self._alphabet = exact + b"\r" * self._any_line_end
        self._starts_with_line_end = self._any_line_end and exact.startswith(b"\n")

    def _cut(self, data: bytes) -> tuple[list[bytes], Rows]:
        """Return the pieces between the delimiters, and where each starts."""
        if self._any_line_end and b"\r" in data:
            parts = self._pattern.split(data)
            pieces = [piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for piece in parts[::2]]
            return pieces, np.append(0, np.cumsum(_lengths(parts))[1::2])
        pieces = data.split(self._exact)
        return pieces, np.append(0, np.cumsum(_lengths(pieces)[:-1] + len(self._exact)))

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
    ) -> Iterator[tuple[Rows, list[bytes]]]:
        """Yield where pieces start and their bytes. The first is no record, unless `position` is 0."""
        data, is_record = b"", not position
        while end is None or position < end:
            # An unfinished record is searched again only when it has doubled, which keeps the time linear.
            more = stream.read(min(max(size, len(data)), limits.RECORD_BYTES // 4))
            data += more
            pieces, starts = self._cut(data)
            if more:
                # A delimiter at the very end may be a CR that has an LF after it.
                count = len(pieces) - (1 if pieces[-1] else 2)
            else:
                count = len(pieces) - (not pieces[-1])
                if self._starts_with_line_end:
                    # The delimiter takes the other records' last line end, so the last loses its own too.
                    pieces[-1] = pieces[-1].removesuffix(b"\n")
            first, start = int(not is_record), int(starts[count]) if more else len(data)
            yield position + starts[first:count], pieces[first:count]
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
            for offsets, pieces in self._pieces(stream, position, end, chunk_size, file.path):
                if pieces and not offsets[0] and pieces[0].startswith(codecs.BOM_UTF8):
                    pieces[0] = pieces[0].removeprefix(codecs.BOM_UTF8)
                    if pieces == [b""] and file.size <= 4:
                        return  # An empty file, as Notepad saves it.
                first, last = (
                    offsets.searchsorted(start),
                    len(offsets) if end is None else offsets.searchsorted(end),
                )
                if first < last:
                    chosen = pa.array(pieces[first:last], columns.BYTES)
                    records = self._records(file.path, offsets[first:last], chosen, self.stream_encoding)
                    records.progress = progress(span, int(offsets[last - 1]), stored)
                    yield records
