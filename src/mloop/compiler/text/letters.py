"""Changing the case of text, and asking what kind of characters it has."""

from collections.abc import Callable
from typing import cast

from mloop.compiler.text import unicode
from mloop.compiler.text.strings import first_bits, is_ascii
from mloop.compiler.text.unicode import (
    decode,
    is_lower,
    is_title,
    is_upper,
    put,
    to_lower,
    to_title,
    to_upper,
)
from mloop.native.ir import Function, Operand
from mloop.native.primitives import (
    Primitive,
    allocate,
    fall_back,
    lanes_between,
    mask_between,
    mask_equal,
    release,
    trailing_zeros,
    u8,
    u16,
)
from mloop.native.routines import native, rare

_LOWER, _UPPER, _TITLE, _CAPITALIZE, _SWAP, _FOLD, _KEEP = range(7)
_ALPHA, _ALNUM, _SPACE, _DECIMAL, _DIGIT, _NUMERIC = range(6)
_SHARP_S, _DOTTED_I, _DOTLESS_I, _SIGMA, _CAPITAL_SHARP_S = map(ord, "ßİıΣẞ")


def _write_flip(f: Function, target: Operand, source: Operand, first: Operand) -> None:
    kind = "<32 x i8>"
    given, letters = f.load(source, kind), lanes_between(f, source, first, f.binary("+", first, 25), 32)
    flipped = f.let(kind, f"xor {given}, splat (i8 32)")
    f.store(target, f.let(kind, f"select {letters}, {flipped}, {given}"))


_flip = cast(Callable[[int, int, int], None], Primitive(_write_flip))
"""Copy 32 bytes, changing the case of the 26 letters from `first` on."""


@native
def _has_several_capitals(code: int) -> bool:
    """True for a few more code points than those whose upper case is several letters."""
    return (
        code in (0x149, 0x1F0, 0x390, 0x3B0, 0x587)
        or 0x1E96 <= code <= 0x1E9A
        or 0x1F50 <= code <= 0x1FFC
        or 0xFB00 <= code <= 0xFB17
    )


@native
def _put_in_case(at: int, code: int, case: int) -> int:
    if case == _KEEP:
        return put(at, code)
    if case == _LOWER:
        # A sigma's form depends on its place in the word.
        if code in (_DOTTED_I, _SIGMA):
            fall_back()
        return put(at, to_lower(code))
    if code == _SHARP_S:
        u16[at] = 0x5353 if case == _UPPER else 0x7353 if case == _TITLE else 0x7373
        return at + 2
    if _has_several_capitals(code):
        fall_back()
    if case == _FOLD:
        cherokee = 0x13A0 <= code <= 0x13FF or 0xAB70 <= code <= 0xABBF
        if cherokee or code in (_DOTTED_I, _DOTLESS_I, _CAPITAL_SHARP_S):
            fall_back()
        return put(at, to_lower(to_upper(code)))
    return put(at, to_upper(code) if case == _UPPER else to_title(code))


@rare
def _recase(start: int, size: int, how: int, text: bool) -> tuple[int, int]:
    made = target = allocate(2 * size)
    at, in_word = start, False
    while at < start + size:
        if u8[at] >= 0x80 and not text:
            u8[target] = u8[at]
            at, target, in_word = at + 1, target + 1, False
            continue
        code, width = decode(at)
        case = how
        if how == _TITLE:
            case = _LOWER if in_word else _TITLE
            in_word = unicode.is_cased(code)
        elif how == _CAPITALIZE:
            case = _TITLE if at == start else _LOWER
        elif how == _SWAP:
            case = _LOWER if is_upper(code) else _UPPER if is_lower(code) else _KEEP
        at, target = at + width, _put_in_case(target, code, case)
    release(target)
    return made, target - made


@native(inline=True)
def _flip_or_recase(start: int, size: int, how: int, text: bool) -> tuple[int, int]:
    if text and not is_ascii(start, size):
        return _recase(start, size, how, True)
    made = allocate(size + 32)
    for at in range(0, size, 32):
        _flip(made + at, start + at, ord("a") if how == _UPPER else ord("A"))
    release(made + size)
    return made, size


@native
def lower(start: int, size: int, text: bool) -> tuple[int, int]:
    return _flip_or_recase(start, size, _LOWER, text)


@native
def upper(start: int, size: int, text: bool) -> tuple[int, int]:
    return _flip_or_recase(start, size, _UPPER, text)


@native
def casefold(start: int, size: int, text: bool) -> tuple[int, int]:
    return _flip_or_recase(start, size, _FOLD, text)


@native
def title(start: int, size: int, text: bool) -> tuple[int, int]:
    return _recase(start, size, _TITLE, text)


@native
def capitalize(start: int, size: int, text: bool) -> tuple[int, int]:
    return _recase(start, size, _CAPITALIZE, text)


@native
def swapcase(start: int, size: int, text: bool) -> tuple[int, int]:
    return _recase(start, size, _SWAP, text)


@native(inline=True)
def _ascii_of_kind(at: int, kind: int, text: bool) -> int:
    if kind == _SPACE:
        return mask_between(at, 9, 13, 32) | (
            mask_between(at, 28, 32, 32) if text else mask_equal(at, 32, 32)
        )
    digits = mask_between(at, ord("0"), ord("9"), 32)
    letters = mask_between(at, ord("a"), ord("z"), 32) | mask_between(at, ord("A"), ord("Z"), 32)
    return letters if kind == _ALPHA else letters | digits if kind == _ALNUM else digits


@native
def _is_of_kind(code: int, kind: int) -> bool:
    if kind == _ALPHA:
        return unicode.is_alpha(code) != 0
    if kind == _ALNUM:
        return unicode.is_alnum(code)
    if kind == _SPACE:
        return unicode.is_space(code) != 0
    if kind == _DECIMAL:
        return unicode.is_decimal(code) != 0
    return (unicode.is_digit(code) if kind == _DIGIT else unicode.is_numeric(code)) != 0


@native(inline=False)
def _all_wide(at: int, end: int, kind: int) -> bool:
    while at < end:
        code, width = decode(at)
        if not _is_of_kind(code, kind):
            return False
        at += width
    return True


@native(inline=True)
def _all(start: int, size: int, kind: int, text: bool) -> bool:
    for at in range(0, size, 32):
        others = first_bits(~_ascii_of_kind(start + at, kind, text), size - at)
        if others:
            other = start + at + trailing_zeros(others)
            return text and u8[other] >= 0x80 and _all_wide(other, start + size, kind)
    return size > 0


@native
def isalpha(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _ALPHA, text)


@native
def isalnum(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _ALNUM, text)


@native
def isspace(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _SPACE, text)


@native
def isdecimal(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _DECIMAL, text)


@native
def isdigit(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _DIGIT, text)


@native
def isnumeric(start: int, size: int, text: bool) -> bool:
    return _all(start, size, _NUMERIC, text)


@native(inline=True)
def _case_at(at: int, text: bool) -> tuple[int, int]:
    """Return the case of a character, which is `_KEEP` if it has none, and its size."""
    code = u8[at]
    if code < 0x80 or not text:
        case = _LOWER if ord("a") <= code <= ord("z") else _UPPER if ord("A") <= code <= ord("Z") else _KEEP
        return case, 1
    code, width = decode(at)
    case = _LOWER if is_lower(code) else _UPPER if is_upper(code) else _TITLE if is_title(code) else _KEEP
    return case, width


@native
def _only_case(start: int, size: int, wanted: int, text: bool) -> bool:
    at, found = start, False
    while at < start + size:
        case, width = _case_at(at, text)
        if case not in (wanted, _KEEP):
            return False
        at, found = at + width, found | (case == wanted)
    return found


@native
def islower(start: int, size: int, text: bool) -> bool:
    return _only_case(start, size, _LOWER, text)


@native
def isupper(start: int, size: int, text: bool) -> bool:
    return _only_case(start, size, _UPPER, text)


@native
def istitle(start: int, size: int, text: bool) -> bool:
    at, found, in_word = start, False, False
    while at < start + size:
        case, width = _case_at(at, text)
        if case != _KEEP and (case == _LOWER) != in_word:
            return False
        in_word = case != _KEEP
        at, found = at + width, found | in_word
    return found
