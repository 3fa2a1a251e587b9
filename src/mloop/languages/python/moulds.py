"""A collecting loop that is written for pairs of one form, such as `(str, str), {"n": int, "sum": float}`.

It takes each pair apart as it comes and lists the atoms by field. That needs no copy of a dict, and no later
pass over the tuples or their types.
"""

import struct
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from mloop.core import atoms, columns, freezing
from mloop.core.columns import Column

_PACKED = {int: "q", float: "d"}
_MOST_ATOMS = 64
# Pairs are measured this often, and whenever a text in the value is not short or the last pair was large.
# The step is prime, so that it does not keep to one of a few pairs that take turns.
_STEP, _SHORT, _LARGE = 31, 64, 1 << 14

# `room` counts down the bytes of a batch, and the loop yields when that is full. No data becomes code.
_LOOP = """
def loop(function, arguments, starts, keep_odd, space, {lists}, {constants}):
    room, step, left = space[0], 1, 1
    for first, second in arguments:
        starts.append(len(list0))
        for pair in function(first, second):
            try:
{body}
            except ValueError:
                pass
            room -= {pair_bytes} + keep_odd(pair)
            if room < 0:
                yield
                room = space[0]
    space[0] = room - (step - left) * {pair_bytes}
"""


class Form(NamedTuple):
    kind: type
    fields: tuple["Form", ...] = ()
    names: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields) or 1

    def join(self, lists: Iterator[list[Any]]) -> list[Any]:
        """Put the objects together again, from the next lists."""
        if not self.fields:
            return next(lists).copy()
        fields = [field.join(lists) for field in self.fields]
        return list(map(columns.dict_maker(self.names), *fields) if self.names else zip(*fields, strict=True))

    def column(self, lists: Iterator[list[Any]]) -> Column:
        if not self.fields:
            return _column(next(lists), self.kind)
        fields = [field.column(lists) for field in self.fields]
        return columns.dict_of(self.names, fields) if self.names else columns.tuple_of(fields)


def _column(values: list[Any], kind: type) -> Column:
    if code := _PACKED.get(kind):
        try:
            packed = struct.Struct(f"{len(values)}{code}").pack(*values)
            return cast(Column, pa.array(np.frombuffer(packed, code)))
        except struct.error:
            pass  # An integer has more than 64 bits.
    return freezing.of_kind(values, kind)


def form_of(column: Column) -> Form | None:
    """Return the form of a column of atoms, or of tuples and dicts of them."""
    if columns.is_atom(column):
        return Form(atoms.of(column).python)
    if not (columns.is_tuple(column) or columns.is_dict(column)):
        return None
    fields = tuple(filter(None, map(form_of, columns.fields(column))))
    if len(fields) < column.type.num_fields:
        return None
    form = Form(tuple, fields) if columns.is_tuple(column) else Form(dict, fields, (*columns.names(column),))
    return form if form.width <= _MOST_ATOMS else None


def _measuring(kinds: dict[str, type], pair_bytes: int) -> list[str]:
    """Count down, since arithmetic on small integers makes no objects. Keys and numbers are sampled."""
    texts = [name for name, kind in kinds.items() if kind not in freezing.SMALL]
    numbers = [f"size_of_number({name})" for name, kind in kinds.items() if kind in freezing.GROWING]
    keys, values = ([f"len({name})" for name in texts if name.startswith(half)] for half in ("key", "value"))
    return [
        "left -= 1",
        f"if {' and '.join(['left', *(f'{size} < {_SHORT}' for size in values)])}: continue",
        f"size = {' + '.join([str(pair_bytes), *keys, *numbers])}",
        f"room -= {' + '.join(['(step - left) * size', *values])}",
        f"step = left = {_STEP} if size < {_LARGE} else 1",
        "if room >= 0: continue",
        "yield",
        "room = space[0]",
        "continue",
    ]


@lru_cache(maxsize=64)
def _loop(key: Form, value: Form | None, pair_bytes: int) -> Callable[..., Iterator[None]]:
    scope: dict[str, Any] = {"size_of_number": freezing.size_of_number}

    def known(constant: object) -> str:
        scope[name := f"known{len(scope)}"] = constant
        return name

    steps = ["if type(pair) is tuple:"] if value else []
    steps.append("key, value = pair")
    level = [("key", key), ("value", value)] if value else [("key", key)]
    found: dict[str, type] = {}
    while level:
        tests = [f"type({name}) is {known(form.kind)}" for name, form in level]
        steps.append(f"if {' and '.join(tests)}:")
        outer, level = level, []
        for name, form in outer:
            if not form.fields:
                found[name] = form.kind
                continue
            fields = [f"{name}_{index:02}" for index in range(len(form.fields))]
            level += zip(fields, form.fields, strict=True)
            steps.append(f"{', '.join(fields)}, = {name}")
            if form.names:
                # These are the dict's keys so far. One that a literal made is the interned string.
                labels = {
                    field: known(sys.intern(label)) for field, label in zip(fields, form.names, strict=True)
                }
                same = (f"({a} is {b} or type({a}) is str and {a} == {b})" for a, b in labels.items())
                steps.append(f"if {' and '.join(same)}:")
                steps += [f"{field} = {name}[{label}]" for field, label in labels.items()]
    # By name is the order in which `Form` reads the lists.
    steps += [f"list{index}.append({name})" for index, name in enumerate(sorted(found))]
    steps += _measuring(found, pair_bytes)
    lines, depth = [], 4
    for step in steps:
        lines.append("    " * depth + step)
        depth += step.endswith(":")
    lists = ", ".join(f"list{index}" for index in range(len(found)))
    constants = ", ".join(f"{name}={name}" for name in ("type", "len", *scope))
    source = _LOOP.format(lists=lists, constants=constants, body="\n".join(lines), pair_bytes=pair_bytes)
    # Under a name in this package, so that tracebacks leave it out.
    exec(compile(source, f"{__file__} <loop>", "exec"), scope)
    return cast(Callable[..., Iterator[None]], scope["loop"])


class Mould:
    """Holds a batch's pairs. Without a form for the values, all pairs are known to have the same one."""

    def __init__(self, key: Form, value: Form | None, batch_bytes: int, batch_rows: int) -> None:
        self._key, self._value = key, value
        width = key.width + (value.width if value else 0)
        self._loop = _loop(key, value, max(batch_bytes // batch_rows, freezing.ITEM_BYTES * width))
        self._lists: list[list[Any]] = [[] for _ in range(width)]
        self._batch_bytes, self._space = batch_bytes, [batch_bytes]
        self.odd: dict[int, tuple[Any, Any]] = {}
        """The pairs of another form, by their rows."""

    def __len__(self) -> int:
        return len(self._lists[0])

    def fill(
        self,
        function: Callable[..., Any],
        arguments: Iterator[tuple[Any, Any]],
        starts: list[int],
        freeze: Callable[[Any], tuple[Any, Any, int]],
    ) -> Iterator[None]:
        """Make the calls of a generator, and pause when full. `freeze` gives a pair's halves and size."""

        def keep_odd(pair: Any) -> int:
            key, value, size = freeze(pair)
            self.odd[len(self)] = key, value
            for some in self._lists:
                some.append(None)
            return size

        return self._loop(function, arguments, starts, keep_odd, self._space, *self._lists)

    def columns(self) -> tuple[Column, Column | None]:
        """Return the keys and the values, if no pair is odd."""
        lists = iter(self._lists)
        return self._key.column(lists), self._value.column(lists) if self._value else None

    def objects(self) -> tuple[list[Any], list[Any]]:
        lists = iter(self._lists)
        keys, values = self._key.join(lists), self._value.join(lists) if self._value else [None] * len(self)
        for row, pair in self.odd.items():
            keys[row], values[row] = pair
        return keys, values

    def clear(self) -> None:
        for some in self._lists:
            some.clear()
        self.odd.clear()
        self._space[0] = self._batch_bytes
