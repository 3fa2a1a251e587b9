"""Tables of the powers of ten."""

import struct

from mloop.native.primitives import i64, table
from mloop.native.routines import native

LEAST, MOST = -342, 324
LARGEST_EXACT = 22
"""The largest power that a float holds exactly."""

INTEGERS = table(struct.pack("20Q", *(10**power for power in range(20))))
FLOATS = table(struct.pack("23d", *(10**power for power in range(LARGEST_EXACT + 1))))


def _leading_bits(power: int) -> bytes:
    scale: int = 10 ** abs(power)
    bits = scale.bit_length()
    return ((scale << 128 >> bits) if power >= 0 else (1 << 127 + bits) // scale).to_bytes(16, "little")


_LEADING = table(lambda: b"".join(map(_leading_bits, range(LEAST, MOST + 1))))


@native(inline=True)
def leading(power: int) -> tuple[int, int]:
    """Return the first 128 bits of a power, rounded down, as the high and the low half."""
    entry = _LEADING + 16 * (power - LEAST)
    return i64[entry + 8], i64[entry]


@native(inline=True)
def binary_exponent(power: int) -> int:
    """Return the logarithm of a power to the base 2, rounded down."""
    return power * 1741647 >> 19
