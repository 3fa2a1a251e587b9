"""Sets."""

import operator
from typing import Annotated, Any

from mloop.compiler.coder import Coder
from mloop.compiler.operations import hash_tables, lists
from mloop.compiler.operations.dicts import AnyView, keys_of
from mloop.compiler.operations.documents import unless_object
from mloop.compiler.operations.hash_tables import insert, look_up, new_table
from mloop.compiler.table import Set, operation
from mloop.compiler.values import NONE, Value, boolean

Changeable = Annotated[Value, set]
Sequence = Annotated[Value, list, tuple, str]


def _add(c: Coder, members: Value, member: Value) -> None:
    member = c.opened(member)
    look_up(c, members, member, lambda _: None, lambda code: insert(c, members, member, code, NONE))


def _members(c: Coder, given: Value) -> Value:
    """Return an iterable for a use in which its order does not show, except in the order of the new set."""
    given = c.opened(given) if given.is_known else unless_object(c, given)
    if given.type.python in (set, frozenset, dict) or hasattr(given.type, "key"):
        c.inference.learn("sets of unknown order")
    return keys_of(c, given) if given.type.python in (set, frozenset) else given


@operation(".add")
def add(c: Coder, members: Changeable, member: Value) -> None:
    lists.writable(c, members)
    _add(c, members, member)


@operation(".update")
def update(c: Coder, members: Changeable, more: Value) -> None:
    lists.writable(c, members)
    c.split(more, lambda single: c.each(_members(c, single), lambda member: _add(c, members, member)))


def _enter_constructor(python: type) -> None:
    @operation(python)
    def new(c: Coder, given: Value | None = None) -> Value:
        made = new_table(c, python)
        if given:
            update(c, made, given)
        return made


_enter_constructor(set)
_enter_constructor(frozenset)


@operation(".discard")
def discard(c: Coder, members: Changeable, member: Value) -> None:
    look_up(c, members, member, lambda entry: hash_tables.remove(c, members, entry), lambda _: None)


@operation(".remove")
def remove(c: Coder, members: Changeable, member: Value) -> None:
    look_up(
        c, members, member, lambda entry: hash_tables.remove(c, members, entry), lambda _: c.throw(KeyError)
    )


@operation(operator.or_, ".union")
def either(c: Coder, a: Set, b: Set) -> Value:
    made = new_table(c, a.type.python)
    update(c, made, a)
    update(c, made, b)
    return made


def _those(c: Coder, a: Value, b: Value, inside: bool, python: type) -> Value:
    made = new_table(c, python)

    def consider(member: Value) -> None:
        found = c.f.compare("==", c.apply(operator.contains, b, member).word, inside)
        c.choose(found, lambda: _add(c, made, member))

    c.each(_members(c, a), consider)
    return made


@operation(operator.sub, ".difference")
def only_first(c: Coder, a: Set, b: Set) -> Value:
    return _those(c, a, b, False, a.type.python)


@operation(operator.and_, ".intersection")
def both(c: Coder, a: Set, b: Set) -> Value:
    # Of two equal members, such as 1 and 1.0, Python keeps the smaller set's.
    return c.choose(
        c.f.compare(">", c.f.load(b.word), c.f.load(a.word)),
        lambda: _those(c, a, b, True, a.type.python),
        lambda: _those(c, b, a, True, a.type.python),
    )


@operation(".issubset")
def is_within(c: Coder, a: Set, b: Set) -> Value:
    return c.negation(only_first(c, a, b))


@operation(".isdisjoint")
def are_apart(c: Coder, a: Set, b: Set) -> Value:
    return c.negation(_those(c, a, b, True, set))


@operation(operator.eq)
def equal(c: Coder, a: Set, b: Set) -> Any:
    is_as_large = c.f.compare("==", c.f.load(a.word), c.f.load(b.word))
    return c.choose(is_as_large, lambda: is_within(c, a, b), lambda: boolean(False))


@operation(".copy")
def copied(c: Coder, members: Changeable) -> Value:
    return c.apply(set, members)


@operation(".union")
def with_more(c: Coder, a: Set, b: Sequence) -> Value:
    update(c, made := c.apply(a.type.python, a), b)
    return made


@operation(".intersection")
def also_in(c: Coder, a: Set, b: Sequence) -> Value:
    return _those(c, b, a, True, a.type.python)


@operation(".difference")
def not_in(c: Coder, a: Set, b: Sequence) -> Value:
    c.inference.learn("sets of unknown order")
    return only_first(c, a, c.apply(set, b))


@operation(operator.xor, ".symmetric_difference")
def in_one(c: Coder, a: Set, b: Set) -> Value:
    return either(c, only_first(c, a, b), only_first(c, b, a))


@operation(operator.le)
def at_most(c: Coder, a: Set, b: Set) -> Value:
    if c.is_sorting:
        c.refuse("sorting sets")
    return is_within(c, a, b)


@operation(operator.ge, ".issuperset")
def at_least(c: Coder, a: Set, b: Set) -> Value:
    return at_most(c, b, a)


def _enter_for_keys(key: Any) -> None:
    @operation(key)
    def of_keys(c: Coder, a: AnyView, b: AnyView) -> Any:
        if a.type.part != "keys" or b.type.part != "keys":
            return NotImplemented
        c.inference.learn("sets of unknown order")
        return c.apply(key, c.apply(set, a), c.apply(set, b))


for _key in (operator.and_, operator.or_, operator.sub):
    _enter_for_keys(_key)
