"""JSON. A parsed value stays a node, and becomes a Python value only as far as it is used."""

import json
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import NoneType
from typing import Annotated, Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder, Cursor, Opaque
from mloop.compiler.expressions import get_slice, require_method
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.comparing import ORDERS
from mloop.compiler.operations.dicts import AnyView, View
from mloop.compiler.operations.formatting import AnyName
from mloop.compiler.operations.iterators import mapped
from mloop.compiler.operations.strings import is_str
from mloop.compiler.outside import FROZEN
from mloop.compiler.table import Int, Number, Str, Text, operation
from mloop.compiler.text import json as nodes
from mloop.compiler.text import strings
from mloop.compiler.text.json import ARRAY, FALSE, FLOAT, INT, NULL, OBJECT, STRING, TRUE
from mloop.compiler.values import NONE, Value, boolean, integer, real, tuple_of
from mloop.native import ir
from mloop.native.ir import Word
from mloop.native.primitives import i64
from mloop.native.routines import native

_NUMBERS = (INT, FLOAT)
SCALARS = (STRING, *_NUMBERS, TRUE, NULL)
_CLASSES = {STRING: str, INT: int, FLOAT: float, TRUE: bool, NULL: NoneType, ARRAY: list, OBJECT: dict}
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod)


@native(inline=False)
def _items(array: int) -> int:
    """The node keeps the list, or a loop over its indexes would take quadratic time."""
    if i64[array + nodes.ITEMS]:
        return i64[array + nodes.ITEMS]
    i64[array + nodes.ITEMS] = made = lists.make(0, nodes.size(array), 8)
    item = nodes.first(array)
    while item:
        i64[made + lists.HEADER + 8 * i64[made]] = item
        i64[made], item = i64[made] + 1, nodes.following(item)
    return made


def _array(c: Coder, value: Value) -> Value:
    """Return a copy, which must not be changed, since the document would not show the change."""
    c.inference.learn("tables from outside")
    c.changing(value)
    made = lists.adopted(c, c.run(_items, value.word), _ITEM)
    c.f.store(c.f.binary("+", made.word, lists.CAPACITY), FROZEN)
    return made


def _text(c: Coder, value: Value) -> Value:
    c.changing(value)  # A node with escapes comes to point at their meaning.
    return values.text(types.STR, *c.run(nodes.text_of, value.word))


def _is(c: Coder, value: Value, kind: int) -> Word:
    """`TRUE` stands for both truth values."""
    found = c.run(nodes.kind, value.word)
    if kind == TRUE:
        return c.f.binary("|", c.f.compare("==", found, TRUE), c.f.compare("==", found, FALSE))
    return c.f.compare("==", found, kind)


def opened(
    c: Coder,
    value: Value,
    kinds: Sequence[int] = (*SCALARS, ARRAY, OBJECT),
    otherwise: Callable[[], Value] | None = None,
) -> Value:
    """Return a node as one of Python's types. A kind that is left out gives `otherwise`, or falls back."""
    node = value.word
    makers: dict[int, Callable[[], Value]] = {
        NULL: lambda: NONE,
        TRUE: lambda: boolean(c.f.compare("==", c.run(nodes.kind, node), TRUE)),
        INT: lambda: integer(c.run(nodes.int_of, node)),
        FLOAT: lambda: real(c.run(nodes.float_of, node)),
        STRING: lambda: _text(c, value),
        ARRAY: lambda: _array(c, value),
        OBJECT: lambda: Value(JSON_OBJECT, [node]),
    }
    if not kinds:
        return (otherwise or c.fall_back)()
    return c.choose(_is(c, value, kinds[0]), makers[kinds[0]], lambda: opened(c, value, kinds[1:], otherwise))


class _Object(types.Simple):
    @property
    def stands_for(self) -> Any:
        return dict


JSON = Opaque("JSON value", opened, ir.INT)
# An opened array's items do not open into arrays again, so that writing the code of `==` comes to an end.
_ITEM = Opaque("JSON value", lambda c, value: opened(c, value, (*SCALARS, OBJECT)), ir.INT)
JSON_OBJECT = _Object(type("JSON object", (), {}), ir.INT)
NODES = (JSON, _ITEM, JSON_OBJECT)

Json = Annotated[Value, JSON.python, _ITEM.python]
Node = Annotated[Value, JSON.python, _ITEM.python, JSON_OBJECT.python]


def unless_object(c: Coder, given: Value) -> Value:
    """Return any value as it is, but fall back on a JSON object."""
    if given.type in NODES:
        c.fail_if(_is(c, given, OBJECT))
    return given


@operation(json.loads, keywords=["s"])
def loaded(c: Coder, s: Text) -> Value:
    c.require(is_str(s) or c.run(strings.is_utf8, *s.span))
    node, is_valid = c.run(nodes.parse, *s.span)
    # Bytes may have a byte order mark, or be UTF-16.
    c.require(is_valid, json.JSONDecodeError if is_str(s) else None)
    document = Value(JSON, [node])
    if not c.inference.holds("changes JSON"):
        return document
    return c.choose(
        _is(c, document, OBJECT), lambda: c.apply(dict, c.apply(".items", document)), lambda: document
    )


@operation(operator.setitem, operator.delitem, ".pop", ".update", ".setdefault")
def change(c: Coder, value: Node, *given: Value) -> None:
    """A node cannot change, so from the next pass on a document's outermost object becomes a dict."""
    c.inference.revise("changes JSON")
    c.refuse("changing what lies deeper in a JSON document")


@operation(require_method)
def has_method(c: Coder, value: Json, name: Value) -> None:
    tests = [_is(c, value, kind) for kind, python in _CLASSES.items() if hasattr(python, name.known)]
    c.require(reduce(partial(c.f.binary, "|"), tests, ir.word(False)), AttributeError)


def _member(c: Coder, value: Value, name: Value, error: type) -> Word:
    c.require(value.type is JSON_OBJECT or _is(c, value, OBJECT), error)
    found: Word = c.run(nodes.member, value.word, *name.span)
    return found


@operation(operator.getitem)
def get(c: Coder, value: Node, name: Str) -> Value:
    c.require(found := _member(c, value, name, TypeError), KeyError)
    return Value(JSON, [found])


@native(inline=False)
def _item_at(array: int, index: int) -> int:
    items = _items(array)
    at, is_inside = lists.position(index, i64[items])
    return i64[items + lists.HEADER + 8 * at] if is_inside else 0


@operation(operator.getitem)
def get_item(c: Coder, value: Json, index: Int) -> Value:
    def item() -> Value:
        c.changing(value)
        c.require(found := c.run(_item_at, value.word, c.f.number(index.word)), IndexError)
        return Value(JSON, [found])

    return c.choose(
        _is(c, value, ARRAY), item, lambda: c.apply(operator.getitem, opened(c, value, [STRING]), index)
    )


@operation(".get")
def get_or(c: Coder, value: Node, name: Str, default: Value = NONE) -> Value:
    found = _member(c, value, name, AttributeError)
    return c.choose(found, lambda: Value(JSON, [found]), lambda: default)


@operation(operator.contains)
def has(c: Coder, value: Node, name: Str) -> Value:
    return c.choose(
        value.type is JSON_OBJECT or _is(c, value, OBJECT),
        lambda: boolean(c.f.truth(c.run(nodes.member, value.word, *name.span))),
        lambda: c.apply(operator.contains, opened(c, value, (STRING, ARRAY)), name),
    )


@operation(bool)
def is_true(c: Coder, value: Node) -> Value:
    return boolean(c.run(nodes.is_true, value.word))


def _is_container(c: Coder, value: Value) -> Word:
    return c.f.compare(">=", c.run(nodes.kind, value.word), ARRAY)


@operation(len)
def count(c: Coder, value: Node) -> Value:
    return c.choose(
        _is_container(c, value),
        lambda: integer(c.run(nodes.size, value.word)),
        lambda: c.apply(len, opened(c, value, [STRING])),
    )


@operation(iter)
def cursor(c: Coder, value: Node) -> Value:
    f = c.f
    c.require(_is_container(c, value))
    f.set(following := f.variable(ir.INT), c.run(nodes.first, value.word))

    def pull(done: Join) -> Value:
        c.leave_if(f.negation(item := f.get(following)), done)
        f.set(following, c.run(nodes.following, item))
        return Value(JSON, [item])

    return Value(Cursor(pull))


def _enter_view(part: str) -> None:
    @operation(f".{part}")
    def view(c: Coder, value: Node) -> Value:
        c.require(_is(c, value, OBJECT), AttributeError)
        return Value(View(Value(JSON_OBJECT, value.words), part))


@operation(iter)
def view_cursor(c: Coder, view: AnyView) -> Any:
    def seen(key: Value) -> Value:
        value, part = Value(JSON, [c.run(nodes.value_of, key.word)]), view.type.part
        if part == "values":
            return value
        return _text(c, key) if part == "keys" else tuple_of([_text(c, key), value])

    owner = view.type.owner
    return mapped(c, cursor(c, owner), seen) if owner.type is JSON_OBJECT else NotImplemented


# The entries below only keep the code small: without them, a value would be opened into every type.


@operation(operator.eq)
def equals_text(c: Coder, value: Json, other: Str) -> Value:
    return c.choose(
        _is(c, value, STRING),
        lambda: c.apply(operator.eq, opened(c, value, [STRING]), other),
        lambda: boolean(False),
    )


@operation(operator.eq)
def text_equals(c: Coder, other: Str, value: Json) -> Value:
    return equals_text(c, value, other)


@operation(operator.eq, operator.is_)
def is_none(c: Coder, value: Json, other: Annotated[Value, NoneType]) -> Value:
    return boolean(_is(c, value, NULL))


def _enter_binary(key: Any) -> None:
    @operation(key)
    def with_number(c: Coder, value: Json, other: Number) -> Value:
        return c.apply(key, opened(c, value, (*_NUMBERS, TRUE)), other)

    @operation(key)
    def after_number(c: Coder, other: Number, value: Json) -> Value:
        return c.apply(key, other, opened(c, value, (*_NUMBERS, TRUE)))

    @operation(key)
    def with_another(c: Coder, a: Json, b: Json) -> Value:
        kinds = (*_NUMBERS, STRING) if key is operator.add or key in ORDERS else _NUMBERS
        return c.apply(key, opened(c, a, kinds), opened(c, b, kinds))


def _enter_unary(key: Any, kinds: Sequence[int]) -> None:
    @operation(key, keywords=AnyName())
    def unary(c: Coder, value: Json, /, *given: Value, **named: Value) -> Value:
        return c.apply(key, opened(c, value, kinds), *given, **named)


for _part in ("keys", "values", "items"):
    _enter_view(_part)
for _key in (*_ARITHMETIC, *ORDERS):
    _enter_binary(_key)
for _function in (int, float, round, abs, str, format):
    _enter_unary(_function, SCALARS if _function in (str, format) else (STRING, *_NUMBERS, TRUE))
for _name in sorted(set(dir(str)) - {name for kind in (list, dict, int, float) for name in dir(kind)}):
    _enter_unary(f".{_name}", [STRING])
_enter_unary(get_slice, (STRING, ARRAY))
