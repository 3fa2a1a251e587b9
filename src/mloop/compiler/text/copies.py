"""New text made from old: repeated, taken in steps, or quoted."""

from mloop.compiler.text.printing import whole
from mloop.compiler.text.strings import find
from mloop.compiler.text.unicode import decode, is_printable, previous, put, width_of
from mloop.native.primitives import allocate, checked_multiply, copy, fall_back, fill, release, u8
from mloop.native.routines import native


@native
def repeated(start: int, size: int, times: int) -> tuple[int, int]:
    total, overflowed = checked_multiply(size, max(times, 0))
    if overflowed:
        fall_back()
    made, done = allocate(total), min(size, total)
    copy(made, start, done)
    while done < total:
        copy(made + done, made, min(done, total - done))
        done *= 2
    return made, total


@native
def stepped(start: int, size: int, step: int, wide: bool) -> tuple[int, int]:
    """`text[::step]` for a step other than 0. Unless `wide`, each byte is a character."""
    made = target = allocate(size)
    at, end, wait = start, start + size, 0
    while at < end:
        if step > 0:
            source, width = at, width_of(u8[at]) if wide else 1
            at += width
        else:
            source = previous(end) if wide else end - 1
            width, end = end - source, source
        if wait == 0:
            for index in range(width):
                u8[target + index] = u8[source + index]
            target, wait = target + width, abs(step)
        wait -= 1
    return made, target - made


@native(inline=False)
def _escape(at: int, code: int) -> int:
    u8[at] = ord("\\")
    if code in b"\t\n\r\\'":
        u8[at + 1] = ord("t") if code == 9 else ord("n") if code == 10 else ord("r") if code == 13 else code
        return at + 2
    digits = 2 if code < 0x100 else 4 if code < 0x10000 else 8
    u8[at + 1] = ord("x") if digits == 2 else ord("u") if digits == 4 else ord("U")
    fill(at + 2, ord("0"), digits)
    whole(at + 2 + digits, code, 16, 0, False)
    return at + 2 + digits


@native(inline=False)
def text_repr(start: int, size: int, text: bool) -> tuple[int, int]:
    made = allocate(4 * size + 3)
    u8[made], u8[made + 1] = ord("'"), ord('"')
    quote = u8[made + (find(start, size, made, 1) >= 0 and find(start, size, made + 1, 1) < 0)]
    u8[made] = ord("b")
    at, target = start, put(made + (not text), quote)
    while at < start + size:
        code, width = u8[at], 1
        if text:
            code, width = decode(at)
        shown = 32 <= code < 127 or (text and is_printable(code) != 0)
        at, target = (
            at + width,
            put(target, code) if shown and code not in (quote, 92) else _escape(target, code),
        )
    u8[target] = quote
    release(target + 1)
    return made, target + 1 - made
