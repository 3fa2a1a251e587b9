"""Decimals whose last zeros are only counted, so that 19.99 with 18 places fits in a word.

A decimal's second word is its `form`: the exponent of the coefficient that is held, plus `ZERO` for each zero
that Python's coefficient has after it. With such zeros, that exponent is at most 0, and Python's coefficient
fits in a column.
"""

from mloop.compiler.text import powers
from mloop.core.decimals import DIGITS as COLUMN_DIGITS
from mloop.native.primitives import below, fall_back, i64, multiply_high, shift_right, table, trailing_zeros
from mloop.native.routines import native

DIGITS = 18
MOST: int = 10**DIGITS - 1
MOST_EXPONENT = 999
FEW_PLACES = 6
"""A number with no more places than these keeps its zeros, which is quicker."""
ZERO_BITS = 11
ZERO: int = 1 << ZERO_BITS

# For each power of ten, its two halves and what undoes multiplying a word by that power of five.
_POWERS = table(
    lambda: b"".join(
        (10**power).to_bytes(16, "little") + pow(5, -power, 1 << 64).to_bytes(8, "little")
        for power in range(COLUMN_DIGITS + 1)
    )
)


@native(inline=True)
def within(number: int, most: int) -> int:
    if not below(number + most, 2 * most + 1):
        fall_back()
    return number


@native(inline=True)
def power(places: int) -> int:
    return i64[powers.INTEGERS + 8 * places]


@native(inline=True)
def exponents(form: int) -> tuple[int, int]:
    """Return the exponent of the coefficient that is held, and Python's."""
    zeros = form + MOST_EXPONENT >> ZERO_BITS
    return form - zeros * ZERO, form - zeros * (ZERO + 1)


@native(inline=False)
def _padded(number: int, exponent: int, ideal: int, precision: int) -> tuple[int, int, bool]:
    while exponent < ideal and number % 10 == 0:
        number, exponent = number // 10, exponent + 1
    zeros, digits = max(0, exponent - ideal), 0
    while abs(number) >= power(digits):
        digits += 1
    is_rounded = number != 0 and digits + zeros > precision
    if is_rounded:
        zeros = precision - digits
    if number != 0 and digits + zeros > COLUMN_DIGITS:
        fall_back()
    while zeros > 0 and exponent > 0:
        number, exponent, zeros = within(number, MOST // 10) * 10, exponent - 1, zeros - 1
    within(exponent - zeros, MOST_EXPONENT)
    return number, within(exponent, MOST_EXPONENT) + zeros * ZERO, is_rounded


@native(inline=True)
def padded(number: int, exponent: int, ideal: int, precision: int) -> tuple[int, int, bool]:
    """Give an exact result the exponent nearest to `ideal` that the precision allows. Say if it cut zeros."""
    if exponent == ideal:
        return number, exponent, False
    return _padded(number, exponent, ideal, precision)


@native(inline=False)
def _without_zeros(low: int, high: int, scale: int) -> tuple[int, int]:
    sign = 1 | high >> 63
    if sign < 0:
        low, high = -low, ~high + (low == 0)
    zeros = min(scale, trailing_zeros(low))
    while True:
        # This is the quotient if the power divides the number, which multiplying back then shows.
        entry = _POWERS + 24 * zeros
        size = (shift_right(low, zeros) | high << 1 << 63 - zeros) * i64[entry + 16]
        fits = below(size, power(min(DIGITS, COLUMN_DIGITS - zeros)))
        if fits and multiply_high(size, i64[entry]) + size * i64[entry + 8] == high:
            return sign * size, zeros - scale + zeros * ZERO
        if zeros == 0:
            fall_back()
        zeros -= 1


@native(inline=True)
def from_halves(low: int, high: int, scale: int) -> tuple[int, int]:
    """Read a number of a column."""
    if scale <= FEW_PLACES and low >> 63 == high and below(low + MOST, 2 * MOST + 1):
        return low, -scale
    return _without_zeros(low, high, scale)
