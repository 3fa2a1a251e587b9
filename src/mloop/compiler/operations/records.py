"""Dicts whose keys are a fixed row of names. One is the address of its values, and needs no hashing."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from mloop.compiler import types, values
from mloop.compiler.coder import Coder
from mloop.compiler.expressions import dict_display
from mloop.compiler.flow import Join
from mloop.compiler.operations.comparing import hashed
from mloop.compiler.operations.dicts import AnyView
from mloop.compiler.operations.hash_tables import new_table
from mloop.compiler.operations.iterators import mapped
from mloop.compiler.table import Fields, operation
from mloop.compiler.types import Record
from mloop.compiler.values import NONE, Value, boolean, integer, size_of, tuple_of
from mloop.native.primitives import allocate

_MOST_NAMES = 64


def _offset(kind: Record, index: int) -> int:
    return sum(size_of(cell.type) for cell in kind.fields[:index])


def field(c: Coder, record: Value, index: int) -> Value:
    kind = record.type
    c.inference.learn(("used", kind.names[index]))
    if kind.fields[index].type == types.NEVER:
        c.fall_back()
    return values.load(c.f, kind.fields[index].type, record.word, _offset(kind, index))


def _set_field(c: Coder, record: Value, index: int, value: Value) -> None:
    (cell := record.type.fields[index]).widen(value.type)
    values.store(c.f, value, cell.type, record.word, _offset(record.type, index))


def new_record(c: Coder, names: Sequence[str], given: Sequence[Value | None]) -> Value:
    """A value is None if the code never reads it."""
    site = c.site("record")
    if c.inference.holds(("changes its keys", tuple(names))):
        made = new_table(c, dict)
        for name, value in zip(names, given, strict=True):
            c.inference.learn(("used", name))
            c.apply(operator.setitem, made, c.constant(name), value or NONE)
        return made
    kind = Record(tuple(names), tuple(c.inference.cell((site, name)) for name in names))
    for cell, value in zip(kind.fields, given, strict=True):
        cell.widen(value.type if value else types.NEVER)
    made = Value(kind, [c.run(allocate, _offset(kind, len(names)))])
    for index, value in enumerate(given):
        if value:
            _set_field(c, made, index, value)
    return made


def _generalize(c: Coder, record: Value) -> NoReturn:
    """Make such dicts hash tables from the next pass on."""
    c.inference.revise(("changes its keys", record.type.names))
    c.fall_back()


@operation(dict_display)
def display(c: Coder, *pairs: Value) -> Value:
    names = [pair.items[0].known for pair in pairs]
    if 0 < len(pairs) <= _MOST_NAMES and all(type(n) is str for n in names) and len(set(names)) == len(names):
        return new_record(c, names, [pair.items[1] for pair in pairs])
    made = new_table(c, dict)
    for pair in pairs:
        c.apply(operator.setitem, made, *pair.items)
    return made


def _by_name(
    c: Coder, record: Value, key: Value, found: Callable[[int], Any], absent: Callable[[], Any]
) -> Value:
    names = record.type.names
    if key.type is types.STR and key.is_known:
        return (found(names.index(key.known)) if key.known in names else absent()) or NONE
    if key.type is not types.STR:
        hashed(c, key)
    starts, end = [Join() for _ in names], Join()

    def search() -> Any:
        for name, start in zip(names, starts, strict=True):
            c.leave_if(c.apply(operator.eq, key, c.constant(name)).word, start)
        return absent()

    c.follow(search, end)
    for index, start in enumerate(starts):
        c.follow(c.after(start, lambda: found(index)), end)  # noqa: B023
    return c.arrive(end)


@operation(operator.getitem)
def get(c: Coder, record: Fields, key: Value) -> Value:
    return _by_name(c, record, key, lambda index: field(c, record, index), lambda: c.throw(KeyError))


@operation(".get")
def get_or(c: Coder, record: Fields, key: Value, default: Value = NONE) -> Value:
    return _by_name(c, record, key, lambda index: field(c, record, index), lambda: default)


@operation(operator.contains)
def has(c: Coder, record: Fields, key: Value) -> Value:
    return _by_name(c, record, key, lambda _: boolean(True), lambda: boolean(False))


@operation(operator.setitem)
def put(c: Coder, record: Fields, key: Value, value: Value) -> None:
    c.changing(record)
    _by_name(
        c, record, key, lambda index: _set_field(c, record, index, value), lambda: _generalize(c, record)
    )


@operation(".pop", ".setdefault", ".update", operator.delitem)
def reshape(c: Coder, record: Fields, *given: Value) -> None:
    _generalize(c, record)


@operation(len)
def count(c: Coder, record: Fields) -> Value:
    return integer(len(record.type.names))


@operation(bool)
def has_items(c: Coder, record: Fields) -> Value:
    return boolean(True)


@operation(iter)
def cursor(c: Coder, record: Fields) -> Value:
    return c.iterator(c.constant(record.type.names))


@operation(iter)
def view_cursor(c: Coder, view: AnyView) -> Any:
    record, part = view.type.owner, view.type.part
    if not isinstance(record.type, Record):
        return NotImplemented
    if part == "keys":
        return cursor(c, record)

    def seen(index: int) -> Value:
        value = field(c, record, index)
        return value if part == "values" else tuple_of([c.constant(record.type.names[index]), value])

    indexes = range(len(record.type.names))
    paths = [lambda index=index: seen(index) for index in indexes]
    return mapped(c, c.iterator(c.constant(indexes)), lambda index: c.switch(index.word, paths))


@operation(dict, ".copy")
def copied(c: Coder, record: Fields) -> Value:
    return new_record(c, names := record.type.names, [field(c, record, index) for index in range(len(names))])
