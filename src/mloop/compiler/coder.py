"""What operations are written with: applying the table, calling and iterating."""

import operator
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from mloop.compiler import temporal, types, values
from mloop.compiler.flow import Flow, Join
from mloop.compiler.keeping import Keeper
from mloop.compiler.outside import CONTAINERS, Outside
from mloop.compiler.table import ENTRIES, fits
from mloop.compiler.types import Fleeting, Inference, Static, Union
from mloop.compiler.values import Value, boolean
from mloop.native import ir
from mloop.native.ir import Word

# Offsets in the part of the context that is the compiler's.
TABLES, DEPTH, OLDEST_CHANGED, LINE, COLUMNS, OUTPUT, INPUT_PATH = range(ir.SPARE, ir.SPARE + 56, 8)

_IMMUTABLE = (type(None), bool, int, float, str, bytes, range, re.Pattern, re.RegexFlag)
_MOST_OPERATIONS = 10_000
_EXPLOSIVE = (operator.mul, operator.pow, operator.lshift, pow)


@dataclass(frozen=True, eq=False)
class Cursor(Fleeting):
    """An iterator that can be asked for one item: `pull` gives it, or leaves for the join."""

    pull: Callable[[Join], Value]
    most: int | None = None
    """If it gives only a few items, at most so many. A loop over it may then be written out."""
    python = type("iterator", (), {})


@dataclass(frozen=True, eq=False)
class Stream(Fleeting):
    """An iterator that runs its own loop, once: `push` writes the given body for every item."""

    push: Callable[[Callable[[Value], Any]], Any]
    python = type("generator", (), {})


@dataclass(frozen=True, eq=False)
class Callee(Fleeting):
    """A function that is made while the code runs, such as a lambda or a bound method."""

    call: Callable[[Sequence[Value], Mapping[str, Value]], Value]
    python = type("function", (), {})


class Opaque(types.Simple):
    """A type, such as parsed JSON, that `opened` turns into others for the operations that it lacks."""

    def __init__(self, name: str, opened: "Callable[[Coder, Value], Value]", *kinds: str) -> None:
        super().__init__(type(name, (), {}), *kinds)
        self.opened = opened


Iterator = Annotated[Value, Cursor, Stream]


def as_sequence(given: Any) -> Any:
    """A key of the table: a `ListOf` with the same items, which shares a list's memory."""
    return given


def is_immutable(given: Any) -> bool:
    return all(map(is_immutable, given)) if type(given) in (tuple, frozenset) else type(given) in _IMMUTABLE


class Coder(Flow, ABC):
    def __init__(self, inference: Inference, outside: Outside) -> None:
        super().__init__(inference)
        self.outside = outside
        self.is_sorting = False
        self._operations = 0
        self._is_writing_out = False
        self.is_cached = False
        """The interpreter may skip this code, since it is under `lru_cache`."""
        self.counters: Any = None
        self.keeper = Keeper(self, None, [])

    @abstractmethod
    def call(self, callee: Value, /, *given: Value, **named: Value) -> Value: ...

    @abstractmethod
    def standalone(self, function: Value) -> Any:
        """Return a function that a type can hold, as itself or as a `Value`. None if it needs a frame."""

    @abstractmethod
    def require_bound_once(self, name: str, key: Hashable, look: Callable[[], Any]) -> None:
        """Refuse to read under a cache a name, or an attribute after a dot, that may get another value."""

    def inline(self, function: Callable[..., Any], *given: Value) -> Value:
        """Call a function that is written in Python."""
        return self.call(self.constant(function), *given)

    def context(self, offset: int) -> Word:
        return self.f.binary("+", self.f.context, offset)

    @property
    def output(self) -> Word:
        """The address of the output's memory."""
        return self.f.fixed(OUTPUT)

    def apply(self, key: Hashable, /, *given: Value, **named: Value) -> Value:
        """Write the operation that the table has for these types, or refuse it."""
        arguments = [*given, *named.values()]
        self._operations += 1
        if self._operations > _MOST_OPERATIONS:
            raise types.TooMuch("so much code, with every call written out in place")

        def again(index: int, value: Value) -> Value:
            changed = [*arguments[:index], value, *arguments[index + 1 :]]
            return self.apply(
                key, *changed[: len(given)], **dict(zip(named, changed[len(given) :], strict=True))
            )

        if key in (iter, reversed) and len(given) == 1 and isinstance(given[0].type, Union):
            # An iterator is fleeting, so the paths must meet before it is made.
            arguments = [self.split(given[0], lambda single: self.apply(as_sequence, single))]
            given = (arguments[0],)
        if (folded := self._folded(key, given, named)) is not None:
            return folded
        for entry in ENTRIES.get(key, ()):
            if (patterns := entry.patterns(given, named)) is None:
                continue
            for index, (argument, pattern) in enumerate(zip(arguments, patterns, strict=True)):
                if pattern and isinstance(argument.type, Union):
                    return self.split(argument, lambda variant: again(index, variant))  # noqa: B023
                if not fits(argument.type, pattern):
                    break
            else:
                if entry.is_python:
                    return self.call(self.constant(entry.function), *given, **named)
                if (result := entry.function(self, *given, **named)) is not NotImplemented:
                    return result or values.NONE
        for index, argument in enumerate(arguments):
            if key in ENTRIES and (opened := self.opened(argument)) is not argument:
                return again(index, opened)
        shown = ", ".join(argument.type.name for argument in arguments)
        return self.refuse(f"{getattr(key, '__name__', key)}() with {shown or 'no arguments'}")

    def _folded(self, key: Any, given: Sequence[Value], named: Mapping[str, Value]) -> Value | None:
        """Do now what has the same result every time."""
        arguments = [*given, *named.values()]
        if key not in ENTRIES or key in EFFECTS or not all(is_immutable(a.known) for a in arguments):
            return None
        if key in _EXPLOSIVE and any(type(a.known) is int and abs(a.known) > 4096 for a in arguments):
            return None
        # Some keys are the compiler's own, and look like methods.
        if isinstance(key, str) and not hasattr(given[0].known, key[1:]):
            return None
        known = [argument.known for argument in given]
        try:
            with warnings.catch_warnings(action="error"):
                function = getattr(known.pop(0), key[1:]) if isinstance(key, str) else key
                result = function(*known, **{name: value.known for name, value in named.items()})
        except Exception as error:
            self.throw(type(error)) if not isinstance(error, Warning) else self.fall_back()
        return self.constant(result) if is_immutable(result) else None

    def opened(self, value: Value) -> Value:
        """Return a container or a date from outside, or an opaque value, as one that operations work on."""
        if isinstance(value.type, Opaque):
            return value.type.opened(self, value)
        if isinstance(value.type, Static) and type(value.known) in CONTAINERS:
            return self.from_outside(value.known)
        return temporal.from_outside(value.known) or value

    def split_opened(self, value: Value, path: Callable[[Value], Value | None]) -> Value:
        """Write `path` for each type that a value may have once it is opened."""
        return self.split(value, lambda single: self.split(self.opened(single), path))

    def from_outside(self, container: Any) -> Value:
        f, (index, kind) = self.f, self.outside.table(container)
        return Value(kind, [f.load(f.binary("+", f.fixed(TABLES), 8 * index))], container)

    def truth(self, value: Value) -> Word:
        return (value if value.type is types.BOOL else self.apply(bool, value)).word

    def negation(self, value: Value) -> Value:
        return boolean(self.f.negation(self.truth(value)))

    def each(self, iterable: Value, body: Callable[[Value], Any], is_short: bool = False) -> None:
        """Write `body` for every item. It may leave for a join. A short one may be written several times."""

        def written_out(cursor: Cursor, done: Join) -> None:
            for _ in range(cursor.most or 0):
                body(cursor.pull(done))
            cursor.pull(done)
            self.fall_back()

        def consume(iterator: Value) -> None:
            if isinstance(iterator.type, Stream):
                iterator.type.push(body)
            elif is_short and iterator.type.most and not self._is_writing_out:
                self._is_writing_out = True
                try:
                    self.joined(lambda done: written_out(iterator.type, done))
                finally:
                    self._is_writing_out = False
            else:
                self.repeat(lambda done: body(iterator.type.pull(done)))

        if isinstance(iterable.type, Opaque) and not self._has(iter, iterable):
            iterable = self.opened(iterable)
        if all(isinstance(kind, types.TupleOf | types.ListOf) for kind in types.variants(iterable.type)):
            consume(self.iterator(iterable))
        else:
            self.split(iterable, lambda single: consume(self.iterator(single)))

    def _has(self, key: Hashable, given: Value) -> bool:
        return any(
            (p := entry.patterns([given], {})) and p[0] and fits(given.type, p[0]) for entry in ENTRIES[key]
        )

    def iterator(self, iterable: Value) -> Value:
        """Return a cursor or a stream."""
        found = self.apply(iter, iterable)
        if not isinstance(found.type, Cursor | Stream):
            self.refuse("an iterator over one of several types")
        return found

    def stream(self, push: Callable[[Callable[[Value], Any]], Any]) -> Value:
        """Make a stream. The body that `push` writes runs in its own frame, under its own handlers."""
        started = self.site("stream"), "started"
        self.variables[started] = boolean(False)

        def once(body: Callable[[Value], Any]) -> None:
            if self.variables.get(started, values.LOST).known is not False:
                self.refuse("a generator that is used more than once")
            self.variables[started] = boolean(True)
            consumer = self.frame, self.handlers, self.caller, self.node, self.place

            def consume(item: Value) -> None:
                producer = self.frame, self.handlers, self.caller, self.node, self.place
                self.frame, self.handlers, self.caller, self.node, self.place = consumer
                try:
                    body(item)
                finally:
                    self.frame, self.handlers, self.caller, self.node, self.place = producer

            push(consume)

        return Value(Stream(once))

    def changing(self, container: Value) -> None:
        """Note that a container will be changed, so that memory which it may then point to is not freed."""
        self.keeper.claim(container)
        if container.is_known and not self.keeper.has_claimed:
            self.refuse(f"changing a {container.type.name} that outlives the call")
        if self.inference.holds("frees memory"):
            f, place = self.f, self.context(OLDEST_CHANGED)
            f.store(place, f.external("llvm.umin.i64", [ir.INT], f.load(place), container.word)[0])


EFFECTS: set[Hashable] = {operator.is_}
"""The operations that must not be done while compiling, even if their arguments are known.

A known value is equal to the interpreter's, but need not be the same object.
"""
