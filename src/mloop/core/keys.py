"""What may be a key, and how keys compare.

Keys are equal when Python says so. Unlike types order as None, numbers, str, bytes, tuples.
"""

import reprlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base import limits
from mloop.core import atoms, columns
from mloop.core.columns import Column, Rows

_RANKS = {atom.python: atom.rank for atom in atoms.TABLE}
_RANKS[tuple] = max(_RANKS.values()) + 1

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
    if isinstance(key, np.bool_ | np.integer | np.floating) and not isinstance(key, np.timedelta64):
        key = key.item()
    if isinstance(key, tuple):
        if depth >= limits.KEY_DEPTH:
            raise BadKey(f"a tuple nested more than {limits.KEY_DEPTH} deep")
        return tuple(normalize(field, depth + 1) for field in key)
    if isinstance(key, float) and key != key:
        raise BadKey("the float NaN, which equals nothing")
    for kind in type(key).__mro__:
        if atom := atoms.BY_PYTHON.get(kind):
            return atom.exact(key)
    names = ", ".join(atom.python.__name__.removesuffix("Type") for atom in atoms.TABLE)
    raise BadKey(f"the {type(key).__name__} {show(key)}, and keys are {names} or tuples of these")


def _is_valid(column: Column) -> bool:
    """Say whether a column holds only keys. Pickled objects would have to be looked at one by one."""
    if column.type == columns.FLOAT:
        return not np.isnan(column.to_numpy()).any()
    if columns.is_tuple(column):
        return all(map(_is_valid, columns.fields(column)))
    if columns.is_mixed(column):
        return all(_is_valid(part) for _, part in columns.variants(column))
    return column.type != columns.PICKLED and bool(atoms.of(column))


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
        if _is_valid(column):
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


def comparable(key: Any) -> tuple[int, Any]:
    """Return an object that Python compares with its like as MLoop compares keys."""
    kind = type(key)
    return _RANKS[kind], tuple(map(comparable, key)) if kind is tuple else key


def rank_of(column: Column) -> int | None:
    """Return the place of a typed column's keys among unlike types; None for pickled ones, which vary."""
    return None if column.type == columns.PICKLED else _RANKS[type(columns.item(column, 0))]


def ranks(column: Column) -> Rows:
    """Number the distinct keys in order, in Python. For the columns that have no quicker way."""
    keys = columns.to_python(column)
    classes: list[list[Any]] = [[] for _ in range(_RANKS[tuple] + 1)]
    for key in dict.fromkeys(keys):
        classes[_RANKS[type(key)]].append(key)
    ordered = []
    for distinct in classes:
        try:
            ordered += sorted(distinct)
        except TypeError:
            ordered += sorted(distinct, key=comparable)
    rank = dict(zip(ordered, range(len(ordered)), strict=True))
    return np.fromiter(map(rank.__getitem__, keys), np.int64, len(keys))
