"""What the rest of a pattern needs next. A matcher uses it to leave out choices that cannot succeed."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from mloop.compiler.text.regex.classes import ANYTHING, END, Class
from mloop.compiler.text.regex.tree import (
    Anchor,
    Atomic,
    Branch,
    Group,
    Literal,
    Node,
    Nodes,
    Reference,
    Repeat,
)


class Outlook(NamedTuple):
    next: int
    """Unless one of this set comes next, the rest cannot match."""
    sure: bool = False
    """The rest matches whatever comes."""


DONE = Outlook(ANYTHING, True)


def before(nodes: Nodes, rest: Outlook) -> Outlook:
    for node in reversed(nodes):
        rest = before_node(node, rest)
    return rest


def after_round(repeat: Repeat, rest: Outlook) -> Outlook:
    """Return the outlook at the end of a repeat's body."""
    return Outlook(before(repeat.body, rest).next | rest.next, rest.sure and repeat.least <= 1)


def before_node(node: Node, rest: Outlook) -> Outlook:
    match node:
        case Literal():
            return Outlook(node.first)
        case Class():
            return Outlook(node.members)
        case Anchor() if node.kind.endswith("end"):
            return Outlook(rest.next & (END if node.kind == "end" else END | 1 << ord("\n")))
        case Group():
            return before(node.body, rest)
        case Atomic():
            return Outlook(before(node.body, rest).next)
        case Branch():
            choices = [before(choice, rest) for choice in node.choices]
            return Outlook(reduce(or_, (each.next for each in choices)), any(each.sure for each in choices))
        case Repeat():
            first = before(node.body, rest).next
            return Outlook(first) if node.least else Outlook(first | rest.next, rest.sure)
        case Reference():
            return Outlook(ANYTHING)
    return Outlook(rest.next)
