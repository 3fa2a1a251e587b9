"""What may be a key, and how keys compare.

Keys are equal when Python says so. Unlike types order as the table of atoms ranks them, and then come
enums, tuples and frozensets.
"""

import reprlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum, Flag
from itertools import chain, repeat
from operator import is_
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base import limits
from mloop.core import atoms, columns, times
from mloop.core.columns import Column, Rows

_RANKS = {atom.python: atom.rank for atom in atoms.TABLE}
_RANKS |= {kind: len(_RANKS) + place for place, kind in enumerate((Enum, tuple, frozenset))}
# The types that Python itself orders as keys are ordered.
_ORDERED = frozenset(atom.python for atom in atoms.TABLE if not atom.comparable)
# Hashing a whole Decimal writes it out as an integer.
_MOST_DIGITS = 100_000

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 120


def show(value: object) -> str:
    """Return a `repr` that is short enough for a message."""
    return _SHORT.repr(value)


class BadKey(Exception):
    """The message describes the key, and `row` says where it was."""

    row = 0


def normalize(key: Any, depth: int = 0) -> Any:
    """Return a key made of the exact built-in types, or raise `BadKey`."""
    if type(key) is str or type(key) is int:
        return key
    if isinstance(key, np.bool_ | np.integer | np.floating) and not isinstance(key, np.timedelta64):
        key = key.item()
    elif isinstance(key, np.datetime64 | np.timedelta64):
        key = _python_time(key)
    if isinstance(key, tuple | frozenset):
        container = tuple if isinstance(key, tuple) else frozenset
        if depth >= limits.KEY_DEPTH:
            raise BadKey(f"a {container.__name__} nested more than {limits.KEY_DEPTH} deep")
        return container([normalize(field, depth + 1) for field in key])
    for kind in type(key).__mro__:
        if atom := atoms.BY_PYTHON.get(kind):
            return _exact(key, atom)
    if isinstance(key, Enum):
        return key
    names = ", ".join(atom.python.__name__.removesuffix("Type") for atom in atoms.TABLE)
    raise BadKey(
        f"the {type(key).__name__} {show(key)}, and keys are {names}, Enum, or tuples or frozensets of these"
    )


def _python_time(key: Any) -> Any:
    # `item` gives a bare integer for nanoseconds, and None for NaT.
    is_fine = np.datetime_data(key.dtype)[0] in ("ns", "ps", "fs", "as")
    coarse = key.astype(f"{key.dtype.kind}8[us]") if is_fine else key
    if coarse != key or isinstance(found := coarse.item(), int):
        raise BadKey(f"the {type(key).__name__} {key}, which Python's dates and times cannot hold")
    return found


def _exact(key: Any, atom: atoms.Atom) -> Any:
    if key.is_nan() if atom.python is Decimal else key != key:
        name = "NaN" if atom.python is float else key
        raise BadKey(f"the {atom.python.__name__} {name}, which equals nothing")
    if atom.python is Decimal and key and key.adjusted() > _MOST_DIGITS:
        raise BadKey(f"the Decimal {key}, which has more than {_MOST_DIGITS:,} digits")
    try:
        return key if type(key) is atom.python else atom.exact(key)
    except ValueError as error:
        raise BadKey(f"the {type(key).__name__} {key}, which {error}") from None


def _is_normal(key: Any, depth: int) -> bool:
    if type(key) is tuple or type(key) is frozenset:
        return depth < limits.KEY_DEPTH and all(_is_normal(field, depth + 1) for field in key)
    return normalize(key) is key


def _is_valid(column: Column, loads: bool = False, depth: int = 0) -> bool:
    """Say whether a column holds only keys. Pickled ones count only with `loads`, which may raise."""
    if column.type == columns.PICKLED:
        # Enums and frozensets are pickled, and most often repeat.
        return loads and all(_is_normal(key, depth) for key in distinct_pickles(column)[0])
    if column.type == columns.FLOAT:
        return not np.isnan(column.to_numpy()).any()
    if columns.is_tuple(column):
        return all(_is_valid(field, loads, depth + 1) for field in columns.fields(column))
    if columns.is_mixed(column):
        # Rows that belong to another variant seldom matter, and leaving them out takes long.
        parts = columns.fields(column)[1:]
        return all(map(_is_valid, parts)) or all(
            _is_valid(part, loads, depth) for _, part in columns.variants(column)
        )
    # A time in a repeated hour does not compare as its instant does, so `from_frozen` must set it apart.
    return columns.is_atom(column) and bool(atoms.of(column)) and not times.has_clock_changes(column.type)


def from_python(keys: Sequence[Any]) -> Column:
    """Build a column of keys, or raise `BadKey`."""
    # A total has one key throughout.
    if len(keys) > 1 and keys[0] is keys[-1] and all(map(is_, keys, repeat(keys[0]))):
        return columns.repeat(from_python(keys[:1]), len(keys))
    if keys and type(keys[0]) is type(keys[-1]) is str:
        # Arrow's own inference proves that all are str, which saves a pass over the commonest keys.
        with suppress(pa.ArrowException, UnicodeEncodeError, OverflowError):
            column = pa.array(keys)
            if isinstance(column, pa.StringArray) and not column.null_count:
                return column.cast(columns.STR)
    with suppress(Exception):  # Whatever is wrong, the pass below names it.
        column = columns.from_frozen(keys)
        if _is_valid(column, loads=True):
            return column
    plain = []
    try:
        for key in keys:
            plain.append(normalize(key))
    except BadKey as error:
        error.row = len(plain)
        raise
    return columns.from_frozen(plain)


def from_column(column: Column) -> Column:
    """Return a column of values as a column of keys, or raise `BadKey`."""
    return column if _is_valid(column) else from_python(columns.to_python(column))


def are_same(first: Column, second: Column) -> bool:
    """Say whether two columns have the same keys in the same types. May miss that, but never invents it."""
    if first.equals(second):
        return True
    if columns.is_tuple(first) and columns.is_tuple(second):
        fields = columns.fields(first), columns.fields(second)
        return len(fields[0]) == len(fields[1]) and all(map(are_same, *fields))
    if not columns.is_mixed(first) and not columns.is_mixed(second):
        return False
    one, other = (
        sorted(columns.variants(each), key=lambda piece: piece[0][:1].tolist()) for each in (first, second)
    )
    return len(one) == len(other) and all(
        np.array_equal(a[0], b[0]) and are_same(a[1], b[1]) for a, b in zip(one, other, strict=True)
    )


def _comparable_member(member: Enum) -> tuple[str, str, int]:
    kind = type(member)
    place = member.value if isinstance(member, Flag) else list(kind.__members__).index(member._name_)
    return kind.__qualname__, kind.__module__, place


def comparable(key: Any) -> tuple[int, Any]:
    """Return an object that Python compares with its like as MLoop compares keys."""
    kind = type(key)
    if kind in _ORDERED:
        return _RANKS[kind], key
    if kind is tuple:
        return _RANKS[kind], tuple(map(comparable, key))
    if kind is frozenset:
        return _RANKS[kind], tuple(sorted(map(comparable, key)))
    if (atom := atoms.BY_PYTHON.get(kind)) and atom.comparable:
        return atom.rank, atom.comparable(key)
    return _RANKS[Enum], _comparable_member(key)


def rank_of(column: Column) -> tuple[int, bool] | None:
    """Return the place of a typed column's keys among unlike types; None for pickled ones, which vary."""
    if column.type == columns.PICKLED:
        return None
    rank = _RANKS[tuple] if columns.is_tuple(column) else atoms.of(column).rank
    return rank, getattr(column.type, "tz", None) is not None


def distinct_pickles(column: Column) -> tuple[list[Any], Rows]:
    """Return a pickled column's keys, loading each pickle once, and for each row the number of its key."""
    encoded = columns.fields(column)[0].dictionary_encode()
    distinct = columns.pickled_of(encoded.dictionary)
    return columns.to_python(distinct), encoded.indices.to_numpy().astype(np.int64)


def _ranks(keys: list[Any]) -> Rows:
    distinct: list[Any] = list(dict.fromkeys(keys))
    kinds = set(map(type, distinct))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(distinct)))
    rank = None
    if kinds <= _ORDERED:
        with suppress(TypeError):  # Unlike types.
            rank = dict(zip(sorted(distinct), range(len(distinct)), strict=True))
    if rank is None:
        compared = list(map(comparable, distinct))
        places = {one: place for place, one in enumerate(sorted(compared))}
        rank = dict(zip(distinct, map(places.__getitem__, compared), strict=True))
    return np.fromiter(map(rank.__getitem__, keys), np.int64, len(keys))


def ranks(column: Column) -> Rows:
    """Number the keys in order, in Python. For the columns that have no quicker way."""
    if column.type != columns.PICKLED:
        return _ranks(columns.to_python(column))
    distinct, codes = distinct_pickles(column)
    return _ranks(distinct)[codes]
