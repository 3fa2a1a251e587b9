"""Records and groups as compiled code takes them: a form, and the memory that it describes."""

import codecs
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.compiler import ragged, temporal
from mloop.core import columns, decimals
from mloop.core.batch import Groups
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, Records
from mloop.formats.encodings import Encoding
from mloop.formats.text import TextRecords
from mloop.native.machine import Block

if TYPE_CHECKING:
    from mloop.formats.csv.reader import CsvRecords

_NUMBERS = {columns.INT: "int", columns.FLOAT: "float", columns.BOOL: "bool"}
_TEXTS = {columns.STR: "str", columns.BYTES: "bytes"}
_READABLE = (*_NUMBERS, *_TEXTS, columns.NONE, pa.float32(), pa.string(), pa.binary(), pa.date32())


class Form(NamedTuple):
    """How one argument is stored. `loading` has a function for each kind."""

    kind: str
    slot: int = 0
    """Where its addresses start in the feed."""
    parts: tuple["Form", ...] = ()
    detail: Any = None


class Unfit(Exception):
    """Compiled code cannot take these records, for the reason given."""


def _is_readable(kind: Any) -> bool:
    """Say whether a table's column is worth converting for compiled code."""
    if isinstance(kind, pa.StructType):
        return all(_is_readable(field.type) for field in kind)
    if isinstance(kind, pa.DictionaryType | pa.ListType | pa.LargeListType):
        return _is_readable(kind.value_type)
    if isinstance(kind, pa.TimestampType | pa.DurationType):
        return kind.unit != "ns" and getattr(kind, "tz", None) in (None, "UTC")
    return kind in _READABLE or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def _is_ready(array: Column) -> bool:
    """Say whether a table's column needs no converting. Loading checks the range of dates and decimals."""
    kind = array.type
    if isinstance(kind, pa.Decimal128Type):
        return not array.null_count and 0 <= kind.scale <= decimals.DIGITS
    return not array.null_count and (kind in _NUMBERS or kind in temporal.BY_ARROW)


def _is_ascii(data: Any) -> bool:
    return int(np.frombuffer(data, np.uint8).max(initial=0)) < 128


def _require_utf8(column: Column) -> None:
    """Nothing checks the texts of a Parquet file, which may reach any later stage as they are."""
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        raise Unfit("text that is not UTF-8") from None


def _kinds(value: object) -> list[str]:
    """Return the names of a value's class and of its bases."""
    return [kind.__name__ for kind in type(value).__mro__]


class Feed:
    """The two arguments of consecutive calls."""

    forms: tuple[Form, Form]

    def __init__(self, spare: list[Block]) -> None:
        """`spare` is memory that the last feed used, and that is still in the processor's cache."""
        self.slots: list[int] = []
        self._spare, self._taken = spare, 0
        self._arrays: list[Any] = []

    def _copy(self, data: Any) -> Block:
        """Compiled code reads past the end of a string, so it gets a copy that has padding."""
        given = np.frombuffer(data, np.uint8)
        if self._taken == len(self._spare):
            self._spare.append(Block(0))
        if len(self._spare[self._taken].bytes) < len(given):
            self._spare[self._taken] = Block(len(given) * 5 // 4)
        block = self._spare[self._taken]
        block.bytes[: len(given)] = given
        self._taken += 1
        return block

    def _form(self, kind: str, *arrays: Any, parts: tuple[Form, ...] = (), detail: Any = None) -> Form:
        slot = len(self.slots)
        kept = [each if isinstance(each, int) else np.ascontiguousarray(each) for each in arrays]
        self._arrays += kept
        self.slots += [each if isinstance(each, int) else each.ctypes.data for each in kept]
        return Form(kind, slot, parts, detail)

    def numbers(self, given: Rows) -> Form:
        return self._form("int", np.ascontiguousarray(given, np.int64))

    def text(self, kind: str, offsets: Rows, data: Any, encoding: Encoding | None = None) -> Form:
        """With an `encoding`, the data is not yet known to be UTF-8."""
        is_ascii = _is_ascii(data)
        if encoding and not (encoding.name == "utf-8" if is_ascii else encoding.is_utf8(data)):
            raise Unfit("text that is not UTF-8")
        return self._form(kind, offsets, self._copy(data).address, int(is_ascii))

    def lines(self, records: TextRecords) -> Form:
        bounds = records.bounds
        if not records.offset and records.data.startswith(codecs.BOM_UTF8):
            bounds = np.concatenate([[len(codecs.BOM_UTF8)], bounds[1:]])
        return self.text("line", bounds, records.data, records.encoding)

    def column(self, column: Column) -> Form:
        if column.type == columns.NONE:
            return Form("none")
        if kind := _NUMBERS.get(column.type):
            return self._form(kind, column.to_numpy(zero_copy_only=False))
        if kind := _TEXTS.get(column.type):
            offsets, data = columns.string_buffers(column)
            if kind == "str" and not _is_ascii(data):
                _require_utf8(column)
            return self.text(kind, offsets, data)
        if layout := temporal.BY_ARROW.get(column.type):
            counts = column.view(pa.int32() if layout.kind is temporal.DATE else columns.INT)
            return self._form("temporal", counts.to_numpy(), detail=layout)
        if pa.types.is_decimal(column.type):
            scales = np.full(len(column), decimals.scale_of(column), np.uint8)
            return self._form("decimal", decimals.halves(column), scales)
        if columns.is_tuple(column) or columns.is_dict(column):
            parts = tuple(map(self.column, columns.fields(column)))
            return (
                Form("tuple", 0, parts)
                if columns.is_tuple(column)
                else self.named(columns.names(column), parts)
            )
        if columns.is_list(column):
            offsets, items = columns.list_parts(column)
            return self._form("list", offsets, parts=(self.column(items),))
        if found := ragged.tables(column):
            return Form("table", 0, (self.column(found[1]),), found[0])
        if columns.is_mixed(column):
            return self._mixed(column)
        return Form(
            "other", detail="a pickled value" if column.type == columns.PICKLED else f"a {column.type}"
        )

    def _mixed(self, column: Column) -> Form:
        """Its parts are in one order, and all decimals are one, so that the same code serves every batch."""
        labels, *variants = columns.fields(column)
        codes = labels.to_numpy()
        names = ["decimal" if pa.types.is_decimal(part.type) else str(part.type) for part in variants]
        order = sorted(set(names))

        def part(name: str) -> Form:
            first, *others = (code for code, own in enumerate(names) if own == name)
            if not others:
                return self.column(variants[first])
            halves = decimals.halves(variants[first]).copy()
            for code in others:
                np.copyto(halves, decimals.halves(variants[code]), where=(codes == code)[:, None])
            scales = np.array([getattr(part.type, "scale", 0) for part in variants], np.uint8)
            return self._form("decimal", halves, scales.take(codes))

        if len(parts := tuple(map(part, order))) == 1:
            return parts[0]
        return self._form("mixed", np.array(list(map(order.index, names)), np.uint8).take(codes), parts=parts)

    def named(self, names: list[str], parts: tuple[Form, ...]) -> Form:
        return Form("dict", 0, parts, tuple(names))

    def groups(self, groups: Groups) -> None:
        values = self.column(groups.values)
        self.forms = self.column(groups.keys), self._form("group", groups.offsets, parts=(values,))

    def records(self, given: Records) -> None:
        # Classes are known by name, since importing every format takes as long as compiling a function.
        records: Any = given
        kind, inner = _kinds(records), _kinds(getattr(records, "inner", None))
        if kind[0] == "TextRecords":
            self.forms = self.numbers(records.offsets), self.lines(records)
        elif kind[0] == "KeyValueRecords":
            line = self.lines(records)
            self.forms = Form("side", 0, (line,), 0), Form("side", 0, (line,), 2)
        elif kind[0] == "JsonRecords":
            line = self.text("line", *columns.string_buffers(records.rows), records.encoding)
            self.forms = self.numbers(records.offsets), Form("json", 0, (line,))
        elif kind[0] == "CsvRecords":
            self.forms = self.numbers(records.offsets), self._csv(records)
        elif kind[0] == "FolderRecords" and inner[0] == "CsvRecords":
            self.forms = self.numbers(records.inner.offsets), self._parsed(records)
        elif "ParquetRecords" in kind:
            self.forms = self.numbers(records.numbers), self._table(records.table())
        elif kind[0] == "FolderRecords" and "ParquetRecords" in inner:
            self.forms = self.numbers(records.inner.numbers), self._table(records.table())
        elif "PairRecords" in kind or "DecodedRecords" in kind:
            try:
                batch = records.batch()
            except BadRecord:
                raise Unfit("a bad record") from None
            values = columns.unwrapped(batch.values) if kind[0] == "TableRecords" else batch.values
            self.forms = self.column(batch.keys), self.column(values)
        else:
            raise Unfit("this input format")

    def _parsed(self, records: Records) -> Form:
        """For rows that only their own reader can cut into fields."""
        try:
            return self._table(records.table())
        except BadRecord:
            raise Unfit("a bad record") from None

    def _csv(self, records: "CsvRecords") -> Form:
        names, kept, layout = records.header
        if not layout.is_standard or len(layout.delimiter.encode()) > 1 or len(kept) != layout.width:
            return self._parsed(records)
        if len(records._misquoted):
            raise Unfit("a bad record")
        line = self.text("line", *columns.string_buffers(records.rows), records.encoding)
        return Form("csv", 0, (line,), (tuple(names), ord(layout.delimiter)))

    def _table(self, table: pa.RecordBatch) -> Form:
        from mloop.formats.arrow_rows import UNFIT

        def form(array: Column) -> Form:
            with suppress(Unfit, *UNFIT):  # The interpreter reports it, if the value is used.
                if _is_ready(array):
                    return self.column(array)
                if _is_readable(array.type):
                    return self.column(columns.from_arrow(array))
            return Form("other", detail=f"a {array.type}")

        return self.named(table.schema.names, tuple(map(form, table.columns)))
