"""A pattern as a tree without flags, made from what Python's own parser gives."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeAlias

from mloop.compiler.text.regex import classes
from mloop.compiler.text.regex.classes import WIDE, Class

_parser, _compiler = import_module("re._parser"), import_module("re._compiler")

_ASKED_CODES = 0x530
"""Where case is ignored, Python is asked about each letter up to the end of Cyrillic."""
_MOST_RANGES = 500
"""A set's wide ranges are tested one by one, so thousands would take seconds to compile."""
_CATEGORIES = {
    "DIGIT": ("is_decimal(code) != 0", classes.WIDE_DECIMAL),
    "WORD": ("is_alnum(code)", classes.WIDE_DECIMAL | classes.WIDE_LETTER),
    "SPACE": ("is_space(code) != 0", classes.WIDE_SPACE),
}


class Unsupported(Exception):
    """The pattern has something that is not known to match here exactly as it does in Python."""


@dataclass(frozen=True)
class Literal:
    data: bytes
    first: int
    """Its first character, as a set."""


@dataclass(frozen=True)
class Anchor:
    kind: str
    """`start`, `line start`, `end`, `last line end` or `line end`."""


@dataclass(frozen=True)
class Boundary:
    word: Class
    wanted: bool


@dataclass(frozen=True)
class Group:
    number: int
    body: "Nodes"


@dataclass(frozen=True)
class Reference:
    number: int


@dataclass(frozen=True)
class Branch:
    choices: tuple["Nodes", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Nodes"
    least: int
    most: int | None
    greedy: bool
    may_be_empty: bool
    """Whether the body can match without a character."""


@dataclass(frozen=True)
class Atomic:
    body: "Nodes"


@dataclass(frozen=True)
class Look:
    body: "Nodes"
    behind: int
    """The number of characters to go back first."""
    wanted: bool


Node: TypeAlias = Literal | Class | Anchor | Boundary | Group | Reference | Branch | Repeat | Atomic | Look
Nodes: TypeAlias = tuple[Node, ...]


def walk(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        yield node
        for body in node.choices if isinstance(node, Branch) else [getattr(node, "body", ())]:
            yield from walk(body)


def groups_in(nodes: Nodes) -> list[int]:
    return [node.number for node in walk(nodes) if isinstance(node, Group)]


def _kind_of(letter: str) -> int:
    if letter.isalnum():
        return classes.WIDE_DECIMAL if letter.isdecimal() else classes.WIDE_LETTER
    return classes.WIDE_SPACE if letter.isspace() else classes.WIDE_OTHER


def _is_caseless(letter: str) -> bool:
    return letter.lower() == letter == letter.upper()


def _within(ranges: Sequence[tuple[int, int]]) -> list[str]:
    if len(ranges) > _MOST_RANGES:
        raise Unsupported
    return [f"{low} <= code <= {high}" for low, high in ranges]


def _wide_members(items: Sequence[tuple[Any, Any]], flags: int) -> tuple[int, str]:
    """Return the kinds of wide character that a set may hold, and its test for one, as if case mattered."""
    ranges, tests, surely, maybe, negated = [], [], 0, 0, False
    for code, given in items:
        if code.name == "NEGATE":
            negated = True
        elif code.name == "CATEGORY":
            test, kinds = _CATEGORIES[given.name.rpartition("_")[2]]
            test, kinds = (test, kinds) if flags & re.UNICODE else ("False", 0)
            tests.append(f"not {test}" if "NOT" in given.name else test)
            surely |= WIDE & ~kinds if "NOT" in given.name else kinds
        else:
            low, high = given if code.name == "RANGE" else (given, given)
            if high >= 0x80:
                ranges.append((low, high))
                maybe |= _kind_of(chr(low)) if low == high else WIDE
    if surely == WIDE or not surely | maybe:
        return (WIDE, "True") if (surely == WIDE) != negated else (0, "False")
    test = " or ".join([*_within(ranges), *tests])
    return (WIDE & ~surely, f"not ({test})") if negated else (surely | maybe, f"({test})")


@lru_cache(4)
def _alphabet(count: int, is_text: bool) -> str | bytes:
    return "".join(map(chr, range(count))) if is_text else bytes(range(count))


class _Builder:
    def __init__(self, is_text: bool) -> None:
        self._is_text = is_text

    def sequence(self, parsed: Any, flags: int) -> Nodes:
        nodes: list[Node] = []
        for code, given in parsed:
            for node in self._nodes(code, given, flags):
                if nodes and isinstance(node, Literal) and isinstance(last := nodes[-1], Literal):
                    nodes[-1] = Literal(last.data + node.data, last.first)
                else:
                    nodes.append(node)
        return tuple(nodes)

    def _nodes(self, code: Any, given: Any, flags: int) -> Nodes:
        match code.name:
            case "LITERAL" if not flags & re.IGNORECASE or _is_caseless(chr(given)):
                return (self._literal(given),)
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                return (self._class(code, given, flags),)
            case "AT":
                return (self._anchor(given.name, flags),)
            case "BRANCH":
                return (Branch(tuple(self.sequence(choice, flags) for choice in given[1])),)
            case "SUBPATTERN":
                number, added, removed, parsed = given
                # Python's search skips ahead by the outer flags, so it misses some matches of `(?a:\W)`.
                if added & (re.ASCII | re.UNICODE | re.LOCALE):
                    raise Unsupported
                body = self.sequence(parsed, (flags | added) & ~removed)
                return (Group(number, body),) if number else body
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return (self._repeat(code.name, given, flags),)
            case "ATOMIC_GROUP":
                return (Atomic(self.sequence(given, flags)),)
            case "ASSERT" | "ASSERT_NOT":
                direction, parsed = given
                body = self.sequence(parsed, flags)
                if code.name == "ASSERT_NOT" and groups_in(body):
                    raise Unsupported
                return (Look(body, parsed.getwidth()[0] if direction < 0 else 0, code.name == "ASSERT"),)
            case "GROUPREF" if not flags & re.IGNORECASE:
                return (Reference(given),)
        raise Unsupported

    def _literal(self, code: int) -> Literal:
        if code < 0x80 or not self._is_text:
            return Literal(bytes([code]), 1 << code)
        if 0xD800 <= code <= 0xDFFF:
            raise Unsupported
        return Literal(chr(code).encode(), _kind_of(chr(code)))

    def _anchor(self, name: str, flags: int) -> Node:
        if name.endswith("BOUNDARY"):
            word = self._class(
                _parser.IN, [(_parser.CATEGORY, _parser.CATEGORY_WORD)], flags & ~re.IGNORECASE
            )
            return Boundary(word, name == "AT_BOUNDARY")
        if name == "AT_BEGINNING":
            return Anchor("line start" if flags & re.MULTILINE else "start")
        if name == "AT_END":
            return Anchor("line end" if flags & re.MULTILINE else "last line end")
        return Anchor("start" if name == "AT_BEGINNING_STRING" else "end")

    def _repeat(self, name: str, given: Any, flags: int) -> Node:
        least, most, parsed = given
        body = self.sequence(parsed, flags)
        if len(parsed) == 1 and parsed[0][0].name == "LITERAL":
            body = (self._class(_parser.LITERAL, parsed[0][1], flags),)
        limit = None if most == _parser.MAXREPEAT else most
        repeat = Repeat(body, least, limit, name != "MIN_REPEAT", parsed.getwidth()[0] == 0)
        if name != "POSSESSIVE_REPEAT":
            return repeat
        if len(body) != 1 or not isinstance(body[0], Class):
            raise Unsupported
        return Atomic((repeat,))

    def _ask_python(self, code: Any, given: Any, flags: int, count: int) -> Iterator[tuple[int, int]]:
        """Yield the ranges of code points below `count` that one item of a pattern matches."""
        item = _parser.SubPattern(state := _parser.State(), [(code, given)])
        runs = _parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, item))])
        for run in _compiler.compile(runs, flags).finditer(_alphabet(count, self._is_text)):
            yield run.start(), run.end() - 1

    def _class(self, code: Any, given: Any, flags: int) -> Class:
        narrow = self._ask_python(code, given, flags, 128 if self._is_text else 256)
        members = sum((2 << high) - (1 << low) for low, high in narrow)
        if not self._is_text:
            return Class(members)
        if code.name == "ANY":
            return Class(members | WIDE, "True")
        negation = [(_parser.NEGATE, None)] if code.name == "NOT_LITERAL" else []
        kinds, test = _wide_members(
            given if code.name == "IN" else [*negation, (_parser.LITERAL, given)], flags
        )
        only_categories = code.name == "IN" and all(part.name in ("CATEGORY", "NEGATE") for part, _ in given)
        if only_categories or not flags & re.IGNORECASE:
            return Class(members | kinds, test)
        asked = [pair for pair in self._ask_python(code, given, flags, _ASKED_CODES) if pair[1] >= 0x80]
        near = " or ".join(_within(asked)) or "False"
        return Class(
            members | WIDE, f"(({near}) if code < {_ASKED_CODES} else require_caseless(code) and {test})"
        )


def parse(pattern: re.Pattern[Any]) -> tuple[Nodes, bool]:
    """Return a pattern's nodes, and whether it can match without a character."""
    if pattern.flags & ~(re.A | re.I | re.M | re.S | re.U | re.X):
        raise Unsupported
    with warnings.catch_warnings(action="ignore"):  # The user has had them from `re.compile`.
        parsed = _parser.parse(pattern.pattern, pattern.flags)
    nodes = _Builder(isinstance(pattern.pattern, str)).sequence(parsed, pattern.flags)
    return nodes, parsed.getwidth()[0] == 0


def _sure_groups(nodes: Nodes) -> Iterator[int]:
    for node in nodes:
        if isinstance(node, Group):
            yield node.number
        if isinstance(node, Group | Atomic | Look) or (isinstance(node, Repeat) and node.least):
            yield from _sure_groups(node.body)


@lru_cache(256)
def sure_groups(pattern: re.Pattern[Any]) -> frozenset[int]:
    """Return the groups that take part in every match of a supported pattern."""
    return frozenset([0, *_sure_groups(parse(pattern)[0])])
