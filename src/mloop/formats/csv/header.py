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
from mloop.formats import lines
from mloop.formats.codecs import reading
from mloop.formats.csv import cutting, doubts
from mloop.formats.csv.dialect import Layout
from mloop.formats.csv.quotes import Quotes
from mloop.formats.encodings import Encoding
from mloop.formats.options import Csv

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
                    f"the first line, {keys.show(first[1])}, is one field, but {delimiter!r} divides the "
                    "lines after it. Skip the lines above the header with --input-option skip=LINES or "
                    "comment=TEXT, or name the delimiter with --delimiter",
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


def _fields(row: bytes, layout: Layout) -> list[bytes]:
    cuts = [-1, *Quotes(row, layout).delimiters().tolist(), len(row)]
    return [row[start + 1 : end] for start, end in pairwise(cuts)]


def _name(field: str, layout: Layout) -> str:
    field, quote, escape = field.strip(), layout.quote.decode(), re.escape(layout.escape.decode())
    if len(field) < 2 or not field[0] == field[-1] == quote:
        return field
    quote = re.escape(quote)
    pairs = f"{quote}({quote})" + (f"|{escape}({quote}|{escape})" if escape else "")
    return re.sub(pairs, lambda pair: pair[0][1], field[1:-1])


def _texts(row: bytes, layout: Layout, encoding: Encoding) -> list[str]:
    return [field.decode(encoding.name, "replace").strip() for field in _fields(row.rstrip(b"\r\n"), layout)]


def _check_is_header(row: bytes, after: bytes, layout: Layout, encoding: Encoding, place: str) -> None:
    """`after` is some of the text that follows."""
    first = _texts(row, layout, encoding)
    if doubts.are_names(first):
        return
    bounds = Quotes(after, layout).outside(lines.bounds(after))[: _SAMPLE_ROWS + 1].tolist()
    rows = (after[start:end] for start, end in pairwise(bounds))
    below = [
        fields
        for other in rows
        if not (layout.comment and other.startswith(layout.comment))
        and any(fields := _texts(other, layout, encoding))
    ]
    shown = keys.show(row.decode(encoding.name, "replace"))
    if not layout.comment and doubts.is_comment(first, below):
        raise TaskError(
            f"the first line, {shown}, looks like a comment. If it is one, use --input-option 'comment=#', "
            "and if it is the header, --input-option header=true",
            place=place,
        )
    if (value := doubts.value_in(first, below)) is not None:
        raise TaskError(
            f"the first row, {shown}, looks like data and not like a header, since it has the value {value}. "
            "Name the columns with --input-option header=a,b,c, or number them with header=false. If the row "
            "is the header, use header=true",
            place=place,
        )


def _named(row: bytes, layout: Layout, encoding: Encoding, offset: int, path: str) -> Header:
    place = f"{path}, byte {offset}"
    try:
        text = row.decode(*encoding)
    except UnicodeDecodeError as error:
        raise TaskError(encoding.explain(error, offset + error.start), place=path) from None
    if (quotes := Quotes(row, layout)).end_inside or len(quotes.misplaced):
        raise TaskError(
            f"the header has a quoted name that does not end at a quote: {keys.show(text)}. "
            + cutting.UNQUOTED,
            place=place,
        )
    fields = _fields(row, layout)
    kept = [number for number, field in enumerate(fields) if field.strip()] or [0]
    # As pandas writes its index.
    if kept[0] == 1:
        kept.insert(0, 0)
    names = [_name(fields[number].decode(*encoding), layout) for number in kept]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TaskError(
            f"the header {keys.show(text)} has {count} columns named {name!r}. The first row must give each "
            "column a name of its own, or else --input-option header=a,b,c must",
            place=place,
        )
    return Header(names, kept, layout)


def _header(line: bytes, after: bytes, layout: Layout, format: Csv, encoding: Encoding, path: str) -> Header:
    """`line` is the first row, which is at the layout's start."""
    row, offset = line.rstrip(b"\r\n"), layout.start
    place = f"{path}, byte {offset}"
    if b"\0" in row:
        raise TaskError(
            "the first row has NUL bytes. If the file is UTF-16, use --encoding utf-16-le", place=place
        )
    # As in "name, city". The other rows are then written that way too.
    fields = _fields(row, layout)
    if len(fields) < 2 or not all(field.startswith(b" ") for field in fields[1:]):
        fields = _fields(row, layout := layout._replace(delimiter=layout.delimiter[0]))
    if sum(bool(field.strip()) for field in fields) > limits.COLUMNS:
        raise TaskError(f"the header has more than the limit of {limits.COLUMNS:,} columns", place=place)
    layout = layout._replace(width=len(fields))
    below = layout._replace(start=offset + len(line))
    if format.header is None:
        _check_is_header(row, after, layout, encoding, place)
    if format.header is None or format.header is True:
        return _named(row, below, encoding, offset, path)
    names = list(format.header or (f"column_{number + 1}" for number in range(len(fields))))
    if len(names) != len(fields):
        raise TaskError(
            f"the option header has {len(names)} names, but the first row has {len(fields)} fields",
            place=place,
        )
    is_header = [_name(text, layout) for text in _texts(row, layout, encoding)] == names
    return Header(names, list(range(len(names))), below if is_header else layout)


def _preamble(stream: io.BufferedReader, skip: int, comment: bytes, path: str) -> tuple[int, bytes]:
    """Read the lines that are to be passed over, and one more. Return where that is, and the line."""
    position = len(stream.read(3)) if stream.peek(3).startswith(codecs.BOM_UTF8) else 0
    for number, (position, line) in enumerate(lines.following(stream, position, None, 1, path)):  # noqa: B020
        if number >= skip and not (comment and (line.startswith(comment) or not line.strip())):
            return position, line
    return position, b""


def read_header(stream: io.BufferedReader, format: Csv, encoding: Encoding, path: str) -> Header | None:
    """Read the first row that is not blank, if there is one."""
    comment = (format.comment or "").encode(encoding.name)
    position, sample = _preamble(stream, format.skip, comment, path)
    sample += stream.read(_SAMPLE_BYTES)
    delimiter = format.delimiter
    if hint := _EXCEL_HINT.match(sample):
        delimiter, position, sample = (
            delimiter or hint[2].decode(),
            position + hint.end(),
            sample[hint.end() :],
        )
    quote = '"' if format.quote == "auto" else format.quote or ""
    if delimiter is None:
        # With NUL bytes, the header's own check will say what is wrong.
        text = "" if b"\0" in sample[:8] else sample.decode(encoding.name, "replace")
        if format.comment:
            text = re.sub(rf"(?<![^\r\n]){re.escape(format.comment)}[^\r\n]*", "", text)
        if quote != '"':
            text = text.translate({ord('"'): "_"} | ({ord(quote): '"'} if quote else {}))
        delimiter = _delimiter(text, path)
    escape = "" if format.escape == quote else format.escape or ""
    doubts_quotes = format.quote == "auto" and delimiter in "\t|"
    layout = Layout(delimiter + " ", 0, position, quote.encode(), escape.encode(), comment, doubts_quotes)
    stream = reading(chain([sample], iter(stream.read1, b"")))
    for chunk in cutting.following(stream, position, False, None, 1, layout, path, Counter()):
        line, offset = chunk.rows[0].as_py(), int(chunk.offsets[0])
        after = sample[offset + len(line) - position :]
        return _header(line, after, layout._replace(start=offset), format, encoding, path)
    return None
