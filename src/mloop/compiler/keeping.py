"""Writing the code by which a function changes its own instance.

An attribute becomes part of the state once the code assigns to it, or changes a container within it. A change
to a container that is older than the call first logs what it overwrites. Texts that are put there are copied,
and a new container pins the call's memory, so that the arena is emptied only down to its end.
"""

# mypy: disable-error-code="no-any-return"
# The `Coder` has a keeper, so its type cannot be named here.

from collections import defaultdict
from itertools import islice
from types import FunctionType
from typing import Any

from mloop.compiler import state, types, values
from mloop.compiler.outside import MISSING
from mloop.compiler.state import FLOOR, IS_PINNED, LOG_END, LOG_START, LOG_TOP, TEXT_END, TEXT_START, TEXT_TOP
from mloop.compiler.types import DictOf, ListOf, Record, Static, TupleOf, Type, Union
from mloop.compiler.values import Value, size_of, tuple_of
from mloop.native import ir
from mloop.native.ir import Operand, Word
from mloop.native.primitives import below, copy, fall_back, i64
from mloop.native.routines import native

STATE = ir.SPARE + 80
"""The offset in the context of the address of the state's header."""

_MOST_DEPTH, _MOST_SEARCHED = 3, 100


@native(inline=True)
def _log(header: int, address: int, size: int) -> None:
    top = i64[header + LOG_TOP]
    if top + size + 16 > i64[header + LOG_END]:
        fall_back()
    copy(top, address, size)
    i64[top + size], i64[top + size + 8] = address, size
    i64[header + LOG_TOP] = top + size + 16


@native(inline=False)
def _kept_text(header: int, start: int, size: int) -> int:
    top = i64[header + TEXT_TOP]
    if below(start - i64[header + TEXT_START], top - i64[header + TEXT_START]):
        return start
    if top + size > i64[header + TEXT_END]:
        fall_back()
    copy(top, start, size)
    i64[header + TEXT_TOP] = top + size
    return top


def _within(kind: Type) -> list[Type]:
    found = [kind]
    for each in found:
        found += [part for part in types.parts(each) if part not in found]
    return found


def _holds(outer: Any, wanted: Any, depth: int = 0) -> bool:
    if outer is wanted or type(outer) not in (dict, tuple) or depth == _MOST_DEPTH:
        return outer is wanted
    inner = islice(outer.values() if type(outer) is dict else outer, _MOST_SEARCHED)
    return any(_holds(each, wanted, depth + 1) for each in inner)


class Keeper:
    def __init__(self, c: Any, owner: Any, names: list[str]) -> None:
        """`c` is the `Coder`. `names` are those that earlier passes have claimed, and `owner` may be None."""
        self._c, self._owner, self._names = c, owner, names
        self.has_claimed = False
        """This pass will be thrown away, so it goes on past changes, to find the other attributes too."""
        self._read: dict[str, Any] = {}
        self._cells: dict[str, types.Cell] = {}
        for name in names:
            if not c.inference.holds(("barred", name)):
                self._cells[name] = c.inference.kept(("own", name), lambda: self._cell(name))  # noqa: B023

    def _cell(self, name: str) -> types.Cell:
        c, value = self._c, state.current(self._owner, name)
        cell = c.inference.cell(("own", name))
        cell.widen(c.outside.type_of_own([] if value is MISSING else [value], name, state.own_shape))
        c.inference.kept(("first", name), lambda: _within(cell.type))
        return cell

    @property
    def layout(self) -> dict[str, Type]:
        return {name: cell.type for name, cell in self._cells.items()}

    def check(self) -> None:
        """At the end of a pass, give up the attributes that could not be given back."""
        inference = self._c.inference
        for cell in self._cells.values():
            for kind in _within(cell.type):
                if isinstance(kind, Record):
                    inference.revise(("changes its keys", kind.names))
        for name in () if inference.changed else self._cells:
            if not all(map(self._can_return, inference.kept(("first", name), list))):
                inference.revise(("barred", name))

    @property
    def takes_sets(self) -> bool:
        """A set's order depends on its past, which is kept only if it grows member by member."""
        return not any(map(self._c.inference.holds, ("sets of unknown order", "iterates over sets")))

    def _can_return(self, kind: Type) -> bool:
        """Say so for a value itself, whatever it may hold."""
        if not isinstance(kind, DictOf):
            return isinstance(kind, TupleOf | Union | ListOf) or kind in state.ATOMS
        if kind.python in (set, frozenset):
            return kind.python is set and self.takes_sets
        return kind.python is not defaultdict or type(kind.factory) in (type, FunctionType)

    # Attributes

    def owns(self, given: Value) -> bool:
        return self._owner is not None and given.known is self._owner

    def _claim(self, name: str) -> None:
        kind: Any = type(self._owner)
        is_plain = kind.__setattr__ is object.__setattr__ and kind.__getattribute__ is object.__getattribute__
        if name in self._names or not is_plain or not kind.__dictoffset__:
            return
        if not any(hasattr(type(vars(base).get(name)), "__get__") for base in kind.__mro__):
            self._names.append(name)
            self.has_claimed = True
            self._c.inference.holds(("own", name))
            self._c.inference.revise(("own", name))

    def claim(self, container: Value) -> None:
        """Make a container part of the state from the next pass on, if it may lie within an attribute."""
        if not self._read or not isinstance(container.type, ListOf | DictOf):
            return
        for table, kind in self._c.outside.tables:
            if container.type in _within(kind):
                for name in [name for name, value in self._read.items() if _holds(value, table)]:
                    self._claim(name)

    def _header(self, offset: int = 0) -> Word:
        return self._c.f.binary("+", self._c.f.fixed(STATE), offset)

    def _place(self, name: str) -> Word:
        f = self._c.f
        return f.binary("+", f.load(self._header(state.ROOT)), values.offset_of(self._cells, name))

    def get(self, name: str) -> Value | None:
        """Return None for an attribute that is no part of the state."""
        c = self._c
        if name not in self._cells:
            if hasattr(self._owner, "__dict__"):
                self._read[name] = state.current(self._owner, name)
            return None
        c.require(not c.is_cached and self._cells[name].type != types.NEVER)
        c.require(c.f.load(place := self._place(name)))
        return values.load(c.f, self._cells[name].type, place, 8)

    def set(self, name: str, value: Value) -> bool:
        c = self._c
        self._claim(name)
        if name not in self._cells or c.is_cached:
            return self.has_claimed
        (cell := self._cells[name]).widen((value := self._kept(self._opened(value))).type)
        c.run(_log, self._header(), place := self._place(name), 8 + size_of(cell.type))
        with c.f.when(c.f.compare("<", c.f.load(place), state.ASSIGNED)):
            order = c.f.binary("+", c.f.load(last := self._header(state.LAST_ASSIGNED)), 1)
            c.f.store(last, order)
            c.f.store(place, order)
        values.store(c.f, value, cell.type, place, 8)
        return True

    # Containers

    def may_hold(self, container: Value) -> bool:
        return any(container.type in _within(cell.type) for cell in self._cells.values())

    def _is_old(self, container: Value) -> Word:
        f, floor = self._c.f, self._c.f.load(self._header(FLOOR))
        size = f.binary("-", f.load(self._c.context(ir.ARENA_END)), floor)
        return f.negation(self._c.run(below, f.binary("-", container.word, floor), size))

    def log(self, container: Value, address: Operand, size: Operand) -> None:
        """Note memory of a container that is about to be overwritten."""
        if self.may_hold(container):
            with self._c.f.when(self._is_old(container)):
                self._c.run(_log, self._header(), address, size)

    def growing(self, container: Value, is_full: Word) -> None:
        if self.may_hold(container):
            with self._c.f.when(self._c.f.binary("&", self._is_old(container), is_full)):
                self._c.f.store(self._header(IS_PINNED), 1)

    def storing(self, container: Value, value: Value) -> Value:
        """Return a value as it must be put into a container."""
        if not self.may_hold(container):
            return value
        c, value = self._c, self._opened(value)
        # Once a new container is in the state, any new one may be.
        may_last = c.f.binary("|", self._is_old(container), c.f.truth(c.f.load(self._header(IS_PINNED))))
        return c.choose(may_last, lambda: self._kept(value), lambda: value)

    def _opened(self, value: Value) -> Value:
        def opened(single: Value) -> Value:
            if isinstance(single.type, TupleOf):
                return tuple_of(map(self._opened, single.items))
            return single if isinstance(single.type, Static) else self._c.opened(single)

        return self._c.split(value, opened)

    def _kept(self, value: Value, depth: int = 0) -> Value:
        c = self._c

        def kept(single: Value) -> Value:
            kind = single.type
            if isinstance(kind, TupleOf):
                return tuple_of(self._kept(item, depth) for item in single.items)
            if isinstance(kind, Record):
                c.inference.revise(("changes its keys", kind.names))
            is_container = isinstance(kind, ListOf | DictOf)
            is_shared = is_container and any(kind in _within(table) for _, table in c.outside.tables)
            if not self._can_return(kind) or is_shared or (is_container and depth == _MOST_DEPTH):
                c.refuse(f"keeping such a {kind.name} in the instance")
            if kind is types.FLOAT:
                c.require(c.f.compare("==", single.word, single.word))
            if kind is types.STR or kind is types.BYTES:
                return Value(kind, [c.run(_kept_text, self._header(), *single.span), *single.words[1:]])
            if is_container:
                c.choose(self._is_old(single), lambda: None, lambda: self._adopt(single, depth + 1))
            return single

        return c.split(value, kept)

    def _adopt(self, container: Value, depth: int) -> None:
        """Make the contents of a new container last."""
        c, f, kind = self._c, self._c.f, container.type
        f.store(self._header(IS_PINNED), 1)
        is_list = isinstance(kind, ListOf)
        item, first = TupleOf(types.parts(kind)), 0 if is_list else 16
        if all(part in (types.NONE, types.BOOL, types.INT) for part in item.items):
            return
        items, count = (f.load(f.binary("+", container.word, at)) for at in (16, 0 if is_list else 24))

        def keep(index: Word) -> None:
            place = f.binary("+", items, f.binary("*", index, first + size_of(item)))

            def replace() -> None:
                values.store(f, self._kept(values.load(f, item, place, first), depth), item, place, first)

            c.choose(is_list or f.compare(">=", f.load(place), 0), replace)

        c.count(count, keep)

    # Calls

    @property
    def is_used(self) -> bool:
        return bool(self._cells)

    def write_begin(self, arena: Word) -> Word:
        """Return the address from which a call may take memory."""
        if not self.is_used:
            return arena
        f = self._c.f
        floor = f.load(self._header(FLOOR))
        f.store(self._header(FLOOR), floor := f.select(f.truth(floor), floor, arena))
        return floor

    def write_commit(self) -> None:
        if self.is_used:
            f = self._c.f
            f.store(self._header(LOG_TOP), f.load(self._header(LOG_START)))
            with f.when(f.truth(f.load(self._header(IS_PINNED)))):
                f.store(self._header(FLOOR), f.load(self._c.context(ir.ARENA_TOP)))
                f.store(self._header(IS_PINNED), 0)
