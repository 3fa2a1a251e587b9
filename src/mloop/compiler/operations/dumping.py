"""`json.dumps`."""

import json
import operator
from typing import Any, NamedTuple

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.expressions import concatenate
from mloop.compiler.operations import records
from mloop.compiler.operations.dicts import is_mapping
from mloop.compiler.operations.documents import NODES, SCALARS, opened
from mloop.compiler.operations.formatting import MOST_NESTING, ascii_text, listing
from mloop.compiler.operations.instances import as_tuple
from mloop.compiler.table import operation
from mloop.compiler.text import json_output
from mloop.compiler.values import Value, integer, tuple_of
from mloop.native.primitives import allocate, copy, fall_back, mask_between, mask_equal, trailing_zeros, u8
from mloop.native.routines import native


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

    if value.type in NODES and style != _Style():
        return c.split(opened(c, value, SCALARS), lambda one: _dumped(c, one, depth, style))
    if value.type in NODES:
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
        return listing(c, "[", value, "]", inner, comma)
    if isinstance(kind, types.Record):
        names = sorted(kind.names) if style.sort_keys else kind.names
        pairs = (tuple_of([c.constant(n), records.field(c, value, kind.names.index(n))]) for n in names)
        return listing(c, "{", tuple_of(pairs), "}", pair, comma)
    if is_mapping(value):
        items = c.apply(".items", value)
        if style.sort_keys:
            items = c.apply(sorted, items, key=c.apply(operator.itemgetter, integer(0)))
        return listing(c, "{", items, "}", pair, comma)
    return c.refuse(f"json.dumps() of a {kind.name}")


@operation(json.dumps, keywords=["obj", *_Style._fields])
def dumped(c: Coder, obj: Value, **options: Value) -> Any:
    style = _Style(**{name: value.known for name, value in options.items()})
    is_pair = type(style.separators) is tuple and [type(each) for each in style.separators] == [str, str]
    if not is_pair or type(style.ensure_ascii) is not bool or type(style.sort_keys) is not bool:
        return NotImplemented
    return c.split(obj, lambda one: _dumped(c, one, 0, style))
