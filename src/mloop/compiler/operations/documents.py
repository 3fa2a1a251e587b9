"""JSON. A parsed value stays a node, and becomes a Python value only as far as it is used."""

import json
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import NoneType
from typing import Annotated, Any, NamedTuple

from mloop.compiler import types, values
from mloop.compiler.coder import Coder, Cursor, Opaque
from mloop.compiler.expressions import concatenate, get_slice, require_method
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists, records
from mloop.compiler.operations.comparing import ORDERS
from mloop.compiler.operations.dicts import AnyView, View, is_mapping
from mloop.compiler.operations.formatting import MOST_NESTING, AnyName, ascii_text, listing
from mloop.compiler.operations.instances import as_tuple
from mloop.compiler.operations.iterators import mapped
from mloop.compiler.operations.strings import is_str
from mloop.compiler.outside import FROZEN
from mloop.compiler.table import Int, Number, Str, Text, operation
from mloop.compiler.text import json as nodes
from mloop.compiler.text import json_output, strings
from mloop.compiler.text.json import ARRAY, FALSE, FLOAT, INT, NULL, OBJECT, STRING, TRUE
from mloop.compiler.values import NONE, Value, boolean, integer, real, tuple_of
from mloop.native import ir
from mloop.native.ir import Word
from mloop.native.primitives import (
    allocate,
    copy,
    fall_back,
    i64,
    mask_between,
    mask_equal,
    trailing_zeros,
    u8,
)
from mloop.native.routines import native

_NUMBERS = (INT, FLOAT)
_SCALARS = (STRING, *_NUMBERS, TRUE, NULL)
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
    kinds: Sequence[int] = (*_SCALARS, ARRAY, OBJECT),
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
    stands_for = dict


JSON = Opaque("JSON value", opened, ir.INT)
# An opened array's items do not open into arrays again, so that writing the code of `==` comes to an end.
_ITEM = Opaque("JSON value", lambda c, value: opened(c, value, (*_SCALARS, OBJECT)), ir.INT)
JSON_OBJECT = _Object(type("JSON object", (), {}), ir.INT)

Json = Annotated[Value, JSON.python, _ITEM.python]
Node = Annotated[Value, JSON.python, _ITEM.python, JSON_OBJECT.python]


def unless_object(c: Coder, given: Value) -> Value:
    """Return any value as it is, but fall back on a JSON object."""
    if given.type in (JSON, _ITEM, JSON_OBJECT):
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
    _enter_unary(_function, _SCALARS if _function in (str, format) else (STRING, *_NUMBERS, TRUE))
for _name in sorted(set(dir(str)) - {name for kind in (list, dict, int, float) for name in dir(kind)}):
    _enter_unary(f".{_name}", [STRING])
_enter_unary(get_slice, (STRING, ARRAY))


@native(inline=True)
def _quoted(start: int, size: int) -> tuple[int, int]:
    """Most texts are short, and need no escapes."""
    special = mask_equal(start, ord('"'), 32) | mask_equal(start, ord("\\"), 32)
    if trailing_zeros(special | ~mask_between(start, 32, 126, 32)) < size:
        made, size = json_output.quoted(start, size)
        return made, size
    made = allocate(34)
    copy(made + 1, start, 32)
    u8[made] = u8[made + size + 1] = ord('"')
    return made, size + 2


class _Style(NamedTuple):
    ensure_ascii: Any = True
    separators: Any = (", ", ": ")
    sort_keys: Any = False


def _unescaped(text: str) -> str:
    if text.isascii() and "\x7f" not in text:
        return json.dumps(text)
    if min(text) < " ":
        fall_back()
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _listing(c: Coder, brackets: str, items: Value, show: Callable[[Value], Value], comma: str) -> Value:
    if comma == ", ":
        return listing(c, brackets[0], items, brackets[1], show)
    shown = lists.collected(c, lambda add: c.each(items, lambda item: add(show(item))))
    inside = c.apply(".join", c.constant(comma), shown)
    return c.apply(concatenate, c.constant(brackets[0]), inside, c.constant(brackets[1]))


def _dumped(c: Coder, value: Value, depth: int, style: _Style) -> Value:
    comma, colon = style.separators

    def inner(item: Value) -> Value:
        if depth > MOST_NESTING:
            c.refuse("json.dumps() of values that are nested so deeply")
        return c.split(item, lambda one: _dumped(c, one, depth + 1, style))

    def name(key: Value) -> Value:
        if key.type not in (types.STR, types.INT):
            c.refuse(f"json.dumps() of a {key.type.name} as a key")
        return _dumped(c, c.apply(str, key), depth, style)

    def pair(given: Value) -> Value:
        return c.apply(concatenate, c.split(given.items[0], name), c.constant(colon), inner(given.items[1]))

    if value.type in (JSON, _ITEM, JSON_OBJECT) and style != _Style():
        return c.split(opened(c, value, _SCALARS), lambda one: _dumped(c, one, depth, style))
    if value.type in (JSON, _ITEM, JSON_OBJECT):
        c.changing(value)  # It reads the texts.
        return ascii_text(c.run(json_output.dumped, value.word))
    kind = (value := as_tuple(c, c.opened(value))).type
    if kind is types.NONE:
        return c.constant("null")
    if kind is types.BOOL:
        return c.choose(value.word, lambda: c.constant("true"), lambda: c.constant("false"))
    if kind is types.INT:
        return c.apply(str, value)
    if kind is types.STR and not style.ensure_ascii:
        return c.inline(_unescaped, value)
    if kind is types.STR or kind is types.FLOAT:
        return ascii_text(c.run(_quoted if kind is types.STR else json_output.float_text, *value.span))
    if isinstance(kind, types.TupleOf | types.ListOf):
        return _listing(c, "[]", value, inner, comma)
    if isinstance(kind, types.Record):
        names = sorted(kind.names) if style.sort_keys else kind.names
        pairs = (tuple_of([c.constant(n), records.field(c, value, kind.names.index(n))]) for n in names)
        return _listing(c, "{}", tuple_of(pairs), pair, comma)
    if is_mapping(value):
        items = c.apply(".items", value)
        if style.sort_keys:
            items = c.apply(sorted, items, key=c.apply(operator.itemgetter, integer(0)))
        return _listing(c, "{}", items, pair, comma)
    return c.refuse(f"json.dumps() of a {kind.name}")


@operation(json.dumps, keywords=["obj", *_Style._fields])
def dumped(c: Coder, obj: Value, **options: Value) -> Any:
    style = _Style(**{name: value.known for name, value in options.items()})
    is_pair = type(style.separators) is tuple and [type(each) for each in style.separators] == [str, str]
    if not is_pair or type(style.ensure_ascii) is not bool or type(style.sort_keys) is not bool:
        return NotImplemented
    return c.split(obj, lambda one: _dumped(c, one, 0, style))
