"""Measuring, searching, stripping and padding text."""

import struct
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

from mloop.compiler.text.unicode import decode, is_space, previous, put, width_of
from mloop.native.primitives import (
    allocate,
    compare,
    copy,
    count_ones,
    external,
    fall_back,
    fill,
    i64,
    mask_between,
    mask_equal,
    notes,
    release,
    table,
    trailing_zeros,
    u8,
    u32,
)
from mloop.native.routines import generated, native
from mloop.native.spans import mix

LEFT, RIGHT = 1, 2
"""The sides to strip, which can be added. For `pad`, the side that the text keeps to."""
MIDDLE, CENTER = 3, 4
"""A format's `^` and `str.center` put an odd character of padding on different sides."""

_LARGEST_TRANSLATED = 0x3000
_LONG_TEXT, _LONG_PART = 4096, 256
_MOST_WALKS = 1023

_find_in_linear_time = external("memmem", int)


@native(inline=True)
def first_bits(mask: int, count: int) -> int:
    """Cut the mask of 32 bytes down to the `count` bytes that the text has left."""
    return mask & (1 << min(count, 32)) - 1


@native
def is_ascii(start: int, size: int) -> bool:
    at = 0
    while size - at > 32:
        if mask_between(start + at, 0x80, 0xFF, 32):
            return False
        at += 32
    return trailing_zeros(mask_between(start + at, 0x80, 0xFF, 32)) >= size - at


@native(inline=False)
def _note_walk(start: int) -> None:
    """Fall back if one long text is walked again and again.

    Python indexes a text without counting, so a loop over its indexes would be quadratic only here.
    """
    mark = mix(start + i64[start], i64[start + _LONG_TEXT - 8])
    place = notes() + 8 * (mark & 63)
    walks = (i64[place] & _MOST_WALKS) + 1 if i64[place] | _MOST_WALKS == mark | _MOST_WALKS else 0
    i64[place] = mark & ~_MOST_WALKS | walks % _MOST_WALKS
    if walks == _MOST_WALKS:
        fall_back()


@native
def length(start: int, size: int) -> int:
    """Count code points."""
    if size >= _LONG_TEXT:
        _note_walk(start)
    count = size
    for at in range(0, size, 32):
        count -= count_ones(first_bits(mask_between(start + at, 0x80, 0xBF, 32), size - at))
    return count


@native
def offset(start: int, size: int, index: int) -> int:
    """Return the offset of the code point `index`, which is not negative, or `size` if there are too few."""
    if min(size, index) >= _LONG_TEXT:
        _note_walk(start)
    for at in range(0, size, 64):
        inner = mask_between(start + at, 0x80, 0xBF)
        if index < trailing_zeros(inner):
            return min(at + index, size)
        leads = ~inner
        if index < count_ones(leads):
            for _ in range(index):
                leads &= leads - 1
            return min(at + trailing_zeros(leads), size)
        index -= count_ones(leads)
    return size


@native(inline=False)
def is_utf8(start: int, size: int) -> bool:
    at, end = start, start + size
    while at < end:
        lead = u8[at]
        if lead < 0x80:
            at += trailing_zeros(mask_between(at, 0x80, 0xFF))
            continue
        width, second = width_of(lead), u8[at + 1]
        # The second byte shows the forms that are too long, the surrogates and what is beyond Unicode.
        least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        if not (0xC2 <= lead <= 0xF4 and least <= second <= most) or at + width > end:
            return False
        inner = (1 << 8 * width) - 0x100
        if u32[at] & 0xC0C0C0C0 & inner != 0x80808080 & inner:
            return False
        at += width
    return True


@native
def find(start: int, size: int, part: int, part_size: int) -> int:
    """Return the offset of the first occurrence, or -1."""
    if part_size == 0:
        return 0
    if part_size > _LONG_PART:
        found = _find_in_linear_time(start, size, part, part_size)
        return found - start if found else -1
    last = part_size - 1
    for at in range(0, size - last, 32):
        likely = mask_equal(start + at, u8[part], 32) & mask_equal(start + at + last, u8[part + last], 32)
        likely = first_bits(likely, size - last - at)
        while likely:
            found = at + trailing_zeros(likely)
            if part_size <= 2 or compare(start + found, part, part_size) == 0:
                return found
            likely &= likely - 1
    return -1


@native
def rfind(start: int, size: int, part: int, part_size: int) -> int:
    if part_size == 0:
        return size
    for at in range(size - part_size, -1, -1):
        if u8[start + at] == u8[part] and (part_size == 1 or compare(start + at, part, part_size) == 0):
            return at
    return -1


@native
def count(start: int, size: int, part: int, part_size: int) -> int:
    """Falls back on an empty part."""
    found = 0
    if part_size == 1:
        for at in range(0, size, 32):
            found += count_ones(first_bits(mask_equal(start + at, u8[part], 32), size - at))
        return found
    if part_size == 0:
        fall_back()
    while True:
        at = find(start, size, part, part_size)
        if at < 0:
            return found
        start, size, found = start + at + part_size, size - at - part_size, found + 1


@native
def replace(start: int, size: int, old: int, old_size: int, new: int, new_size: int) -> tuple[int, int]:
    """Falls back if `old` is empty."""
    times = count(start, size, old, old_size)
    if times == 0:
        return start, size
    total = size + times * (new_size - old_size)
    made = target = allocate(total)
    for _ in range(times):
        at = find(start, size, old, old_size)
        copy(target, start, at)
        copy(target + at, new, new_size)
        target, start, size = target + at + new_size, start + at + old_size, size - at - old_size
    copy(target, start, size)
    return made, total


@native(inline=False)
def _wide_space(at: int) -> int:
    code, width = decode(at)
    return width if is_space(code) else 0


@native(inline=True)
def space_at(at: int, text: bool) -> int:
    """Return the size of the white space character at an address, or 0 if it is another."""
    byte = u8[at]
    if byte <= 32:
        return (0x1F0003E00 if text else 0x100003E00) >> byte & 1
    return _wide_space(at) if text and byte >= 0x80 else 0


@native
def strip(start: int, size: int, sides: int, text: bool) -> tuple[int, int]:
    end = start + size
    while sides & LEFT and start < end:
        width = space_at(start, text)
        if width == 0:
            break
        start += width
    while sides & RIGHT and start < end:
        last = previous(end) if text else end - 1
        if space_at(last, text) == 0:
            break
        end = last
    return start, end - start


@native(inline=False)
def _holds(start: int, size: int, part: int, part_size: int) -> bool:
    return find(start, size, part, part_size) >= 0


@native(inline=True)
def _is_among(at: int, width: int, characters: int, size: int) -> bool:
    if width == 1 and size <= 32:
        return trailing_zeros(mask_equal(characters, u8[at], 32)) < size
    return _holds(characters, size, at, width)


@native
def strip_chars(
    start: int, size: int, chars: int, chars_size: int, sides: int, text: bool
) -> tuple[int, int]:
    end = start + size
    while sides & LEFT and start < end:
        width = width_of(u8[start]) if text and u8[start] >= 0x80 else 1
        if not _is_among(start, width, chars, chars_size):
            break
        start += width
    while sides & RIGHT and start < end:
        last = previous(end) if text else end - 1
        if not _is_among(last, end - last, chars, chars_size):
            break
        end = last
    return start, end - start


@native(inline=False)
def pad_after(
    start: int, size: int, kept: int, width: int, code: int, side: int, text: bool
) -> tuple[int, int]:
    """Like `pad`, but the first `kept` bytes, such as a sign, stay in front of the padding."""
    used = length(start, size) if text else size
    if width <= used:
        return start, size
    if width >> 40:
        fall_back()
    missing = width - used
    before = 0 if side == LEFT else missing if side == RIGHT else missing // 2
    if side == CENTER:
        before += missing & width & 1
    made = allocate(size + 4 * missing)
    copy(made, start, kept)
    at = _repeat(made + kept, code, before, text)
    copy(at, start + kept, size - kept)
    at = _repeat(at + size - kept, code, missing - before, text)
    release(at)
    return made, at - made


@native(inline=False)
def _repeat(at: int, code: int, times: int, text: bool) -> int:
    if code < 0x80 or not text:
        fill(at, code, times)
        return at + times
    for _ in range(times):
        at = put(at, code)
    return at


@native
def pad(start: int, size: int, width: int, code: int, side: int, text: bool) -> tuple[int, int]:
    """Fill up to `width` characters with the code point `code`."""
    return pad_after(start, size, 0, width, code, side, text)


@native
def zfill(start: int, size: int, width: int, text: bool) -> tuple[int, int]:
    return pad_after(start, size, int(size > 0 and u8[start] in b"+-"), width, ord("0"), RIGHT, text)


@native(inline=False)
def _translate(start: int, size: int, entries: int, codes: int, longest: int) -> tuple[int, int]:
    """Each code below `codes` has an entry: 0 to keep it, or its replacement's offset << 8 | size."""
    made = target = allocate(size * longest + 4)
    at = start
    while at < start + size:
        code, width = decode(at)
        entry = u32[entries + 4 * code] if code < codes else 0
        source, taken = entries + (entry >> 8) if entry else at, entry & 0xFF if entry else width
        u32[target] = u32[source]
        if taken > 4:
            copy(target, source, taken)
        at, target = at + width, target + taken
    release(target)
    return made, target - made


def translator(mapping: Mapping[Any, Any]) -> Callable[..., Any] | None:
    """Return a routine that does `str.translate(mapping)`, or None if the mapping is unusual."""
    replacements: dict[int, bytes] = {}
    for code, new in mapping.items():
        if type(new) is int and 0 <= new <= 0x10FFFF:
            new = chr(new)
        if (
            type(code) is not int
            or not 0 <= code <= _LARGEST_TRANSLATED
            or type(new) not in (str, type(None))
        ):
            return None
        if len(new or "") > 63 or any("\ud800" <= letter <= "\udfff" for letter in new or ""):
            return None
        replacements[code] = (new or "").encode()
    codes = max(replacements, default=0) + 1
    entries = [0] * codes
    sizes = list(map(len, replacements.values()))
    for code, size, place in zip(replacements, sizes, accumulate(sizes, initial=4 * codes), strict=False):
        entries[code] = place << 8 | size
    data = struct.pack(f"{codes}I", *entries) + b"".join(replacements.values())
    source = f"""def translate(start: int, size: int) -> tuple[int, int]:
        return _translate(start, size, ENTRIES, {codes}, {max([1, *sizes])})"""
    return generated(source, {"_translate": _translate, "ENTRIES": table(data)})
