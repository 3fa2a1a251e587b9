"""The start of a CSV file: its delimiter and the names of its columns."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple

from mloop.base import limits
from mloop.base.errors import Refused, TaskError
from mloop.core import keys
from mloop.formats.codecs import Concatenation
from mloop.formats.csv import cutting
from mloop.formats.csv.cutting import Layout
from mloop.formats.csv.quotes import Quotes
from mloop.formats.encodings import Encoding, misread

DELIMITERS = ",;\t|"

_SAMPLE_BYTES = 32 << 10
_SAMPLE_ROWS = 50
_EXCEL_HINT = re.compile(rb'("?)sep=([\t -~])\1(\r\n|\r|\n)', re.IGNORECASE)
_FIRST_ROW = re.compile(r'[\s,;|]*[\r\n]|((?:"[^"]*"|[^\r\n])*)')
_QUOTED = re.compile(r'(?<![^,;\t| ])"(?:[^"]|"")*+"')


class Header(NamedTuple):
    names: list[str]
    kept: list[int]
    """The position of each name. The other columns are the blank ones that spreadsheets leave."""
    layout: Layout


def check_delimiter(delimiter: str, option: str) -> str:
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise Refused(f"{option} cannot be {delimiter!r}: CSV needs one ASCII character, such as ; or \\t")
    return delimiter


def _widths(sample: str, delimiter: str) -> list[int]:
    widths: list[int] = []
    with suppress(csv.Error):
        for row in csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True):
            widths += [len(row)] if any(row) else []
            if len(widths) > _SAMPLE_ROWS:
                break
    return widths


def _delimiter(sample: str, path: str) -> str:
    """Return the delimiter in the header. If it has several, the first rows must decide."""
    first = next(match for match in _FIRST_ROW.finditer(sample) if match[1] is not None)
    sample, unquoted = sample[first.start() :], _QUOTED.sub("", first[1])
    found = [delimiter for delimiter in DELIMITERS if delimiter in unquoted]
    if len(found) == 1:
        return found[0]
    if not found:
        for delimiter in DELIMITERS:
            widths = _widths(sample, delimiter)[1:]
            if 2 * widths.count(1) < len(widths):
                raise TaskError(
                    f"the first line, {keys.show(first[1])}, is one field, but {delimiter!r} parts the lines "
                    "after it. Remove what stands above the header, or name the delimiter with --delimiter",
                    place=path,
                )
        return ","
    fitting = {d: widths.count(widths[0]) if (widths := _widths(sample, d)) else 0 for d in found}
    best, second = sorted(found, key=lambda delimiter: -fitting[delimiter])[:2]
    if fitting[best] == fitting[second] > 1:
        raise TaskError(
            f"either {best!r} or {second!r} may part the fields; choose with --delimiter", place=path
        )
    return best


def _fields(row: bytes, delimiter: str) -> list[bytes]:
    cuts = [-1, *Quotes(row, delimiter).delimiters().tolist(), len(row)]
    return [row[start + 1 : end] for start, end in pairwise(cuts)]


def _name(field: str) -> str:
    field = field.strip()
    return field[1:-1].replace('""', '"') if len(field) > 1 and field[0] == field[-1] == '"' else field


def _parse(line: bytes, offset: int, delimiter: str, encoding: Encoding, path: str) -> Header:
    row, place = line.rstrip(b"\r\n"), f"{path}, byte {offset}"
    try:
        text = row.decode(*encoding)
    except UnicodeDecodeError as error:
        raise TaskError(encoding.explain(error, offset + error.start), place=path) from None
    if "\0" in text:
        raise TaskError(
            "the header has NUL bytes. If the file is UTF-16, use --encoding utf-16-le", place=place
        )
    # As in "name, city". The rows are then written that way too.
    fields = _fields(row, delimiter + " ")
    if len(fields) > 1 and all(field.startswith(b" ") for field in fields[1:]):
        delimiter += " "
    if (quotes := Quotes(row, delimiter)).end_inside or len(quotes.misplaced):
        raise TaskError(
            f"the header has a quoted name that does not end at a quote: {keys.show(text)}", place=place
        )
    fields = _fields(row, delimiter)
    layout = Layout(delimiter, len(fields), offset + len(line))
    kept = [number for number, field in enumerate(fields) if field.strip()] or [0]
    # As pandas writes its index.
    if kept[0] == 1:
        kept.insert(0, 0)
    names = [_name(fields[number].decode(*encoding)) for number in kept]
    if len(names) > limits.COLUMNS:
        raise TaskError(f"the header has more than the limit of {limits.COLUMNS:,} columns", place=place)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TaskError(
            f"the header {keys.show(text)} has {count} columns named {name!r}. The first row must give each "
            "column a name of its own",
            place=place,
        )
    return Header(names, kept, layout)


def read_header(
    stream: io.BufferedReader, delimiter: str | None, encoding: Encoding, path: str
) -> Header | None:
    """Read the first row that is not blank, if there is one."""
    sample = stream.read(_SAMPLE_BYTES)
    if cause := misread(sample):
        raise TaskError(cause, place=path)
    position = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    if hint := _EXCEL_HINT.match(sample, position):
        delimiter, position = delimiter or hint[2].decode(), hint.end()
    if delimiter is None:
        if b"\0" in sample[:8]:
            delimiter = ","  # Decoding the header will say what is wrong.
        else:
            delimiter = _delimiter(sample[position:].decode(encoding.name, "replace"), path)
    stream = io.BufferedReader(Concatenation(chain([sample[position:]], iter(stream.read1, b""))))
    layout = Layout(delimiter + " ", 0, position)
    for chunk in cutting.following(stream, position, False, None, 1, layout, path):
        return _parse(chunk.rows[0].as_py(), int(chunk.offsets[0]), delimiter, encoding, path)
    return None
