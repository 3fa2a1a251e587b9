"""The types of compiled values, and their inference.

A function is translated again and again. Whatever one pass cannot know yet, such as the type of a variable at
the top of a loop or of a list's items, is a `Cell` that only widens. A pass in which no cell widened after it
was read has written the right code.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from types import NoneType
from typing import Any

from mloop.native import ir

_MOST_LENGTHS = 2


class TooMuch(Exception):
    """Compiling would take longer than it saves, because of what the message names."""


class Type:
    python: Any = object
    """The exact class of the values, by which operations are chosen."""
    kinds: tuple[str, ...] = (ir.INT,)
    """The machine words of a value."""

    @property
    def stands_for(self) -> Any:
        """The class that the values have in the interpreter."""
        return self.python

    @property
    def shape(self) -> Hashable:
        """Types of one shape merge into one type, and others into a union."""
        return self

    @property
    def name(self) -> str:
        return str(self.python.__name__)

    def merged(self, other: Any) -> "Type":
        return self


class Simple(Type):
    def __init__(self, python: Any, *kinds: str) -> None:
        self.python, self.kinds = python, kinds


NONE = Simple(NoneType)
BOOL = Simple(bool, ir.BOOL)
INT = Simple(int, ir.INT)
FLOAT = Simple(float, ir.FLOAT)
# The address, the size in bytes, and whether each character is known to be one byte. A str is valid UTF-8.
STR = Simple(str, ir.INT, ir.INT, ir.BOOL)
BYTES = Simple(bytes, ir.INT, ir.INT, ir.BOOL)
# The coefficient, with the sign, and the exponent.
DECIMAL = Simple(Decimal, ir.INT, ir.INT)
RANGE = Simple(range, ir.INT, ir.INT, ir.INT)
UNBOUND = Simple(type("variable without a value", (), {}))
CAUGHT = Simple(type("exception", (), {}))
LOST = Simple(type("value that compiled code does not keep", (), {}))


class Static(Type):
    """One object from outside, such as a function, a module or a lookup table."""

    kinds = ()

    def __init__(self, target: object) -> None:
        self.target = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and other.target is self.target

    def __hash__(self) -> int:
        return id(self.target)

    @property
    def name(self) -> str:
        return type(self.target).__name__


class Fleeting(Type):
    """A value that exists only in the compiler, such as a generator. Put in a container, it is `LOST`."""

    kinds = ()


class Cell:
    def __init__(self, inference: "Inference") -> None:
        self._inference = inference
        self._type: Type = NEVER
        self._read_in = 0
        self._parent: Cell | None = None

    @property
    def root(self) -> "Cell":
        return self._parent.root if self._parent else self

    @property
    def type(self) -> Type:
        root = self.root
        root._read_in = self._inference.passes
        return root._type

    def widen(self, given: Type) -> None:
        wider = union([self.root._type, lasting(given)])
        if wider != (root := self.root)._type:
            if _lengths(wider) > _MOST_LENGTHS:
                self._inference.revise("tuples grow")
            root._type = wider
            self._inference.changed |= root._read_in == self._inference.passes

    def merge(self, other: "Cell") -> None:
        if (root := self.root) is not (other := other.root):
            other._parent = root
            self._inference.changed = True
            root.widen(other._type)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self.root is other.root

    def __hash__(self) -> int:
        return 0


@dataclass(frozen=True)
class TupleOf(Type):
    items: tuple[Type, ...]
    python = tuple

    @property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(kind for item in self.items for kind in item.kinds)

    @property
    def shape(self) -> Hashable:
        return tuple, len(self.items)

    def merged(self, other: "TupleOf") -> Type:
        return TupleOf(tuple(map(union, zip(self.items, other.items, strict=True))))


@dataclass(frozen=True)
class ListOf(Type):
    """A list, or a tuple whose length only the running code knows."""

    item: Cell
    python: Any = list

    @property
    def shape(self) -> Hashable:
        return ListOf, self.python

    def merged(self, other: "ListOf") -> Type:
        self.item.merge(other.item)
        return self


@dataclass(frozen=True)
class DictOf(Type):
    """A dict, set, frozenset, Counter or defaultdict. A set's values are None."""

    key: Cell
    value: Cell
    python: Any = dict
    factory: Any = None

    @property
    def shape(self) -> Hashable:
        return DictOf, self.python, self.factory

    def merged(self, other: "DictOf") -> Type:
        self.key.merge(other.key)
        self.value.merge(other.value)
        return self


class MappingOf(DictOf):
    """One that is not a set."""


def table_type(key: Cell, value: Cell, python: Any, factory: Any = None) -> DictOf:
    return (DictOf if python in (set, frozenset) else MappingOf)(key, value, python, factory)


@dataclass(frozen=True)
class Record(Type):
    """A dict that keeps the same names as its keys."""

    names: tuple[str, ...]
    fields: tuple[Cell, ...]
    python = dict

    @property
    def shape(self) -> Hashable:
        return Record, self.names

    def merged(self, other: "Record") -> Type:
        for mine, theirs in zip(self.fields, other.fields, strict=True):
            mine.merge(theirs)
        return self


@dataclass(frozen=True)
class Instance(Type):
    """An object of one of the user's classes, which compiled code has made."""

    python: Any


@dataclass(frozen=True)
class Union(Type):
    """The number of the variant, followed by the words of every variant."""

    variants: tuple[Type, ...]

    @property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        return (ir.INT, *(kind for variant in self.variants for kind in variant.kinds))


NEVER = Union(())


def variants(given: Type) -> tuple[Type, ...]:
    return given.variants if isinstance(given, Union) else (given,)


def union(given: Iterable[Type]) -> Type:
    shapes: dict[Hashable, Type] = {}
    for each in given:
        for variant in variants(each):
            earlier = shapes.get(variant.shape)
            shapes[variant.shape] = variant if earlier is None else earlier.merged(variant)
    found = tuple(shapes.values())
    return found[0] if len(found) == 1 else Union(found)


def lasting(given: Type) -> Type:
    if isinstance(given, TupleOf):
        return replace(given, items=tuple(map(lasting, given.items)))
    if isinstance(given, Union):
        return union(map(lasting, given.variants))
    return LOST if isinstance(given, Fleeting) else given


def _lengths(given: Type) -> int:
    """Return the most lengths that one tuple within a type may have."""
    tuples = [variant for variant in variants(given) if isinstance(variant, TupleOf)]
    return max([len(tuples), *(_lengths(item) for each in tuples for item in each.items)])


def parts(given: Type) -> tuple[Type, ...]:
    """Return the variants of a union, or the types that a container holds."""
    if isinstance(given, TupleOf | Union):
        return given.items if isinstance(given, TupleOf) else given.variants
    if isinstance(given, ListOf | DictOf):
        return (given.item.type,) if isinstance(given, ListOf) else (given.key.type, given.value.type)
    return ()


def is_flat(given: Type) -> bool:
    """Say whether values of a type hold no address."""
    if isinstance(given, TupleOf | Union):
        return all(map(is_flat, parts(given)))
    return not given.kinds or given in (BOOL, INT, FLOAT, DECIMAL, RANGE)


def is_unchanging(given: Type) -> bool:
    if isinstance(given, TupleOf | Union):
        return all(map(is_unchanging, parts(given)))
    return type(given) is Simple


class Inference:
    """What the passes have learnt."""

    def __init__(self) -> None:
        self.passes = 0
        self.changed = True
        self._kept: dict[Hashable, Any] = {}
        self._facts: set[Hashable] = set()
        self._doubted: set[Hashable] = set()
        self._numbers: dict[Hashable, int] = {}
        self._is_misled = False

    def begin_pass(self) -> None:
        self.passes += 1
        self.changed = False
        self._doubted.clear()
        if self._is_misled:
            self._kept.clear()
            self._is_misled = False

    def kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def cell(self, key: Hashable) -> Cell:
        found: Cell = self.kept(("cell", key), lambda: Cell(self))
        return found

    def holds(self, fact: Hashable) -> bool:
        if fact not in self._facts:
            self._doubted.add(fact)
        return fact in self._facts

    def revise(self, fact: Hashable) -> None:
        """Learn a fact that makes the types inferred without it wrong, and not just too narrow."""
        if fact not in self._facts:
            self._is_misled |= fact in self._doubted
            self.learn(fact)

    def learn(self, fact: Hashable) -> None:
        self.changed |= fact in self._doubted
        self._facts.add(fact)
