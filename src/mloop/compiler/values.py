"""A Python value while it is being compiled: its type, and the machine words that will hold it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from mloop.compiler import decimals, types
from mloop.compiler.types import Static, TupleOf, Type, Union
from mloop.native import ir
from mloop.native.ir import Function, Module, Operand, Word, word

UNKNOWN: Any = object()
MOST_FIELDS = 24

_ZEROS = {ir.INT: word(0), ir.FLOAT: word(0.0), ir.BOOL: word(False)}


class Value:
    __slots__ = ("_items", "known", "type", "words")

    def __init__(self, kind: Type, words: Iterable[Operand] = (), known: Any = UNKNOWN) -> None:
        self.type: Any = kind
        self.words = tuple(map(word, words))
        self.known = known
        """The object itself, if it is the same whenever the code runs."""
        self._items: Sequence[Value] | None = None

    @property
    def word(self) -> Word:
        return self.words[0]

    @property
    def span(self) -> tuple[Word, ...]:
        """The address and the size of a str or bytes."""
        return self.words[:2]

    @property
    def is_known(self) -> bool:
        return self.known is not UNKNOWN

    @property
    def items(self) -> Sequence["Value"]:
        """Those of a `TupleOf`."""
        return _cut(self.type.items, self.words) if self._items is None else self._items

    @property
    def variants(self) -> Sequence["Value"]:
        """What a union is, for each number that its first word may have."""
        return _cut(self.type.variants, self.words[1:]) if isinstance(self.type, Union) else [self]


def _cut(parts: Iterable[Type], words: Sequence[Word]) -> list[Value]:
    found, start = [], 0
    for part in parts:
        end = start + len(part.kinds)
        found.append(from_words(part, words[start:end]))
        start = end
    return found


def from_words(kind: Type, words: Iterable[Operand]) -> Value:
    known = kind.target if isinstance(kind, Static) else None if kind is types.NONE else UNKNOWN
    return Value(kind, words, known)


NONE = Value(types.NONE, known=None)
UNBOUND = Value(types.UNBOUND)
LOST = Value(types.LOST)


def integer(given: Operand) -> Value:
    return Value(types.INT, [given], given if isinstance(given, int) else UNKNOWN)


def real(given: Operand) -> Value:
    return Value(types.FLOAT, [given])


def boolean(given: Operand) -> Value:
    return Value(types.BOOL, [given], {"true": True, "false": False}.get(word(given).text, UNKNOWN))


def text(kind: Type, address: Operand, size: Operand, narrow: Operand = False) -> Value:
    """`narrow` says that each character is known to be one byte."""
    return Value(kind, [address, size, True if kind is types.BYTES else narrow])


def tuple_of(items: Iterable[Value]) -> Value:
    parts = list(items)
    known = tuple(part.known for part in parts) if all(part.is_known for part in parts) else UNKNOWN
    made = Value(
        TupleOf(tuple(part.type for part in parts)), [w for part in parts for w in part.words], known
    )
    made._items = parts
    return made


def constant(module: Module, given: Any) -> Value:
    kind = type(given)
    if given is None:
        return NONE
    if kind is bool or kind is float or (kind is int and -(1 << 63) <= given < 1 << 63):
        return Value({bool: types.BOOL, int: types.INT, float: types.FLOAT}[kind], [given], given)
    if kind is bytes:
        return Value(types.BYTES, [module.table(given), len(given), True], given)
    if kind is str and (data := given.encode(errors="replace")).decode() == given:
        return Value(types.STR, [module.table(data), len(data), given.isascii()], given)
    if kind is tuple and len(given) <= MOST_FIELDS:
        return tuple_of(constant(module, item) for item in given)
    if kind is range and max(map(abs, parts := (given.start, given.stop, given.step))) <= 1 << 61:
        return Value(types.RANGE, parts, given)
    if words := decimals.words(given):
        return Value(types.DECIMAL, words, given)
    return Value(Static(given), known=given)


def zeros(kind: Type) -> list[Word]:
    return [_ZEROS[each] for each in kind.kinds]


def widened(f: Function, value: Value, target: Type) -> list[Word]:
    """Return the words of a value as one of a type that includes its own."""
    if value.type == target:
        return list(value.words)
    if isinstance(target, TupleOf) and isinstance(value.type, TupleOf):
        return [w for pair in zip(value.items, target.items, strict=True) for w in widened(f, *pair)]
    if not isinstance(target, Union):
        return list(value.words) if value.type.shape == target.shape else zeros(target)
    shapes = [variant.shape for variant in target.variants]
    parts, tag = list(map(zeros, target.variants)), word(0)
    for number, variant in enumerate(value.variants):
        shape = variant.type.shape
        index = shapes.index(shape if shape in shapes else types.LOST)
        parts[index] = widened(f, variant, target.variants[index])
        tag = f.select(f.compare("==", value.word, number), index, tag) if number else word(index)
    return [tag, *(w for part in parts for w in part)]


def size_of(kind: Type) -> int:
    return 8 * len(kind.kinds)


def offset_of(attributes: Mapping[str, types.Cell], name: str | None) -> int:
    """Return where an attribute lies, or for None where all end. Each has a word that says if it is set."""
    return sum(8 + size_of(attributes[each].type) for each in takewhile(lambda own: own != name, attributes))


def load(f: Function, kind: Type, address: Operand, offset: int = 0) -> Value:
    def field(index: int, machine: str) -> Word:
        place = f.binary("+", address, offset + 8 * index)
        return f.truth(f.load(place)) if machine == ir.BOOL else f.load(place, machine)

    return from_words(kind, [field(*each) for each in enumerate(kind.kinds)])


def store(f: Function, value: Value, kind: Type, address: Operand, offset: int = 0) -> None:
    for index, each in enumerate(widened(f, value, kind)):
        f.store(f.binary("+", address, offset + 8 * index), f.number(each))
