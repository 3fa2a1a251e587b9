"""Dicts, Counters and defaultdicts."""

import operator
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from mloop.compiler.coder import Coder
from mloop.compiler.operations import hash_tables, lists
from mloop.compiler.operations.hash_tables import entries, insert, key_of, look_up, new_table, value_of
from mloop.compiler.table import Mapping, Single, Table, in_python, operation
from mloop.compiler.types import DictOf, Fleeting
from mloop.compiler.values import NONE, Value, boolean, integer, tuple_of

Dict = Annotated[Value, dict, Counter, defaultdict]
Counts = Annotated[Value, Counter]
_MAPPINGS = (dict, Counter, defaultdict)


@dataclass(frozen=True, eq=False)
class View(Fleeting):
    """What `keys()`, `values()` or `items()` gives."""

    owner: Value
    part: str
    python = type("dict view", (), {})


AnyView = Annotated[Value, View]


@operation(len)
def count(c: Coder, table: Table) -> Value:
    return integer(c.f.load(table.word))


@operation(bool)
def has_items(c: Coder, table: Table) -> Value:
    return boolean(c.f.truth(c.f.load(table.word)))


@operation(operator.contains)
def has(c: Coder, table: Table, key: Value) -> Value:
    return look_up(c, table, key, lambda _: boolean(True), lambda _: boolean(False))


@operation(".unordered")
def keys_of(c: Coder, table: Table) -> Value:
    return entries(c, table, lambda entry: key_of(c, table, entry))


@operation(iter)
def cursor(c: Coder, table: Mapping) -> Value:
    return keys_of(c, table)


@operation(operator.getitem)
def get(c: Coder, table: Mapping, key: Value) -> Value:
    def absent(code: Any) -> Value:
        if table.type.python is Counter:
            return integer(0)
        if table.type.python is dict:
            c.throw(KeyError)
        # One from outside would change.
        if (factory := table.type.factory) is None:
            c.keeper.claim(table)
            c.fall_back()
        size = c.f.load(table.word)
        made = c.call(factory if type(factory) is Value else c.constant(factory))
        c.require(c.f.compare("==", size, c.f.load(table.word)))
        insert(c, table, key, code, made)
        return made

    key = c.opened(key)
    return look_up(c, table, key, lambda entry: value_of(c, table, entry), absent)


@operation(".get")
def get_or(c: Coder, table: Mapping, key: Value, default: Value = NONE) -> Value:
    return look_up(c, table, key, lambda entry: value_of(c, table, entry), lambda _: default)


@operation(operator.setitem)
def put(c: Coder, table: Mapping, key: Value, value: Value) -> None:
    lists.writable(c, table)
    key = c.opened(key)
    look_up(
        c,
        table,
        key,
        lambda entry: hash_tables.set_value(c, table, entry, value),
        lambda code: insert(c, table, key, code, value),
    )


@operation(".setdefault")
def get_or_put(c: Coder, table: Mapping, key: Value, default: Value = NONE) -> Value:
    def absent(code: Any) -> Value:
        insert(c, table, key, code, default)
        return default

    key = c.opened(key)
    return look_up(c, table, key, lambda entry: value_of(c, table, entry), absent)


@operation(".pop")
def pop(c: Coder, table: Mapping, key: Value, default: Value | None = None) -> Value:
    def found(entry: Any) -> Value:
        value = value_of(c, table, entry)
        hash_tables.remove(c, table, entry)
        return value

    return look_up(c, table, key, found, lambda _: default or c.throw(KeyError))


@operation(operator.delitem)
def delete(c: Coder, table: Mapping, key: Value) -> None:
    pop(c, table, key, NONE if table.type.python is Counter else None)


def _enter_view(part: str) -> None:
    @operation(f".{part}")
    def view(c: Coder, owner: Dict) -> Value:
        return Value(View(owner, part))


for _part in ("keys", "values", "items"):
    _enter_view(_part)


@operation(iter)
def view_cursor(c: Coder, view: AnyView) -> Any:
    table, part = view.type.owner, view.type.part
    if not isinstance(table.type, DictOf):
        return NotImplemented

    def seen(entry: Any) -> Value:
        pair = key_of(c, table, entry), value_of(c, table, entry)
        return tuple_of(pair) if part == "items" else pair[part == "values"]

    return entries(c, table, seen)


@operation(len)
def view_count(c: Coder, view: AnyView) -> Value:
    return c.apply(len, view.type.owner)


@operation(operator.contains)
def in_view(c: Coder, view: AnyView, wanted: Value) -> Value:
    if view.type.part == "items":
        c.refuse("`in` with a dict's items")
    return c.apply(
        operator.contains, view.type.owner if view.type.part == "keys" else c.apply(list, view), wanted
    )


def is_mapping(given: Value) -> bool:
    return given.type.stands_for in _MAPPINGS


@operation(".update")
def update(c: Coder, table: Mapping, other: Single) -> Any:
    if c.opened(other) is not other:
        return NotImplemented
    if table.type.python is Counter:
        return c.inline(_add_counts if is_mapping(other) else _count_items, table, other)
    return c.inline(_put_pairs, table, c.apply(".items", other) if is_mapping(other) else other)


def _put_pairs(table: Any, pairs: Any) -> None:
    for key, value in pairs:
        table[key] = value


def _count_items(counts: Any, items: Any) -> None:
    for item in items:
        counts[item] += 1


def _add_counts(counts: Any, other: Any) -> None:
    # Into an empty Counter, Python copies the values without adding 0 to them.
    is_empty = not counts
    for key, value in other.items():
        counts[key] = value if is_empty else value + counts[key]


def _enter_constructor(python: Any) -> None:
    @operation(python)
    def new(c: Coder, given: Value | None = None) -> Value:
        made = new_table(c, python)
        if given:
            c.apply(".update", made, given)
        return made


_enter_constructor(dict)
_enter_constructor(Counter)


@operation(defaultdict)
def new_with_factory(c: Coder, factory: Single) -> Any:
    return new_table(c, defaultdict, found) if (found := c.standalone(factory)) else NotImplemented


@operation(".copy")
def copied(c: Coder, table: Mapping) -> Value:
    made = new_table(c, table.type.python, table.type.factory)
    c.inline(_put_pairs, made, c.apply(".items", table))
    return made


@in_python(dict.fromkeys)
def from_keys(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}  # noqa: C420


@in_python(operator.add)
def added(first: Annotated[Any, Counter], second: Annotated[Any, Counter], /) -> Any:
    made: Any = Counter()
    for key, count in first.items():
        if (total := count + second[key]) > 0:
            made[key] = total
    for key, count in second.items():
        if key not in first and count > 0:
            made[key] = count
    return made


@in_python(".most_common")
def most_common(counts: Counts, n: Any = None) -> Any:
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)  # type: ignore[operator]
    return ranked if n is None else ranked[: max(n, 0)]


@in_python(operator.iadd)
def added_to(first: Annotated[Any, Counter], second: Annotated[Any, Counter], /) -> Any:
    for key, count in second.items():
        first[key] += count
    for key in [key for key, count in first.items() if not count > 0]:
        del first[key]
    return first


@in_python(".total")
def total(counts: Annotated[Any, Counter]) -> Any:
    return sum(counts.values())


@operation(".clear")
def clear(c: Coder, table: Table) -> None:
    lists.writable(c, table)
    c.each(
        c.apply(list, keys_of(c, table)),
        lambda key: look_up(c, table, key, partial(hash_tables.remove, c, table), lambda _: None),
    )


@in_python(operator.sub)
def subtracted(first: Annotated[Any, Counter], second: Annotated[Any, Counter], /) -> Any:
    made = Counter({key: rest for key, count in first.items() if (rest := count - second[key]) > 0})
    for key, count in second.items():
        if key not in first and count < 0:
            made[key] = 0 - count
    return made


@in_python(operator.and_)
def in_both(first: Annotated[Any, Counter], second: Annotated[Any, Counter], /) -> Any:
    return Counter({key: least for key, count in first.items() if (least := min(second[key], count)) > 0})


@in_python(operator.or_)
def merged(first: Annotated[Any, dict], second: Annotated[Any, dict], /) -> Any:
    return {**first, **second}
