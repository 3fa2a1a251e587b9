"""Values as text, and numbers from text."""

import operator
import re
import string
from collections.abc import Callable, Sequence
from decimal import Decimal
from types import NoneType
from typing import Annotated, Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder
from mloop.compiler.expressions import concatenate
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.operations.strings import is_str, narrow
from mloop.compiler.table import Int, Single, Str, Text, operation
from mloop.compiler.text import copies, numbers, printing
from mloop.compiler.text.specs import formatter
from mloop.compiler.types import ListOf, TupleOf
from mloop.compiler.values import NONE, Value, integer, real

Printable = Annotated[Value, NoneType, bool, int, float, str, bytes, tuple, list, dict]

MOST_NESTING = 4
"""A list may hold itself, so following the types of its items must end somewhere."""

_CONVERSIONS: dict[str | None, Any] = {"s": str, "r": repr}
_PERCENT = re.compile(
    r"%(?:\((?P<name>\w+)\))?(?P<flags>[-+ 0]*)(?P<width>[0-9]*)(?P<precision>\.[0-9]+)?(?P<type>.?)"
)


class AnyName(tuple[str, ...]):
    """The `keywords` of an operation that takes them all."""

    def __contains__(self, name: object) -> bool:
        return True


def ascii_text(span: Sequence[Any]) -> Value:
    return values.text(types.STR, span[0], span[1], True)


@operation(int)
def to_int(c: Coder, text: Text) -> Value:
    number, is_valid = c.run(numbers.parse_int, *text.span)
    c.require(is_valid, ValueError)
    return integer(number)


@operation(int, keywords=["base"])
def to_int_in_base(c: Coder, text: Text, base: Int) -> Value:
    if base.known == 10:
        return to_int(c, text)
    return integer(c.run(numbers.parse_int_in_base, *text.span, as_int(c, base)))


@operation(float)
def to_float(c: Coder, text: Text) -> Value:
    number, is_valid = c.run(numbers.parse_float, *text.span)
    c.require(is_valid, ValueError)
    return real(number)


def listing(
    c: Coder, opening: str, items: Value, closing: str, show: Callable[[Value], Value], comma: str = ", "
) -> Value:
    """Return the text of each item, with commas between them."""
    if isinstance(items.type, TupleOf):
        parts = [part for item in items.items for part in (c.constant(comma), show(item))][1:]
    else:
        shown = lists.gathered(c, items, show)
        parts = [c.apply(".join", c.constant(comma), shown)]
    return c.apply(concatenate, c.constant(opening), *parts, c.constant(closing))


def _shown(c: Coder, value: Value, depth: int) -> Value:
    def inner(item: Value) -> Value:
        if depth > MOST_NESTING:
            c.refuse("the text of values that are nested so deeply")
        return c.split_opened(item, lambda one: _shown(c, one, depth + 1))

    def pair(given: Value) -> Value:
        return c.apply(concatenate, inner(given.items[0]), c.constant(": "), inner(given.items[1]))

    kind = value.type
    if kind is types.NONE:
        return c.constant("None")
    if kind is types.BOOL:
        return c.choose(value.word, lambda: c.constant("True"), lambda: c.constant("False"))
    if kind is types.INT or kind is types.FLOAT:
        return ascii_text(c.run(printing.int_text if kind is types.INT else printing.float_text, value.word))
    if kind.python is Decimal:
        return c.apply(repr, value)
    if kind is types.STR or kind is types.BYTES:
        start, size = c.run(copies.text_repr, *value.span, is_str(value))
        return values.text(types.STR, start, size, narrow(value))
    if isinstance(kind, TupleOf):
        return listing(c, "(", value, ",)" if len(value.items) == 1 else ")", inner)
    if isinstance(kind, ListOf) and kind.python is tuple:
        c.fail_if(c.f.compare("==", lists.length(c, value), 1))
        return listing(c, "(", value, ")", inner)
    if isinstance(kind, ListOf):
        return listing(c, "[", value, "]", inner)
    # One from outside may be of a subclass.
    if kind.python is dict and not c.inference.holds("hash tables from outside"):
        return listing(c, "{", c.apply(".items", value), "}", pair)
    return c.refuse(f"the text of a {kind.name}")


@operation(repr)
def representation(c: Coder, value: Printable) -> Value:
    return _shown(c, value, 0)


@operation(str)
def to_str(c: Coder, value: Printable) -> Value:
    return value if value.type is types.STR else _shown(c, value, 0)


@operation(format)
def formatted(c: Coder, value: Printable, spec: Str = NONE) -> Value:
    if spec is NONE or spec.known == "":
        return to_str(c, value)
    if not spec.is_known:
        c.refuse("a format spec that varies")
    value = integer(as_int(c, value)) if value.type is types.BOOL else value
    if value.type.python not in (int, float, str) or not (
        routine := formatter(spec.known, value.type.python)
    ):
        return c.refuse(f"the format {spec.known!r} of a {value.type.name}")
    start, size = c.run(routine, *value.span)
    return values.text(types.STR, start, size, spec.known.isascii() and (not is_str(value) or narrow(value)))


def _enter_base(key: Any, spec: str) -> None:
    @operation(key)
    def in_base(c: Coder, number: Int) -> Value:
        return formatted(c, number, c.constant(spec))


_enter_base(bin, "#b")
_enter_base(oct, "#o")
_enter_base(hex, "#x")


@operation(".format", keywords=AnyName())
def filled(c: Coder, template: Str, /, *given: Value, **named: Value) -> Value:
    try:
        fields = list(string.Formatter().parse(template.known if template.is_known else "{"))
    except ValueError:
        c.refuse("a format string that varies or is wrong")
    names = [name for _, name, _, _ in fields if name is not None]
    arguments = {str(index): value for index, value in enumerate(given)}
    arguments |= {name: value for name, value in named.items() if name.isidentifier()}
    parts, unnamed = [], iter(given if not any(name[:1].isdigit() for name in names) else ())
    for before, name, spec, conversion in fields:
        parts += [c.constant(before)] if before else []
        if name is None:
            continue
        value = arguments.get(name) if name else next(unnamed, None)
        if value is None or "{" in (spec or "") or (conversion and conversion not in _CONVERSIONS):
            c.refuse(f"the field {{{name}}} of a format string")
        parts.append(
            c.apply(
                format, c.apply(_CONVERSIONS[conversion], value) if conversion else value, c.constant(spec)
            )
        )
    return c.apply(concatenate, *parts)


def _percent_number(c: Coder, value: Value, kind: str) -> Value:
    fractions = () if kind in "xXo" else (float, Decimal)
    if value.type.python not in (int, bool, *fractions):
        c.refuse(f"%{kind} of a {value.type.name}")
    return c.apply(int if kind in "dxXo" else float, value)


def _percent_field(c: Coder, field: re.Match[str], value: Value) -> Value:
    flags, width, precision = field["flags"], field["width"], field["precision"] or ""
    kind = "d" if field["type"] == "i" else field["type"]
    if kind in _CONVERSIONS:
        spec = ("<" if "-" in flags else ">") + width if width else ""
        return c.apply(format, c.apply(_CONVERSIONS[kind], value), c.constant(spec + precision))
    if not kind or kind not in ("eEfFgG" if precision else "eEfFgGdxXo"):
        c.refuse(f"the format {field[0]}")
    sign = "+" if "+" in flags else " " if " " in flags else ""
    spec = f"<{sign}" if "-" in flags else f"{sign}0" if "0" in flags else sign
    number = c.split(c.opened(value), lambda one: _percent_number(c, one, kind))
    return c.apply(format, number, c.constant(spec + width + precision + kind))


@operation(operator.mod)
def interpolated(c: Coder, template: Str, given: Single) -> Any:
    if c.opened(given) is not given:
        return NotImplemented
    if not template.is_known or (given.type.python is tuple and not isinstance(given.type, TupleOf)):
        c.refuse("% with a format or a tuple that varies")
    fields = list(_PERCENT.finditer(template.known))
    names = [field["name"] for field in fields if field[0] != "%%"]
    arguments = list(given.items) if isinstance(given.type, TupleOf) else [given]
    if not (all(names) and given.type.python is dict) and (any(names) or len(names) != len(arguments)):
        c.refuse("% with arguments that do not fit its format")
    parts, done = [], 0
    for field in fields:
        parts.append(c.constant(template.known[done : field.start() + (field[0] == "%%")]))
        if name := field["name"]:
            parts.append(_percent_field(c, field, c.apply(operator.getitem, given, c.constant(name))))
        elif field[0] != "%%":
            parts.append(_percent_field(c, field, arguments.pop(0)))
        done = field.end()
    return c.apply(
        concatenate, *(part for part in (*parts, c.constant(template.known[done:])) if part.known != "")
    )
