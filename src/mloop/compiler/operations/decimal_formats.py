"""Decimals as text."""

import re

from mloop.compiler.coder import Coder
from mloop.compiler.expressions import concatenate
from mloop.compiler.operations.decimals import (
    QUOTIENT,
    Dec,
    Roundable,
    context_of,
    for_rounding,
    parts_of,
    rounding_of,
)
from mloop.compiler.operations.formatting import ascii_text
from mloop.compiler.table import Str, operation
from mloop.compiler.text import decimals
from mloop.compiler.types import DECIMAL
from mloop.compiler.values import NONE, Value, integer
from mloop.native.primitives import BUILTINS

_SPEC = re.compile(
    r"(?P<padding>(?:[ -z]?[<>^])?)(?P<sign>[-+ ]?)(?P<zero>0(?=[1-9]))?(?P<width>(?:[1-9][0-9]{0,3})?)"
    r"(?P<separator>,?)(?:(?:\.(?P<places>[0-9]|1[0-8]))?(?P<type>[fF%]))?"
)


def _text(c: Coder, a: Value, separator: int) -> Value:
    parts = parts_of(c, a)
    zeros = c.f.binary("-", parts.exponent, parts.shown)
    return ascii_text(c.run(decimals.text, *parts.value, zeros, separator, ord(context_of(c).letter)))


@operation(str)
def to_str(c: Coder, a: Dec) -> Value:
    return _text(c, a, 0)


@operation(repr)
def representation(c: Coder, a: Dec) -> Value:
    return c.apply(concatenate, c.constant("Decimal('"), to_str(c, a), c.constant("')"))


def _fixed(c: Coder, a: Value, spec: re.Match[str], separator: int) -> Value:
    is_percent = spec["type"] == "%"
    exponent, shown = (c.f.binary("+", each, 2 * is_percent) for each in parts_of(c, a)[1:])
    places = int(spec["places"]) if spec["places"] else c.run(BUILTINS["max"], c.f.binary("-", 0, shown), 0)
    text = ascii_text(c.run(decimals.fixed, a.word, exponent, places, separator, rounding_of(c, NONE)))
    return c.apply(concatenate, text, c.constant("%")) if is_percent else text


@operation(format)
def formatted(c: Coder, a: Roundable, spec: Str = NONE) -> Value:
    if not spec.is_known:
        c.refuse("a format spec that varies")
    found = _SPEC.fullmatch(spec.known or "")
    if not found or (found["zero"] and (found["padding"] or found["separator"] or found["sign"] == " ")):
        c.refuse(f"the format {spec.known!r} of a Decimal")
    if a.type is QUOTIENT:
        if not found["places"]:
            c.refuse(f"the format {spec.known!r} of a {a.type.name}")
        a = Value(DECIMAL, for_rounding(c, a, -int(found["places"]) - 2 * (found["type"] == "%")))
    separator = ord(found["separator"] or "\0")
    text = _fixed(c, a, found, separator) if found["type"] else _text(c, a, separator)
    if found["sign"] in ("+", " "):
        sign = c.choose(
            c.f.compare("<", a.word, 0), lambda: c.constant(""), lambda: c.constant(found["sign"])
        )
        text = c.apply(concatenate, sign, text)
    if found["zero"]:
        return c.apply(".zfill", text, integer(int(found["width"])))
    return (
        c.apply(format, text, c.constant((found["padding"] or ">") + found["width"]))
        if found["width"]
        else text
    )
