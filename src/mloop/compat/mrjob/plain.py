"""Values that cross the shuffle as they are, since JSONProtocol would only turn their tuples into lists.

Printing and parsing numbers is most of what the protocol costs. Any other value travels as bytes: a tab and
its JSON. `operations` has the same two directions for compiled code.
"""

from types import NoneType
from typing import Any

import numpy as np

from mloop.compat.mrjob import json_columns
from mloop.core import columns
from mloop.core.columns import Column
from mloop.core.layouts import can_name_fields

MOST_DEPTH, MOST_FIELDS = 3, 24

RECORDS: set[tuple[str, ...]] = set()
"""The keys of the dicts that compiled code sends as they are."""

_ALWAYS = frozenset([NoneType, bool, int])


class _NotPlain(Exception):
    pass


def _copy(value: Any, depth: int) -> Any:
    kind = type(value)
    # JSON makes every NaN the same object, and joins surrogates.
    if kind in _ALWAYS or (kind is float and value == value):
        return value
    if kind is str and (value.isascii() or value.encode(errors="replace").decode() == value):
        return value
    if depth < MOST_DEPTH and (kind is list or (kind is tuple and 0 < len(value) <= MOST_FIELDS)):
        return kind([item if type(item) is int else _copy(item, depth + 1) for item in value])
    # Dicts whose keys vary would be pickled, and compiled code reads JSON but no pickles.
    if depth < MOST_DEPTH and kind is dict and tuple(value) in RECORDS and set(map(type, value)) == {str}:
        return {name: _copy(item, depth + 1) for name, item in value.items()}
    raise _NotPlain


def expect(value: Any, method: object) -> None:
    """Send dicts like this one as compiled code will, if a method's code spells out their keys.

    Or the first records, which the interpreter makes, would leave the combiner a column of mixed types.
    """
    if type(value) is dict and (code := getattr(method, "__code__", None)):
        written = {name for each in code.co_consts for name in (each if type(each) is tuple else [each])}
        if all(type(name) is str and name in written for name in value) and can_name_fields(tuple(value)):
            RECORDS.add(tuple(value))


def as_sent(value: Any) -> Any:
    """Return a snapshot of a value that was yielded."""
    try:
        return _copy(value, 0)
    except _NotPlain:
        return b"\t" + json_columns.dumped(value)


def as_read(value: Any) -> Any:
    """Return what JSONProtocol would have made of a value that was sent."""
    kind = type(value)
    if kind is tuple or kind is list:
        return list(map(as_read, value))
    if kind is dict:
        return {name: as_read(item) for name, item in value.items()}
    return json_columns.loaded(value) if kind is bytes else value


def all_read(column: Column) -> list[Any]:
    if column.type == columns.BYTES:
        return json_columns.decode(column)
    if columns.is_tuple(column):
        return list(map(list, zip(*map(all_read, columns.fields(column)), strict=True)))
    if columns.is_mixed(column):
        found = np.empty(len(column), object)
        for rows, some in columns.variants(column):
            found[rows] = np.fromiter(all_read(some), object, len(rows))
        return list(found.tolist())
    values = columns.to_python(column)
    is_flat = columns.is_atom(columns.list_parts(column)[1] if columns.is_list(column) else column)
    return values if is_flat else list(map(as_read, values))
