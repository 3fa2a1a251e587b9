"""The hash that picks a key's partition.

It depends on the key's value alone, so equal keys of different types agree. Changing it moves records
between part files.
"""

import sys
from typing import Any

import numpy as np
import xxhash

from mloop.core import atoms, columns
from mloop.core.columns import Column
from mloop.core.strings import Strings, Words

ODD = np.uint64(0x9E3779B97F4A7C15)
_SHORT_STRING = 48
_INT64 = range(-(2**63), 2**63)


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
        return _hash_objects(columns.to_python(column))
    if columns.is_tuple(column):
        return _hash_fields(len(column), [hash_keys(field) for field in columns.fields(column)])
    if columns.is_mixed(column):
        hashes = np.empty(len(column), np.uint64)
        for rows, part in columns.variants(column):
            hashes[rows] = hash_keys(part)
        return hashes
    proxy = atoms.of(column).hashed(column)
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


def _stand_in(atom: Any) -> Any:
    """Return an atom that Arrow can hold, and that hashes as every key equal to `atom` does."""
    if type(atom) is str:
        return atom.encode(errors="surrogatepass")
    if type(atom) is int and atom not in _INT64:
        is_float = abs(atom) <= sys.float_info.max and float(atom) == atom
        return float(atom) if is_float else hex(atom).encode()
    return atom


def _hash_objects(keys: list[Any]) -> Words:
    hashes = np.empty(len(keys), np.uint64)
    lengths = np.array([len(key) if type(key) is tuple else -1 for key in keys])
    for length in set(lengths.tolist()):
        rows = np.flatnonzero(lengths == length)
        chosen = [keys[row] for row in rows.tolist()]
        if length < 0:
            hashes[rows] = hash_keys(columns.from_frozen(list(map(_stand_in, chosen))))
        else:
            fields = [_hash_objects(list(field)) for field in zip(*chosen, strict=True)]
            hashes[rows] = _hash_fields(len(rows), fields)
    return hashes
