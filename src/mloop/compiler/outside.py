"""What compiled code takes from outside: globals, closures, attributes and lookup tables.

It takes them as constants. The interpreter may change them, so each comes with a check that it is still so.
"""

import math
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from operator import is_
from typing import Any

import numpy as np

from mloop.compiler import decimals, temporal, types
from mloop.compiler.types import DictOf, Inference, ListOf, Static, TupleOf, Type, Union
from mloop.compiler.values import MOST_FIELDS
from mloop.core.context import Params
from mloop.native.machine import Block

MISSING: Any = object()
FROZEN = -1
"""The capacity of a list or a dict from outside, which compiled code must not change."""

_DICTS: dict[type, type] = {dict: dict, Params: dict, Counter: Counter, defaultdict: defaultdict}
_SETS = (set, frozenset)
CONTAINERS = frozenset([list, tuple, *_DICTS, *_SETS])
_ATOMS = {type(None): types.NONE, bool: types.BOOL, float: types.FLOAT, bytes: types.BYTES}
_MOST_DEPTH = 6


def _contents(container: Any) -> Iterable[Any]:
    return chain(container, container.values()) if isinstance(container, dict) else container


def stored_in(places: Iterable[Any], name: str) -> Any:
    """Return an attribute as the first of some objects or classes stores it, or `MISSING`."""
    return next((vars(place)[name] for place in places if name in vars(place)), MISSING)


class Outside:
    def __init__(self, inference: Inference, most_objects: float = math.inf) -> None:
        self._inference, self._room = inference, most_objects
        self._facts: dict[Hashable, tuple[Callable[[], Any], Any]] = {}
        self._snapshots: dict[int, tuple[Any, list[Any]]] = {}
        self._tables: dict[int, tuple[int, Any, Type]] = {}
        self._shape_of: Callable[[Any, bool], Any] = shape_of

    def read(self, key: Hashable, look: Callable[[], Any]) -> Any:
        """Return what `look` does, and rely on it."""
        if key not in self._facts:
            self._facts[key] = look, look()
        return self._facts[key][1]

    def watch(self, container: Any) -> Any:
        """Return a container, and rely on its holding the same objects."""
        self._snapshots.setdefault(id(container), (container, list(_contents(container))))
        return container

    @property
    def size(self) -> int:
        """How many objects `is_unchanged` looks at."""
        return sum(len(seen) + 20 for _, seen in self._snapshots.values()) + 20 * len(self._facts)

    def is_unchanged(self, thoroughly: bool = True) -> bool:
        return all(look() is seen for look, seen in self._facts.values()) and all(
            len(container) * (1 + isinstance(container, dict)) == len(seen)
            and (not thoroughly or all(map(is_, _contents(container), seen)))
            for container, seen in self._snapshots.values()
        )

    def table(self, container: Any) -> tuple[int, Type]:
        """Return a container's place among those that `packed` lays out, and its type."""
        self._inference.learn("tables from outside")
        if id(container) not in self._tables:
            index = len(self._tables)

            def examined() -> tuple[Any, Type, dict[int, Any]]:
                return container, self._type_of([container], (index,), whole=True), self._snapshots.copy()

            _, kind, snapshots = self._inference.kept(("table", id(container), index), examined)
            self._snapshots |= snapshots
            self._tables[id(container)] = index, container, kind
        index, _, kind = self._tables[id(container)]
        return index, kind

    @property
    def tables(self) -> list[tuple[Any, Type]]:
        return [(container, kind) for _, container, kind in self._tables.values()]

    def type_of_own(self, objects: list[Any], name: str, shape: Callable[[Any, bool], Any]) -> Type:
        """Return the type of an attribute that the code changes, and so does not rely on."""
        other = Outside(self._inference)
        other._shape_of = shape
        return other._type_of(objects, (name,))

    def _type_of(self, objects: Iterable[Any], path: tuple[Any, ...], whole: bool = False) -> Type:
        shapes: defaultdict[Any, list[Any]] = defaultdict(list)
        for each in objects:
            shapes[self._shape_of(each, whole)].append(each)
        return types.union(self._type_of_alike(shape, alike, path) for shape, alike in shapes.items())

    def _type_of_alike(self, shape: Any, alike: list[Any], path: tuple[Any, ...]) -> Type:
        if isinstance(shape, Type) or len(path) > _MOST_DEPTH:
            return shape if isinstance(shape, Type) else types.LOST
        if isinstance(shape, int):
            return TupleOf(tuple(self._type_of([t[i] for t in alike], (*path, i)) for i in range(shape)))

        def cell(part: str, objects: Iterable[Any]) -> types.Cell:
            made = self._inference.cell(("outside", *path, shape, part))
            made.widen(self._type_of(objects, (*path, (shape, part))))
            return made

        self._room -= sum(map(len, alike))
        if self._room < 0:
            raise types.TooMuch("a lookup table that is large for this input")
        if shape not in (tuple, frozenset):
            self._snapshots.update({id(each): (each, list(_contents(each))) for each in alike})
        keys = cell("keys", chain.from_iterable(alike))
        python, factory = shape if type(shape) is tuple else (shape, None)
        if shape in (list, tuple):
            return ListOf(keys, shape)
        found = [None] if shape in _SETS else chain.from_iterable(each.values() for each in alike)
        self._inference.learn("hash tables from outside")
        return types.table_type(keys, cell("values", found), python, factory)

    def packed(self) -> Block:
        """Lay the tables out as compiled code has its own, after a list of their addresses."""
        packer = Packer(len(self._tables))
        for index, container, kind in self._tables.values():
            packer.words[index] = packer.container(container, kind)
        return packer.block()


def shape_of(given: Any, whole: bool = False) -> Any:
    """Return an atom's type, a short tuple's length or a container's class."""
    kind = type(given)
    if kind is str:
        return (
            types.STR if given.isascii() or given.encode(errors="replace").decode() == given else types.LOST
        )
    if kind is int:
        return types.INT if -(1 << 63) <= given < 1 << 63 else types.LOST
    if kind is tuple and not whole and len(given) <= MOST_FIELDS:
        return len(given)
    if kind in CONTAINERS:
        return _DICTS.get(kind, kind)
    if kind in temporal.CLASSES and (found := temporal.from_outside(given)):
        return found.type
    if decimals.words(given):
        return types.DECIMAL
    return _ATOMS.get(kind) or (Static(given) if callable(given) or kind.__module__ == "re" else types.LOST)


class _Address(int):
    """An offset in the block, to which its address is still to be added."""


class Packer:
    shape_of = staticmethod(shape_of)

    def __init__(self, reserved: int) -> None:
        self.words: list[int] = [0] * reserved

    def add(self, words: Iterable[int]) -> _Address:
        start = _Address(8 * len(self.words))
        self.words += words
        return start

    def container(self, given: Any, kind: Any, may_grow: bool = False) -> _Address:
        if isinstance(kind, ListOf):
            item = kind.item.type
            items = self.add([w for each in given for w in self.value(each, item)])
            return self.add([len(given), len(given) if may_grow else FROZEN, items])
        key, value = kind.key.type, kind.value.type
        pairs = given.items() if isinstance(given, dict) else dict.fromkeys(given).items()
        entries = self.add([w for k, v in pairs for w in (0, 0, *self.value(k, key), *self.value(v, value))])
        count = 2 << len(given).bit_length()
        capacity = count // 2 if may_grow else FROZEN
        self.add([0] * max(0, capacity - len(given)) * (2 + len(key.kinds) + len(value.kinds)))
        buckets = self.add([0] * count)
        return self.add([len(given), capacity, entries, len(given), buckets, count - 1, -1])

    def value(self, given: Any, kind: Any) -> list[int]:
        if kind is types.STR or kind is types.BYTES:
            data = given.encode() if kind is types.STR else given
            words = struct.unpack(f"{(len(data) + 7) // 8}q", data + bytes(-len(data) % 8))
            return [self.add(words), len(data), len(data) == len(given)]
        if kind is types.INT or kind is types.BOOL:
            return [given]
        if kind is types.FLOAT:
            return list(struct.unpack("q", struct.pack("d", given)))
        if kind is types.DECIMAL:
            return list(decimals.words(given) or ())
        if kind in temporal.TYPES and (found := temporal.from_outside(given)):
            return [int(word.text) for word in found.words]
        if isinstance(kind, TupleOf):
            return [w for pair in zip(given, kind.items, strict=True) for w in self.value(*pair)]
        if isinstance(kind, Union):
            shape, parts = self.shape_of(given), kind.variants
            tag = next((i for i, part in enumerate(parts) if has_shape(part, shape)), None)
            tag = parts.index(types.LOST) if tag is None else tag
            words_of = (self.value(given, p) if i == tag else [0] * len(p.kinds) for i, p in enumerate(parts))
            return [tag, *chain.from_iterable(words_of)]
        return [self.container(given, kind)] if kind.kinds else []

    def block(self) -> Block:
        block = Block(8 * len(self.words))
        block.words[:] = self.words
        block.words[np.array([type(w) is _Address for w in self.words], np.bool_)] += block.address
        return block


def has_shape(kind: Type, shape: Any) -> bool:
    if isinstance(kind, TupleOf):
        return bool(shape == len(kind.items))
    if isinstance(kind, DictOf) and kind.factory:
        return bool(shape == (kind.python, kind.factory))
    return bool(shape is kind.python if isinstance(kind, ListOf | DictOf) else shape == kind)
