"""`json.dumps` with its default options, for strings, floats and parsed values."""

from mloop.compiler.text import json, printing, splitting
from mloop.compiler.text.unicode import decode
from mloop.native.primitives import allocate, release, table, u8, u16
from mloop.native.routines import native, rare

_ESCAPES = dict(zip(b'"\\\b\f\n\r\t', b'"\\bfnrt', strict=True))
_LETTERS = table(bytes(_ESCAPES.get(byte, 0) for byte in range(128)))
_HEX = table(b"0123456789abcdef")
_WORDS = table(b"null    false   true    ")
_NAN, _MINUS_INFINITY, _MARKS = table(b"NaN"), table(b"-Infinity"), table(b"[]{}, : ")


@native
def _put_escape(at: int, code: int) -> int:
    u16[at] = ord("\\") | ord("u") << 8
    for index in range(4):
        u8[at + 2 + index] = u8[_HEX + (code >> 12 - 4 * index & 15)]
    return at + 6


@rare
def quoted(text: int, length: int) -> tuple[int, int]:
    """Return what `json.dumps` makes of a string."""
    made = allocate(6 * length + 2)
    u8[made], at, target = ord('"'), text, made + 1
    while at < text + length:
        code, width = decode(at)
        if 32 <= code < 127 and code not in b'"\\':
            u8[target], target = code, target + 1
        elif code < 127 and u8[_LETTERS + code]:
            u16[target], target = ord("\\") | u8[_LETTERS + code] << 8, target + 2
        elif code < 0x10000:
            target = _put_escape(target, code)
        else:
            target = _put_escape(
                _put_escape(target, 0xD800 + (code - 0x10000 >> 10)), 0xDC00 + (code & 0x3FF)
            )
        at += width
    u8[target] = ord('"')
    release(target + 1)
    return made, target + 1 - made


@rare
def float_text(value: float) -> tuple[int, int]:
    if value != value:
        return _NAN, 3
    if not printing.is_finite(value):
        return _MINUS_INFINITY + (value > 0.0), 9 - (value > 0.0)
    return printing.float_text(value)


@native(inline=True)
def _add_mark(piece: int, index: int, size: int) -> int:
    return splitting.add(piece, _MARKS + index, _MARKS + index + size, True)


@native(inline=False)
def _add_node(piece: int, node: int) -> int:
    start, size = dumped(node)
    return splitting.add(piece, start, start + size, True)


@rare
def dumped(node: int) -> tuple[int, int]:
    kind = json.kind(node)
    if kind <= json.TRUE:
        return _WORDS + 8 * kind, 4 + (kind == json.FALSE)
    if kind == json.INT:
        return printing.int_text(json.int_of(node))
    if kind == json.FLOAT:
        return float_text(json.float_of(node))
    if kind == json.STRING:
        start, size = json.text_of(node)
        return quoted(start, size)
    pieces, brackets = splitting.begin(4 * json.size(node) + 2), 2 * (kind == json.OBJECT)
    piece, item = _add_mark(pieces, brackets, 1), json.first(node)
    while item:
        piece = _add_node(piece, item)
        if kind == json.OBJECT:
            piece = _add_node(_add_mark(piece, 6, 2), json.value_of(item))
        item = json.following(item)
        piece = _add_mark(piece, 4, 2) if item else piece
    start, size, _ = splitting.join(_MARKS, 0, splitting.header_of(pieces, _add_mark(piece, brackets + 1, 1)))
    return start, size
