"""The hash that picks a key's partition.

It depends on the key's value alone, so equal keys of different types agree. Changing it moves records
between part files.
"""

from enum import Enum
from typing import Any

import numpy as np
import xxhash

from mloop.core import atoms, columns, keys
from mloop.core.columns import Column
from mloop.core.strings import Strings, Words

ODD = np.uint64(0x9E3779B97F4A7C15)
_SHORT_STRING = 48
_ATOM, _SET = -1, -2


def _mix(state: Words, words: Words) -> Words:
    state ^= words
    state *= ODD
    state ^= state >> np.uint64(29)
    state *= ODD
    state ^= state >> np.uint64(32)
    return state


def _seeds(length: int, seed: int) -> Words:
    return np.full(length, seed, np.uint64)


def hash_keys(column: Column) -> Words:
    kind = column.type
    if kind == columns.NONE:
        return _seeds(len(column), 0)
    if kind == columns.PICKLED:
        distinct, codes = keys.distinct_pickles(column)
        return _hash_objects(distinct)[codes]
    if columns.is_tuple(column):
        return _hash_fields(len(column), [hash_keys(field) for field in columns.fields(column)])
    if columns.is_mixed(column):
        hashes = np.empty(len(column), np.uint64)
        for rows, part in columns.variants(column):
            hashes[rows] = hash_keys(part)
        return hashes
    proxy = atoms.of(column).hashed(column)
    if proxy is None:
        return _hash_objects(columns.to_python(column))
    if isinstance(proxy, np.ndarray):
        return _mix(_seeds(len(column), 1), proxy.view(np.uint64))
    return _hash_strings(proxy)


def _hash_fields(length: int, fields: list[Words]) -> Words:
    state = _seeds(length, 2 + len(fields))
    for field in fields:
        _mix(state, field)
    return state


def _hash_strings(column: Column) -> Words:
    strings = Strings(column)
    starts, lengths = strings.starts, strings.lengths
    state = _mix(lengths.view(np.uint64) * ODD, strings.words(starts, lengths))
    rows = np.flatnonzero((lengths > 8) & (lengths <= _SHORT_STRING))
    depth = 8
    while len(rows):
        left = lengths[rows] - depth
        state[rows] = _mix(state[rows], strings.words(starts[rows] + depth, left))
        rows = rows[left > 8]
        depth += 8
    rows = np.flatnonzero(lengths > _SHORT_STRING)
    if len(rows):
        long = columns.to_python(column.take(rows).view(columns.BYTES))
        state[rows] = np.fromiter(map(xxhash.xxh3_64_intdigest, long), np.uint64, len(rows))
    return state


def _stand_in(key: Any) -> Any:
    """Return an atom that Arrow can hold, and that hashes as every key equal to this one does."""
    if isinstance(key, Enum):
        return keys.comparable(key)[1][-1] % 2**63
    return atoms.BY_PYTHON[type(key)].stand_in(key)


def _hash_sets(sets: list[frozenset[Any]]) -> Words:
    """Add up the members' hashes, so that their order does not count."""
    sums = _seeds(len(sets), 1)
    if members := [member for one in sets for member in one]:
        np.add.at(sums, np.repeat(np.arange(len(sets)), list(map(len, sets))), _hash_objects(members))
    return _mix(_seeds(len(sets), 0), sums)


def _hash_objects(objects: list[Any]) -> Words:
    hashes = np.empty(len(objects), np.uint64)
    lengths = np.array(
        [len(key) if type(key) is tuple else _SET if type(key) is frozenset else _ATOM for key in objects]
    )
    for length in set(lengths.tolist()):
        rows = np.flatnonzero(lengths == length)
        chosen = [objects[row] for row in rows.tolist()]
        if length == _ATOM:
            hashes[rows] = hash_keys(columns.from_frozen(list(map(_stand_in, chosen))))
        elif length == _SET:
            hashes[rows] = _hash_sets(chosen)
        else:
            fields = [_hash_objects(list(field)) for field in zip(*chosen, strict=True)]
            hashes[rows] = _hash_fields(len(rows), fields)
    return hashes
