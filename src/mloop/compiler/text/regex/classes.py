"""Sets of characters: what they hold, and the routines that test one character or pass over a run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from mloop.compiler.text import unicode
from mloop.native import primitives
from mloop.native.routines import generated, native

# A set of what may come next in a text is an int. It has a bit for each byte that is a whole character, one
# for the text's end, and one for each of four kinds of wide character, which is one of several bytes.
END, WIDE_DECIMAL, WIDE_LETTER, WIDE_SPACE, WIDE_OTHER = (1 << bit for bit in range(256, 261))
ASCII, BYTES = (1 << 128) - 1, END - 1
WIDE = WIDE_DECIMAL | WIDE_LETTER | WIDE_SPACE | WIDE_OTHER
ANYTHING = BYTES | END | WIDE

_MOST_RANGES = 6
"""With more ranges than this, a table is quicker than vector instructions."""

Routine = Callable[..., Any]


@native
def _require_caseless(code: int) -> bool:
    if unicode.is_cased(code):
        primitives.fall_back()
    return True


NAMES: dict[str, Any] = vars(primitives) | vars(unicode) | {"require_caseless": _require_caseless}


def _ranges(members: int) -> Iterator[tuple[int, int]]:
    for run in re.finditer("1+", f"{members:b}"[::-1]):
        yield run.start(), run.end() - 1


def _count_ranges(members: int) -> int:
    return (members & ~(members << 1)).bit_count()


@cache
def holds(members: int) -> Routine:
    """Return `routine(byte)`, which says whether a byte is in a set of bytes."""
    others = BYTES & ~members
    fewer = min(members, others, key=_count_ranges)
    if _count_ranges(fewer) > 2:
        test, names = (
            "u8[TABLE + byte] != 0",
            {"TABLE": primitives.table(bytes(members >> n & 1 for n in range(256)))},
        )
    else:
        tests = (
            " | ".join(f"below(byte - {low}, {high - low + 1})" for low, high in _ranges(fewer)) or "False"
        )
        test, names = tests if fewer == members else f"not ({tests})", {}
    return generated(f"def holds(byte: int) -> bool:\n return {test}", NAMES | names, True)


@cache
def _leading(members: int) -> Routine:
    """Return `routine(at)`, which counts the members that 32 bytes start with, whatever the text's end."""
    others = BYTES & ~members
    fewer = min(members, others, key=_count_ranges)
    if _count_ranges(fewer) > _MOST_RANGES:
        body = "count = 0\n while count < 32 and holds(u8[at + count]):\n  count += 1\n return count"
    else:
        mask = " | ".join(f"mask_between(at, {low}, {high}, 32)" for low, high in _ranges(fewer)) or "0"
        body = f"return trailing_zeros({f'~({mask})' if fewer == members else f'{mask} | 1 << 32'})"
    return generated(f"def leading(at: int) -> int:\n {body}", NAMES | {"holds": holds(members)}, True)


@cache
def skip(members: int) -> Routine:
    """Return `routine(at, end)`, which gives the end of a run of the bytes in a set."""
    source = """def skip(at: int, end: int) -> int:
        while True:
            count = leading(at)
            at += count
            if count < 32 or at >= end:
                return min(at, end)"""
    return generated(source, {"leading": _leading(members)})


_WIDE = """def wide(at: int) -> int:
    code, width = decode(at)
    return width if {} else 0"""

_ONE = """def one(at: int, end: int) -> int:
    if at >= end:
        return 0
    if holds(u8[at]):
        return at + 1
    width = wide(at) if HAS_WIDE and u8[at] >= 0x80 else 0
    return at + width if width else 0"""

_RUN = """def run(at: int, end: int) -> int:
    while True:
        at = skip(at, end)
        width = wide(at) if u8[at] >= 0x80 and at < end else 0
        if width == 0:
            return at
        at += width"""

_TAKE = """def take(at: int, end: int, most: int) -> tuple[int, int]:
    while True:
        count = skip(at, min(end, at + most)) - at
        at, most = at + count, most - count
        width = wide(at) if HAS_WIDE and most > 0 and at < end and u8[at] >= 0x80 else 0
        if width == 0:
            return at, most
        at, most = at + width, most - 1"""

_EXACTLY = """def exactly(at: int, end: int, count: int) -> int:
    if end - at >= count and leading(at) >= count:
        return at + count
    if not HAS_WIDE and count <= 32:
        return 0
    at, missing = take(at, end, count)
    return 0 if missing else at"""


@dataclass(frozen=True)
class Class:
    members: int
    """Exact for bytes. A kind of wide character is in it if any of that kind may be."""
    wide_test: str = "False"
    """An expression that says whether the wide character `code` is a member."""

    def routine(self, name: str) -> Routine:
        """Return one of these, which read from `at` up to `end`:

        `one` gives the address after one member, or 0.
        `exactly` gives the address after `count` members, or 0.
        `run` gives the address after all the members in a row.
        `take` gives the address after at most `most` members, and how many were missing.
        """
        return _routines(self)[name]


@cache
def _routines(of: Class) -> dict[str, Routine]:
    narrow = of.members & BYTES
    names = NAMES | {"holds": holds(narrow), "skip": skip(narrow), "leading": _leading(narrow)}
    names["HAS_WIDE"] = of.wide_test != "False"
    names["wide"] = generated(_WIDE.format(of.wide_test), NAMES, False)
    names["one"], names["exactly"] = generated(_ONE, names), generated(_EXACTLY, names, True)
    names["take"] = generated(_TAKE, names, False)
    if of.wide_test in ("False", "True"):
        names["run"] = skip(narrow | (BYTES & ~ASCII if of.wide_test == "True" else 0))
    else:
        names["run"] = generated(_RUN, names)
    return names
