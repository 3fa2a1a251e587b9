"""Turning shuffled lines into the keys and values that a job's reducer or combiner is called with.

As in mrjob, lines sort by their bytes, and neighbours form a group if their decoded keys are equal.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from mloop.base.errors import TaskError
from mloop.compat.mrjob import json_columns, plain
from mloop.compat.mrjob.base import ReadLine
from mloop.compat.mrjob.encoders import shuffled_lines
from mloop.core import columns
from mloop.core.batch import Groups
from mloop.core.columns import ATOMS, Column, Rows
from mloop.languages.commands.keyfields import plain_keys
from mloop.languages.python.functions import USER_ERRORS, explain


class Calls(NamedTuple):
    """The arguments of consecutive calls, and the shuffled key that each stands for."""

    keys: list[Any]
    values: Iterable[Iterator[Any]]
    origins: Column


class _Piece(NamedTuple):
    """Decoded groups, of which the first and the last may go on in the neighbouring pieces."""

    keys: list[Any]
    offsets: Rows
    values: list[Any]
    """Just one if all are the same immutable value."""
    origins: Column

    def calls(self, start: int, stop: int) -> Calls:
        offsets = self.offsets[start : stop + 1]
        values: Iterable[Iterator[Any]]
        if len(self.values) == 1:
            values = map(repeat, repeat(self.values[0]), np.diff(offsets).tolist())
        else:
            bounds = offsets.tolist()
            values = map(iter, map(self.values.__getitem__, map(slice, bounds, bounds[1:])))
        return Calls(self.keys[start:stop], values, self.origins[start:stop])

    def merged(self) -> "_Piece":
        """Join neighbours whose keys are equal."""
        firsts = [next(rows) for _, rows in groupby(range(len(self.keys)), self.keys.__getitem__)]
        keys = [self.keys[row] for row in firsts]
        return _Piece(keys, self.offsets[[*firsts, -1]], self.values, self.origins.take(firsts))


def by_lines(stream: Iterable[Groups], read: ReadLine) -> Iterator[_Piece]:
    for groups in stream:
        records = groups.records()
        keys, values = [], []
        for line in bytes(shuffled_lines(records)).split(b"\n")[:-1]:
            try:
                key, value = read(line.rstrip(b"\r"))
            except USER_ERRORS as error:
                raise TaskError(explain(error), place=f"the line {line[:200]!r}") from error
            keys.append(key)
            values.append(value)
        yield _Piece(keys, np.arange(len(keys) + 1), values, records.keys).merged()


def by_json_columns(stream: Iterable[Groups]) -> Iterator[_Piece]:
    """What `by_lines` gives with JSONProtocol, but each key is decoded once and each column in one call."""
    keys: list[Any] = []
    for groups in stream:
        if not groups.continued:
            keys = json_columns.decode(plain_keys(groups.keys))
        values = plain.all_read(groups.values[:1])
        if type(values[0]) not in ATOMS or not columns.is_constant(groups.values):
            values = plain.all_read(groups.values)
        piece = _Piece(keys, groups.offsets, values, groups.keys)
        # Such as 1 and 1.0.
        yield piece.merged() if any(map(eq, keys, keys[1:])) else piece


def _apart(pieces: Iterable[_Piece]) -> Iterator[tuple[Any, Calls]]:
    """Yield each group at a piece's edge under its key, and those between under a unique mark."""
    for piece in pieces:
        last = len(piece.keys) - 1
        yield piece.keys[0], piece.calls(0, 1)
        if last > 1:
            yield object(), piece.calls(1, last)
        if last:
            yield piece.keys[last], piece.calls(last, last + 1)


def whole_groups(pieces: Iterable[_Piece]) -> Iterator[Calls]:
    """Yield calls for whole groups. A group's values can be read only until the next `Calls` is taken."""
    for _, run in groupby(_apart(pieces), lambda entry: entry[0]):
        _, first = next(run)
        if len(first.keys) == 1:
            rest = (values for _, calls in run for values in calls.values)
            first = first._replace(values=[chain.from_iterable(chain(first.values, rest))])
        yield first
