"""CSV output: a header, and then a row for each record, quoted only where it must be."""

from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from mloop.core import columns
from mloop.core.batch import BATCH_BYTES
from mloop.core.columns import BYTES, Column
from mloop.core.records import InputFile, Range
from mloop.formats.csv.cutting import Layout
from mloop.formats.csv.header import DELIMITERS, check_delimiter
from mloop.formats.csv.reader import CsvReader, CsvRecords
from mloop.formats.encodings import Encoding
from mloop.formats.rows import consist_of, replace
from mloop.formats.table_output import TableWriter, Types
from mloop.formats.text_output import choose, content, join, objects_to_text, to_text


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

    def __init__(self, codec: str | None = None, separator: str = ",") -> None:
        super().__init__(codec)
        self._separator = check_delimiter(separator, "--separator")
        self._reader = CsvReader(Encoding(), separator)

    def array(self, cells: "Column | list[Any]") -> Column:
        if not isinstance(cells, list):
            return to_text(cells)
        if columns.ATOMS.issuperset(map(type, cells)):
            return to_text(columns.from_frozen(cells))
        return objects_to_text([list(cell) if isinstance(cell, tuple) else cell for cell in cells])

    def _header(self, names: list[str]) -> bytes:
        def quoted(name: str) -> str:
            # Whatever a reader might take for a delimiter, a byte order mark, padding or no name.
            special = set(name) & set(DELIMITERS + self._separator + '"\r\n\ufeff')
            return (
                '"' + name.replace('"', '""') + '"' if special or not name or name != name.strip() else name
            )

        return (self._separator.join(map(quoted, names)) + "\n").encode()

    def _rows(self, table: pa.RecordBatch) -> Column:
        separator = self._separator
        # In a single column, nothing else shows a reader which delimiter is meant.
        delimiters = separator if table.num_columns > 1 else separator + DELIMITERS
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
        if schema.names:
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
