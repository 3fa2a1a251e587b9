"""`str` and `bytes` as sequences: their length, indexes, slices and searches.

A text is narrow if each of its characters is known to be one byte. An index into it then needs no counting.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder, Cursor
from mloop.compiler.expressions import concatenate, get_slice
from mloop.compiler.flow import Join
from mloop.compiler.operations.lists import clipped, position
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.table import Bytes, Int, IntOrNone, Str, Text, Tuple, operation
from mloop.compiler.text import copies, strings, unicode
from mloop.compiler.values import NONE, Value, boolean, integer
from mloop.native import ir, spans
from mloop.native.ir import Operand, Word
from mloop.native.primitives import allocate, below, release, u8
from mloop.native.routines import native


def narrow(text: Value) -> Word:
    return text.words[2]


def is_str(text: Value) -> bool:
    return text.type is types.STR


def like(text: Value, span: Any, is_narrow: Operand | None = None) -> Value:
    """Return a text of the same type, which is narrow if the given one is."""
    return values.text(text.type, span[0], span[1], narrow(text) if is_narrow is None else is_narrow)


def all_narrow(c: Coder, *texts: Value) -> Word:
    return reduce(lambda a, b: c.f.binary("&", a, b), map(narrow, texts))


@native(inline=False)
def _wide_length(start: int, size: int) -> int:
    return strings.length(start, size)


@native(inline=True)
def length(start: int, size: int, is_narrow: bool) -> int:
    return size if is_narrow else _wide_length(start, size)


@native(inline=False)
def _wide_offset(start: int, size: int, index: int) -> int:
    return strings.offset(start, size, index if index >= 0 else max(index + _wide_length(start, size), 0))


@native(inline=True)
def offset(start: int, size: int, is_narrow: bool, index: int) -> int:
    """Return the byte at which a slice's bound falls."""
    return clipped(index, size) if is_narrow else _wide_offset(start, size, index)


@native(inline=True)
def _character(start: int, size: int, is_narrow: bool, index: int) -> tuple[int, int, bool]:
    at, is_inside = position(index, length(start, size, is_narrow))
    if is_narrow or not is_inside:
        return start + at, 1, is_inside
    at = start + _wide_offset(start, size, at)
    return at, unicode.width_of(u8[at]), True


@native(inline=True)
def _width(at: int, is_narrow: bool) -> int:
    return 1 if is_narrow else unicode.width_of(u8[at])


@operation(len)
def count(c: Coder, text: Text) -> Value:
    return integer(c.run(length, *text.words))


@operation(bool)
def is_not_empty(c: Coder, text: Text) -> Value:
    return boolean(c.f.truth(text.words[1]))


def _item(c: Coder, text: Value, at: Word, width: Word) -> Value:
    return like(text, (at, width), c.f.compare("==", width, 1)) if is_str(text) else integer(u8.read(c.f, at))


@operation(operator.getitem)
def get(c: Coder, text: Text, index: Int) -> Value:
    at, width, is_inside = c.run(_character, *text.words, as_int(c, index))
    c.require(is_inside, IndexError)
    return _item(c, text, at, width)


def _window(c: Coder, text: Value, start: Value, stop: Value) -> Value:
    f = c.f
    first = 0 if start.known is None else c.run(offset, *text.words, as_int(c, start))
    last = text.words[1] if stop.known is None else c.run(offset, *text.words, as_int(c, stop))
    size = f.select(f.compare(">", last, first), f.binary("-", last, first), 0)
    return like(text, (f.binary("+", text.word, first), size))


def _stepped(c: Coder, text: Value, step: int) -> Value:
    return like(text, c.run(copies.stepped, *text.span, step, c.f.negation(narrow(text))))


@operation(get_slice)
def part(c: Coder, text: Text, start: IntOrNone, stop: IntOrNone, step: IntOrNone) -> Value:
    if step.known in (None, 1):
        return _window(c, text, start, stop)
    if step.is_known and (step.known > 0 or (step.known < 0 and start.known is stop.known is None)):
        return _stepped(c, _window(c, text, start, stop), step.known)
    if not is_str(text):
        c.refuse("this slice of bytes")
    return c.apply(".join", c.constant(""), c.apply(get_slice, c.apply(list, text), start, stop, step))


@operation(iter)
def cursor(c: Coder, text: Text) -> Value:
    f = c.f
    f.set(following := f.variable(ir.INT), text.word)
    end = f.binary("+", *text.span)

    def pull(done: Join) -> Value:
        c.leave_if(f.compare(">=", at := f.get(following), end), done)
        f.set(following, f.binary("+", at, width := c.run(_width, at, narrow(text))))
        return _item(c, text, at, width)

    return Value(Cursor(pull))


@operation(reversed)
def backward(c: Coder, text: Text) -> Value:
    return cursor(c, _stepped(c, text, -1))


def concatenated(c: Coder, *parts: Value) -> Value:
    if len(parts) == 1:
        return parts[0]
    f = c.f
    size = reduce(lambda a, b: f.binary("+", a, b), (each.words[1] for each in parts))
    made = at = c.run(allocate, f.binary("+", size, 32))
    for each in parts:
        c.run(spans.copy_roughly, at, *each.span)
        at = f.binary("+", at, each.words[1])
    c.run(release, at)
    return like(parts[0], (made, size), all_narrow(c, *parts))


@operation(concatenate)
def joined(c: Coder, *parts: Str) -> Value:
    return concatenated(c, *parts)


@operation(operator.add)
def added(c: Coder, a: Text, b: Text) -> Any:
    return concatenated(c, a, b) if a.type is b.type else NotImplemented


@operation(operator.mul)
def repeated(c: Coder, text: Text, times: Int) -> Value:
    return like(text, c.run(copies.repeated, *text.span, as_int(c, times)))


@operation(operator.mul)
def repeated_first(c: Coder, times: Int, text: Text) -> Value:
    return repeated(c, text, times)


@operation(operator.contains)
def has(c: Coder, text: Text, wanted: Text) -> Any:
    if text.type is not wanted.type:
        return NotImplemented
    return boolean(c.f.compare(">=", c.run(strings.find, *text.span, *wanted.span), 0))


@operation(operator.contains)
def has_byte(c: Coder, text: Bytes, byte: Int) -> Value:
    c.require(c.run(below, as_int(c, byte), 256), ValueError)
    u8.write(c.f, made := c.run(allocate, 1), byte.word)
    return c.apply(operator.contains, text, like(text, (made, 1)))


def _searching(*names: str) -> Callable[[Callable[[Coder, Value, Value, Value], Value]], None]:
    """Enter a method that takes a text to look for, and the bounds of a slice to look in."""

    def enter(search: Callable[[Coder, Value, Value, Value], Value]) -> None:
        @operation(*names)
        def method(
            c: Coder, text: Text, wanted: Text, start: IntOrNone = NONE, stop: IntOrNone = NONE
        ) -> Any:
            if text.type is not wanted.type:
                return NotImplemented
            if start.known is not None:
                # An empty text is not found in a slice whose bounds cross.
                c.require(wanted.words[1])
            return search(c, text, _window(c, text, start, stop), wanted)

    return enter


def _enter_finding(find: str, index: str, routine: Any) -> None:
    def place(c: Coder, text: Value, window: Value, wanted: Value) -> Value:
        f, found = c.f, c.run(routine, *window.span, *wanted.span)

        def counted() -> Value:
            return count(
                c, like(text, (text.word, f.binary("-", f.binary("+", window.word, found), text.word)))
            )

        return c.choose(f.compare("<", found, 0), lambda: integer(-1), counted)

    def sure_place(c: Coder, text: Value, window: Value, wanted: Value) -> Value:
        c.fail_if(c.f.compare("<", (found := place(c, text, window, wanted)).word, 0), ValueError)
        return found

    _searching(find)(place)
    _searching(index)(sure_place)


_enter_finding(".find", ".index", strings.find)
_enter_finding(".rfind", ".rindex", strings.rfind)


@_searching(".count")
def _occurrences(c: Coder, text: Value, window: Value, wanted: Value) -> Value:
    return integer(c.run(strings.count, *window.span, *wanted.span))


@native(inline=True)
def _has_edge(start: int, size: int, edge: int, edge_size: int, is_last: bool) -> bool:
    return size >= edge_size and spans.equal(start + is_last * (size - edge_size), edge_size, edge, edge_size)


def _enter_edge(test: str, removal: str, is_last: bool) -> None:
    @_searching(test)
    def has_edge(c: Coder, text: Value, window: Value, edge: Value) -> Value:
        return boolean(c.run(_has_edge, *window.span, *edge.span, is_last))

    @operation(test)
    def has_any_edge(c: Coder, text: Text, edges: Tuple, *bounds: IntOrNone) -> Value:
        def path(end: Join) -> Value:
            for edge in edges.items:
                # A tuple inside the tuple is an error.
                only = c.split(edge, lambda one: one if one.type is text.type else c.fall_back())
                c.leave_if(c.apply(test, text, only, *bounds).word, end, boolean(True))
            return boolean(False)

        return c.joined(path)

    @operation(removal)
    def without_edge(c: Coder, text: Text, edge: Text) -> Value:
        f = c.f
        cut = f.select(c.apply(test, text, edge).word, edge.words[1], 0)
        return like(
            text, (text.word if is_last else f.binary("+", text.word, cut), f.binary("-", text.words[1], cut))
        )


_enter_edge(".startswith", ".removeprefix", False)
_enter_edge(".endswith", ".removesuffix", True)


@operation(ord)
def code_point(c: Coder, text: Text) -> Value:
    c.require(c.f.compare("==", count(c, text).word, 1), TypeError)
    return integer(c.run(unicode.decode, text.word)[0] if is_str(text) else u8.read(c.f, text.word))


@operation(chr)
def character(c: Coder, code: Int) -> Value:
    start, size = c.run(unicode.encode, as_int(c, code))
    return values.text(types.STR, start, size, c.f.compare("==", size, 1))
