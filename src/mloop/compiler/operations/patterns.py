"""Regular expressions: the functions of `re`, and the methods of its patterns and matches."""

import operator
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import Coder, Cursor
from mloop.compiler.expressions import dict_display
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.operations.string_methods import only_text
from mloop.compiler.operations.strings import concatenated, count, like, offset
from mloop.compiler.table import Int, Outer, Single, Text, operation
from mloop.compiler.values import NONE, Value, boolean, integer, tuple_of
from mloop.native import ir
from mloop.native.ir import Operand, Word
from mloop.native.primitives import allocate

_ZERO = integer(0)
_IN_TEMPLATE = re.compile(r"\\(?:g<(\w+)>|([1-9])(?![0-9])|([nrt\\]))|([^\\]+)|\\", re.ASCII)


@dataclass(frozen=True)
class MatchOf(types.Type):
    """The words of the text that was searched, and the address of each group's start and end."""

    pattern: re.Pattern[Any]
    python = re.Match
    kinds = (*types.STR.kinds, ir.INT)


Match = Annotated[Value, MatchOf]


def _subject(match: Value) -> Value:
    return Value(types.STR if isinstance(match.type.pattern.pattern, str) else types.BYTES, match.words[:3])


def _edge(c: Coder, match: Value, number: int, side: int) -> Word:
    return c.f.load(c.f.binary("+", match.words[3], 16 * number + 8 * side))


def _between(c: Coder, text: Value, start: Operand, end: Operand) -> Value:
    return like(text, (c.f.binary("+", text.word, start), c.f.binary("-", end, start)))


def _group(c: Coder, match: Value, number: int, default: Value = NONE) -> Value:
    from mloop.compiler.text.regex.tree import sure_groups

    start = _edge(c, match, number, 0)

    def taken() -> Value:
        return _between(c, _subject(match), start, _edge(c, match, number, 1))

    if number in sure_groups(match.type.pattern):
        return taken()
    return c.choose(c.f.compare(">=", start, 0), taken, lambda: default)


def _number(c: Coder, pattern: re.Pattern[Any], name: Any) -> int:
    number = pattern.groupindex.get(name) if type(name) is str else name
    if type(number) is not int or not 0 <= number <= pattern.groups:
        c.refuse("a group that varies or does not exist")
    return number


@operation(".group")
def group(c: Coder, match: Match, *names: Value) -> Value:
    found = [_group(c, match, _number(c, match.type.pattern, name.known)) for name in names or [_ZERO]]
    return found[0] if len(found) == 1 else tuple_of(found)


@operation(operator.getitem)
def get(c: Coder, match: Match, name: Value) -> Value:
    return group(c, match, name)


@operation(".groups", keywords=["default"])
def groups(c: Coder, match: Match, default: Value = NONE) -> Value:
    return tuple_of(_group(c, match, number + 1, default) for number in range(match.type.pattern.groups))


@operation(".groupdict", keywords=["default"])
def named_groups(c: Coder, match: Match, default: Value = NONE) -> Value:
    named = match.type.pattern.groupindex.items()
    return c.apply(dict_display, *(tuple_of([c.constant(n), _group(c, match, i, default)]) for n, i in named))


def _position(c: Coder, match: Value, name: Value, side: int) -> Value:
    at = _edge(c, match, _number(c, match.type.pattern, name.known), side)
    return c.choose(
        c.f.compare("<", at, 0), lambda: integer(-1), lambda: count(c, _between(c, _subject(match), 0, at))
    )


@operation(".start")
def start_of(c: Coder, match: Match, name: Value = _ZERO) -> Value:
    return _position(c, match, name, 0)


@operation(".end")
def end_of(c: Coder, match: Match, name: Value = _ZERO) -> Value:
    return _position(c, match, name, 1)


@operation(".span")
def span_of(c: Coder, match: Match, name: Value = _ZERO) -> Value:
    return tuple_of(_position(c, match, name, side) for side in (0, 1))


@operation(bool)
def is_true(c: Coder, match: Match) -> Value:
    return boolean(True)


@operation(operator.eq)
def is_none(c: Coder, match: Match, other: Annotated[Value, NoneType]) -> Value:
    return boolean(False)


def _attempt(
    c: Coder, pattern: Value, mode: str, text: Value, start: Operand, must_advance: Operand, place: Word
) -> Word:
    """Say whether there is a match, whose groups are then at `place`."""
    # It is slow to import, and most jobs have no pattern.
    from mloop.compiler.text.regex.matcher import compile_pattern

    given = pattern.known
    if type(given) is not re.Pattern or type(given.pattern) is not text.type.python:
        c.refuse(f"{mode}() of a {pattern.type.name} in a {text.type.name}")
    if (routine := compile_pattern(given, mode)) is None:
        c.refuse(f"the regular expression {given.pattern!r}")
    found: Word = c.run(routine, *text.span, start, must_advance, place)
    return found


def _size_of_groups(pattern: Value) -> int:
    return 16 * (getattr(pattern.known, "groups", 0) + 1)


def _enter_single(mode: str) -> None:
    @operation(f".{mode}", keywords=["string", "pos"])
    def single(c: Coder, pattern: Outer, string: Text, pos: Int = NONE) -> Value:
        start, place = 0, c.run(allocate, _size_of_groups(pattern))
        if pos is not NONE:
            c.fail_if(c.f.compare("<", pos.word, 0))
            start = c.run(offset, *string.words, as_int(c, pos))
        is_found = _attempt(c, pattern, mode, string, start, False, place)
        return c.choose(is_found, lambda: Value(MatchOf(pattern.known), [*string.words, place]))


for _mode in ("match", "fullmatch", "search"):
    _enter_single(_mode)


def _matches(c: Coder, pattern: Value, text: Value, most: Value = _ZERO, kept: bool = True) -> Value:
    """Return a cursor over the matches. Unless they are `kept`, each lasts only until the next."""
    f, size = c.f, _size_of_groups(pattern)
    start, was_empty, left = f.variable(ir.INT), f.variable(ir.BOOL), f.variable(ir.INT)
    f.set(start, 0)
    f.set(was_empty, False)
    f.set(left, f.select(f.truth(most.word), as_int(c, most), 1 << 62))

    def pull(done: Join) -> Value:
        if most is not _ZERO:
            c.leave_if(f.compare("<=", f.get(left), 0), done)
            f.set(left, f.binary("-", f.get(left), 1))
        place = c.run(allocate, size) if kept else f.stack(size)
        c.leave_if(
            f.negation(_attempt(c, pattern, "search", text, f.get(start), f.get(was_empty), place)), done
        )
        match = Value(MatchOf(pattern.known), [*text.words, place])
        f.set(start, end := _edge(c, match, 0, 1))
        f.set(was_empty, f.compare("==", _edge(c, match, 0, 0), end))
        return match

    return Value(Cursor(pull))


@operation(".finditer", keywords=["string"])
def each_match(c: Coder, pattern: Outer, string: Text) -> Any:
    fits = type(pattern.known) is re.Pattern and type(pattern.known.pattern) is string.type.python
    return _matches(c, pattern, string) if fits else NotImplemented


@operation(".findall", keywords=["string"])
def all_matches(c: Coder, pattern: Outer, string: Text) -> Value:
    def found(match: Value) -> Value:
        items = groups(c, match, c.constant(string.type.python())).items
        return tuple_of(items) if len(items) > 1 else items[0] if items else _group(c, match, 0)

    matches = _matches(c, pattern, string, kept=False)
    return lists.gathered(c, matches, found)


def _pieces(c: Coder, matches: Value, text: Value, instead: Callable[[Value], list[Value]]) -> Value:
    """Return a list of what lies around the matches, with what `instead` gives in place of each."""
    f = c.f
    f.set(done := f.variable(ir.INT), 0)

    def fill(add: Callable[[Value], None]) -> None:
        def step(match: Value) -> None:
            add(_between(c, text, f.get(done), _edge(c, match, 0, 0)))
            f.set(done, _edge(c, match, 0, 1))
            for piece in instead(match):
                add(piece)

        c.each(matches, step)
        add(_between(c, text, f.get(done), text.words[1]))

    return lists.collected(c, fill)


@operation(".split", keywords=["string", "maxsplit"])
def split(c: Coder, pattern: Outer, string: Text, maxsplit: Int = _ZERO) -> Value:
    matches = _matches(c, pattern, string, maxsplit, kept=False)
    return _pieces(c, matches, string, lambda match: list(groups(c, match).items))


def _template(c: Coder, pattern: Any, template: Value) -> Callable[[Value], list[Value]]:
    """Return what gives the replacement for a match. Python checks a template even if nothing matches."""
    backslash = c.constant("\\" if template.type is types.STR else b"\\")
    if type(template.known) is not str:
        c.fail_if(c.apply(operator.contains, template, backslash).word)
        return lambda _: [template]
    parts: list[str | int] = []
    for name, digit, letter, plain in _IN_TEMPLATE.findall(template.known):
        if name or digit:
            parts.append(_number(c, pattern, int(name or digit) if (name or digit).isdigit() else name))
        elif letter or plain:
            parts.append(plain or {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}[letter])
        else:
            c.refuse(f"the replacement {template.known!r}")
    empty = c.constant("")

    def replacement(match: Value) -> list[Value]:
        pieces = [c.constant(p) if isinstance(p, str) else _group(c, match, p, empty) for p in parts]
        return [concatenated(c, *pieces)] if pieces else []

    return replacement


@operation(".sub", keywords=["repl", "string", "count"])
def substituted(c: Coder, pattern: Outer, repl: Single, string: Text, count: Int = _ZERO) -> Any:
    def called(match: Value) -> list[Value]:
        return [only_text(c, c.call(repl, match), string.type)]

    is_function = isinstance(repl.type, types.Fleeting) and repl.type.python.__name__ == "function"
    is_function |= callable(repl.known)
    if type(pattern.known) is not re.Pattern or not (is_function or repl.type is string.type):
        return NotImplemented
    instead = called if is_function else _template(c, pattern.known, repl)
    pieces = _pieces(c, _matches(c, pattern, string, count, kept=is_function), string, instead)
    return c.apply(".join", c.constant(string.type.python()), pieces)


@operation(re.compile, keywords=["pattern", "flags"])
def compiled(c: Coder, pattern: Single, flags: Value = _ZERO) -> Value:
    if type(pattern.known) not in (str, bytes, re.Pattern) or type(flags.known) not in (int, re.RegexFlag):
        c.refuse("a regular expression that varies")
    try:
        with warnings.catch_warnings(action="error"):
            return c.constant(
                c.inference.kept(
                    (re.compile, pattern.known, flags.known), lambda: re.compile(pattern.known, flags.known)
                )
            )
    except (re.error, ValueError, OverflowError, Warning):
        c.refuse(f"the regular expression {pattern.known!r}")


@operation(re.escape)
def escaped(c: Coder, text: Text) -> Any:
    """The entry lets a constant be escaped while compiling."""
    return NotImplemented


def _enter_function(name: str) -> None:
    @operation(getattr(re, name), keywords=["pattern", "string", "flags"])
    def function(c: Coder, pattern: Single, string: Value, flags: Value = _ZERO) -> Value:
        return c.apply(f".{name}", compiled(c, pattern, flags), string)


for _name in ("match", "fullmatch", "search", "findall", "finditer"):
    _enter_function(_name)


@operation(re.split, keywords=["pattern", "string", "maxsplit", "flags"])
def split_by(
    c: Coder, pattern: Single, string: Value, maxsplit: Value = _ZERO, flags: Value = _ZERO
) -> Value:
    return c.apply(".split", compiled(c, pattern, flags), string, maxsplit)


@operation(re.sub, keywords=["pattern", "repl", "string", "count", "flags"])
def substituted_by(
    c: Coder, pattern: Single, repl: Value, string: Value, count: Value = _ZERO, flags: Value = _ZERO
) -> Value:
    return c.apply(".sub", compiled(c, pattern, flags), repl, string, count)
