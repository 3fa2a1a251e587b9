"""Writes the routine that matches a pattern, trying its choices in the order that Python does.

The routine is straight code with jumps. A choice that is left open goes on a stack as three words: where to
resume, and two values. A variable that backtracking must restore goes there too. A choice is left out if the
next character shows that it cannot succeed, so that most everyday patterns need no stack at all.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import Any

from mloop.compiler.text.regex import classes, outlook, tree
from mloop.compiler.text.regex.classes import ANYTHING, ASCII, BYTES, END, WIDE, Class, Routine
from mloop.compiler.text.regex.outlook import DONE, Outlook
from mloop.compiler.text.regex.tree import Nodes, Repeat
from mloop.native.routines import generated

_LEAD_BYTES = (1 << 256) - (1 << 0xC0)
_STACK_SIZE = 24 * 4096
_MOST_LINES = 1500
"""A longer routine would take more time to compile than it is likely to save."""
_EMPTY_TEXT_HAS_NO_BOUNDARY = re.match(r"\B", "") is not None  # From Python 3.14 on.

_ANCHORS = {
    "start": "at == text",
    "line start": "at == text or u8[at - 1] == 10",
    "end": "at == end",
    "line end": "at == end or u8[at] == 10",
    "last line end": "at == end or (at + 1 == end and u8[at] == 10)",
}


def _only_class(repeat: Repeat) -> Class | None:
    return repeat.body[0] if len(repeat.body) == 1 and isinstance(repeat.body[0], Class) else None


def _opening(nodes: Nodes) -> tree.Node | None:
    """Return the node that every match starts with."""
    first = nodes[0] if nodes else None
    return _opening(first.body) if isinstance(first, tree.Group) else first


class _Writer:
    def __init__(self, is_text: bool) -> None:
        self._is_text = is_text
        self._lines: list[str] = []
        self._resumes: list[str] = []
        self._variables = ["at", "held"]
        self._names = dict(classes.NAMES)
        self._numbers = count(1)
        self._optional = 0
        """How many nodes around the present one a match may leave out or repeat."""

    def routine(self, pattern: re.Pattern[Any], mode: str) -> Routine:
        nodes, may_be_empty = tree.parse(pattern)
        rest = Outlook(END) if mode == "fullmatch" else DONE
        marks = [f"{side}{number}" for number in range(1, pattern.groups + 1) for side in ("open", "close")]
        searches = mode == "search" and _opening(nodes) != tree.Anchor("start")
        self._add("label('attempt')")
        if searches:
            self._find_start(outlook.before(nodes, rest).next)
        self._add("at = first")
        self._sequence(nodes, rest)
        if mode == "fullmatch":
            self._require("at == end")
        if may_be_empty:
            self._require("not must_advance or at != text + start")
        for index, mark in enumerate(["first", "at", *marks]):
            self._add(f"i64[groups + {8 * index}] = {mark} - text")
        self._add("return True", "label('fail')")
        if self._resumes:
            self._add("if top != bottom:", " top -= 24", " held, resume = i64[top + 8], i64[top]")
            self._add(*(f" {line}" for line in self._resumes))
        self._add(*(self._next_start(nodes) if searches else ["return False"]))
        lines = [
            "def match(text: int, size: int, start: int, must_advance: bool, groups: int) -> bool:",
            "first, end = text + start, text + size",
            f"{' = '.join([*self._variables, *marks])} = text - 1",
            *([f"top = bottom = stack({_STACK_SIZE})"] if self._resumes else []),
            *self._lines,
        ]
        # Inlined, the stack would lie in every frame of a function that calls itself.
        return generated("\n ".join(lines), self._names, False if self._resumes else None)

    def _find_start(self, wanted: int) -> None:
        self._add(f"first = {self._name(classes.skip(BYTES & ~self._first_bytes(wanted)))}(first, end)")
        if not wanted & END:
            self._add("if first == end: return False")

    def _next_start(self, nodes: Nodes) -> list[str]:
        lines, opening = ["if first >= end: return False", "at = first + 1"], _opening(nodes)
        refers = any(isinstance(node, tree.Reference) for node in tree.walk(nodes))
        if (
            isinstance(opening, Repeat)
            and opening.most is None
            and not refers
            and (only := _only_class(opening))
        ):
            # A match from later in this run would also have been one from its start.
            lines.append(f"at = max(at, {self._name(only.routine('run'))}(first, end))")
        return [*lines, "first = at", "goto('attempt')"]

    # Pieces of code

    def _add(self, *lines: str) -> None:
        self._lines += lines
        if len(self._lines) > _MOST_LINES:
            raise tree.Unsupported

    def _name(self, routine: Routine) -> str:
        self._names[name := f"routine{next(self._numbers)}"] = routine
        return name

    def _variable(self) -> str:
        self._variables.append(f"value{next(self._numbers)}")
        return self._variables[-1]

    def _require(self, test: str) -> None:
        self._add(f"if not ({test}): goto('fail')")

    def _first_bytes(self, wanted: int) -> int:
        return wanted & ASCII | (_LEAD_BYTES if wanted & WIDE else 0) if self._is_text else wanted & BYTES

    def _comes_next(self, wanted: int) -> str:
        if wanted == ANYTHING:
            return "True"
        holds = self._name(classes.holds(self._first_bytes(wanted)))
        return f"({holds}(u8[at]) if at < end else {bool(wanted & END)})"

    def _push(self, held: str, *resume: str, only_if: str = "True") -> None:
        """Leave `held` and the position on the stack, for the lines `resume`, which end in a jump."""
        number = next(self._numbers)
        self._add(
            f"if {only_if}:",
            f" if top == bottom + {_STACK_SIZE}: fall_back()",
            f" i64[top], i64[top + 8], i64[top + 16] = {number}, {held}, at",
            " top += 24",
        )
        self._resumes += [f"if resume == {number}:", " at = i64[top + 16]", *(f" {line}" for line in resume)]

    def _remember(self, variable: str) -> None:
        self._push(variable, f"{variable} = held", "goto('fail')")

    def _step_back(self) -> str:
        return "at = previous(at)" if self._is_text else "at -= 1"

    def _choose(self, wanted: int, otherwise: int, others_want: int) -> None:
        """Go on if one of `wanted` comes next, and to the label `otherwise` if not, or on a failure."""
        self._add(f"if not {self._comes_next(wanted)}: goto({otherwise})")
        # That test sees only a first byte, which cannot tell the kinds of wide character apart.
        if wanted & others_want or (wanted & WIDE and others_want & WIDE):
            self._push("0", f"goto({otherwise})")

    # Nodes

    def _sequence(self, nodes: Nodes, rest: Outlook) -> None:
        outlooks = [rest]
        for node in reversed(nodes[1:]):
            outlooks.append(outlook.before_node(node, outlooks[-1]))
        for node in nodes:
            getattr(self, f"_write_{type(node).__name__.lower()}")(node, outlooks.pop())

    def _optional_sequence(self, nodes: Nodes, rest: Outlook) -> None:
        self._optional += 1
        self._sequence(nodes, rest)
        self._optional -= 1

    def _write_literal(self, node: tree.Literal, rest: Outlook) -> None:
        self._require(f"end - at >= {len(node.data)}")
        for start in range(0, len(node.data), 8):
            piece = node.data[start : start + 8]
            self._require(f"i64[at + {start}] & {256 ** len(piece) - 1} == {int.from_bytes(piece, 'little')}")
        self._add(f"at += {len(node.data)}")

    def _write_class(self, node: Class, rest: Outlook) -> None:
        self._add(f"at = {self._name(node.routine('one'))}(at, end)")
        self._require("at")

    def _write_anchor(self, node: tree.Anchor, rest: Outlook) -> None:
        self._require(_ANCHORS[node.kind])

    def _write_boundary(self, node: tree.Boundary, rest: Outlook) -> None:
        one = self._name(node.word.routine("one"))
        after_word = f"at > text and {one}({'previous(at)' if self._is_text else 'at - 1'}, end) != 0"
        self._require(f"({after_word}) {'!=' if node.wanted else '=='} ({one}(at, end) != 0)")
        if not node.wanted and not _EMPTY_TEXT_HAS_NO_BOUNDARY:
            self._require("size")

    def _write_group(self, node: tree.Group, rest: Outlook) -> None:
        # A group that every match passes through once needs no restoring: the match will set it again.
        for mark in (f"open{node.number}", f"close{node.number}"):
            if mark.startswith("close"):
                self._sequence(node.body, rest)
            if self._optional:
                self._remember(mark)
            self._add(f"{mark} = at")

    def _write_reference(self, node: tree.Reference, rest: Outlook) -> None:
        start, size = f"open{node.number}", f"(close{node.number} - open{node.number})"
        self._require(f"{start} >= text and {size} <= end - at and compare(at, {start}, {size}) == 0")
        self._add(f"at += {size}")

    def _write_branch(self, node: tree.Branch, rest: Outlook) -> None:
        wanted, joined = [outlook.before(choice, rest).next for choice in node.choices], next(self._numbers)
        for index, choice in enumerate(node.choices[:-1]):
            others, following = 0, next(self._numbers)
            for later in wanted[index + 1 :]:
                others |= later
            self._choose(wanted[index], following, others)
            self._optional_sequence(choice, rest)
            self._add(f"goto({joined})", f"label({following})")
        self._optional_sequence(node.choices[-1], rest)
        self._add(f"label({joined})")

    def _without_choices(self, body: Nodes, prepare: Callable[[], None] = lambda: None) -> None:
        """Match `body`, and forget the choices that it and `prepare` left open."""
        for number in tree.groups_in(body):
            self._remember(f"open{number}")
            self._remember(f"close{number}")
        level, start, resumes = self._variable(), len(self._lines), len(self._resumes)
        prepare()
        self._sequence(body, DONE)
        if len(self._resumes) > resumes:
            self._lines.insert(start, f"{level} = top")
            self._add(f"top = {level}")

    def _write_atomic(self, node: tree.Atomic, rest: Outlook) -> None:
        self._without_choices(node.body)

    def _write_look(self, node: tree.Look, rest: Outlook) -> None:
        place, absent = self._variable(), next(self._numbers)

        def prepare() -> None:
            if not node.wanted:
                self._push("0", f"goto({absent})")
            if node.behind:
                self._add(
                    f"for _ in range({node.behind}):", " if at == text: goto('fail')", f" {self._step_back()}"
                )

        self._add(f"{place} = at")
        self._without_choices(node.body, prepare)
        self._add(*([f"at = {place}"] if node.wanted else ["goto('fail')", f"label({absent})"]))

    def _write_repeat(self, node: Repeat, rest: Outlook) -> None:
        only = _only_class(node)
        if only and (node.greedy or node.least == node.most):
            self._greedy_run(node, only, rest)
        elif only and node.most is None:
            self._lazy_run(node, only, rest)
        elif (node.least, node.most) == (0, 1):
            self._write_branch(tree.Branch((node.body, ()) if node.greedy else ((), node.body)), rest)
        else:
            self._loop(node, rest)

    def _exactly(self, only: Class, number: int) -> None:
        if number:
            self._add(f"at = {self._name(only.routine('exactly'))}(at, end, {number})")
            self._require("at")

    def _greedy_run(self, node: Repeat, only: Class, rest: Outlook) -> None:
        """Take all that there is at once. `held` is the lowest address to give back to."""
        if node.most is None and node.least == 1:
            self._add(f"held, at = at + 1, {self._name(only.routine('run'))}(at, end)")
            self._require("at >= held")
        else:
            self._exactly(only, node.least)
            if node.most == node.least:
                return
            if node.most is None:
                further = f"{self._name(only.routine('run'))}(at, end)"
            elif node.most == node.least + 1:
                further = f"max(at, {self._name(only.routine('one'))}(at, end))"
            else:
                further = f"{self._name(only.routine('take'))}(at, end, {node.most - node.least})[0]"
            self._add(f"held, at = at, {further}")
        if only.members & rest.next and not rest.sure:
            self._add(f"label({(again := next(self._numbers))})")
            retry = [
                self._step_back(),
                "if at < held: goto('fail')",
                f"if {self._comes_next(rest.next)}: goto({again})",
            ]
            self._push(
                "held",
                "while at > held:",
                *(f" {line}" for line in retry),
                "goto('fail')",
                only_if="at > held",
            )

    def _lazy_run(self, node: Repeat, only: Class, rest: Outlook) -> None:
        self._exactly(only, node.least)
        if not only.members & rest.next:
            self._add(f"at = {self._name(only.routine('run'))}(at, end)")
            return
        self._add(f"label({(again := next(self._numbers))})")
        if hopeless := only.members & ~rest.next & BYTES:
            self._add(f"at = {self._name(classes.skip(hopeless))}(at, end)")
        self._push(
            "0", f"at = {self._name(only.routine('one'))}(at, end)", f"if at: goto({again})", "goto('fail')"
        )

    def _loop(self, node: Repeat, rest: Outlook) -> None:
        """Like Python, start no optional round where the last optional one started."""
        head, body, more, done = (next(self._numbers) for _ in range(4))
        rounds = self._variable() if node.least > 1 or node.most is not None else ""
        last = self._variable() if node.may_be_empty else ""
        inside = outlook.after_round(node, rest)
        for variable in filter(None, (rounds, last)):
            self._remember(variable)
            self._add(f"{variable} = 0")
        self._add(*([f"goto({body})"] if node.least else []), f"label({head})")
        if node.least > 1:
            self._add(f"if {rounds} < {node.least}: goto({body})")
        if node.most is not None:
            self._add(f"if {rounds} >= {node.most}: goto({done})")
        if last:
            self._add(f"if at == {last}: goto({done})")
        if node.greedy:
            self._choose(outlook.before(node.body, inside).next, done, rest.next)
        else:
            self._choose(rest.next, more, inside.next)
            self._add(f"goto({done})", f"label({more})")
        if last:
            self._remember(last)
            self._add(f"{last} = at")
        self._add(f"label({body})")
        if rounds:
            self._remember(rounds)
            self._add(f"{rounds} += 1")
        self._optional_sequence(node.body, inside)
        self._add(f"goto({head})", f"label({done})")


@lru_cache(256)
def compile_pattern(pattern: re.Pattern[Any], mode: str) -> Routine | None:
    """Return the routine for a pattern's `match`, `fullmatch` or `search`, or None if it is not supported.

    `routine(text, size, start, must_advance, groups)` says whether there is a match from the byte `start`,
    which is at most `size`. With `must_advance`, an empty one at `start` does not count. It then writes the
    offsets of each group's start and end as words at `groups`, from group 0 on, with -1 for a group left out.
    """
    try:
        return _Writer(isinstance(pattern.pattern, str)).routine(pattern, mode)
    except tree.Unsupported:
        return None
