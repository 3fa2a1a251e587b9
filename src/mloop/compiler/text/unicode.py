"""Code points: their UTF-8, and their properties according to the interpreter's own tables."""

from collections.abc import Callable
from typing import cast

from mloop.native.ir import INT, Function, Operand, Word
from mloop.native.primitives import Primitive, allocate, fall_back, u8
from mloop.native.routines import native


def _ask_python(name: str) -> Callable[[int], int]:
    """Call the function behind a `Py_UNICODE_` macro. It only reads a table, so it needs no lock."""

    def write(f: Function, code: Operand) -> Word:
        found = f.external(f"_PyUnicode_{name}", ["i32"], f.cast("trunc", code, "i32"))[0]
        return f.cast("zext", found, INT)

    return cast(Callable[[int], int], Primitive(write))


is_alpha, is_space, is_printable = map(_ask_python, ("IsAlpha", "IsWhitespace", "IsPrintable"))
is_decimal, is_digit, is_numeric = map(_ask_python, ("IsDecimalDigit", "IsDigit", "IsNumeric"))
is_lower, is_upper, is_title = map(_ask_python, ("IsLowercase", "IsUppercase", "IsTitlecase"))
# Where a letter becomes several, these give only the first.
to_lower, to_upper, to_title = map(_ask_python, ("ToLowercase", "ToUppercase", "ToTitlecase"))


@native
def is_alnum(code: int) -> bool:
    return is_alpha(code) != 0 or is_numeric(code) != 0


@native
def is_cased(code: int) -> bool:
    return is_lower(code) | is_upper(code) | is_title(code) != 0


@native(inline=True)
def width_of(lead: int) -> int:
    """Return the size of the character that starts with the byte `lead`."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@native(inline=True)
def previous(at: int) -> int:
    """Return the start of the character that ends at `at`."""
    at -= 1
    while u8[at] & 0xC0 == 0x80:
        at -= 1
    return at


@native(inline=False)
def _decode_wide(at: int) -> tuple[int, int]:
    width = width_of(u8[at])
    code = u8[at] & 0x7F >> width
    for index in range(1, width):
        code = code << 6 | u8[at + index] & 0x3F
    return code, width


@native(inline=True)
def decode(at: int) -> tuple[int, int]:
    """Return the code point at an address, and its size."""
    if u8[at] < 0x80:
        return u8[at], 1
    return _decode_wide(at)


@native
def put(at: int, code: int) -> int:
    """Write a code point, and return the address after it."""
    if code < 0x80:
        u8[at] = code
        return at + 1
    width = 2 + (code >= 0x800) + (code >= 0x10000)
    for index in range(width - 1, 0, -1):
        u8[at + index] = 0x80 | code & 0x3F
        code >>= 6
    u8[at] = 0xF00 >> width | code
    return at + width


@native
def encode(code: int) -> tuple[int, int]:
    """`chr`. Falls back on a surrogate, and on what is no code point."""
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        fall_back()
    made = allocate(4)
    return made, put(made, code) - made
