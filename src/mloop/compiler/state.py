"""What a function changes in its own instance: moving it into native memory, and back.

The attributes stay there from call to call, until the interpreter needs them. `keeping` writes the code that
changes them, and `State.undo` takes back what a call has changed if it falls back.
"""

import ctypes
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from types import FunctionType
from typing import Any

import numpy as np

from mloop.compiler import types
from mloop.compiler.outside import MISSING, Packer, has_shape, shape_of, stored_in
from mloop.compiler.types import DictOf, ListOf, TupleOf, Type, Union
from mloop.core.columns import Rows
from mloop.core.ownership import Owner
from mloop.native.machine import Block

# Offsets in the state's header.
FLOOR, IS_PINNED, LOG_START, LOG_TOP, LOG_END, TEXT_START, TEXT_TOP, TEXT_END, ROOT = range(0, 72, 8)
LAST_ASSIGNED, HEADER = 72, 80
# The word before an attribute. From `ASSIGNED` on, it gives the order of the first assignments.
UNSET, READ, ASSIGNED = range(3)

_LOG_SIZE = 1 << 22
_MUTABLE = (list, dict, Counter, defaultdict, set)

Words = np.ndarray[Any, np.dtype[np.int64]]


class Misfit(Exception):
    """The attributes are not what the code was compiled for."""


def own_shape(given: Any, whole: bool = False) -> Any:
    """Unlike a lookup table, these may grow, and must come back as what they were."""
    if type(given) is defaultdict:
        is_known = type(given.default_factory) in (type, FunctionType)
        return (defaultdict, given.default_factory) if is_known else types.LOST
    shape = shape_of(given)
    is_other = isinstance(shape, type) and (type(given) is not shape or shape not in _MUTABLE)
    return types.LOST if is_other else shape


def current(owner: Any, name: str) -> Any:
    return stored_in((owner, *type(owner).__mro__), name)


class _OwnPacker(Packer):
    shape_of = staticmethod(own_shape)

    def __init__(self, takes_sets: bool) -> None:
        super().__init__(0)
        self._takes_sets = takes_sets
        self.originals: dict[int, int] = {}
        """The identity of the container at each offset."""
        self.changeable: dict[int, Any] = {}
        """By their identities, the containers, and the tuples that hold any."""

    def value(self, given: Any, kind: Any) -> list[int]:
        shape = own_shape(given)
        is_lost = shape not in _ATOMS if isinstance(shape, Type) else shape is set and not self._takes_sets
        # NaN would come back as another object, and containers tell those apart.
        is_lost |= shape is types.FLOAT and given != given
        if is_lost or not any(has_shape(each, shape) for each in types.variants(kind)):
            raise Misfit
        before = len(self.changeable)
        words = super().value(given, kind)
        if type(given) is tuple and len(self.changeable) > before:
            self.changeable[id(given)] = given
        return words

    def container(self, given: Any, kind: Any, may_grow: bool = True) -> Any:
        if type(given) is tuple:
            return super().container(given, kind, may_grow)
        if id(given) in self.changeable:
            raise Misfit
        self.changeable[id(given)] = given
        found = super().container(given, kind, may_grow)
        self.originals[found] = id(given)
        return found

    def attribute(self, given: Any, kind: Type) -> list[int]:
        return [UNSET, *[0] * len(kind.kinds)] if given is MISSING else [READ, *self.value(given, kind)]


def _spans(addresses: Rows, sizes: Rows) -> Iterator[bytes]:
    """Read native memory. The view may span gaps between blocks, which are never touched."""
    starts = np.where(sizes > 0, addresses, addresses.max(initial=0))
    base = int(starts.min()) if len(starts) else 0
    view: Any = (ctypes.c_char * (1 << 57)).from_address(base)
    return map(view.__getitem__, map(slice, (starts - base).tolist(), (starts - base + sizes).tolist()))


def _rows(addresses: Rows, counts: Any, width: int) -> Words:
    """Return so many rows of words from each address."""
    counts = np.broadcast_to(counts, len(addresses))
    data = b"".join(_spans(addresses, counts * 8 * width))
    return np.frombuffer(data, np.int64).reshape(int(counts.sum()), width)


class _Unpacker:
    """Makes many values of one type at a time, from a row of words for each."""

    def __init__(self, originals: dict[int, Any]) -> None:
        self._originals = originals
        self._made: dict[int, Any] = {}
        self.count = 0

    def values(self, kind: Type, words: Words) -> list[Any]:
        if not len(words):
            return []
        if isinstance(kind, TupleOf):
            parts = [self.values(*part) for part in _cut(kind.items, words)]
            return list(zip(*parts, strict=True)) if parts else [()] * len(words)
        if isinstance(kind, Union):
            variants = enumerate(_cut(kind.variants, words[:, 1:]))
            found = [iter(self.values(part, some[words[:, 0] == tag])) for tag, (part, some) in variants]
            return [next(found[tag]) for tag in words[:, 0].tolist()]
        if isinstance(kind, ListOf | DictOf):
            addresses = words[:, 0].tolist()
            self._fill(kind, [address for address in dict.fromkeys(addresses) if address not in self._made])
            return [self._made[address] for address in addresses]
        return _ATOMS[kind](words)

    def _fill(self, kind: Any, addresses: list[int]) -> None:
        if kind.python is not tuple:
            # First, since one may hold itself.
            empty = partial(defaultdict, kind.factory) if kind.python is defaultdict else kind.python
            self._made |= {at: self._originals[at] if at in self._originals else empty() for at in addresses}
        is_list = isinstance(kind, ListOf)
        item = kind.item.type if is_list else TupleOf(types.parts(kind))
        headers = _rows(np.array(addresses, np.int64), 1, 3 if is_list else 4)
        if is_list:
            words = _rows(headers[:, 2], headers[:, 0], len(item.kinds))
        else:
            # An entry starts with its hash, which is negative once it is removed, and a link.
            words = _rows(headers[:, 2], headers[:, 3], 2 + len(item.kinds))
            words = words[words[:, 0] >= 0, 2:]
        self.count += len(addresses) + len(words)
        items = iter(self.values(item, words))
        for address, count in zip(addresses, headers[:, 0].tolist(), strict=True):
            self._made[address] = _refilled(self._made.get(address), kind.python, islice(items, count))


def _cut(kinds: Iterable[Type], words: Words) -> Iterator[tuple[Type, Words]]:
    for kind in kinds:
        yield kind, words[:, : len(kind.kinds)]
        words = words[:, len(kind.kinds) :]


def _refilled(made: Any, python: type, items: Iterator[Any]) -> Any:
    if python is tuple:
        return tuple(items)
    if python is list:
        made[:] = items
    elif python is set:
        # It has only grown, so this leaves it in the order that it would have had.
        made.update(member for member, _ in items)
    else:
        dict.clear(made)
        dict.update(made, items)
    return made


_ATOMS: dict[Type, Callable[[Any], list[Any]]] = {
    types.NONE: lambda words: [None] * len(words),
    types.BOOL: lambda words: (words[:, 0] != 0).tolist(),
    types.INT: lambda words: words[:, 0].tolist(),
    types.FLOAT: lambda words: words[:, 0].view(np.float64).tolist(),
    types.STR: lambda words: list(map(bytes.decode, _spans(words[:, 0], words[:, 1]))),
    types.BYTES: lambda words: list(_spans(words[:, 0], words[:, 1])),
}
ATOMS = frozenset(_ATOMS)


class State:
    def __init__(self, owner: Owner, layout: dict[str, Type], takes_sets: bool, memory: int) -> None:
        self._owner, self._layout, self._takes_sets = owner, layout, takes_sets
        self.header, self._log, self._texts = Block(HEADER), Block(_LOG_SIZE), Block(memory)
        self._packed: Block | None = None
        self._originals: dict[int, Any] = {}

    def load(self) -> None:
        """Take the attributes, unless they are here already. Raises `Misfit`."""
        if self._packed:
            return
        packer, owner, root = _OwnPacker(self._takes_sets), self._owner, []
        for name, kind in self._layout.items():
            root += packer.attribute(current(owner.instance, name), kind)
        if not owner.is_private() or not owner.keeps_to_itself(self._layout, packer.changeable):
            raise Misfit
        start = packer.add(root)
        self._packed = packer.block()
        self._originals = {
            self._packed.address + at: packer.changeable[each] for at, each in packer.originals.items()
        }
        log, texts = self._log.address, self._texts.address
        regions = log, log, log + _LOG_SIZE, texts, texts, texts + len(self._texts.bytes)
        self.header.words[:] = 0, 0, *regions, self._packed.address + start, READ

    def undo(self) -> None:
        """An entry of the log is the bytes that were overwritten, their address and their number."""
        top = int(self.header.words[LOG_TOP // 8])
        while top > self._log.address:
            address, size = struct.unpack("qq", ctypes.string_at(top - 16, 16))
            top -= 16 + size
            ctypes.memmove(address, top, size)
        self.header.words[[IS_PINNED // 8, LOG_TOP // 8]] = 0, top

    def store(self) -> int:
        """Give the attributes back to the instance. Return how many objects that took."""
        if not self._packed:
            return 0
        unpacker, address = _Unpacker(self._originals), int(self.header.words[ROOT // 8])
        assigned = {}
        for name, kind in self._layout.items():
            words = _rows(np.array([address]), 1, 1 + len(kind.kinds))
            address += words.nbytes
            # A container that was only changed is refilled in its place.
            found = unpacker.values(kind, words[words[:, 0] != UNSET, 1:])
            if words[0, 0] >= ASSIGNED:
                assigned[int(words[0, 0])] = name, found[0]
        vars(self._owner.instance).update(assigned[order] for order in sorted(assigned))
        self._packed, self._originals = None, {}
        return unpacker.count
