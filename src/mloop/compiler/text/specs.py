"""Format specs, such as `>8.2f`. Each becomes a routine of its own."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from mloop.compiler.text import printing, strings
from mloop.native.routines import generated

_SPEC = re.compile(
    r"(?:(?P<fill>[^\ud800-\udfff])?(?P<align>[<>=^]))?(?P<sign>[-+ ]?)(?P<prefix>#?)(?P<zero>0?)"
    r"(?P<width>[0-9]{0,6})(?P<separator>[,_]?)(?:\.(?P<precision>[0-9]{1,6}))?(?P<type>[sdboxXeEfFgG%]?)"
)
_SIDES = {"<": strings.LEFT, ">": strings.RIGHT, "=": strings.RIGHT, "^": strings.MIDDLE}
_BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}

Spec = dict[str, str]


def _separator(spec: Spec) -> int:
    return ord(spec["separator"] or "\0")


def _int_lines(spec: Spec) -> list[str]:
    kind = spec["type"]
    lines = [f"at = digits = whole(end, abs(value), {_BASES[kind]}, {_separator(spec)}, {kind == 'X'})"]
    if spec["prefix"] and _BASES[kind] != 10:
        lines.append(f"at = prepend(prepend(at, {ord(kind)}), ord('0'))")
    return [*lines, "negative = value < 0"]


def _float_lines(spec: Spec, given: str) -> list[str] | None:
    kind, capitals, separator = spec["type"].lower(), spec["type"].isupper(), _separator(spec)
    precision = int(spec["precision"] or 6)
    if kind in ("f", "%"):
        call, fits = f"fixed(at, size, {precision}, {separator})", precision <= printing.MOST_PLACES
    elif kind == "e":
        call, fits = f"exponential(at, size, {precision}, {capitals})", precision < printing.MOST_SIGNIFICANT
    elif kind or spec["precision"]:
        call = f"general(at, size, {max(precision, 1)}, {not kind}, {separator}, {capitals})"
        fits = precision <= printing.MOST_SIGNIFICANT
    else:
        call, fits = f"shortest(at, size, {separator})", True
    if spec["prefix"] or not fits:
        return None
    return [
        f"size, at = abs({given}) * 100.0, prepend(end, ord('%'))"
        if kind == "%"
        else f"size, at = abs({given}), end",
        f"at = digits = {call} if is_finite(size) else not_finite(at, size, {capitals})",
        f"negative = is_negative({given})",
    ]


def _number_lines(spec: Spec, kind: type, align: str) -> list[str] | None:
    if kind is int and spec["type"] in _BASES:
        body: list[str] | None = _int_lines(spec)
    else:
        body = _float_lines(spec, "float(value)" if kind is int else "value")
    # Python would put separators among the zeros too.
    if body is None or (spec["separator"] and spec["fill"] == "0" and align == "="):
        return None
    positive = f"prepend(at, {ord(spec['sign'])})" if spec["sign"] in ("+", " ") else "at"
    return [
        "end = allocate(ROOM) + ROOM",
        *body,
        f"at = prepend(at, ord('-')) if negative else {positive}",
        f"taken, kept = end - at, {'digits - at' if align == '=' else 0}",
    ]


@cache
def formatter(text: str, kind: type) -> Callable[..., Any] | None:
    """Return a routine that formats an `int`, a `float` or a `str`, or None if the spec is wrong or rare."""
    if not (match := _SPEC.fullmatch(text)):
        return None
    try:
        format(kind(), text)
    except ValueError:
        return None
    spec = match.groupdict("")
    spec["fill"] = spec["fill"] or spec["zero"] or " "
    align = spec["align"] or ("<" if kind is str else "=" if spec["zero"] else ">")
    if kind is str:
        taken = f"offset(at, size, {int(spec['precision'])})" if spec["precision"] else "size"
        parameters, lines = "at: int, size: int", [f"taken, kept = {taken}, 0"]
    elif found := _number_lines(spec, kind, align):
        parameters, lines = f"value: {kind.__name__}", found
    else:
        return None
    padded = (
        f"pad_after(at, taken, kept, {int(spec['width'] or 0)}, {ord(spec['fill'])}, {_SIDES[align]}, True)"
    )
    lines.append(f"return {padded if spec['width'] else 'at, taken'}")
    source = "\n    ".join([f"def format({parameters}) -> tuple[int, int]:", *lines])
    return generated(source, vars(strings) | vars(printing))
