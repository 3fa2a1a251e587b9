"""The methods of `str` and `bytes`, against CPython."""

import random
import string
import sys

import pytest

from mloop.compiler.text import letters, strings, unicode
from tests.compiler.text.fenced import FELL_BACK, SCALE, Caller, Tally

ALPHABETS = [
    "ab",
    "abcxyz",
    "AZ@[`{az",
    "0189/:",
    " \t\n\x0b\x1c\x1f\x85\xa0\u3000",
    "+-'.\0\x08\x0e",
    "éÉßжЖǅ语😀²٣½Ⅷª",
]
CASES = ["lower", "upper", "title", "capitalize", "swapcase", "casefold"]
TESTS = [
    "isalpha",
    "isalnum",
    "isspace",
    "isdigit",
    "isdecimal",
    "isnumeric",
    "islower",
    "isupper",
    "istitle",
]


def texts(rng, count):
    """Yield three texts at a time from one alphabet: one of any length, and two short ones."""
    for _ in range(count * SCALE):
        alphabet = "".join(rng.sample(ALPHABETS, rng.choice([1, 1, 2, 3])))
        sizes = (
            rng.choice([0, 1, 2, 3, 5, 9, 31, 32, 33, 63, 64, 65, 150]),
            rng.choice([0, 1, 1, 2, 3, 40]),
            rng.randrange(4),
        )
        found = ["".join(rng.choices(alphabet, k=size)) for size in sizes]
        yield found if rng.random() < 0.7 else [text.encode() for text in found]


def encoded(text):
    return text.encode() if isinstance(text, str) else text


@pytest.fixture(scope="module")
def call_letters():
    return Caller(*(getattr(letters, name) for name in CASES + TESTS))


def compare_letters(call, tally, text, names):
    for name in names:
        if hasattr(text, name):
            routine, wanted = getattr(letters, name), getattr(text, name)()
            found = (call.text if name in CASES else call)(routine, text, isinstance(text, str))
            tally.check(found, encoded(wanted), name, text)


def test_cases_and_kinds_of_letters(call_letters):
    with Tally() as tally:
        for text, _, _ in texts(random.Random(1), 3000):
            compare_letters(call_letters, tally, text, CASES + TESTS)


def test_every_letter_with_a_case_changes_as_in_python(call_letters):
    everything = map(chr, range(sys.maxunicode + 1))
    cased = [c for c in everything if c.lower() != c or c.upper() != c or c.casefold() != c or c.islower()]
    with Tally(0.05) as tally:
        for letter in cased:
            compare_letters(call_letters, tally, f"{letter}a{letter}", CASES)
            compare_letters(call_letters, tally, letter, ["islower", "isupper", "istitle"])


def test_any_code_point_is_measured_and_classified(call_letters):
    rng, call = random.Random(2), Caller(unicode.encode)
    codes = [*range(0x200), *(int(0x10FFFF ** rng.uniform(0.5, 1)) for _ in range(2000 * SCALE))]
    with Tally() as tally:
        for letter in (chr(code) for code in codes if not 0xD800 <= code <= 0xDFFF):
            tally.check(call.text(unicode.encode, ord(letter)), letter.encode())
            compare_letters(call_letters, tally, letter, TESTS)
    assert [call(unicode.encode, code) for code in (-1, 0xD800, 0xDFFF, 0x110000)] == [FELL_BACK] * 4


def test_measuring_and_searching():
    names = ["is_ascii", "length", "offset", "find", "rfind", "count", "replace"]
    rng, call = random.Random(3), Caller(*(getattr(strings, name) for name in names))
    with Tally() as tally:
        for text, part, new in texts(rng, 5000):
            if rng.random() < 0.3:
                part = text[rng.randrange(len(text) + 1) :][: rng.randrange(50)]
            case = text, part, new
            tally.check(call(strings.is_ascii, text), text.isascii(), case)
            tally.check(call(strings.find, text, part), encoded(text).find(encoded(part)), case)
            tally.check(call(strings.rfind, text, part), encoded(text).rfind(encoded(part)), case)
            if part:
                tally.check(call(strings.count, text, part), text.count(part), case)
                tally.check(call.text(strings.replace, *case), encoded(text.replace(part, new)), case)
            if isinstance(text, str):
                index = rng.choice([rng.randrange(len(text) + 3), 2**63 - 1])
                tally.check(call(strings.length, text), len(text), case)
                tally.check(call(strings.offset, text, index), len(text[:index].encode()), case, index)
    assert call(strings.count, "é", "") is call(strings.replace, "é", "", "-") is FELL_BACK


def test_stripping_and_padding():
    rng, call = random.Random(4), Caller(strings.strip, strings.strip_chars, strings.pad, strings.zfill)
    with Tally() as tally:
        for text, chars, _ in texts(rng, 4000):
            is_text, width, filler = isinstance(text, str), rng.randrange(-1, 12), chars[:1] or text[:1]
            for sides, name in enumerate(["lstrip", "rstrip", "strip"], 1):
                method = getattr(text, name)
                tally.check(call.text(strings.strip, text, sides, is_text), encoded(method()), text)
                found = call.text(strings.strip_chars, text, chars, sides, is_text)
                tally.check(found, encoded(method(chars)), text, chars)
            tally.check(call.text(strings.zfill, text, width, is_text), encoded(text.zfill(width)), text)
            for side, name in [(strings.LEFT, "ljust"), (strings.RIGHT, "rjust"), (strings.CENTER, "center")]:
                if filler:
                    found = call.text(strings.pad, text, width, ord(filler), side, is_text)
                    tally.check(found, encoded(getattr(text, name)(width, filler)), text, width)
    assert call(strings.zfill, "1", 2**62 + 1, True) is FELL_BACK


def test_utf8_is_told_from_other_bytes():
    rng, call = random.Random(5), Caller(strings.is_utf8)
    odd = b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff"
    with Tally() as tally:
        for text, _, rest in texts(rng, 15_000):
            data = encoded(text) + bytes(rng.choices(odd[: rng.choice([7, 18])], k=rng.randrange(3)))
            data += rng.choice([b"", bytes([rng.choice(odd[7:]), *rng.choices(odd[:8], k=rng.randrange(4))])])
            data += encoded(rest)
            tally.check(call(strings.is_utf8, data), data.decode(errors="replace").encode() == data, data)


@pytest.mark.parametrize(
    "mapping",
    [
        {},
        str.maketrans("", "", string.punctuation),
        str.maketrans({"a": "語語語", "é": 101, "ж": None, "\0": "😀"}),
    ],
)
def test_translate(mapping):
    call = Caller(routine := strings.translator(mapping))
    with Tally() as tally:
        for text, _, _ in texts(random.Random(6), 1000):
            if isinstance(text, str):
                tally.check(call.text(routine, text), text.translate(mapping).encode(), text)


@pytest.mark.parametrize("mapping", [{97: 0xD800}, {97: -1}, {97: 1.5}, {97.0: "b"}, {0x1F600: None}])
def test_an_unusual_translation_is_left_to_python(mapping):
    assert strings.translator(mapping) is None
