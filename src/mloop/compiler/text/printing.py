"""Numbers as text: `repr`, and the pieces of format specs. Digits are written from the right."""

from mloop.compiler.text import powers
from mloop.compiler.text.numbers import scaled
from mloop.native.primitives import (
    allocate,
    below,
    bits_of,
    fall_back,
    i64,
    leading_zeros,
    multiply_high,
    shift_right,
    table,
    u8,
    u32,
    unsigned_divide,
)
from mloop.native.routines import native

ROOM = 128
"""Enough for any number in any supported format, before padding."""
MOST_PLACES = powers.LARGEST_EXACT
MOST_SIGNIFICANT = 15
"""Up to so many digits, a float's shortest digits can be rounded in place of its exact ones."""

_SMALLEST_NORMAL = 2.0**-1022
_INFINITY = float("inf")
_WORDS = table(b"_inf_nan_INF_NAN")
_DIGITS = table(b"0123456789abcdef0123456789ABCDEF")


@native(inline=True)
def prepend(at: int, byte: int) -> int:
    u8[at - 1] = byte
    return at - 1


@native
def _prepend_digits(at: int, value: int, least: int) -> int:
    """Write at least `least` digits of a number without a sign."""
    while value != 0 or least > 0:
        rest = unsigned_divide(value, 10)
        at, value, least = prepend(at, ord("0") + value - 10 * rest), rest, least - 1
    return at


@native
def whole(at: int, value: int, base: int, separator: int, capitals: bool) -> int:
    """Write a number without a sign. A `separator` other than 0 stands between groups of digits."""
    written = 0
    while value != 0 or written == 0:
        if separator and written and written % (3 if base == 10 else 4) == 0:
            at = prepend(at, separator)
        rest = unsigned_divide(value, base)
        at, value, written = prepend(at, u8[_DIGITS + 16 * capitals + value - base * rest]), rest, written + 1
    return at


@native(inline=False)
def int_text(value: int) -> tuple[int, int]:
    end = allocate(20) + 20
    at = _prepend_digits(end, abs(value), 1)
    at = prepend(at, ord("-")) if value < 0 else at
    return at, end - at


@native(inline=False)
def _with_point(at: int, digits: int, places: int, separator: int) -> int:
    if places > 0:
        scale = i64[powers.INTEGERS + 8 * min(places, 18)]
        at, digits = prepend(_prepend_digits(at, digits % scale, places), ord(".")), digits // scale
    return whole(at, digits, 10, separator, False)


@native(inline=True)
def _count_digits(value: int) -> int:
    guess = (64 - leading_zeros(value | 1)) * 1233 >> 12
    return guess + ((value | 1) >= i64[powers.INTEGERS + 8 * guess])


@native(inline=True)
def _times_to_odd(high: int, low: int, factor: int) -> int:
    """Return the top 64 bits of a product of 192, with the last bit set if more than a trifle was cut."""
    middle = high * factor + multiply_high(low, factor)
    return multiply_high(high, factor) + below(middle, high * factor) | below(1, middle)


@native(inline=False)
def _shortest(value: float) -> tuple[int, int]:
    """Return the fewest digits that read back as a positive float, and their power of ten.

    They may end in zeros. The method is Giulietti's Schubfach.
    """
    stored, fraction = shift_right(bits_of(value), 52), bits_of(value) & (1 << 52) - 1
    significand, exponent = fraction | (stored > 0) << 52, max(stored, 1) - 1075
    uneven_gaps = fraction == 0 and stored > 1
    power = exponent * 1262611 - 524031 * uneven_gaps >> 22
    shift = exponent + powers.binary_exponent(-power) + 1
    high, low = powers.leading(-power)
    low += not 0 <= -power <= 55  # Rounded up, unless 128 bits hold it exactly.
    # In quarters of the last digit: the value, and the ends of what reads back as it.
    middle = _times_to_odd(high, low, 4 * significand << shift)
    least = _times_to_odd(high, low, 4 * significand - 2 + uneven_gaps << shift) + (significand & 1)
    most = _times_to_odd(high, low, 4 * significand + 2 << shift) - (significand & 1)
    digits = middle >> 2
    fewer = digits // 10
    down, up = least <= 40 * fewer, 40 * fewer + 40 <= most
    if digits >= 10 and down != up:
        return fewer + up, power + 1
    down, up = least <= 4 * digits, 4 * digits + 4 <= most
    return digits + (up if down != up else middle + (digits & 1) > 4 * digits + 2), power


@native
def _without_zeros(digits: int, power: int) -> tuple[int, int]:
    while digits != 0 and digits % 10 == 0:
        digits, power = digits // 10, power + 1
    return digits, power


@native(inline=False)
def _significant(value: float, count: int) -> tuple[int, int]:
    """Round a float that is not negative to `count` digits. Return them and their power of ten."""
    if value == 0.0:
        return 0, 0
    if value < _SMALLEST_NORMAL:
        fall_back()
    digits, power = _shortest(value)
    extra = _count_digits(digits) - count
    scale = i64[powers.INTEGERS + 8 * extra]
    twice_rest, power = 2 * (digits % scale), power + extra
    digits = int(scaled(value, -power)) if twice_rest == scale else digits // scale + (twice_rest > scale)
    if _count_digits(digits) > count:
        return digits // 10, power + 1
    return digits, power


@native(inline=False)
def _scientific(at: int, digits: int, places: int, exponent: int, capitals: bool) -> int:
    at = prepend(_prepend_digits(at, abs(exponent), 2), ord("-") if exponent < 0 else ord("+"))
    return _with_point(prepend(at, ord("E") if capitals else ord("e")), digits, places, 0)


@native(inline=True)
def is_negative(value: float) -> bool:
    return bits_of(value) < 0 and value == value


@native(inline=True)
def is_finite(value: float) -> bool:
    return abs(value) < _INFINITY


@native
def not_finite(at: int, value: float, capitals: bool) -> int:
    u32[at - 4] = u32[_WORDS + 8 * capitals + 4 * (value != value)]
    return at - 3


@native
def fixed(at: int, value: float, places: int, separator: int) -> int:
    """The format `f`. Like those below, it takes a finite float that is not negative."""
    return _with_point(at, int(scaled(value, places)), places, separator)


@native
def exponential(at: int, value: float, places: int, capitals: bool) -> int:
    """The format `e`."""
    digits, power = _significant(value, places + 1)
    return _scientific(at, digits, places, power + places if digits else 0, capitals)


@native(inline=False)
def _either(at: int, digits: int, power: int, limit: int, point: bool, separator: int, capitals: bool) -> int:
    """Use an exponent only below -4 and from `limit` on. `point` adds ".0" to a whole number."""
    digits, power = _without_zeros(digits, power)
    count = _count_digits(digits)
    if not -4 <= power + count - 1 < limit:
        return _scientific(at, digits, count - 1, power + count - 1, capitals)
    places = max(-power, int(point))
    return _with_point(at, digits * i64[powers.INTEGERS + 8 * (power + places)], places, separator)


@native
def general(at: int, value: float, count: int, point: bool, separator: int, capitals: bool) -> int:
    """The format `g` or, with `point`, a precision without a type."""
    digits, power = _significant(value, count)
    return _either(at, digits, power, count - point, point, separator, capitals)


@native
def shortest(at: int, value: float, separator: int) -> int:
    """The format of `repr`."""
    digits = power = 0
    if value != 0.0:
        digits, power = _shortest(value)
    return _either(at, digits, power, 16, True, separator, False)


@native(inline=False)
def float_text(value: float) -> tuple[int, int]:
    end = allocate(32) + 32
    at = shortest(end, abs(value), 0) if is_finite(value) else not_finite(end, value, False)
    at = prepend(at, ord("-")) if is_negative(value) else at
    return at, end - at
