"""CSV input: a record is a row as a dict of text, and its key is the row's byte offset."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mloop.base.errors import Refused, TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.formats.csv import cutting
from mloop.formats.csv.dialect import Layout
from mloop.formats.csv.header import Header, read_header
from mloop.formats.csv.quotes import Quotes
from mloop.formats.encodings import Encoding
from mloop.formats.options import Csv
from mloop.formats.rows import Dicts, RowRecords, tab_joined
from mloop.formats.text import TextReader, decimal, progress, text_table
from mloop.formats.text_output import content


def _parse(data: bytes | memoryview, layout: Layout) -> list[Column]:
    if len(layout.delimiter) > 1 or layout.escape:
        data = Quotes(bytes(data), layout).standard()
    # Arrow's own memory, which its threads can free while Python exits. It would drop a leading U+FEFF.
    copy = pa.BufferOutputStream()
    for piece in (b"\n", data, b"\n"):
        copy.write(piece)
    names = list(map(str, range(layout.width)))
    table = pyarrow.csv.read_csv(
        cast(Any, pa.BufferReader(copy.getvalue())),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 3, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter[0],
            quote_char=cast(Any, layout.quote.decode() or False),
            newlines_in_values=True,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, columns.BYTES), null_values=[]),
    )
    return [cast(Column, column.chunk(0)) for column in table.combine_chunks().columns]


class CsvRecords(RowRecords):
    used: frozenset[str] | None = None
    """The only fields that the mapper takes from a row."""

    def __init__(self, path: str, chunk: cutting.Chunk, header: Header, encoding: Encoding) -> None:
        super().__init__(path, chunk.offsets, chunk.rows, encoding)
        self.header = header
        self._misquoted = chunk.misquoted

    def _bad(self, problem: str, row: int) -> BadRecord:
        text, layout, hint = self.describe(row), self.header.layout, ""
        if text.startswith("#") and not layout.comment:
            hint = ". If it is a comment, use --input-option 'comment=#'"
        elif '\\"' in text and layout.is_standard:
            hint = ". If a backslash escapes quotes, as in Spark's files, use --input-option 'escape=\\'"
        elif '"' in text and layout.is_standard:
            hint = f". {cutting.UNQUOTED}"
        return BadRecord(f"{problem}: {keys.show(text)}{hint}", self, row)

    @property
    def names(self) -> list[str]:
        return self.header.names

    def fields(self) -> list[Column]:
        """Return the named columns as bytes."""
        names, kept, layout = self.header
        width = layout.width
        if len(self._misquoted) and (misquoted := np.isin(self.offsets, self._misquoted)).any():
            problem = 'the row has a quoted field that does not end at a closing quote (write " in one as "")'
            raise self._bad(problem, int(misquoted.argmax()))
        try:
            fields = _parse(content(self.rows), layout)
        except pa.ArrowInvalid:
            bounds, codes = columns.string_buffers(self.rows)
            widths = Quotes(codes.tobytes(), layout).widths(bounds)
            row = int((widths != width).argmax())
            if widths[row] == width:
                raise
            found = "1 field" if widths[row] == 1 else f"{widths[row]} fields"
            raise self._bad(f"the row has {found}, but the header has {width}", row) from None
        for number in sorted(set(range(width)).difference(kept)):
            if len(filled := np.flatnonzero(np.diff(columns.string_buffers(fields[number])[0]))):
                row = int(filled[0])
                problem = f"the first row, which is the header, has no name for column {number + 1}"
                if not any(names[:-1]):
                    raise TaskError(
                        f"{problem}, and {keys.show(names[-1])} alone looks like a title. Skip the lines "
                        "above the header with --input-option skip=LINES, or name the column",
                        place=self.place(row),
                    )
                raise self._bad(
                    f"{problem} of this row (if the header is lower down, use the option skip)", row
                )
        return [fields[number] for number in kept]

    def _texts(self) -> list[Column]:
        if self.encoding.is_utf8(content(self.rows)):
            return [field.view(columns.STR) for field in self.fields()]
        self.decoded()
        name, errors = self.encoding
        return [
            columns.from_frozen([value.decode(name, errors) for value in columns.to_python(field)])
            for field in self.fields()
        ]

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        every = dict(zip(self.header.names, self._texts(), strict=True))
        used = {name: text for name, text in every.items() if name in (self.used or ())} or every
        return self.offsets.tolist(), Dicts(list(used), map(columns.to_python, used.values()))

    def table(self) -> pa.RecordBatch:
        return text_table(self, dict(zip(self.header.names, self._texts(), strict=True)))

    def raw(self) -> Batch:
        return Batch(decimal(self.offsets), tab_joined(self.fields()))


class CsvReader(TextReader):
    cuts_at_any_line = False
    _used: frozenset[str] | None = None

    def __init__(self, encoding: Encoding, format: Csv | str) -> None:
        """A text for `format` is the delimiter of a file that MLoop has written."""
        super().__init__(encoding)
        self._format = format = (
            Csv(delimiter=format, header=True, quote='"') if isinstance(format, str) else format
        )
        quote = '"' if format.quote == "auto" else format.quote
        if format.escape and not quote:
            raise Refused("the csv option escape is for quotes, and does not apply with quote=none")
        if format.delimiter and format.delimiter in (quote, format.escape):
            raise Refused(f"{format.delimiter!r} cannot be both the delimiter and the quote or the escape")

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        reader = cast(CsvReader, super().prepared(files, uses))
        reader._used = uses.fields
        return reader

    def header(self, file: InputFile) -> Header | None:
        with self.open(file) as (stream, _):
            return read_header(stream, self._format, self.stream_encoding, file.path)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        if (header := self.header(span.file)) is None:
            return
        with self.open(span.file, checked=False) as (stream, stored):
            # A call of Arrow's parser costs as much as a few hundred rows, so chunks are larger than asked.
            for chunk in cutting.in_range(stream, span, 3 * chunk_size, header.layout):
                records = CsvRecords(span.file.path, chunk, header, self.stream_encoding)
                records.progress, records.used = progress(span, int(chunk.offsets[-1]), stored), self._used
                yield records
