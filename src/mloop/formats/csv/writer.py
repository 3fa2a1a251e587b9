"""CSV output: a header, and then a row for each record, quoted only where it must be."""

import codecs
import copy
from collections.abc import Iterator
from enum import Enum
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from mloop.core import columns
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import BYTES, Column
from mloop.core.records import InputFile, Range
from mloop.formats.csv.dialect import Layout
from mloop.formats.csv.doubts import are_names
from mloop.formats.csv.header import DELIMITERS, check_delimiter
from mloop.formats.csv.reader import CsvReader, CsvRecords
from mloop.formats.encodings import Encoding
from mloop.formats.rows import consist_of, replace
from mloop.formats.table_output import TableWriter, Types
from mloop.formats.table_rows import Cells, as_given
from mloop.formats.text_output import (
    by_variant,
    choose,
    content,
    join,
    objects_to_text,
    python_values,
    to_text,
)

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?$"


def _field(cell: Any) -> Any:
    if isinstance(cell, Enum):
        return _field(cell.value)
    return list(cell) if isinstance(cell, tuple) else cell


def _as_text(cells: Cells) -> Column:
    cells = columns.from_python(cells) if isinstance(cells, list) else columns.unwrapped(cells)
    if columns.is_mixed(cells):
        return by_variant(cells, _as_text)
    if columns.is_atom(cells):
        return to_text(cells)
    return objects_to_text(list(map(_field, python_values(cells))))


def _defused(texts: Column) -> Column:
    """Put an apostrophe before whatever a spreadsheet would take for a formula. A signed number is none."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    return choose(is_formula, join(b"'", texts), texts)


def _in_quotes(field: Column) -> Column:
    return join(b'"', replace(field, b'"', b'""'), b'"')


def _quoted(field: Column, delimiters: str) -> Column:
    data = bytes(content(field))
    if not (present := [code for code in (delimiters + '"\r\n').encode() if code in data]):
        return field
    pattern = "[" + "".join(f"\\x{code:02x}" for code in present) + "]"
    return choose(pc.match_substring_regex(field, pattern), _in_quotes(field), field)


class CsvWriter(TableWriter):
    suffix = ".csv"
    has_types = False

    def __init__(
        self,
        codec: str | None = None,
        separator: str = ",",
        schema: pa.Schema | None = None,
        *,
        header: bool = True,
        spreadsheet: bool = False,
    ) -> None:
        super().__init__(codec, schema)
        self._separator = check_delimiter(separator, "--separator")
        self._has_header, self._spreadsheet = header, spreadsheet
        self._reader = CsvReader(Encoding(), separator)

    def array(self, cells: Cells, like: pa.DataType | None) -> Column:
        return _defused(_as_text(cells)) if self._spreadsheet else _as_text(cells)

    def declared(self, cells: Cells, field: "pa.Field[Any]") -> Column:
        return self.array(as_given(super().declared(cells, field)), None)

    def write(self, batches: Iterator[Batch], path: str) -> None:
        # Only by its header can `finish` line up a part's columns with the others'. It then drops that.
        headed = copy.copy(self)
        headed._has_header |= self.schema is None
        TableWriter.write(headed, batches, path)

    def must_rewrite(self, own: Types, types: Types) -> bool:
        return not self._has_header or super().must_rewrite(own, types)

    def _header(self, names: list[str]) -> bytes:
        def quoted(name: str) -> str:
            # Whatever a reader might take for a delimiter, a byte order mark, padding, data or no name.
            special = set(name) & set(DELIMITERS + self._separator + '"\r\n\ufeff')
            is_plain = not special and name == name.strip() and name[:1] not in "#" and are_names([name])
            return name if is_plain else '"' + name.replace('"', '""') + '"'

        if self._spreadsheet:
            names = [name.decode() for name in columns.to_python(_defused(pa.array(names, BYTES)))]
        return (self._separator.join(map(quoted, names)) + "\n").encode()

    def _rows(self, table: pa.RecordBatch) -> Column:
        separator = self._separator
        # In a single column, nothing else shows a reader which delimiter is meant. A spreadsheet may
        # have its own.
        delimiters = separator if table.num_columns > 1 and not self._spreadsheet else separator + DELIMITERS
        first, *rest = (
            _quoted(column.fill_null(pa.scalar(b"", BYTES)), delimiters) for column in table.columns
        )
        rows = join(join(first, *rest, between=separator.encode()), b"\n")
        # Readers pass over a blank row, but not one with quotes.
        if (blank := consist_of(rows, Layout(separator, table.num_columns, 0).blanks)).any():
            first = choose(blank, _in_quotes(first), first)
            rows = join(join(first, *rest, between=separator.encode()), b"\n")
        return rows

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        if self._spreadsheet:
            file.write(codecs.BOM_UTF8)
        if schema.names and self._has_header:
            file.write(self._header(schema.names))
        for table in tables:
            file.write(content(self._rows(table)))

    def read_types(self, part: InputFile) -> Types:
        header = self._reader.header(part)
        return dict.fromkeys(header.names, BYTES) if header else {}

    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]:
        for chunk in self._reader.read(Range(part, 0, None, part.size), BATCH_BYTES):
            records = cast(CsvRecords, chunk)
            yield pa.RecordBatch.from_arrays(records.fields(), records.header.names)
