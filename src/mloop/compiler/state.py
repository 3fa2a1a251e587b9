"""What a function changes in its own instance: moving it into native memory, and back.

The attributes stay there from call to call, until the interpreter needs them. `keeping` writes the code that
changes them, and `State.undo` takes back what a call has changed if it falls back.
"""

import ctypes
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

from mloop.compiler import types
from mloop.compiler.outside import MISSING, Outside, Packer, has_shape, shape_of
from mloop.compiler.types import DictOf, ListOf, TupleOf, Type, Union
from mloop.native.machine import Block

# Offsets in the state's header.
FLOOR, IS_PINNED, LOG_START, LOG_TOP, LOG_END, TEXT_START, TEXT_TOP, TEXT_END, ROOT, HEADER = range(0, 80, 8)
# The word before an attribute.
UNSET, READ, ASSIGNED = range(3)

_LOG_SIZE = 1 << 22
_MUTABLE = (list, dict, Counter, defaultdict, set)

Reader = Callable[[Sequence[int], int], Any]
"""Makes the value whose words start at an index."""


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
    places = (owner, *type(owner).__mro__)
    return next((vars(place)[name] for place in places if name in vars(place)), MISSING)


class _OwnPacker(Packer):
    shape_of = staticmethod(own_shape)

    def __init__(self, takes_sets: bool) -> None:
        super().__init__(0)
        self._takes_sets = takes_sets
        self.originals: dict[int, Any] = {}
        self.seen: set[int] = set()

    def value(self, given: Any, kind: Any) -> list[int]:
        shape = own_shape(given)
        is_lost = shape not in _ATOMS if isinstance(shape, Type) else shape is set and not self._takes_sets
        if is_lost or not any(has_shape(each, shape) for each in types.variants(kind)):
            raise Misfit
        return super().value(given, kind)

    def container(self, given: Any, kind: Any, may_grow: bool = True) -> Any:
        if id(given) in self.seen:
            raise Misfit
        self.seen.add(id(given))
        found = super().container(given, kind, may_grow)
        self.originals[found] = given
        return found


def _words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}q", ctypes.string_at(address, 8 * count))


class _Unpacker:
    def __init__(self, originals: dict[int, Any]) -> None:
        self._originals = originals
        self._made: dict[int, Any] = {}
        self.count = 0

    def reader(self, kind: Type) -> Reader:
        if isinstance(kind, TupleOf):
            parts = list(self._readers(kind.items, 0))
            return lambda words, at: tuple([read(words, at + offset) for read, offset in parts])
        if isinstance(kind, Union):
            parts = list(self._readers(kind.variants, 1))
            return lambda words, at: parts[words[at]][0](words, at + parts[words[at]][1])
        if isinstance(kind, ListOf | DictOf):
            return self._container_reader(kind)
        return _ATOMS.get(kind, _absent)

    def _readers(self, kinds: Iterable[Type], offset: int) -> Iterator[tuple[Reader, int]]:
        for kind in kinds:
            yield self.reader(kind), offset
            offset += len(kind.kinds)

    def _container_reader(self, kind: ListOf | DictOf) -> Reader:
        # An entry starts with its hash, which is negative once it is removed, and a link.
        first = 0 if isinstance(kind, ListOf) else 2
        item = kind.item.type if isinstance(kind, ListOf) else TupleOf((kind.key.type, kind.value.type))
        stride = first + len(item.kinds)
        readers: list[Reader] = []

        def read(outer: Sequence[int], at: int) -> Any:
            if (address := outer[at]) not in self._made:
                # A type may hold itself, so its reader is made on first need.
                readers.extend([] if readers else [self.reader(item)])
                header = _words(address, 3 + first)
                count = header[3] if first else header[0]
                words, places = _words(header[2], count * stride), (i * stride for i in range(count))
                items = [readers[0](words, i + first) for i in places if not first or words[i] >= 0]
                self.count += 1 + count
                self._made[address] = _refilled(self._originals.get(address), kind, items)
            return self._made[address]

        return read


def _refilled(made: Any, kind: Any, items: list[Any]) -> Any:
    if kind.python is tuple:
        return tuple(items)
    if made is None:
        made = defaultdict(kind.factory) if kind.python is defaultdict else kind.python()
    if kind.python is list:
        made[:] = items
    elif kind.python is set:
        # It has only grown, so this leaves it in the order that it would have had.
        made.update([member for member, _ in items])
    else:
        dict.clear(made)
        dict.update(made, items)
    return made


def _absent(words: Sequence[int], at: int) -> Any:
    raise AssertionError("compiled code has kept a value that it cannot give back")


_ATOMS: dict[Type, Reader] = {
    types.NONE: lambda words, at: None,
    types.BOOL: lambda words, at: bool(words[at]),
    types.INT: lambda words, at: words[at],
    types.FLOAT: lambda words, at: struct.unpack("d", struct.pack("q", words[at]))[0],
    types.STR: lambda words, at: ctypes.string_at(words[at], words[at + 1]).decode(),
    types.BYTES: lambda words, at: ctypes.string_at(words[at], words[at + 1]),
}
ATOMS = frozenset(_ATOMS)


class State:
    def __init__(self, owner: Any, layout: dict[str, Type], takes_sets: bool, memory: int) -> None:
        self._owner, self._layout, self._takes_sets = owner, layout, takes_sets
        self.header, self._log, self._texts = Block(HEADER), Block(_LOG_SIZE), Block(memory)
        self._packed: Block | None = None
        self._originals: dict[int, Any] = {}

    def load(self, outside: Outside) -> None:
        """Take the attributes, unless they are here already. Raises `Misfit`."""
        if self._packed:
            return
        packer, root = _OwnPacker(self._takes_sets), []
        for name, kind in self._layout.items():
            value = current(self._owner, name)
            root += (
                [UNSET, *[0] * len(kind.kinds)] if value is MISSING else [READ, *packer.value(value, kind)]
            )
        if outside.has_any(packer.seen):
            raise Misfit
        start = packer.add(root)
        self._packed = packer.block()
        self._originals = {self._packed.address + at: each for at, each in packer.originals.items()}
        log, texts = self._log.address, self._texts.address
        regions = log, log, log + _LOG_SIZE, texts, texts, texts + len(self._texts.bytes)
        self.header.words[:] = 0, 0, *regions, self._packed.address + start

    def undo(self) -> None:
        """An entry of the log is the bytes that were overwritten, their address and their number."""
        top = int(self.header.words[LOG_TOP // 8])
        while top > self._log.address:
            address, size = _words(top - 16, 2)
            top -= 16 + size
            ctypes.memmove(address, top, size)
        self.header.words[[IS_PINNED // 8, LOG_TOP // 8]] = 0, top

    def store(self) -> int:
        """Give the attributes back to the instance. Return how many objects that took."""
        if not self._packed:
            return 0
        unpacker, address = _Unpacker(self._originals), int(self.header.words[ROOT // 8])
        for name, kind in self._layout.items():
            words = _words(address, 1 + len(kind.kinds))
            address += 8 * len(words)
            # A container that was only changed is refilled in its place.
            value = unpacker.reader(kind)(words, 1) if words[0] != UNSET else None
            if words[0] == ASSIGNED:
                vars(self._owner)[name] = value
        self._packed, self._originals = None, {}
        return unpacker.count
