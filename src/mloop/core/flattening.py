"""Tuples and mixed keys as strings of bytes, which are equal just when the keys are.

An atom becomes a size and that many bytes. In a mixed column, a byte for its type comes first.
"""

from collections.abc import Callable

import numpy as np

from mloop.core import atoms, columns, decimals
from mloop.core.columns import Column, Rows
from mloop.core.gathering import copy_within
from mloop.native.machine import Block, Context, load
from mloop.native.primitives import i64, leading_zeros, u8
from mloop.native.routines import native

# No key of one of these types equals one of another.
_UNLIKE = [columns.NONE, columns.INT, columns.STR, columns.BYTES]
_MOST_ADDED = 10
_LEAF = 32


def kind_of(keys: Column) -> object:
    """Return what is the same for all columns whose flat keys may be compared, or None if they have none."""
    if columns.is_tuple(keys):
        kinds = tuple(map(kind_of, columns.fields(keys)))
        return None if None in kinds else kinds
    if columns.is_mixed(keys):
        return "mixed" if all(part.type in _UNLIKE for part in columns.fields(keys)[1:]) else None
    # A decimal's stand-in depends on the rest of its column.
    is_plain = columns.is_atom(keys) and atoms.of(keys).ordered is not decimals.in_order
    return keys.type if is_plain else None


@native
def _flatten(fields: int, end: int, count: int, offsets: int, target: int) -> None:
    """A field is the address of its labels, or 0, and that of a leaf for each label.

    A leaf is the address of its numbers or offsets, those between which its strings lie, and its type.
    """
    at = target
    for row in range(count):
        for field in range(fields, end, 16):
            leaf = i64[field + 8]
            if i64[field]:
                leaf += _LEAF * u8[i64[field] + row]
                u8[at] = i64[leaf + 24]
                at += 1
            word = i64[i64[leaf] + 8 * row]
            if i64[leaf + 8] == 0:
                word = word << 1 ^ word >> 63
                u8[at] = size = 71 - leading_zeros(word) >> 3
                i64[at + 1] = word
            else:
                text, size = i64[leaf + 8] + word, i64[i64[leaf] + 8 * row + 8] - word
                u8[at] = min(size, 255)
                if size >= 255:
                    i64[at + 1] = size
                    at += 8
                copy_within(at + 1, text, size, i64[leaf + 16])
            at += 1 + size
        i64[offsets + 8 * row + 8] = at - target


def _fields(keys: Column) -> list[Column]:
    if columns.is_tuple(keys):
        return [inner for field in columns.fields(keys) for inner in _fields(field)]
    return [keys]


def flatten(keys: Column, room_for: Callable[[int], Block]) -> Rows:
    """Write the keys, which must have a kind, into `room_for(size)`, and return their offsets."""
    kept: list[np.ndarray] = []
    size = 0

    def address(array: np.ndarray) -> int:
        kept.append(np.ascontiguousarray(array))
        return int(kept[-1].ctypes.data)

    def leaf(column: Column) -> list[int]:
        nonlocal size
        kind = _UNLIKE.index(column.type) if column.type in _UNLIKE else 0
        if isinstance(proxy := atoms.of(column).ordered(column), np.ndarray):
            return [address(proxy), 0, 0, kind]
        offsets, data = columns.string_buffers(proxy)
        size += len(data)
        start = address(data if len(data) else offsets)
        return [address(offsets), start, start + len(data), kind]

    def field(column: Column) -> tuple[int, int]:
        labels, *leaves = columns.fields(column) if columns.is_mixed(column) else (None, column)
        described = address(np.array(list(map(leaf, leaves)), np.int64))
        return 0 if labels is None else address(labels.to_numpy()), described

    fields = np.array(list(map(field, _fields(keys))), np.int64)
    offsets, target = (
        np.zeros(len(keys) + 1, np.int64),
        room_for(size + _MOST_ADDED * len(fields) * len(keys)),
    )
    start = address(fields)
    given = start, start + fields.nbytes, len(keys), address(offsets), target.address
    load(_flatten).call(Context(0), _flatten, *given)
    return offsets
