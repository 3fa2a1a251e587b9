"""Python objects as columns: first a snapshot of each when it is yielded, then one column of many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from enum import Enum
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.core import atoms, layouts, packing
from mloop.core.arrays import Column, Pieces, Rows
from mloop.core.joining import assemble, dumps, of_pickles

IMMUTABLE = frozenset(atoms.BY_PYTHON)
SMALL = IMMUTABLE - {str, bytes}
ITEM_BYTES = 16
"""What an item of a container counts for, apart from its text."""
GROWING = frozenset({int, Decimal})
"""The types in `SMALL` whose values may, rarely, be of any size."""

_DECIMAL_BYTES = Decimal().__sizeof__()
# Wide or ragged containers are slower and larger as columns than as pickles.
_MOST_FIELDS = 24
_MOST_SHAPES = 4
_MOST_DEPTH = 4
_MOST_PIECES = 6


class Pickled(bytes):
    """An object as it was when it was frozen."""

    __slots__ = ()


class NotFrozen(Exception):
    """An object has no column, and was not pickled."""


def pickled(value: object) -> Pickled:
    return Pickled(dumps(value))


def size_of_number(number: Any) -> int:
    """Return the bytes of a value of a `GROWING` type, or 0 for one of an ordinary size."""
    if type(number) is int:
        return number.bit_length() >> 6 << 3
    return int(number.__sizeof__()) - _DECIMAL_BYTES


def _copy(value: Any, depth: int) -> tuple[Any, int]:
    """Return a copy of a container that holds only atoms and such containers, and about its size."""
    kind = type(value)
    if depth == _MOST_DEPTH or (kind is not tuple and kind is not list and kind is not dict):
        raise NotFrozen
    size = ITEM_BYTES * len(value)
    if kind is dict:
        copy, places = value.copy(), value.items()
        for name in value:
            if type(name) is not str:
                raise NotFrozen
    else:
        if len(value) > 8:
            kinds = set(map(type, value))
            if kinds == {int}:
                return value[:], size + sum(map(int.bit_length, value)) // 8
            if kinds <= SMALL - GROWING or kinds == {str}:
                return value[:], size + (sum(map(len, value)) if str in kinds else 0)
        copy, places = list(value), enumerate(value)
    is_flat = True
    for place, field in places:
        inner = type(field)
        if inner is str or inner is bytes:
            size += len(field)
        elif inner in GROWING:
            size += size_of_number(field)
        elif inner not in SMALL:
            copy[place], more = _copy(field, depth + 1)
            size += more
            is_flat = is_flat and copy[place] is field
    return (copy if kind is not tuple else value if is_flat else tuple(copy)), size


def freeze_sized(value: Any) -> tuple[object, int]:
    """Return a snapshot that later changes to the value cannot reach, and about how many bytes it takes.

    The snapshot is the value itself only if that is immutable.
    """
    kind = type(value)
    if kind in IMMUTABLE:
        return value, size_of_number(value) if kind in GROWING else 0 if kind in SMALL else len(value)
    if kind is tuple or kind is dict or kind is list:
        try:
            return _copy(value, 0)
        except NotFrozen:
            pass
    frozen = pickled(value)
    return frozen, len(frozen)


def freeze(value: object) -> object:
    return freeze_sized(value)[0]


def from_python(values: Iterable[object]) -> Column:
    return from_frozen([value if type(value) in IMMUTABLE else freeze_sized(value)[0] for value in values])


def in_columns(values: Iterable[object], rows: int, size: int) -> Iterator[Column]:
    """Yield the values as columns that each end after so many rows or bytes."""
    held: list[object] = []
    room = size
    for frozen, taken in map(freeze_sized, values):
        held.append(frozen)
        room -= taken
        if room <= 0 or len(held) == rows:
            yield from_frozen(held)
            held, room = [], size
    if held:
        yield from_frozen(held)


def from_frozen(values: Sequence[Any], depth: int = 0) -> Column:
    """Build a column of what `freeze` returns, or of keys."""
    if (column := packing.numbers(values)) is not None:
        return column
    kinds = set(map(type, values))
    if len(kinds) <= 1:
        return of_kind(values, kinds.pop() if kinds else NoneType, depth)
    # In a fixed order, so that batches of the same kinds have one type.
    groups = _grouped(values, list(map(type, values)), sorted(kinds, key=repr))
    return assemble([(rows, of_kind(some, type(some[0]), depth)) for rows, some in groups], len(values))


def _grouped(values: Sequence[Any], labels: list[Any], distinct: Iterable[Any]) -> list[tuple[Rows, Any]]:
    """Return the rows and the values that have each label."""
    codes = {label: code for code, label in enumerate(distinct)}
    coded = np.fromiter(map(codes.__getitem__, labels), np.int32, len(labels))
    objects = np.fromiter(values, object, len(values))
    selections = (np.flatnonzero(coded == code) for code in codes.values())
    return [(rows, objects.take(rows).tolist()) for rows in selections]


def _pickles(values: Iterable[object]) -> Column:
    return of_pickles(list(map(dumps, values)))


def of_kind(values: Sequence[Any], kind: type, depth: int = 0) -> Column:
    """Like `from_frozen`, for values that all have exactly this type."""
    if atom := atoms.BY_PYTHON.get(kind):
        if atom.from_python:
            return _completed(atom.from_python(values), values)
        try:
            return pa.array(values, atom.arrow)
        except (OverflowError, UnicodeEncodeError):
            # Integers beyond 64 bits and lone surrogates.
            return _pickles(values)
    if kind is Pickled:
        return of_pickles(values)
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](values, depth + 1) if depth < _MOST_DEPTH else _pickles(values)
    if issubclass(kind, Enum):
        return of_pickles(list(map({member: dumps(member) for member in set(values)}.__getitem__, values)))
    if kind is frozenset:
        return _pickles(values)
    raise NotFrozen


def _completed(pieces: Pieces, values: Sequence[Any]) -> Column:
    """Join the pieces, and pickle the values that are in none of them."""
    if len(pieces) == 1 and len(pieces[0][0]) == len(values):
        return pieces[0][1]
    pieces = sorted(pieces, key=lambda piece: -len(piece[0]))[:_MOST_PIECES]
    left = np.ones(len(values), np.bool_)
    for rows, _ in pieces:
        left[rows] = False
    if len(rows := np.flatnonzero(left)):
        pieces.append((rows, _pickles(map(values.__getitem__, rows.tolist()))))
    return assemble(pieces, len(values))


def _by_shape(values: Sequence[Any], shapes: list[Any], depth: int) -> Column:
    if len(distinct := dict.fromkeys(shapes)) > _MOST_SHAPES:
        return _pickles(values)
    build = _CONTAINERS[type(values[0])]
    groups = _grouped(values, shapes, distinct)
    return assemble([(rows, build(some, depth)) for rows, some in groups], len(values))


def _tuples(values: Sequence[tuple[Any, ...]], depth: int) -> Column:
    if len(set(map(len, values))) > 1:
        return _by_shape(values, list(map(len, values)), depth)
    if not 0 < (width := len(values[0])) <= _MOST_FIELDS:
        return _pickles(values)
    return layouts.tuple_of([from_frozen(list(map(itemgetter(i), values)), depth) for i in range(width)])


def _dicts(values: Sequence[dict[Any, Any]], depth: int) -> Column:
    names = list(values[0])
    # No dict has a key twice, so all have the same keys if these are equal.
    if list(chain.from_iterable(values)) != names * len(values):
        return _by_shape(values, list(map(tuple, values)), depth)
    # A few wide dicts are tables of their own, such as counts by word, and no rows.
    if not layouts.can_name_fields(names) or (len(names) > _MOST_FIELDS and len(values) <= _MOST_SHAPES):
        return _pickles(values)
    cells, width = list(chain.from_iterable(map(dict.values, values))), len(names)
    return layouts.dict_of(names, [from_frozen(cells[i::width], depth) for i in range(width)])


def _lists(values: Sequence[list[Any]], depth: int) -> Column:
    offsets = np.zeros(len(values) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, values), np.int64, len(values)), out=offsets[1:])
    return layouts.list_of(offsets, from_frozen(list(chain.from_iterable(values)), depth))


_CONTAINERS: dict[type, Callable[[Sequence[Any], int], Column]] = {tuple: _tuples, dict: _dicts, list: _lists}
