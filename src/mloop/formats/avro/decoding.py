"""Blocks of records as Arrow columns, in native code. Whatever is unusual is left to fastavro."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.core import columns, decimals, gathering
from mloop.formats.arrow_rows import UNFIT
from mloop.formats.avro.schemas import to_arrow
from mloop.native.machine import Block, Context, FellBack, load
from mloop.native.primitives import below, fall_back, i64, shift_right, u8
from mloop.native.routines import native

_LONG, _WORD, _BYTES, _DECIMAL, _RECORD, _LIST, _ITEM = range(7)
# The words of a field's step in the plan. Its three buffers have a cell for each value so far.
_KIND, _SIZE, _NULL, _NEXT, _LOWS, _HIGHS, _FLAGS, _COUNT, _STEP = range(0, 72, 8)
_CELL_BYTES = 17
_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}
_COUNTS = ("date", "timestamp-millis", "timestamp-micros", "local-timestamp-millis", "local-timestamp-micros")


class Field(NamedTuple):
    kind: int
    size: int
    """Its bytes, or -1 if the data says."""
    null: int
    """The branch of its union that is null, or -1 without a union."""
    name: str
    type: Any
    symbols: Sequence[str] | None = None
    parts: Sequence["Field"] = ()
    """A record's fields. A list has one `_ITEM`, whose part is the items. A map is a list of records."""


class _Unusual(Exception):
    pass


def _field(name: str, schema: Any, named: dict[str, Field], is_column: bool = False) -> Field:
    """`named` gathers the types whose definitions have ended, so a type that contains itself is unusual."""
    if isinstance(schema, list):
        if len(schema) != 2 or "null" not in schema:
            raise _Unusual
        null = schema.index("null")
        return _field(name, schema[1 - null], named, is_column)._replace(null=null)
    if isinstance(schema, str) and schema in named:
        return named[schema]._replace(name=name)
    schema = schema if isinstance(schema, dict) else {"type": schema}
    base, logical = schema["type"], schema.get("logicalType")
    if not logical and (base == "array" or (base == "map" and is_column)):
        item = _field("value", schema["items" if base == "array" else "values"], named)
        kind: Any = pa.list_(item.type) if base == "array" else pa.map_(pa.string(), item.type)
        if base == "map":
            item = _record("entry", [_field("key", "string", named), item])
        return Field(_LIST, 0, -1, name, kind, parts=[Field(_ITEM, 0, -1, name, None, parts=[item])])
    if base == "record" and not logical and schema["fields"]:
        found = _record(name, [_field(part["name"], part["type"], named) for part in schema["fields"]])
    else:
        symbols = schema["symbols"] if base == "enum" else None
        found = Field(*_stored(schema, base, logical), -1, name, to_arrow(schema, {}), symbols)
    if "name" in schema:
        named[schema["name"]] = found
    return found


def _record(name: str, parts: list[Field]) -> Field:
    return Field(_RECORD, 0, -1, name, pa.struct([(part.name, part.type) for part in parts]), parts=parts)


def _stored(schema: dict[str, Any], base: Any, logical: Any) -> tuple[int, int]:
    """Return the kind and the size of a single value."""
    if base in ("int", "long", "enum") and logical in (None, *_COUNTS):
        return _LONG, 0
    if base in ("bytes", "fixed") and logical == "decimal" and schema["precision"] <= 38:
        return _DECIMAL, schema["size"] if base == "fixed" else -1
    if base in ("bytes", "string") and not logical:
        return _BYTES, -1
    if isinstance(base, str) and base in _WIDTHS and not logical:
        return _WORD, _WIDTHS[base]
    raise _Unusual


def native_fields(schema: Any) -> list[Field] | None:
    """Return the fields of a schema that `decoded` can read."""
    if not isinstance(schema, dict) or schema["type"] != "record":
        return None
    named: dict[str, Field] = {}
    try:
        return [_field(field["name"], field["type"], named, is_column=True) for field in schema["fields"]]
    except _Unusual:
        return None


@native
def _long(at: int) -> tuple[int, int]:
    """Return the number, and where it ends. It may read a few bytes of padding."""
    bits, shift = u8[at] & 127, 7
    while u8[at] > 127:
        at += 1
        if shift == 63 and u8[at] > 1:
            fall_back()
        bits |= (u8[at] & 127) << shift
        shift += 7
    return shift_right(bits, 1) ^ -(bits & 1), at + 1


@native
def _decode(data: int, at: int, end: int, rows: int, plan: int, room: int) -> None:
    """Decode one block. A cell is two words and a flag, and a field has `room` for so many."""
    for _ in range(rows):
        following = plan
        while following != 0:
            step = following
            kind, size, null = i64[step + _KIND], i64[step + _SIZE], i64[step + _NULL]
            following, row = i64[step + _NEXT], i64[step + _COUNT]
            if kind == _ITEM:
                # Its count is that of the items that are left of their run. An empty run ends the list.
                if row == 0:
                    row, at = _long(at)
                    if row < 0:
                        size, at = _long(at)
                        row = -row
                    if at > end or not below(row, room):
                        fall_back()
                    i64[i64[step - _STEP + _LOWS] + 8 * i64[step - _STEP + _COUNT] - 8] += row
                if row > 0:
                    i64[step + _COUNT], following = row - 1, step + _STEP
                continue
            if row == room:
                fall_back()
            i64[step + _COUNT] = row + 1
            if null >= 0:
                branch, at = _long(at)
                if at > end or not below(branch, 2):
                    fall_back()
                if branch == null:
                    continue
            low, high = 0, 0
            if kind == _LONG:
                low, at = _long(at)
            elif size < 0:
                size, at = _long(at)
            if size < 0 or size > end - at or (kind == _DECIMAL and size > 16):
                fall_back()
            if kind == _BYTES:
                low, high = at - data, at - data + size
            elif kind == _WORD:
                low = i64[at]
            elif kind == _DECIMAL:
                low = high = -1 if size > 0 and u8[at] > 127 else 0
                for place in range(at, at + size):
                    low, high = low << 8 | u8[place], high << 8 | shift_right(low, 56)
            elif kind != _LONG:
                following = step + _STEP
            at += size
            i64[i64[step + _LOWS] + 8 * row] = low
            i64[i64[step + _HIGHS] + 8 * row] = high
            u8[i64[step + _FLAGS] + row] = 1
    if at != end:
        fall_back()


def _width(fields: Sequence[Field]) -> int:
    return sum(1 + _width(field.parts) for field in fields)


def _steps(fields: Sequence[Field], at: int, after: int, in_list: bool) -> Iterator[tuple[Field, int, bool]]:
    """Yield the steps from the address `at` on, each with the one that follows it and its parts."""
    for number, field in enumerate(fields, 1):
        end = at + _STEP * _width([field])
        following = end if number < len(fields) else after
        yield field, following, in_list
        is_item = field.kind == _ITEM
        yield from _steps(field.parts, at + _STEP, at if is_item else following, in_list or is_item)
        at = end


def _nested(field: Field, data: Any, cells: Iterator[Any]) -> Any:
    """Return a field's array, from the cells of its step and of those after it."""
    low, high, present = next(cells)
    parts = [_nested(part, data, cells) for part in field.parts]
    if field.kind == _ITEM:
        return parts[0]
    if not len(low):
        return pa.array([], field.type)
    if not parts:
        return _array(field, data, low, high, present)
    nulls = None if present.all() else pa.array(~present)
    if field.kind == _RECORD:
        rows: Any = pa.StructArray.from_arrays(parts, fields=list(field.type))
        return rows if nulls is None else rows.take(pa.array(np.cumsum(present) - 1, mask=~present))
    offsets: Any = pa.array(np.append(0, np.cumsum(low)), pa.int32())
    build: Any = pa.MapArray if isinstance(field.type, pa.MapType) else pa.ListArray
    items = parts[0].flatten() if build is pa.MapArray else parts
    return build.from_arrays(offsets, *items, field.type, mask=nulls)


def _array(field: Field, data: Any, low: Any, high: Any, present: Any) -> Any:
    """Raises one of `UNFIT` for a value that is not of the field's type, or that Python cannot hold."""
    kind = field.type
    if kind == columns.NONE:
        return pa.nulls(len(low))
    values: Any
    if field.kind == _BYTES:
        values = gathering.pieces(data, low, high).cast(kind)
    elif field.kind == _DECIMAL:
        values = decimals.from_halves(low, high, kind.scale).view(kind)
        values.validate(full=True)
    elif field.symbols is not None:
        values = pa.array(field.symbols, kind).take(low)
    elif field.kind == _WORD:
        words = low.astype(f"u{field.size}")
        values = pa.array(words != 0 if kind == columns.BOOL else words.view(f"f{field.size}"))
    else:
        values = pa.array(low).cast(pa.int32() if kind.bit_width == 32 else columns.INT).view(kind)
        values.take([low.argmin(), low.argmax()]).to_pylist()
    if present.all():
        return values
    return pa.Array.from_buffers(kind, len(low), [pa.array(present).buffers()[1], *values.buffers()[1:]])


def decoded(
    fields: Sequence[Field], blocks: Sequence[tuple[int, bytes]], memory: int
) -> pa.RecordBatch | None:
    """Return the rows of blocks, each given as its count and its content.

    None means that something is amiss, or that decoding them takes more than `memory`.
    """
    count, width = sum(rows for rows, _ in blocks), _width(fields)
    # Nearly every item of a list takes a byte.
    room = min(sum(len(content) for _, content in blocks), memory // _CELL_BYTES // width)
    if count > room or not all(0 < rows <= len(content) for rows, content in blocks):
        return None
    data, plan, cells = Block.of(b"".join(content for _, content in blocks)), Block(_STEP * width), []
    steps = plan.words[: width * _STEP // 8].reshape(width, -1)
    for step, (field, following, in_list) in zip(steps, _steps(fields, plan.address, 0, False), strict=True):
        length = 0 if field.kind == _ITEM else room if in_list else count
        cells.append((*np.zeros((2, length), np.int64), np.zeros(length, np.bool_)))
        step[:] = *field[:3], following, *(buffer.ctypes.data for buffer in cells[-1]), 0
    program, context, at = load(_decode), Context(0), data.address
    try:
        for rows, content in blocks:
            program.call(context, _decode, data.address, at, at + len(content), rows, plan.address, room)
            at += len(content)
        filled = ([buffer[: step[-1]] for buffer in own] for step, own in zip(steps, cells, strict=True))
        arrays = [_nested(field, data.bytes, filled) for field in fields]
    except (FellBack, *UNFIT):
        return None
    return pa.RecordBatch.from_arrays(arrays, [field.name for field in fields])
