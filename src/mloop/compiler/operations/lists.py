"""Lists, and tuples of a length that only the running code knows.

One is the address of three words: its length, its capacity and the address of its items.
"""

import operator
from collections.abc import Callable
from typing import Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder, Cursor
from mloop.compiler.expressions import get_slice, list_display, unpack
from mloop.compiler.flow import Join
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.outside import FROZEN
from mloop.compiler.table import Int, IntOrNone, Items, List, operation
from mloop.compiler.types import ListOf, Type
from mloop.compiler.values import NONE, Value, boolean, integer, size_of, tuple_of
from mloop.native import ir
from mloop.native.ir import Operand, Word
from mloop.native.primitives import allocate, below, copy, fall_back, i64
from mloop.native.routines import native

CAPACITY, ITEMS, HEADER = 8, 16, 24
_MOST_ITEMS = 1 << 40
_FIRST_CAPACITY = 8


@native(inline=True)
def make(length: int, capacity: int, stride: int) -> int:
    made = allocate(HEADER + min(capacity, _MOST_ITEMS) * stride)
    i64[made] = length
    i64[made + CAPACITY] = capacity
    i64[made + ITEMS] = made + HEADER
    return made


@native(inline=False)
def _grow(items: int, least: int, stride: int) -> None:
    if i64[items + CAPACITY] == FROZEN or least > _MOST_ITEMS:
        fall_back()
    capacity = max(2 * i64[items + CAPACITY], least + _FIRST_CAPACITY)
    moved = allocate(capacity * stride)
    copy(moved, i64[items + ITEMS], i64[items] * stride)
    i64[items + CAPACITY] = capacity
    i64[items + ITEMS] = moved


@native(inline=True)
def _lengthen(items: int, more: int, stride: int) -> int:
    """Return the address of the first new item."""
    length = i64[items]
    if length + more > i64[items + CAPACITY]:
        _grow(items, length + more, stride)
    i64[items] = length + more
    return i64[items + ITEMS] + length * stride


@native(inline=True)
def position(index: int, length: int) -> tuple[int, bool]:
    """Count a negative index from the end, and say whether it is in range."""
    index = index + length if index < 0 else index
    return index, below(index, length)


@native(inline=True)
def clipped(index: int, length: int) -> int:
    """Return where a slice's bound falls, for a positive step."""
    return max(index + length, 0) if index < 0 else min(index, length)


@native
def _part(items: int, start: int, stop: int, stride: int) -> int:
    length = max(stop - start, 0)
    made = make(length, length, stride)
    copy(made + HEADER, i64[items + ITEMS] + start * stride, length * stride)
    return made


@native
def _move_tail(items: int, start: int, distance: int, stride: int) -> None:
    first = i64[items + ITEMS] + start * stride
    copy(first + distance * stride, first, (i64[items] - start - max(distance, 0)) * stride)


def stride(items: Value) -> int:
    return size_of(items.type.item.type)


def length(c: Coder, items: Value) -> Word:
    return c.f.load(items.word)


def address(c: Coder, items: Value, index: Operand) -> Word:
    f = c.f
    return f.binary("+", f.load(f.binary("+", items.word, ITEMS)), f.binary("*", index, stride(items)))


def item_at(c: Coder, items: Value, index: Operand) -> Value:
    """The index must be in range."""
    if (kind := items.type.item.type) == types.NEVER:
        c.fall_back()
    return values.load(c.f, kind, address(c, items, index))


def new_list(c: Coder, capacity: Operand = _FIRST_CAPACITY, python: type = list) -> Value:
    kind = ListOf(c.cell("items"), python)
    return Value(kind, [c.run(make, 0, capacity, size_of(kind.item.type))])


def adopted(c: Coder, made: Word, item: Type) -> Value:
    """Return as a list what a routine has made, with the items laid out as `item`."""
    (cell := c.cell("adopted")).widen(item)
    if cell.type == item:
        return Value(ListOf(cell), [made])
    # Other types are put into this list later, or it shares a variable with a list of them.
    f, size = c.f, c.f.load(made)
    wider = Value(ListOf(cell), [c.run(make, 0, size, size_of(cell.type))])
    first = f.load(f.binary("+", made, ITEMS))
    c.count(
        size,
        lambda i: push(c, wider, values.load(f, item, f.binary("+", first, f.binary("*", i, size_of(item))))),
    )
    return wider


def writable(c: Coder, container: Value) -> None:
    c.changing(container)
    if c.inference.holds("tables from outside"):
        c.fail_if(c.f.compare("==", c.f.load(c.f.binary("+", container.word, CAPACITY)), FROZEN))


def log_from(c: Coder, items: Value, start: Operand) -> None:
    """Let a call be undone that moves or drops the items from `start` on."""
    if c.keeper.may_hold(items):
        size = c.f.binary("*", c.f.binary("-", length(c, items), start), stride(items))
        c.keeper.log(items, items.word, HEADER)
        c.keeper.log(items, address(c, items, start), size)


def push(c: Coder, items: Value, item: Value) -> None:
    items.type.item.widen((item := c.keeper.storing(items, item)).type)
    if c.keeper.may_hold(items):
        capacity = c.f.load(c.f.binary("+", items.word, CAPACITY))
        c.keeper.growing(items, c.f.compare(">=", length(c, items), capacity))
        c.keeper.log(items, items.word, HEADER)
    values.store(c.f, item, items.type.item.type, c.run(_lengthen, items.word, 1, stride(items)))


def collected(c: Coder, fill: Callable[[Callable[[Value], None]], Any], python: type = list) -> Value:
    """Return a list of what `fill` gives to its argument."""
    made = new_list(c, python=python)
    fill(lambda item: push(c, made, item))
    return made


def gathered(c: Coder, iterable: Value, change: Callable[[Value], Value], python: type = list) -> Value:
    """Return a list of what `change` makes of each item."""
    return collected(c, lambda add: c.each(iterable, lambda item: add(change(item))), python)


@operation(list_display)
def display(c: Coder, *items: Value) -> Value:
    made = new_list(c, len(items) or _FIRST_CAPACITY)
    for item in items:
        made.type.item.widen(item.type)
    for index, item in enumerate(items):
        values.store(c.f, item, made.type.item.type, made.word, HEADER + index * stride(made))
    c.f.store(made.word, len(items))
    return made


def _sliced(c: Coder, items: Value, start: Operand, stop: Operand, python: type) -> Value:
    return Value(ListOf(items.type.item, python), [c.run(_part, items.word, start, stop, stride(items))])


@operation(list)
def empty(c: Coder) -> Value:
    return new_list(c)


@operation(list, ".copy")
def copied(c: Coder, items: List) -> Value:
    return _sliced(c, items, 0, length(c, items), list)


@operation(list)
def listed(c: Coder, iterable: Value) -> Value:
    return collected(c, lambda add: c.each(iterable, add))


def in_advance(iterable: Any) -> list[Any]:
    """A key of the table, for items that Python would work on one by one, and might fail on sooner."""
    return list(iterable)


@operation(in_advance)
def listed_in_advance(c: Coder, iterable: Value) -> Value:
    with c.uncaught():
        return listed(c, iterable)


@operation(tuple)
def as_tuple(c: Coder, iterable: Value) -> Value:
    if iterable.type.python is tuple:
        return iterable
    made = c.apply(list, iterable)
    return Value(ListOf(made.type.item, tuple), made.words)


@operation(len)
def count(c: Coder, items: Items) -> Value:
    return integer(length(c, items))


@operation(bool)
def has_items(c: Coder, items: Items) -> Value:
    return boolean(c.f.truth(length(c, items)))


def _checked(c: Coder, items: Value, index: Value) -> Word:
    found, is_inside = c.run(position, as_int(c, index), length(c, items))
    c.require(is_inside, IndexError)
    return ir.word(found)


@operation(operator.getitem)
def get(c: Coder, items: Items, index: Int) -> Value:
    return item_at(c, items, _checked(c, items, index))


@operation(operator.setitem)
def put(c: Coder, items: List, index: Int, item: Value) -> None:
    writable(c, items)
    _replace(c, items, _checked(c, items, index), item)


def _replace(c: Coder, items: Value, index: Word, item: Value) -> None:
    items.type.item.widen((item := c.keeper.storing(items, item)).type)
    c.keeper.log(items, place := address(c, items, index), stride(items))
    values.store(c.f, item, items.type.item.type, place)


def bounds(c: Coder, start: Value, stop: Value, size: Operand) -> tuple[Operand, Operand]:
    """Return the ends of a slice whose step is positive. The second may lie before the first."""
    first = 0 if start.type is types.NONE else c.run(clipped, as_int(c, start), size)
    return first, size if stop.type is types.NONE else c.run(clipped, as_int(c, stop), size)


@operation(get_slice)
def part(c: Coder, items: Items, start: IntOrNone, stop: IntOrNone, step: IntOrNone) -> Value:
    if step.known in (None, 1):
        return _sliced(c, items, *bounds(c, start, stop, length(c, items)), items.type.python)
    indexes = c.apply(get_slice, c.apply(range, count(c, items)), start, stop, step)
    return gathered(c, indexes, lambda index: item_at(c, items, index.word), items.type.python)


@operation(iter)
def cursor(c: Coder, items: Items) -> Value:
    f = c.f
    f.set(next_index := f.variable(ir.INT), 0)

    def pull(done: Join) -> Value:
        is_over = f.compare(">=", index := f.get(next_index), length(c, items))
        # Once at its end, an iterator stays there even if the list grows.
        f.set(next_index, f.select(is_over, 1 << 62, f.binary("+", index, 1)))
        c.leave_if(is_over, done)
        return item_at(c, items, index)

    return Value(Cursor(pull))


@operation(reversed)
def backward(c: Coder, items: Items) -> Value:
    f = c.f
    f.set(left := f.variable(ir.INT), length(c, items))

    def pull(done: Join) -> Value:
        is_inside = c.run(below, index := f.binary("-", f.get(left), 1), length(c, items))
        f.set(left, f.select(is_inside, index, 0))
        c.leave_if(f.negation(is_inside), done)
        return item_at(c, items, index)

    return Value(Cursor(pull))


@operation(unpack)
def unpacked(c: Coder, items: Items, wanted: Int) -> Value:
    c.require(c.f.compare("==", length(c, items), wanted.word), ValueError)
    return tuple_of(item_at(c, items, index) for index in range(wanted.known))


@operation(".append")
def append(c: Coder, items: List, item: Value) -> None:
    c.changing(items)
    push(c, items, item)


@operation(".extend")
def extend(c: Coder, items: List, more: Value) -> None:
    writable(c, items)

    def add_all(single: Value) -> None:
        if isinstance(single.type, ListOf):
            # It may be the same list.
            c.count(length(c, single), lambda index: push(c, items, item_at(c, single, index)))
        else:
            c.each(single, lambda item: push(c, items, item))

    c.split(more, add_all)


@operation(operator.iadd)
def extended(c: Coder, items: List, more: Value) -> Value:
    extend(c, items, more)
    return items


@operation(operator.add)
def joined(c: Coder, a: Items, b: Items) -> Any:
    if a.type.python is not b.type.python:
        return NotImplemented
    made = new_list(c, c.f.binary("+", length(c, a), length(c, b)), a.type.python)
    for each in (a, b):
        c.each(each, lambda item: push(c, made, item))
    return made


@operation(operator.mul)
def repeated(c: Coder, items: Items, times: Int) -> Value:
    c.fail_if(c.f.compare(">", times.word, 1 << 24))
    total = c.f.select(c.f.compare(">", times.word, 0), c.f.binary("*", length(c, items), times.word), 0)
    made = new_list(c, total, items.type.python)
    c.count(as_int(c, times), lambda _: c.each(items, lambda item: push(c, made, item)))
    return made


@operation(operator.mul)
def repeated_first(c: Coder, times: Int, items: Items) -> Value:
    return repeated(c, items, times)


@operation(".pop")
def pop(c: Coder, items: List, index: Int = NONE) -> Value:
    f = c.f
    writable(c, items)
    found = item_at(c, items, at := _checked(c, items, integer(-1) if index is NONE else index))
    log_from(c, items, at)
    if index is not NONE:
        c.run(_move_tail, items.word, f.binary("+", at, 1), -1, stride(items))
    f.store(items.word, f.binary("-", length(c, items), 1))
    return found


@operation(operator.delitem)
def delete(c: Coder, items: List, index: Int) -> None:
    pop(c, items, index)


@operation(".insert")
def insert(c: Coder, items: List, index: Int, item: Value) -> None:
    at = c.run(clipped, as_int(c, index), length(c, items))
    append(c, items, item)
    log_from(c, items, at)
    c.run(_move_tail, items.word, at, 1, stride(items))
    _replace(c, items, at, item)


@operation(".clear")
def clear(c: Coder, items: List) -> None:
    writable(c, items)
    log_from(c, items, 0)
    c.f.store(items.word, 0)
