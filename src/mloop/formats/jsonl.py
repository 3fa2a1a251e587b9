"""The `jsonl` input format: a record is a line's parsed value, and its key is the line's byte offset."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast

import msgspec
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import BadRecord, InputFile, Range, Records
from mloop.formats import lines
from mloop.formats.rows import RowRecords, consist_of
from mloop.formats.text import TextReader, TextRecords, decimal

_HEAD_BYTES = 32 << 10
_INVALID = (ValueError, RecursionError, msgspec.DecodeError)
_NO_COLUMN = (pa.ArrowException, OverflowError, UnicodeError)

# Several times quicker than `json`, and with the same values, big integers included. It refuses a few things
# that `json` reads, such as NaN, so `json` has the last word.
_parse_quickly = msgspec.json.Decoder().decode


def _explain(error: Exception, line: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return f"the line's JSON cannot be read: {error}"
    hint = ""
    if "\0" in line:
        hint = ". If the file is UTF-16, say so with --encoding utf-16-le"
    elif line.strip() in ("[", "{") or line.rstrip().endswith(","):
        hint = ". JSONL has one whole value on each line; `jq -c '.[]'` converts a JSON array"
    reason = error.msg.removesuffix(" at")
    return f"the line is not valid JSON ({reason} at column {error.pos + 1}): {keys.show(line)}{hint}"


def _as_rows(values: Sequence[Any]) -> list[dict[str, Any]]:
    return [value if type(value) is dict else {} if value is None else {"value": value} for value in values]


class JsonRecords(RowRecords):
    def __init__(self, text: TextRecords, head: Callable[[], list[Any]]) -> None:
        """`head` returns the file's first values."""
        offsets, bounds = text.offsets, text.bounds
        if not text.offset and text.data.startswith(codecs.BOM_UTF8):
            bounds = bounds.copy()
            bounds[0] = len(codecs.BOM_UTF8)
        rows = columns.from_buffers(columns.BYTES, bounds, text.data)
        if (blank := consist_of(rows, " \t\r\n")).any():
            offsets, rows = offsets[~blank], rows.filter(~blank)
        super().__init__(text.path, offsets, rows, text.encoding)
        self.progress, self.origin = text.progress, text.origin
        self._head = head

    def values(self) -> list[Any]:
        if self.encoding.name == "utf-8":
            with suppress(*_INVALID):
                return list(map(_parse_quickly, columns.to_python(self.rows)))
        found: list[Any] = []
        for line in self.decoded():
            line = line.rstrip("\r\n")
            try:
                found.append(json.loads(line))
            except _INVALID as error:
                raise BadRecord(_explain(error, line), self, len(found)) from None
        return found

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.offsets.tolist(), self.values()

    def table(self) -> pa.RecordBatch:
        # With the file's first rows, a batch has their columns and types even where it has only nulls.
        head = _as_rows(self._head())
        rows = head + _as_rows(self.values())
        with suppress(*_NO_COLUMN):
            if (struct := cast(pa.StructArray, pa.array(rows))).type.num_fields:
                return pa.RecordBatch.from_struct_array(struct).slice(len(head))
        names = list(dict.fromkeys(name for row in rows for name in row)) or ["value"]
        return pa.RecordBatch.from_arrays([self._column(name, rows[len(head) :]) for name in names], names)

    def _column(self, name: str, rows: list[dict[str, Any]]) -> Column:
        try:
            return cast(Column, pa.array([row.get(name) for row in rows]))
        except _NO_COLUMN as error:
            message = (
                f"the values of {name!r} do not fit one Arrow column ({error}); map records, not batches"
            )
            raise BadRecord(message, self, None) from None

    def raw(self) -> Batch:
        trimmed = pc.ascii_rtrim(cast(Any, self.rows.view(columns.STR)), "\r\n")
        return Batch(decimal(self.offsets), trimmed.view(columns.BYTES))


class JsonlReader(TextReader):
    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        head = cache(partial(self._head, span.file))
        # Names make up much of each line, so it takes more bytes to fill a batch with records.
        for text in super().read(span, 2 * chunk_size):
            if records := JsonRecords(cast(TextRecords, text), head):
                yield records

    def _head(self, file: InputFile) -> list[Any]:
        with self.open(file) as (stream, _):
            data = lines.with_line_feeds(stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8))
        values = []
        for line in data.split(b"\n"):
            # A bad line is reported when its turn comes. The last may be cut short.
            with suppress(*_INVALID):
                values.append(_parse_quickly(line.decode(*self.stream_encoding)))
        return values
