"""Decimals as a coefficient with a sign, and an exponent. What would not be exactly Python's falls back.

That includes a negative zero, and any result that the context would round. `most` is the greatest
coefficient that the context leaves alone.
"""

import decimal

from mloop.compiler.text import powers
from mloop.compiler.text.numbers import parse_float, read_digits
from mloop.compiler.text.padding import (
    DIGITS,
    FEW_PLACES,
    MOST,
    MOST_EXPONENT,
    ZERO,
    power,
    within,
)
from mloop.compiler.text.printing import ROOM, prepend, whole
from mloop.core.decimals import DIGITS as COLUMN_DIGITS
from mloop.native.primitives import (
    allocate,
    below,
    checked_multiply,
    f64,
    fall_back,
    fill,
    trailing_zeros,
    u8,
)
from mloop.native.routines import native

_DOWN, _UP, _FLOOR, _CEILING, _HALF_DOWN, _HALF_UP, _HALF_EVEN, _ZERO_OR_FIVE = range(8)
ROUNDINGS = {
    decimal.ROUND_DOWN: _DOWN,
    decimal.ROUND_UP: _UP,
    decimal.ROUND_FLOOR: _FLOOR,
    decimal.ROUND_CEILING: _CEILING,
    decimal.ROUND_HALF_DOWN: _HALF_DOWN,
    decimal.ROUND_HALF_UP: _HALF_UP,
    decimal.ROUND_HALF_EVEN: _HALF_EVEN,
    decimal.ROUND_05UP: _ZERO_OR_FIVE,
}
# Two such numbers add up within 64 bits.
_ROOMY: int = 4 * 10**DIGITS


@native(inline=True)
def _signed(size: int, is_negative: bool) -> int:
    if is_negative and size == 0:
        fall_back()
    return -size if is_negative else size


@native
def _shifted(number: int, places: int) -> int:
    """Append zeros. A result that is too long is only sure to be beyond `_ROOMY`, and of the right sign."""
    product, overflowed = checked_multiply(number, power(min(places, DIGITS)))
    if number != 0 and (overflowed or places > DIGITS):
        return _ROOMY + 1 if number > 0 else -_ROOMY - 1
    return product


@native(inline=True)
def _aligned(a: int, a_exponent: int, b: int, b_exponent: int) -> tuple[int, int]:
    if a_exponent == b_exponent:
        return a, b
    if a_exponent > b_exponent:
        return _shifted(a, a_exponent - b_exponent), b
    return a, _shifted(b, b_exponent - a_exponent)


@native(inline=True)
def order(a: int, a_exponent: int, b: int, b_exponent: int) -> int:
    a, b = _aligned(a, a_exponent, b, b_exponent)
    return int(a > b) - int(a < b)


@native(inline=True)
def add(a: int, a_exponent: int, b: int, b_exponent: int, most: int) -> tuple[int, int]:
    a, b = _aligned(a, a_exponent, b, b_exponent)
    # A sum that wraps around is still far beyond `most`.
    return within(a + b, most), min(a_exponent, b_exponent)


@native(inline=True)
def multiply(a: int, a_exponent: int, b: int, b_exponent: int, most: int) -> tuple[int, int]:
    product, overflowed = checked_multiply(a, b)
    if overflowed or (product == 0 and a | b < 0):
        fall_back()
    return within(product, most), within(a_exponent + b_exponent, MOST_EXPONENT)


@native
def divide(a: int, a_exponent: int, b: int, b_exponent: int, most: int) -> tuple[int, int, bool]:
    """Return the quotient, and whether it comes to an end."""
    exponent = a_exponent - b_exponent
    if b == 0 or (a == 0 and b < 0):
        fall_back()
    within(exponent, MOST_EXPONENT - 4 * DIGITS)
    factors = abs(b) >> trailing_zeros(b)
    while factors % 5 == 0:
        factors //= 5
    if a % factors != 0:
        return 0, 0, False
    a, b = a // factors, b // factors
    while a % b != 0:
        a, exponent = within(a, _ROOMY // 10) * 10, exponent - 1
    return within(a // b, most), exponent, True


@native
def near_quotient(a: int, a_exponent: int, b: int, b_exponent: int, wanted: int) -> int:
    """Return a coefficient for the exponent `wanted - 1`, which rounds to `wanted` as the quotient does."""
    a, b = _aligned(a, a_exponent, b, b_exponent + within(wanted, MOST_EXPONENT))
    size, unit = abs(within(a, _ROOMY)), abs(within(b, _ROOMY))
    twice_rest = 2 * (size % unit)
    last = 0 if twice_rest == 0 else 1 if twice_rest < unit else 5 if twice_rest == unit else 9
    return _signed(10 * within(size // unit, MOST // 10) + last, a ^ b < 0)


@native
def divide_whole(a: int, a_exponent: int, b: int, b_exponent: int, most: int) -> tuple[int, int]:
    """Return the quotient towards zero, and the coefficient of the rest. The caller sees to their zeros."""
    a, b = _aligned(a, a_exponent, b, b_exponent)
    if within(b, _ROOMY) == 0:
        fall_back()
    return within(within(a, _ROOMY) // b, most), within(a % b, most)


@native
def rounded_size(number: int, exponent: int, wanted: int, rounding: int) -> int:
    """Return the coefficient for another exponent, without its sign."""
    size, places = abs(number), wanted - exponent
    if places <= 0:
        return within(_shifted(size, -places), MOST)
    unit = power(places) if places <= DIGITS else _ROOMY
    kept, twice_rest = size // unit, 2 * (size % unit)
    if twice_rest == 0 or rounding == _DOWN:
        return kept
    if rounding in (_FLOOR, _CEILING):
        return kept + ((number < 0) == (rounding == _FLOOR))
    if rounding == _ZERO_OR_FIVE:
        return kept + (kept % 5 == 0)
    tie_goes_up = rounding == _HALF_UP or (rounding == _HALF_EVEN and kept & 1 == 1)
    return kept + (rounding == _UP or twice_rest + tie_goes_up > unit)


@native(inline=True)
def quantize(number: int, exponent: int, wanted: int, rounding: int, most: int) -> int:
    size = rounded_size(number, exponent, within(wanted, MOST_EXPONENT), rounding)
    return _signed(within(size, most), number < 0)


@native(inline=True)
def to_int(number: int, exponent: int, rounding: int) -> int:
    size = rounded_size(number, exponent, 0, rounding)
    return -size if number < 0 else size


@native
def normalize(number: int, exponent: int) -> tuple[int, int]:
    while number != 0 and number % 10 == 0:
        number, exponent = number // 10, exponent + 1
    return number, within(exponent, MOST_EXPONENT) if number else 0


@native
def whole_number(number: int, exponent: int) -> tuple[int, bool]:
    """Return the equal integer, and whether there is one of 64 bits."""
    number, exponent = normalize(number, exponent)
    product, overflowed = checked_multiply(number, power(max(0, min(exponent, DIGITS))))
    return product, 0 <= exponent <= DIGITS and not overflowed


@native(inline=False)
def _is_no_number(start: int, size: int) -> bool:
    """Say whether Python is sure to refuse a text, as it does "", "N/A" and "1,000"."""
    has_digits, ns = False, 0
    for at in range(start, start + size):
        byte = u8[at]
        if byte in b",/$%":
            return True
        has_digits = has_digits or byte > 127 or below(byte - ord("0"), 10) or byte | 32 == ord("f")
        ns += byte | 32 == ord("n")
    return not has_digits and ns < 2


@native
def parse(start: int, size: int) -> tuple[int, int, bool]:
    """Return a coefficient, its form, and whether the text was a number."""
    end, first = start + size, start + (size > 0 and u8[start] in b"+-")
    at, number = read_digits(first, end, 0)
    digits, exponent, zeros = at - first, 0, 0
    if at < end and u8[at] == ord("."):
        point, last = at + 1, end
        while end - point > FEW_PLACES and u8[last - 1] == ord("0"):
            last -= 1
        at, number = read_digits(point, last, number)
        digits, exponent = digits + at - point, point - at
        if at == last:
            at, zeros = end, end - last
    if at + 1 < end and u8[at] | 32 == ord("e"):
        sign = u8[at + 1]
        first = at + 1 + (sign in b"+-")
        if 0 < end - first < 5:
            at, given = read_digits(first, end, 0)
            exponent += -given if sign == ord("-") else given
    if at == end and 0 < digits <= DIGITS and digits + zeros <= COLUMN_DIGITS:
        return _signed(number, u8[start] == ord("-")), within(exponent, MOST_EXPONENT) + zeros * ZERO, True
    if not _is_no_number(start, size):
        fall_back()
    return 0, 0, False


@native(inline=False)
def _with_point(at: int, size: int, places: int, zeros: int, separator: int) -> int:
    """Write a number that has `places` digits after its point, and then some zeros."""
    at -= within(zeros, COLUMN_DIGITS)
    fill(at, ord("0"), zeros)
    if places + zeros > 0:
        unit = power(within(places, DIGITS))
        # The point takes the place of a leading 1, which keeps the zeros after it.
        at, size = whole(at, unit + size % unit, 10, 0, False), size // unit
        u8[at] = ord(".")
    return whole(at, size, 10, separator, False)


@native(inline=False)
def text(number: int, exponent: int, zeros: int, separator: int, letter: int) -> tuple[int, int]:
    """`str`, with `letter` before an exponent."""
    end = allocate(ROOM) + ROOM
    if number == 0:
        exponent, zeros = exponent - zeros, 0
    at, places, later_digits = end, -exponent, 0
    while abs(number) >= power(later_digits + 1):
        later_digits += 1
    shown = exponent + later_digits
    if exponent > 0 or shown < -6:
        at = prepend(whole(at, abs(shown), 10, 0, False), ord("-") if shown < 0 else ord("+"))
        at, places = prepend(at, letter), later_digits
    at = _with_point(at, abs(number), places, zeros, separator)
    at = prepend(at, ord("-")) if number < 0 else at
    return at, end - at


@native(inline=False)
def fixed(number: int, exponent: int, places: int, separator: int, rounding: int) -> tuple[int, int]:
    """The format `f`. What rounds to zero keeps its sign."""
    end = allocate(ROOM) + ROOM
    own = min(places, max(0, -exponent))
    at = _with_point(end, rounded_size(number, exponent, -own, rounding), own, places - own, separator)
    at = prepend(at, ord("-")) if number < 0 else at
    return at, end - at


@native
def to_float(number: int, exponent: int) -> float:
    if abs(number) < 1 << 53 and -powers.LARGEST_EXACT <= exponent <= 0:
        return float(number) / f64[powers.FLOATS - 8 * exponent]
    start, size = text(number, exponent, 0, 0, ord("E"))
    nearest, _ = parse_float(start, size)
    return nearest
