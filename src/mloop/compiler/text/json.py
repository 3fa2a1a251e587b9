"""`json.loads` without the objects.

`parse` checks a whole document, and notes where each value lies. A number or a text is converted only when
it is asked for. The notes are nodes of four words: the kind, the start and size of the value's text, and the
address of the next node in the same array or object. An object's nodes are its keys, each followed by its
value.
"""

from mloop.compiler.text.numbers import LONGEST, digit_of, is_digit, parse_float, read_digits
from mloop.compiler.text.unicode import put
from mloop.native.primitives import (
    allocate,
    compare,
    fall_back,
    i64,
    mask_between,
    mask_equal,
    release,
    table,
    trailing_zeros,
    u8,
    u16,
    u32,
)
from mloop.native.routines import native, rare

NULL, FALSE, TRUE, INT, FLOAT, STRING, ARRAY, OBJECT = range(8)

_ESCAPED, _KEY = 8, 16
_START, _SIZE, _NEXT, _NODE = 8, 16, 24, 32
# An array or object has no use for a start and a size, so it keeps these there.
_PARENT, _FIRST = _START, _SIZE
# Once it is closed, an object counts the long searches in it there, and an array may be given its items.
_SEARCHES = ITEMS = _PARENT
_COUNT = 4
"""The upper half of the kind's word holds the number of items or keys, once they have been counted."""
_DEEPEST = 100
"""Beyond this, the outcome may depend on Python's limit for recursion."""
_MOST_KEYS = 200
"""Looking for a repeated key takes quadratic time."""
_FEW_KEYS, _MOST_SEARCHES = 64, 1000
"""A search passes over every key, so Python's dict is quicker for many searches among many keys."""
_LONGEST_NONZERO = 300
"""A number with more digits may be too small for a float."""

_SHORT_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
_MEANINGS = table(bytes(_SHORT_ESCAPES.get(byte, 0) for byte in range(256)))
_NULL, _TRUE, _ALSE, _NAN, _INFINITY = (
    int.from_bytes(word, "little") for word in (b"null", b"true", b"alse", b"NaN", b"Infinity")
)


@native(inline=True)
def _token(at: int, end: int) -> tuple[int, int]:
    """Pass over white space. Return the address and value of the next byte, which is 0 at the end."""
    while at < end:
        byte = u8[at]
        if byte > 32 or byte not in b" \n\r\t":
            return at, byte
        at += 1
    return at, 0


@native(inline=True)
def _plain(at: int) -> int:
    """Count the bytes, up to 32, that stand for themselves in a string."""
    special = mask_equal(at, ord('"'), 32) | mask_equal(at, ord("\\"), 32) | mask_between(at, 0, 31, 32)
    return trailing_zeros(special | 1 << 32)


@native(inline=False)
def _hexadecimal(at: int) -> int:
    """Return the value of four digits, or -1."""
    value = 0
    for index in range(4):
        digit = digit_of(u8[at + index])
        if digit >= 16:
            return -1
        value = value << 4 | digit
    return value


@native(inline=False)
def _rest_of_string(at: int, end: int) -> tuple[int, int]:
    """Return the address of the closing quote, or `end` if the string is not valid, and its node's kind."""
    found = STRING
    while at < end and u8[at] >= 32:
        if u8[at] == ord('"'):
            return at, found
        if u8[at] != ord("\\"):
            at += _plain(at)
        elif u8[_MEANINGS + u8[at + 1]]:
            at, found = at + 2, STRING | _ESCAPED
        elif u8[at + 1] == ord("u") and _hexadecimal(at + 2) >= 0:
            at, found = at + 6, STRING | _ESCAPED
        else:
            break
    return end, found


@native(inline=True)
def _string(node: int, quote: int, end: int) -> int:
    """Note the string that opens at `quote`. Return the address after it: past `end` if it is bad."""
    at, found = quote + 1 + _plain(quote + 1), STRING
    if u8[at] != ord('"'):
        at, found = _rest_of_string(at, end)
    i64[node], i64[node + _START], i64[node + _SIZE], i64[node + _NEXT] = found, quote + 1, at - quote - 1, 0
    return at + 1


@native(inline=True)
def _digits(at: int, end: int) -> int:
    """Return the end of one or more digits, or an address past `end` if there are none."""
    last = at
    while last < end:
        count = trailing_zeros(~mask_between(last, ord("0"), ord("9"), 16))
        last = min(last + count, end)
        if count < 16:
            break
    return last if last > at else end + 1


@native(inline=True)
def _scalar(start: int, end: int) -> tuple[int, int]:
    """Return the address after a number or a word, which is past `end` if there is none, and its kind."""
    at = start + (u8[start] == ord("-"))
    if is_digit(u8[at]):
        at, found = at + 1 if u8[at] == ord("0") else _digits(at, end), INT
        if at < end and u8[at] == ord("."):
            at, found = _digits(at + 1, end), FLOAT
        if at < end and u8[at] | 32 == ord("e"):
            at, found = _digits(at + 1 + (u8[at + 1] in b"+-"), end), FLOAT
        if at - start > LONGEST and at <= end:
            fall_back()
        return at, found
    if u32[start] in (_NULL, _TRUE):
        return start + 4, NULL if u32[start] == _NULL else TRUE
    if u8[start] == ord("f") and u32[start + 1] == _ALSE:
        return start + 5, FALSE
    return at + 8 if i64[at] == _INFINITY else start + 3 if u32[start] & 0xFFFFFF == _NAN else end + 1, FLOAT


@native(inline=False)
def parse(text: int, length: int) -> tuple[int, bool]:
    """Return the document's node. `ok` is False where `json.loads` raises JSONDecodeError."""
    root = node = allocate(_NODE * (length + 2))
    at, end = text, text + length
    parent = depth = key_kinds = 0
    in_object = False
    while True:
        item = node
        at, byte = _token(at, end)
        if in_object:
            if byte != ord('"'):
                return 0, False
            at, byte = _token(_string(node, at, end), end)
            if byte != ord(":"):
                return 0, False
            key_kinds |= i64[node]
            i64[node] |= _KEY
            node += _NODE
            at, byte = _token(at + 1, end)
        if byte == ord('"'):
            at = _string(node, at, end)
        elif byte | 32 == ord("{"):
            i64[node], i64[node + _PARENT], i64[node + _NEXT] = ARRAY + (byte == ord("{")), parent, 0
            at, following_byte = _token(at + 1, end)
            if following_byte != byte + 2:  # Each closing bracket comes two after its opening one.
                i64[node + _FIRST] = node + _NODE
                parent, node, depth, in_object = node, node + _NODE, depth + 1, byte == ord("{")
                if depth > _DEEPEST:
                    fall_back()
                continue
            i64[node + _FIRST], i64[node + _PARENT], at = 0, 0, at + 1
        elif byte == 0:
            return 0, False
        else:
            i64[node + _START], i64[node + _NEXT], start = at, 0, at
            at, i64[node] = _scalar(at, end)
            i64[node + _SIZE] = at - start
        node += _NODE
        at, byte = _token(at, end)
        while parent and byte == (ord("}") if in_object else ord("]")):
            item, parent, depth = parent, i64[parent + _PARENT], depth - 1
            i64[item + _PARENT] = 0
            in_object = parent != 0 and i64[parent] == OBJECT
            item -= _NODE * in_object
            at, byte = _token(at + 1, end)
        if parent == 0 or byte != ord(","):
            break
        i64[item + _NEXT], at = node, at + 1
    release(node)
    if parent or at != end:
        return 0, False
    if key_kinds & _ESCAPED:
        _unescape_keys(root, node)
    return root, True


@native(inline=False)
def _unescape_keys(start: int, end: int) -> None:
    for node in range(start, end, _NODE):
        if i64[node] == STRING | _ESCAPED | _KEY:
            _unescape(node)


@rare
def _unescape(node: int) -> None:
    """Point a node at the text that it stands for. Falls back on half of a surrogate pair."""
    at = i64[node + _START]
    end = at + i64[node + _SIZE]
    made = target = allocate(end - at)
    while at < end:
        if u8[at] != ord("\\"):
            u8[target], at, target = u8[at], at + 1, target + 1
        elif u8[at + 1] != ord("u"):
            u8[target], at, target = u8[_MEANINGS + u8[at + 1]], at + 2, target + 1
        else:
            code, at = _hexadecimal(at + 2), at + 6
            if code >> 11 == 0xD800 >> 11:
                low = _hexadecimal(at + 2) if u16[at] == ord("\\") | ord("u") << 8 else 0
                if code >= 0xDC00 or low >> 10 != 0xDC00 >> 10:
                    fall_back()
                code, at = 0x10000 + (code - 0xD800 << 10) + low - 0xDC00, at + 6
            target = put(target, code)
    i64[node], i64[node + _START], i64[node + _SIZE] = STRING, made, target - made


@native(inline=True)
def kind(node: int) -> int:
    return i64[node] & 7


@native(inline=True)
def text_of(node: int) -> tuple[int, int]:
    """Return a string's text. Like the routines below, it leaves checking the node's kind to its caller."""
    if i64[node] & _ESCAPED:
        _unescape(node)
    return i64[node + _START], i64[node + _SIZE]


@native
def int_of(node: int) -> int:
    start = i64[node + _START]
    digits, end = start + (u8[start] == ord("-")), start + i64[node + _SIZE]
    _, value = read_digits(digits, end, 0)
    # Nineteen digits fit in 64 bits without a sign.
    if end - digits > 19 or value < 0:
        fall_back()
    return value if digits == start else -value


@rare
def float_of(node: int) -> float:
    return parse_float(i64[node + _START], i64[node + _SIZE])[0]


@native(inline=True)
def following(node: int) -> int:
    """Return the next item of an array or the next key of an object, or 0."""
    return i64[node + _NEXT]


@native(inline=True)
def value_of(key: int) -> int:
    return key + _NODE


@native(inline=False)
def member(node: int, name: int, name_size: int) -> int:
    """Return an object's value for a name, or 0. If the name is repeated, the last counts."""
    key, found, count = i64[node + _FIRST], 0, 0
    head = -1 if name_size >= 8 else (1 << 8 * name_size) - 1
    while key:
        start = i64[key + _START]
        alike = i64[key + _SIZE] == name_size and (i64[start] ^ i64[name]) & head == 0
        if alike and (name_size <= 8 or compare(start, name, name_size) == 0):
            found = value_of(key)
        key, count = following(key), count + 1
    if count > _FEW_KEYS:
        i64[node + _SEARCHES] += 1
        if i64[node + _SEARCHES] > _MOST_SEARCHES:
            fall_back()
    return found


@native(inline=False)
def _refuse_repeated_keys(node: int) -> None:
    key, count = i64[node + _FIRST], 0
    while key:
        if count > _MOST_KEYS or member(node, i64[key + _START], i64[key + _SIZE]) != value_of(key):
            fall_back()
        key, count = following(key), count + 1
    u32[node + _COUNT] = count


@native
def first(node: int) -> int:
    """Return an array's first item or an object's first key, or 0. Falls back if a key is repeated."""
    if i64[node] == OBJECT:  # And so it has not been counted yet.
        _refuse_repeated_keys(node)
    return i64[node + _FIRST]


@native(inline=True)
def is_empty(node: int) -> bool:
    return i64[node + _FIRST] == 0


@native
def size(node: int) -> int:
    """Count the items of an array or the keys of an object."""
    item, count = first(node), u32[node + _COUNT]
    if count == 0:
        while item:
            item, count = following(item), count + 1
        u32[node + _COUNT] = count
    return count


@native(inline=False)
def is_true(node: int) -> bool:
    if kind(node) <= TRUE:
        return kind(node) == TRUE
    if kind(node) >= STRING:
        return not is_empty(node) if kind(node) > STRING else i64[node + _SIZE] > 0
    # Looking at a number's digits spares compiling all that reads it. With an exponent, it may round to 0.
    if i64[node + _SIZE] > _LONGEST_NONZERO:
        fall_back()
    found = False
    for at in range(i64[node + _START], i64[node + _START] + i64[node + _SIZE]):
        if u8[at] | 32 == ord("e"):
            fall_back()
        found |= u8[at] > ord("0")
    return found
