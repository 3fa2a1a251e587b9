"""Comparing, hashing and copying runs of bytes, most of which are short."""

from mloop.native.primitives import below, compare, copy, i64, multiply_high, swap_bytes, table
from mloop.native.routines import native

_ODD, _OTHER_ODD = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03
_MASKS = table(b"\xff" * 16 + bytes(24))


@native(inline=True)
def head(start: int, size: int) -> tuple[int, int]:
    """Return the first 16 bytes, filled up with zeros."""
    mask = _MASKS + 16 - min(size, 16)
    return i64[start] & i64[mask], i64[start + 8] & i64[mask + 8]


@native(inline=True)
def mix(a: int, b: int) -> int:
    a ^= _ODD
    b ^= _OTHER_ODD
    return multiply_high(a, b) ^ a * b


@native(inline=False)
def hash_long(start: int, size: int) -> int:
    found = size
    for at in range(start, start + size - 16, 16):
        found = mix(i64[at] + found, i64[at + 8]) + found
    return mix(i64[start + size - 16] + found, i64[start + size - 8])


@native
def hash_of(start: int, size: int) -> int:
    if size > 16:
        return hash_long(start, size)
    low, high = head(start, size)
    return mix(low, high + size)


@native(inline=True)
def equal(a: int, a_size: int, b: int, b_size: int) -> bool:
    if a_size != b_size:
        return False
    if b_size > 16:
        return compare(a, b, b_size) == 0
    mask = _MASKS + 16 - b_size
    return ((i64[a] ^ i64[b]) & i64[mask]) | ((i64[a + 8] ^ i64[b + 8]) & i64[mask + 8]) == 0


@native
def order(a: int, a_size: int, b: int, b_size: int) -> int:
    """Return a number below, at or above 0."""
    x, _ = head(a, a_size)
    y, _ = head(b, b_size)
    if x != y:
        return -1 if below(swap_bytes(x), swap_bytes(y)) else 1
    found = compare(a, b, min(a_size, b_size))
    return found if found else a_size - b_size


@native(inline=True)
def copy_roughly(target: int, source: int, size: int) -> None:
    """Up to 32 bytes after the target's end may be overwritten."""
    if size <= 32:
        copy(target, source, 32)
    else:
        copy(target, source, size)
