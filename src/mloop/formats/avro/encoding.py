"""Rows in Avro's binary encoding, a column at a time. The bytes are those that fastavro would write."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.taking import join
from mloop.formats.avro import library
from mloop.formats.avro.schemas import to_arrow

_FIXED = {"boolean": np.dtype("u1"), "float": np.dtype("<f4"), "double": np.dtype("<f8")}


def _of_sizes(sizes: Rows, data: Any) -> Column:
    return columns.from_buffers(columns.BYTES, np.append(0, np.cumsum(sizes)), data)


def _fixed(numbers: Any) -> Column:
    return columns.from_buffers(columns.BYTES, np.arange(len(numbers) + 1) * numbers.itemsize, numbers)


def _longs(given: Any) -> Column:
    """Zigzag, and then seven bits to a byte, whose eighth says that another follows."""
    numbers = given.astype(np.int64, copy=False)
    left = ((numbers << 1) ^ (numbers >> 63)).view(np.uint64)
    width = (int(left.max(initial=0)).bit_length() + 6) // 7
    if width <= 1:
        return _fixed(left.astype(np.uint8))
    digits, kept = np.empty((len(left), width), np.uint8), np.ones((len(left), width), np.bool_)
    sizes = np.ones(len(left), np.int64)
    for place in range(width):
        digit, left = left.astype(np.uint8), left >> np.uint64(7)
        more = left != 0
        digits[:, place] = digit | more.view(np.uint8) << np.uint8(7)
        if place + 1 < width:
            kept[:, place + 1] = more
            sizes += more
    return _of_sizes(sizes, digits[kept])


def _sized(data: Column) -> list[Column]:
    return [_longs(np.diff(columns.string_buffers(data)[0])), data]


def _regrouped(part: Column, counts: Any) -> Column:
    """Join so many consecutive rows into each new one."""
    offsets, data = columns.string_buffers(part)
    return columns.from_buffers(columns.BYTES, offsets[np.append(0, np.cumsum(counts))], data)


def _counts(array: Any, schema: Any) -> Any:
    """Return the numbers behind integers, dates and times, in the schema's unit."""
    if not pa.types.is_temporal(array.type):
        return array.cast(columns.INT).to_numpy()
    # The cast refuses to drop a digit.
    exact = array.cast(to_arrow(schema, {}))
    numbers = exact.view(pa.int32() if schema["type"] == "int" else columns.INT).to_numpy()
    if len(numbers):
        # What Python cannot hold could not be read back.
        exact.take([numbers.argmin(), numbers.argmax()]).to_pylist()
    return numbers


def _decimals(array: Any) -> Column:
    width = array.type.byte_width
    data = array.buffers()[1][array.offset * width :][: len(array) * width].to_pybytes()
    numbers = (
        int.from_bytes(data[at : at + width], "little", signed=True) for at in range(0, len(data), width)
    )
    return pa.array([n.to_bytes(n.bit_length() // 8 + 1, signed=True) for n in numbers], columns.BYTES)


def _one_by_one(array: Any, schema: Any) -> Column:
    write = library().schemaless_writer
    # Only a record's schema remembers that it is parsed.
    parsed = library().parse_schema(
        {"type": "record", "name": "Cell", "fields": [{"name": "v", "type": schema}]}
    )
    stream, ends = io.BytesIO(), [0]
    for value in array.to_pylist(maps_as_pydicts="strict"):
        write(stream, parsed, {"v": value})
        ends.append(stream.tell())
    return columns.from_buffers(columns.BYTES, np.array(ends), stream.getvalue())


def encoded(array: Any, schema: Any) -> Sequence[Column]:
    """Return columns of bytes that, joined row by row, encode the values. `schema` is from `from_arrow`."""
    if schema == "null" or not len(array):
        return [_of_sizes(np.zeros(len(array), np.int64), b"")]
    if isinstance(schema, list):
        if not array.null_count:
            return [_longs(np.ones(len(array), np.int64)), *encoded(array, schema[1])]
        present = array.is_valid().to_numpy(False)
        parts = encoded(array.filter(present), schema[1])
        return [_longs(present), *(_regrouped(part, present) for part in parts)]
    if array.null_count:
        raise ValueError("it has a null, which its type forbids")
    kind = schema if isinstance(schema, str) else schema["type"]
    if kind == "map" or isinstance(array, pa.ExtensionArray):
        return [_one_by_one(array, schema)]
    if kind in ("int", "long"):
        return [_longs(_counts(array, schema))]
    if kind in _FIXED:
        return [_fixed(array.to_numpy(False).astype(_FIXED[kind]))]
    if kind == "record":
        fields = zip(array.flatten(), schema["fields"], strict=True)
        parts = [part for values, field in fields for part in encoded(values, field["type"])]
        return parts or encoded(array, "null")
    if kind == "array":
        lengths = pc.list_value_length(array).to_numpy()
        items = _regrouped(join(*encoded(columns.list_items(array), schema["items"])), lengths)
        # One block of items, if there are any, and then the empty block that ends an array.
        return [_longs(lengths), items, _of_sizes(lengths > 0, bytes(len(array)))]
    if pa.types.is_decimal(array.type):
        return _sized(_decimals(array))
    if kind == "string":
        array.validate(full=True)
    return _sized(array.cast(columns.BYTES))
