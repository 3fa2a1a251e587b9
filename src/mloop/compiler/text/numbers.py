"""Reading and rounding numbers: `int(text)`, `float(text)` and `round(x, n)`."""

from mloop.compiler.text import powers
from mloop.native.primitives import (
    below,
    external,
    f64,
    fall_back,
    float_of,
    i64,
    leading_zeros,
    multiply_high,
    round_even,
    shift_right,
    stack,
    trailing_zeros,
    u8,
    u32,
)
from mloop.native.routines import native, rare

_EXACT = 1 << 53
LONGEST = 600
"""Python may be set to refuse an int of over 640 digits, even if they are zeros."""
_INFINITY, _NAN = 0x7FF << 52, 0xFFF << 51
_INF_WORD, _NAN_WORD, _INFINITY_WORD = (
    int.from_bytes(word, "little") for word in (b"inf", b"nan", b"infinity")
)

_strtod = external("strtod", float)
_with_sign = external("llvm.copysign.f64", float)
_multiply_add = external("llvm.fma.f64", float)


@native(inline=True)
def read_digits(at: int, end: int, value: int) -> tuple[int, int]:
    """Append the digits at `at` to `value`, which may wrap around. Return where they end, and the value.

    Eight are read at once, so that the processor need not guess how long a short number is.
    """
    while True:
        chunk = i64[at] ^ 0x3030303030303030
        others = (chunk + 0x7676767676767676 | chunk) & 0x8080808080808080
        count = min(trailing_zeros(others) >> 3, end - at)
        if count == 0:
            return at, value
        chunk = (chunk << 64 - 8 * count) * 2561 >> 8 & 0x00FF00FF00FF00FF
        chunk = shift_right((chunk * 6553601 >> 16 & 0x0000FFFF0000FFFF) * 42949672960001, 32)
        at, value = at + count, value * i64[powers.INTEGERS + 8 * count] + chunk
        if count < 8 or at == end:
            return at, value


@native(inline=True)
def is_digit(byte: int) -> bool:
    return below(byte - ord("0"), 10)


@native(inline=True)
def digit_of(byte: int) -> int:
    """Return the value of a digit or a letter, or 36 for any other byte."""
    letter = (byte | 32) - ord("a")
    return byte - ord("0") if is_digit(byte) else letter + 10 if below(letter, 26) else 36


@native(inline=False)
def _tidy(start: int, size: int, target: int) -> int:
    """Copy a number without the spaces around it and the underscores between its digits. Return the end.

    Falls back on other scripts' digits and spaces.
    """
    end = start + size
    while start < end and (u8[start] == 32 or 9 <= u8[start] <= 13):
        start += 1
    while start < end and (u8[end - 1] == 32 or 9 <= u8[end - 1] <= 13):
        end -= 1
    if end - start > LONGEST:
        fall_back()
    for at in range(start, end):
        byte = u8[at]
        if byte >= 0x80 or 28 <= byte <= 31:
            fall_back()
        if not (byte == ord("_") and start < at < end - 1 and is_digit(u8[at - 1]) and is_digit(u8[at + 1])):
            u8[target] = byte
            target += 1
    u8[target] = 0
    return target


@rare
def _parse_unusual_int(start: int, size: int) -> tuple[int, bool]:
    text = stack(LONGEST + 1)
    end = _tidy(start, size, text)
    first = text + (u8[text] in b"+-")
    value = 0
    for at in range(first, end):
        digit = u8[at] - ord("0")
        if not below(digit, 10):
            return 0, False
        if value > (0x7FFFFFFFFFFFFFFF - digit) // 10:
            fall_back()
        value = 10 * value + digit
    return -value if u8[text] == ord("-") else value, first < end


@native
def parse_int(start: int, size: int) -> tuple[int, bool]:
    end, first = start + size, start + (u8[start] in b"+-")
    if 0 < end - first <= 18:
        at, value = read_digits(first, end, 0)
        if at == end:
            return -value if u8[start] == ord("-") else value, True
    return _parse_unusual_int(start, size)


@native
def parse_int_in_base(start: int, size: int, base: int) -> int:
    """Falls back on all but a sign and digits."""
    first, value = start + (size > 0 and u8[start] in b"+-"), 0
    if not (2 <= base <= 36 and 0 < start + size - first < LONGEST):
        fall_back()
    for at in range(first, start + size):
        digit = digit_of(u8[at])
        if digit >= base or value >> 57:
            fall_back()
        value = value * base + digit
    return -value if u8[start] == ord("-") else value


@native(inline=True)
def _nearest(digits: int, power: int) -> float:
    """Return `digits * 10 ** power`, or -1 if that is hard to tell. The method is Eisel and Lemire's."""
    if below(digits, _EXACT) and -powers.LARGEST_EXACT <= power <= 0:
        return float(digits) / f64[powers.FLOATS - 8 * power]
    if digits == 0 or not powers.LEAST <= power <= powers.MOST:
        return -1.0
    shift = leading_zeros(digits)
    digits <<= shift
    scale, _ = powers.leading(power)
    high, low = multiply_high(digits, scale), digits * scale
    top = shift_right(high, 63)
    bits = shift_right(high, top + 9)
    # What was cut from the power could carry into the kept bits, or the product could be a tie.
    if (high & 0x1FF == 0x1FF and below(low + digits, digits)) or (low | high & 0x1FF == 0 and bits & 3 == 1):
        return -1.0
    exponent = powers.binary_exponent(power) + 1085 + top - shift
    if not 0 <= exponent < 0x7FD:
        return -1.0
    return float_of((exponent << 52) + (bits + 1 >> 1))


@rare
def _parse_unusual_float(start: int, size: int) -> tuple[float, bool]:
    """Give the C library the digits and an exponent. It sees no point, whose sign depends on the locale."""
    text = stack(LONGEST + 16)
    end = _tidy(start, size, text)
    sign = -1.0 if u8[text] == ord("-") else 1.0
    at = first = target = text + (u8[text] in b"+-")
    word = i64[at] | 0x2020202020202020
    if (end - at == 3 and word & 0xFFFFFF == _INF_WORD) or (end - at == 8 and word == _INFINITY_WORD):
        return sign * float_of(_INFINITY), True
    if end - at == 3 and word & 0xFFFFFF == _NAN_WORD:
        return float_of(_NAN | (sign < 0.0) << 63), True
    power, after_point = 0, False
    while is_digit(u8[at]) or (u8[at] == ord(".") and not after_point):
        if u8[at] == ord("."):
            after_point = True
        else:
            u8[target] = u8[at]
            target, power = target + 1, power - after_point
        at += 1
    if u8[at] | 32 == ord("e"):
        negative, written = u8[at + 1] == ord("-"), 0
        at += 1 + (u8[at + 1] in b"+-")
        if not is_digit(u8[at]):
            return 0.0, False
        while is_digit(u8[at]):
            at, written = at + 1, min(10 * written + u8[at] - ord("0"), 5000)
        power += -written if negative else written
    if at != end or target == first:
        return 0.0, False
    u32[target] = ord("e") | (ord("-") if power < 0 else ord("+")) << 8
    power = abs(power)
    for at in range(target + 5, target + 1, -1):
        u8[at], power = ord("0") + power % 10, power // 10
    u8[target + 6] = 0
    return sign * _strtod(first, 0), True


@native(inline=False)
def parse_float(start: int, size: int) -> tuple[float, bool]:
    if size == 0:
        return 0.0, False
    end, first = start + size, start + (u8[start] in b"+-")
    at, digits = read_digits(first, end, 0)
    count, power = at - first, 0
    # The zero of "0.5" takes no room.
    room = 19 + (count == 1 and digits == 0)
    if at < end and u8[at] == ord("."):
        point = at + 1
        at, digits = read_digits(point, end, digits)
        count, power = count + at - point, point - at
    if end - at in (4, 5) and u8[at] | 32 == ord("e") and u8[at + 1] in b"+-":
        last, written = read_digits(at + 2, end, 0)
        at, power = last if last == end else at, power + (-written if u8[at + 1] == ord("-") else written)
    if at == end and 0 < count <= room:
        value = _nearest(digits, power)
        if value >= 0.0:
            return -value if u8[start] == ord("-") else value, True
    return _parse_unusual_float(start, size)


@native
def scaled(value: float, power: int) -> float:
    """Round the exact `value * 10 ** power` to a whole number. Falls back if it is huge."""
    if not -powers.LARGEST_EXACT <= power <= powers.LARGEST_EXACT:
        fall_back()
    scale = f64[powers.FLOATS + 8 * abs(power)]
    near = value * scale if power >= 0 else value / scale
    if not abs(near) < float(_EXACT):
        fall_back()
    whole = round_even(near)
    if abs(near - whole) == 0.5:
        # This may only look like a tie. What the product or quotient lost tells.
        lost = _multiply_add(value, scale, -near) if power >= 0 else _multiply_add(-near, scale, value)
        if lost != 0.0:
            whole = _with_sign(near + _with_sign(0.5, lost), value)
    return whole


@native
def round_float(value: float, places: int) -> float:
    if 0 <= places <= powers.LARGEST_EXACT:
        scale = f64[powers.FLOATS + 8 * places]
        # A float so large has no digits beyond that place.
        return scaled(value, places) / scale if abs(value * scale) < float(_EXACT) else value
    whole = scaled(value, places)
    return whole * f64[powers.FLOATS - 8 * places]
