"""Where compiled code puts what it yields: in the layouts of `core.columns`.

The output's memory is cut into strips of one size, and a column has a strip for each of its buffers. Only the
number of rows says how much of them is filled, so a record's output is undone by putting that number back.
"""

import json
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.compiler import decimals, ragged, temporal, types
from mloop.compiler.coder import Coder
from mloop.compiler.operations.comparing import check_not_nan
from mloop.compiler.operations.documents import JSON_OBJECT
from mloop.compiler.operations.records import field
from mloop.compiler.values import MOST_FIELDS, Value, integer
from mloop.core import columns, layouts
from mloop.core.columns import Column
from mloop.native import spans
from mloop.native.ir import Operand, Word
from mloop.native.machine import Block
from mloop.native.primitives import fall_back, i64, u8
from mloop.native.routines import native

FULL = 2
"""The reason for falling back when a strip has no more room."""

# Room for a rough copy. It also keeps the strips from competing for the same lines of the cache.
_GAP = 448
_MOST_DEPTH = 4
_NUMBERS: dict[Any, Any] = {int: np.int64, float: np.float64, bool: np.bool_}
_REBUILT = (tuple, dict, Counter)


class Strips:
    def __init__(self, size: int) -> None:
        self.size, self.count = size, 0

    def take(self) -> int:
        self.count += 1
        return (self.count - 1) * (self.size + _GAP)

    def block(self) -> Block:
        return Block(self.count * (self.size + _GAP))

    def check_row(self, c: Coder, row: Word) -> None:
        c.run(_check_room, row, self.size // 8 - 2)


@native(inline=True)
def _check_room(needed: int, most: int) -> None:
    if needed > most:
        fall_back(FULL)


@native(inline=True)
def _put_text(offset: int, data: int, room: int, start: int, size: int) -> None:
    used = i64[offset]
    _check_room(used + size, room)
    i64[offset + 8] = used + size
    spans.copy_roughly(data + used, start, size)


def _address(c: Coder, strip: int, row: Operand = 0, width: int = 8) -> Word:
    f = c.f
    return f.binary("+", f.binary("+", c.output, strip), f.binary("*", row, width))


def _read(block: Block, strip: int, count: int, kind: Any = np.int64) -> Any:
    made = columns.uncleared(count, kind)
    made.view(np.uint8)[:] = block.bytes[strip : strip + made.nbytes]
    return made


class _Variant:
    """The values of one shape in a column: a class, a tuple's length, a record's names or a date's layout."""

    def __init__(self, shape: Any, strips: Strips, is_key: bool, depth: int) -> None:
        self._shape, self._strips = shape, strips
        self._has_items = shape in (list, *_REBUILT)
        self._has_offsets = self._has_items or shape in (str, bytes)
        self._is_word = shape in (int, float) or type(shape) is temporal.Layout
        self._written: set[Word] = set()
        self._first = strips.take() if self._has_offsets or self._is_word or shape is bool else 0
        self._data = strips.take() if shape in (str, bytes) else 0
        parts = shape if type(shape) is int else len(shape) if type(shape) is tuple else int(self._has_items)
        parts = 2 if shape is Decimal else 1 if shape is JSON_OBJECT else parts
        self._parts = [Sink(strips, is_key, depth + 1) for _ in range(parts)]

    def write(self, c: Coder, row: Word, value: Value) -> None:
        f, shape = c.f, self._shape
        if shape is bool:
            u8.write(f, _address(c, self._first, row, 1), value.word)
        elif self._is_word:
            self._written.add(value.word)
            f.store(_address(c, self._first, row), value.word)
        elif shape in (str, bytes):
            c.run(
                _put_text,
                _address(c, self._first, row),
                _address(c, self._data),
                self._strips.size,
                *value.span,
            )
        elif shape is Decimal:
            self._parts[0].write(c, row, integer(value.word))
            self._parts[1].write(c, row, integer(f.binary("+", value.words[1], decimals.STORED_OFFSET)))
        elif shape is JSON_OBJECT:
            self._parts[0].write(c, row, c.apply(json.dumps, value))
        elif self._has_items:
            self._write_items(c, row, c.apply(".items", value) if issubclass(shape, dict) else value)
        else:
            for index, part in enumerate(self._parts):
                part.write(c, row, value.items[index] if type(shape) is int else field(c, value, index))

    def _write_items(self, c: Coder, row: Word, items: Value) -> None:
        f, end = c.f, _address(c, self._first + 8, row)

        def write(item: Value) -> None:
            self._strips.check_row(c, index := f.load(end))
            f.store(end, f.binary("+", index, 1))
            self._parts[0].write(c, index, item)

        self.fill(c, row)
        c.each(items, write)

    def fill(self, c: Coder, row: Word) -> None:
        """Make a row valid that belongs to another variant."""
        if self._has_offsets:
            c.f.store(_address(c, self._first + 8, row), c.f.load(_address(c, self._first, row)))
        elif self._is_word:
            c.f.store(_address(c, self._first, row), 0)
        else:
            for part in self._parts:
                part.fill(c, row)

    def column(self, block: Block, count: int) -> Column:
        shape = self._shape
        if shape is int and len(self._written) == 1 and (text := min(self._written).text).isdigit():
            return columns.repeat(pa.array([int(text)], columns.INT), count)  # As in `yield word, 1`.
        if shape in _NUMBERS:
            return pa.array(_read(block, self._first, count, _NUMBERS[shape]))  # type: ignore[no-any-return]
        if type(shape) is temporal.Layout:
            return shape.column(_read(block, self._first, count))
        if self._has_offsets:
            offsets = _read(block, self._first, count + 1)
            if not self._has_items:
                data = _read(block, self._data, int(offsets[-1]), np.uint8)
                return columns.from_buffers(columns.STR if shape is str else columns.BYTES, offsets, data)
            items = self._parts[0].column(block, int(offsets[-1]))
            return columns.list_of(offsets, items) if shape is list else ragged.column(shape, offsets, items)
        parts = [part.column(block, count) for part in self._parts]
        if not parts:
            return pa.nulls(count)
        if shape is JSON_OBJECT:
            # A row of another variant has no text.
            texts = (text or "{}" for text in columns.to_python(parts[0]))
            return columns.from_frozen(json.loads(f"[{','.join(texts)}]"))
        if shape is Decimal:
            return decimals.column(*(part.to_numpy() for part in parts))
        return columns.tuple_of(parts) if type(shape) is int else columns.dict_of(shape, parts)


class Sink:
    """One column. It learns its variants from what is written to it."""

    def __init__(self, strips: Strips, is_key: bool, depth: int = 0) -> None:
        self._strips, self._is_key, self._depth = strips, is_key, depth
        self._labels = strips.take()
        self._variants: dict[Hashable, _Variant] = {}
        self._used_in = 0

    @property
    def is_empty(self) -> bool:
        return not self._variants

    def _shape(self, c: Coder, value: Value) -> Any:
        kind = value.type
        if kind in (types.NONE, types.BOOL, types.INT, types.FLOAT, types.STR, types.BYTES):
            return kind.python
        if kind.python is Decimal:
            return Decimal
        if kind is temporal.DELTA:
            c.fail_if(c.f.compare(">", value.word, temporal.LONGEST))
            c.fail_if(c.f.compare("<", value.word, -temporal.LONGEST))
        if kind in temporal.BY_TYPE:
            return temporal.BY_TYPE[kind]
        if kind is JSON_OBJECT and not self._is_key:
            c.expect("yielding a JSON object")
            return JSON_OBJECT
        if kind is temporal.AWARE:
            c.refuse("yielding a datetime with a time zone")
        if self._depth < _MOST_DEPTH:
            if isinstance(kind, types.TupleOf) and 0 < len(kind.items) <= MOST_FIELDS:
                return len(kind.items)
            if kind.python is tuple or (not self._is_key and kind.python is list):
                return kind.python
            if not self._is_key and kind.python in _REBUILT:
                is_regular = isinstance(kind, types.Record) and layouts.can_name_fields(kind.names)
                return kind.names if is_regular else kind.python
        return c.refuse(f"yielding a {kind.name} as a {'key' if self._is_key else 'value'}")

    def write(self, c: Coder, row: Word, value: Value) -> None:
        def write(single: Value) -> None:
            if (opened := c.opened(single)) is not single:
                return self.write(c, row, opened)
            if self._is_key:
                check_not_nan(c, single)
            if (shape := self._shape(c, single)) not in self._variants:
                self._variants[shape] = _Variant(shape, self._strips, self._is_key, self._depth)
                c.inference.changed |= self._used_in == c.inference.passes
            return self._put(c, row, shape, single)

        c.split(value, write)

    def _put(self, c: Coder, row: Word, shape: Any, value: Value | None) -> None:
        self._used_in = c.inference.passes
        for number, (own, variant) in enumerate(list(self._variants.items())):
            if own == shape and len(self._variants) > 1:
                u8.write(c.f, _address(c, self._labels, row, 1), number)
            variant.write(c, row, value) if own == shape and value else variant.fill(c, row)

    def fill(self, c: Coder, row: Word) -> None:
        self._put(c, row, next(iter(self._variants), None), None)

    def column(self, block: Block, count: int) -> Column:
        variants = list(self._variants.values())
        if len(variants) < 2 or not count:
            return variants[0].column(block, count) if count and variants else pa.nulls(count)
        labels = block.bytes[self._labels : self._labels + count]
        if labels.min() == labels.max():
            return variants[int(labels[0])].column(block, count)
        if self._variants.keys() <= columns.ATOMS and all(n in labels for n in range(len(variants))):
            # The strips already have the layout of a mixed column.
            children = [each.column(block, count) for each in variants]
            return layouts.mixed_of(_read(block, self._labels, count, np.int8), children)
        rows = (np.flatnonzero(labels == number) for number in range(len(variants)))
        pieces = [
            (some, each.column(block, count).take(some))
            for some, each in zip(rows, variants, strict=True)
            if len(some)
        ]
        return columns.assemble(pieces, count)
