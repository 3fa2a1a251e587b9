"""The methods that test, change, cut and join `str` and `bytes`."""

import codecs
from typing import Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.operations.strings import all_narrow, is_str, like, narrow
from mloop.compiler.table import Bytes, Int, Outer, Str, Text, TextOrNone, operation
from mloop.compiler.text import letters, splitting, strings
from mloop.compiler.text.strings import CENTER, LEFT, RIGHT
from mloop.compiler.values import NONE, Value, boolean, integer, tuple_of
from mloop.native.ir import Operand

_NO_LIMIT = integer(-1)


def _is_wide(c: Coder, text: Value) -> Operand:
    """Most methods treat narrow text as they do bytes, which is quicker."""
    return c.f.negation(narrow(text))


def _enter_case(name: str) -> None:
    @operation(f".{name}")
    def changed(c: Coder, text: Text) -> Any:
        if not hasattr(text.type.python, name):
            return NotImplemented
        return like(text, c.run(getattr(letters, name), *text.span, _is_wide(c, text)))


def _enter_test(name: str) -> None:
    @operation(f".{name}")
    def test(c: Coder, text: Text) -> Any:
        if not hasattr(text.type.python, name):
            return NotImplemented
        return boolean(c.run(getattr(letters, name), *text.span, is_str(text)))


for _name in ("lower", "upper", "title", "capitalize", "swapcase", "casefold"):
    _enter_case(_name)
for _name in ("alpha", "alnum", "space", "digit", "decimal", "numeric", "lower", "upper", "title"):
    _enter_test(f"is{_name}")


@operation(".isascii")
def is_ascii(c: Coder, text: Text) -> Value:
    return boolean(c.run(strings.is_ascii, *text.span))


def _enter_strip(name: str, sides: int) -> None:
    @operation(name)
    def stripped(c: Coder, text: Text, chars: TextOrNone = NONE) -> Any:
        if chars.type is types.NONE:
            return like(text, c.run(strings.strip, *text.span, sides, is_str(text)))
        if chars.type is not text.type:
            return NotImplemented
        # No byte of a wide character is an ASCII one.
        return like(text, c.run(strings.strip_chars, *text.span, *chars.span, sides, _is_wide(c, chars)))


def _enter_padding(name: str, side: int) -> None:
    @operation(name)
    def padded(c: Coder, text: Text, width: Int, filler: Text = NONE) -> Any:
        filler = c.constant(" " if is_str(text) else b" ") if filler is NONE else filler
        if filler.type is not text.type:
            return NotImplemented
        span = c.run(strings.pad, *text.span, as_int(c, width), c.apply(ord, filler).word, side, is_str(text))
        return like(text, span, all_narrow(c, text, filler))


_enter_strip(".lstrip", LEFT)
_enter_strip(".rstrip", RIGHT)
_enter_strip(".strip", LEFT | RIGHT)
_enter_padding(".ljust", LEFT)
_enter_padding(".rjust", RIGHT)
_enter_padding(".center", CENTER)


@operation(".zfill")
def with_zeros(c: Coder, text: Text, width: Int) -> Value:
    return like(text, c.run(strings.zfill, *text.span, as_int(c, width), is_str(text)))


@operation(".replace")
def replaced(c: Coder, text: Text, old: Text, new: Text, count: Int = NONE) -> Any:
    if not text.type is old.type is new.type:
        return NotImplemented
    if count is not NONE:
        c.require(old.words[1])
        return c.apply(".join", new, c.apply(".split", text, old, count))
    return like(text, c.run(strings.replace, *text.span, *old.span, *new.span), all_narrow(c, text, new))


@operation(str.maketrans)
def translation(c: Coder, *given: Str) -> Any:
    if len(given) < 2 or not all(each.is_known for each in given):
        return NotImplemented
    known = tuple(each.known for each in given)
    return c.constant(c.inference.kept((str.maketrans, known), lambda: str.maketrans(*known)))


@operation(".translate")
def translated(c: Coder, text: Str, table: Outer) -> Any:
    mapping = table.known
    if type(mapping) is not dict:
        return NotImplemented
    if not (
        routine := c.inference.kept((strings.translator, table.type), lambda: strings.translator(mapping))
    ):
        return NotImplemented
    c.outside.table(mapping)  # So that a change to it is noticed.
    return like(text, c.run(routine, *text.span), False)


def _enter_split(name: str, side: int) -> None:
    @operation(name, keywords=["sep", "maxsplit"])
    def split(c: Coder, text: Text, sep: TextOrNone = NONE, maxsplit: Int = _NO_LIMIT) -> Any:
        is_whole, cuts = maxsplit.is_known and maxsplit.known < 0, as_int(c, maxsplit)
        if sep.type is types.NONE and is_whole:
            made = c.run(splitting.words, *text.words, is_str(text))
        elif sep.type is types.NONE:
            made = c.run(splitting.some_words, *text.words, is_str(text), cuts, side)
        elif sep.type is not text.type:
            return NotImplemented
        elif is_whole and sep.words[1].text == "1" and sep.is_known:
            made = c.run(splitting.at_byte, *text.words, ord(sep.known))
        else:
            made = c.run(splitting.at_separator, *text.words, *sep.span, cuts, side)
        return lists.adopted(c, made, text.type)


def _enter_partition(name: str, routine: Any, is_last: bool) -> None:
    @operation(name)
    def partition(c: Coder, text: Text, separator: Text) -> Any:
        if separator.type is not text.type:
            return NotImplemented
        f, (start, size) = c.f, text.span
        c.require(separator.words[1], ValueError)
        is_found = f.compare(">=", found := c.run(routine, *text.span, *separator.span), 0)
        before, width = (
            f.select(is_found, found, 0 if is_last else size),
            f.select(is_found, separator.words[1], 0),
        )
        after = f.binary("+", before, width)
        return tuple_of(
            [
                like(text, (start, before)),
                like(separator, (separator.word, width)),
                like(text, (f.binary("+", start, after), f.binary("-", size, after))),
            ]
        )


_enter_split(".split", LEFT)
_enter_split(".rsplit", RIGHT)
_enter_partition(".partition", strings.find, False)
_enter_partition(".rpartition", strings.rfind, True)


@operation(".splitlines", keywords=["keepends"])
def lines(c: Coder, text: Text, keepends: Int = NONE) -> Value:
    keeps = keepends is not NONE and c.truth(keepends)
    c.fail_if(keepends is not NONE and c.f.binary(">>", keepends.word, 1))
    return lists.adopted(c, c.run(splitting.lines, *text.words, is_str(text), keeps), text.type)


def only_text(c: Coder, given: Value, kind: types.Type) -> Value:
    """Return a value that Python needs to be a `str` or `bytes`. Any other falls back."""
    return c.split_opened(given, lambda one: one if one.type is kind else c.fall_back())


@operation(".join")
def joined(c: Coder, between: Text, pieces: Value) -> Value:
    kind = between.type
    if not (isinstance(pieces.type, types.ListOf) and pieces.type.item.type is kind):
        given = pieces
        pieces = lists.gathered(c, given, lambda item: only_text(c, item, kind))
    start, size, are_narrow = c.run(splitting.join, *between.span, pieces.word)
    return like(between, (start, size), c.f.binary("&", are_narrow, narrow(between)))


def _codec(encoding: Value, errors: Value) -> str | None:
    """Return the name of a constant encoding in which ASCII stands for itself."""
    if errors is not NONE and errors.known not in ("strict", "ignore", "replace"):
        return None
    try:
        name = (
            "utf-8" if encoding is NONE else codecs.lookup(encoding.known).name if encoding.is_known else None
        )
    except (LookupError, ValueError):
        return None
    return name if name in ("utf-8", "ascii", "iso8859-1", "cp1252") else None


@operation(".encode", keywords=["encoding", "errors"])
def encoded(c: Coder, text: Str, encoding: Str = NONE, errors: Str = NONE) -> Any:
    if (codec := _codec(encoding, errors)) is None:
        return NotImplemented
    if codec != "utf-8":
        c.require(is_ascii(c, text).word)
    return values.text(types.BYTES, *text.span)


@operation(".decode", keywords=["encoding", "errors"])
def decoded(c: Coder, data: Bytes, encoding: Str = NONE, errors: Str = NONE) -> Any:
    if (codec := _codec(encoding, errors)) is None:
        return NotImplemented
    is_narrow = is_ascii(c, data).word
    c.choose(
        is_narrow, lambda: None, lambda: c.require(codec == "utf-8" and c.run(strings.is_utf8, *data.span))
    )
    return values.text(types.STR, data.word, data.words[1], is_narrow)


@operation(bytes, keywords=["encoding", "errors"])
def to_bytes(c: Coder, text: Str, encoding: Str, errors: Str = NONE) -> Any:
    return encoded(c, text, encoding, errors)


@operation(str, keywords=["encoding", "errors"])
def to_str(c: Coder, data: Bytes, encoding: Str, errors: Str = NONE) -> Any:
    return decoded(c, data, encoding, errors)
