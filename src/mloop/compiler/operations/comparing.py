"""Equality, order, identity and hashes."""

import operator
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

from mloop.compiler import temporal, types
from mloop.compiler.coder import Coder
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_float, as_int, is_exact
from mloop.compiler.table import Items, List, Number, Single, Text, Tuple, operation
from mloop.compiler.types import ListOf, Static, TupleOf
from mloop.compiler.values import NONE, Value, boolean, integer
from mloop.native import spans
from mloop.native.ir import Word
from mloop.native.primitives import bits_of
from mloop.native.routines import native

ORDERS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}
# Values of two families are never equal.
_FAMILIES: dict[Any, Any] = {kind: kind for kind in (NoneType, str, bytes, tuple, list, range)}
_FAMILIES |= {bool: int, int: int, float: int, Decimal: int, set: set, frozenset: set}
_FAMILIES |= {dict: dict, Counter: dict, defaultdict: dict}
_FAMILIES |= {date: date, datetime: date, timedelta: timedelta}


def _of_numbers(c: Coder, symbol: str, a: Value, b: Value) -> Value:
    f = c.f
    if types.FLOAT not in (a.type, b.type):
        return boolean(f.compare(symbol, a.word, b.word))
    x, y = as_float(c, a), as_float(c, b)
    for whole in (a, b):
        if whole.type is types.INT and not (whole.is_known and abs(whole.known) < 1 << 53):
            c.fail_if(f.binary("&", f.compare("==", x, y), f.negation(c.run(is_exact, whole.word))))
    return boolean(f.compare(symbol, x, y))


def check_not_nan(c: Coder, value: Value) -> None:
    """In a container, NaN equals itself only if it is the same object, and it upsets sorting."""
    if value.type is types.FLOAT:
        c.require(c.f.compare("==", value.word, value.word))


def same(c: Coder, a: Value, b: Value) -> Word:
    """Compare as containers do their items."""

    def compare(first: Value) -> Value:
        check_not_nan(c, first)
        return c.apply(operator.eq, first, b)

    return c.split(c.opened(a), compare).word


@operation(operator.eq)
def equal_numbers(c: Coder, a: Number, b: Number) -> Value:
    return _of_numbers(c, "==", a, b)


@operation(operator.eq)
def equal_texts(c: Coder, a: Text, b: Text) -> Value:
    a, b = (b, a) if a.is_known else (a, b)
    return boolean(a.type is b.type and c.run(spans.equal, *a.span, *b.span))


def _first_difference(c: Coder, a: Value, b: Value, differ: Any, otherwise: Any) -> Value:
    """Give `differ` the first items of two sequences that are not equal, or else `otherwise` the lengths."""

    def path(end: Join) -> Any:
        def look(x: Value, y: Value) -> None:
            c.choose(same(c, x, y), lambda: None, lambda: c.leave(end, differ(x, y)))

        if isinstance(a.type, TupleOf) and isinstance(b.type, TupleOf):
            for pair in zip(a.items, b.items, strict=False):
                look(*pair)
        else:
            c.each(c.apply(zip, a, b), lambda pair: look(*pair.items))
        return otherwise(c.apply(len, a), c.apply(len, b))

    return c.joined(path)


def _are_sequences(a: Value, b: Value) -> bool:
    return a.type.python is b.type.python and all(isinstance(v.type, TupleOf | ListOf) for v in (a, b))


def _is_plain_object(value: Value) -> bool:
    return type(value.known) in (type, FunctionType, BuiltinFunctionType)


@operation(operator.eq)
def equal(c: Coder, a: Single, b: Single) -> Any:
    if _are_sequences(a, b):
        return _first_difference(
            c, a, b, lambda x, y: boolean(False), lambda x, y: c.apply(operator.eq, x, y)
        )
    if _is_plain_object(a) and _is_plain_object(b):
        return boolean(a.known == b.known)
    first, second = (_FAMILIES.get(v.type.stands_for) for v in (a, b))
    if first is None or second is None or (first is second and first is not NoneType):
        return NotImplemented
    return boolean(first is second)


def _enter_order(key: Any, symbol: str) -> None:
    @operation(key)
    def of_numbers(c: Coder, a: Number, b: Number) -> Value:
        return _of_numbers(c, symbol, a, b)

    @operation(key)
    def of_texts(c: Coder, a: Text, b: Text) -> Any:
        # UTF-8 orders as its code points do.
        if a.type is not b.type:
            return NotImplemented
        return boolean(c.f.compare(symbol, c.run(spans.order, *a.span, *b.span), 0))

    @operation(key)
    def of_sequences(c: Coder, a: Single, b: Single) -> Any:
        def compare(x: Value, y: Value) -> Value:
            if c.is_sorting:
                c.split(y, lambda single: check_not_nan(c, single))
            return c.apply(key, x, y)

        return _first_difference(c, a, b, compare, compare) if _are_sequences(a, b) else NotImplemented


for _key, _symbol in ORDERS.items():
    _enter_order(_key, _symbol)


@operation(operator.is_)
def identical(c: Coder, a: Single, b: Single) -> Any:
    kinds = a.type, b.type
    if any(kind is types.LOST or hasattr(kind, "opened") for kind in kinds):
        return NotImplemented
    if a.type is b.type is types.BOOL:
        return boolean(c.f.compare("==", a.word, b.word))
    if all(isinstance(kind, Static) for kind in kinds):
        return boolean(a.known is b.known)
    if types.NONE in kinds or types.BOOL in kinds:
        return boolean(a.type is b.type)
    # An object such as a sentinel is none of the values that compiled code has a type for.
    if any(value.is_known and type(value.known) in (object, type) for value in (a, b)):
        return boolean(False)
    return NotImplemented


@operation(operator.not_)
def negated(c: Coder, a: Value) -> Value:
    return c.negation(a)


@native(inline=True)
def _hash_of_float(number: float) -> int:
    return spans.mix(int(number) if float(int(number)) == number else bits_of(number), 0)


def hashed_number(number: Any) -> Any:
    """A key of the table: `hashed`, for other numbers than integers and floats."""


def hashed(c: Coder, key: Value) -> Word:
    """Return a number that is the same for equal keys. It is not Python's `hash`."""

    def of(value: Value) -> Value:
        check_not_nan(c, value)
        if value.type in (types.STR, types.BYTES):
            return integer(c.run(spans.hash_of, *value.span))
        if value.type in (types.INT, types.BOOL):
            return integer(c.run(spans.mix, as_int(c, value), 0))
        if value.type is types.DECIMAL:
            return c.apply(hashed_number, value)
        if value.type in temporal.BY_TYPE:
            return integer(c.run(spans.mix, value.word, 0))
        if value.type is types.FLOAT or value.type is types.NONE:
            return integer(0 if value.type is types.NONE else c.run(_hash_of_float, value.word))
        if isinstance(value.type, types.Instance) and issubclass(value.type.python, tuple):
            value = c.apply(tuple, value)
        if value.type.python is not tuple:
            opened = c.opened(value)
            return (
                integer(hashed(c, opened))
                if opened is not value
                else c.refuse(f"a {value.type.name} as a key")
            )
        c.f.set(total := c.f.variable("i64"), 1)

        def add(item: Value) -> None:
            part = hashed(c, item)
            c.f.set(total, c.run(spans.mix, c.f.get(total), part))

        if isinstance(value.type, TupleOf):
            for item in value.items:
                add(item)
        else:
            c.each(value, add)
        return integer(c.f.get(total))

    return c.split(key, of).word


@operation(operator.contains)
def in_tuple(c: Coder, items: Tuple, wanted: Value) -> Value:
    def path(end: Join) -> Value:
        for item in items.items:
            c.leave_if(same(c, item, wanted), end, boolean(True))
        return boolean(False)

    return c.joined(path)


@operation(operator.contains)
def in_list(c: Coder, items: Items, wanted: Value) -> Value:
    return boolean(c.f.compare(">=", _search(c, items, wanted), 0))


def _search(c: Coder, items: Value, wanted: Value) -> Word:
    def path(end: Join) -> Value:
        c.count(
            c.apply(len, items).word,
            lambda i: c.leave_if(
                same(c, c.apply(operator.getitem, items, integer(i)), wanted), end, integer(i)
            ),
        )
        return integer(-1)

    return c.joined(path).word


@operation(".index")
def index_of(c: Coder, items: Single, wanted: Value) -> Any:
    if not isinstance(items.type, TupleOf | ListOf):
        return NotImplemented
    c.fail_if(c.f.compare("<", found := _search(c, items, wanted), 0), ValueError)
    return integer(found)


@operation(".count")
def occurrences(c: Coder, items: Single, wanted: Value) -> Any:
    if not isinstance(items.type, TupleOf | ListOf):
        return NotImplemented
    c.f.set(total := c.f.variable("i64"), 0)
    c.each(items, lambda item: c.f.set(total, c.f.binary("+", same(c, item, wanted), c.f.get(total))))
    return integer(c.f.get(total))


@operation(".remove")
def remove(c: Coder, items: List, wanted: Value) -> Value:
    lists.pop(c, items, index_of(c, items, wanted))
    return NONE
