"""Blocks of flat records as Arrow columns, in native code. Whatever is unusual is left to fastavro."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from mloop.core import columns, decimals, gathering
from mloop.formats.arrow_rows import UNFIT
from mloop.formats.avro.schemas import to_arrow
from mloop.native.machine import Block, Context, FellBack, load
from mloop.native.primitives import below, fall_back, i64, shift_right, u8
from mloop.native.routines import native

_LONG, _WORD, _BYTES, _DECIMAL = range(4)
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
    symbols: Sequence[str] | None


def _field(name: str, schema: Any) -> Field | None:
    null = -1
    if isinstance(schema, list):
        if len(schema) != 2 or "null" not in schema:
            return None
        null = schema.index("null")
        schema = schema[1 - null]
    schema = schema if isinstance(schema, dict) else {"type": schema}
    base, logical = schema["type"], schema.get("logicalType")
    if base in ("int", "long", "enum") and logical in (None, *_COUNTS):
        kind, size = _LONG, 0
    elif base in ("bytes", "fixed") and logical == "decimal" and schema["precision"] <= 38:
        kind, size = _DECIMAL, schema["size"] if base == "fixed" else -1
    elif base in ("bytes", "string") and not logical:
        kind, size = _BYTES, -1
    elif isinstance(base, str) and base in _WIDTHS and not logical:
        kind, size = _WORD, _WIDTHS[base]
    else:
        return None
    symbols = schema["symbols"] if base == "enum" else None
    return Field(kind, size, null, name, to_arrow(schema, {}), symbols)


def flat_fields(schema: Any) -> list[Field] | None:
    """Return the fields of a schema that `decoded` can read."""
    if not isinstance(schema, dict) or schema["type"] != "record":
        return None
    found = [_field(field["name"], field["type"]) for field in schema["fields"]]
    return cast(list[Field], found) if found and all(found) else None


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
def _decode(data: int, at: int, end: int, first: int, last: int, plan: int, plan_end: int) -> None:
    """Decode one block into the rows from `first` up to `last`. A cell is two words and a flag."""
    for row in range(first, last):
        for field in range(plan, plan_end, 48):
            kind, size, null = i64[field], i64[field + 8], i64[field + 16]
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
            at += size
            i64[i64[field + 24] + 8 * row] = low
            i64[i64[field + 32] + 8 * row] = high
            u8[i64[field + 40] + row] = 1
    if at != end:
        fall_back()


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


def decoded(fields: Sequence[Field], blocks: Sequence[tuple[int, bytes]]) -> pa.RecordBatch | None:
    """Return the rows of blocks, each given as its count and its content, unless something is amiss."""
    data = Block.of(b"".join(content for _, content in blocks))
    count = sum(rows for rows, _ in blocks)
    if not all(0 < rows <= len(content) for rows, content in blocks):
        return None
    words, present = np.zeros((len(fields), 2, count), np.int64), np.zeros((len(fields), count), np.bool_)
    cells = [(low, high, flags) for (low, high), flags in zip(words, present, strict=True)]
    plan = np.array(
        [[*field[:3], *(a.ctypes.data for a in own)] for field, own in zip(fields, cells, strict=True)],
        np.int64,
    )
    program, context, at, row = load(_decode), Context(0), data.address, 0
    bounds = plan.ctypes.data, plan.ctypes.data + plan.nbytes
    try:
        for rows, content in blocks:
            program.call(context, _decode, data.address, at, at + len(content), row, row + rows, *bounds)
            at, row = at + len(content), row + rows
        arrays = [_array(field, data.bytes, *own) for field, own in zip(fields, cells, strict=True)]
    except (FellBack, *UNFIT):
        return None
    return pa.RecordBatch.from_arrays(arrays, [field.name for field in fields])
