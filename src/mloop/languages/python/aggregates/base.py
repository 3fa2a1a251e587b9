"""What the built-in reducers share: passing over None, combining, and groups that come in pieces."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.base.errors import TaskError
from mloop.core import columns, grouping, keys
from mloop.core.batch import BATCH_BYTES, BATCH_ROWS, Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.stages import Reducer
from mloop.languages.python.aggregates.totals import Running
from mloop.languages.python.functions import USER_ERRORS, explain
from mloop.languages.python.records import value_iterators

Mask = NDArray[np.bool_]


class Condensed(NamedTuple):
    """Fewer values that stand in for those of some groups in any later step."""

    values: Column
    sizes: Rows
    """How many belong to each group."""

    @staticmethod
    def one_each(values: Column | None) -> "Condensed | None":
        return None if values is None else Condensed(values, np.ones(len(values), np.int64))


def places(sizes: Rows) -> Rows:
    """Return each value's place in its group."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def offsets_of(sizes: Rows) -> Rows:
    return np.append(0, np.cumsum(sizes))


def one_group(key: Column, values: Column) -> Groups:
    return Groups(key, np.array([0, len(values)]), values)


def without_nones(column: Column) -> tuple[Column, Mask | None]:
    """Return the other values, and which rows they are if not all."""
    if column.type != columns.NONE and not columns.is_mixed(column) and not columns.is_arrow(column):
        return column, None
    column = columns.unwrapped(column)
    pieces = [(rows, part) for rows, part in columns.variants(column) if part.type != columns.NONE]
    present = np.zeros(len(column), np.bool_)
    for rows, _ in pieces:
        present[rows] = True
    if len(pieces) < 2:
        others = pieces[0][1] if pieces else pa.nulls(0)
    else:
        others = column.take(np.flatnonzero(present))
    return others, None if len(others) == len(column) else present


def _filled(groups: Groups) -> tuple[Groups, Mask]:
    """Return the groups without None, leaving out those that have nothing else, and say which are left."""
    values, present = without_nones(groups.values)
    if present is None:
        return Groups(groups.keys, groups.offsets, values), np.ones(len(groups), np.bool_)
    sizes = np.add.reduceat(present, groups.offsets[:-1], dtype=np.int64)
    return Groups(groups.keys.take(np.flatnonzero(sizes)), offsets_of(sizes[sizes > 0]), values), sizes > 0


class Aggregate(Reducer):
    """Yields one value for each key. The hooks that subclasses fill in never meet None."""

    empty: Any = None
    """The result for a key that has only None."""

    def states(self, batch: Batch) -> Column:
        """Return the map output's values in the form that the other hooks read."""
        return batch.values

    def condense(self, groups: Groups) -> Condensed | None:
        """Return what can stand in for the values exactly, if there is such."""
        return None

    def running(self) -> Running | None:
        """Return what does as `condense` for values that are not yet grouped."""
        return None

    def is_packed(self, states: Column) -> bool:
        """Say whether each of these states holds a list of others."""
        return False

    def of_groups(self, groups: Groups) -> Column | None:
        """Return all the groups' results at once, if that can be done."""
        return None

    def of_values(self, values: Iterator[Any]) -> Any:
        """Return a group's result, in Python."""
        raise NotImplementedError

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        """Return the result of one group that may be larger than memory."""

        def shorter(piece: Column) -> list[Any]:
            condensed = self.condense(one_group(key, piece))
            return columns.to_python(condensed.values if condensed else piece)

        return self._in_python(key, [chain.from_iterable(map(shorter, pieces))])

    @property
    def name(self) -> str:
        return f"mloop.{type(self).__name__}"

    def refusal(self, why: object, found: Column, row: int) -> TaskError:
        place = f"key {keys.show(columns.item(found, row))}"
        return TaskError(f"{self.name} cannot take these values: {why}", place=place)

    def prepared(self, batch: Batch) -> Column:
        values, present = without_nones(batch.values)
        if present is None:
            return self.states(Batch(batch.keys, values)) if len(values) else values
        if len(values):
            values = self.states(Batch(batch.keys.take(np.flatnonzero(present)), values))
        return columns.optional(values, present)

    def condensed(self, groups: Groups) -> Condensed | None:
        """Like `condense`, for groups with None. One with nothing else keeps one, for the reducer."""
        filled, left = _filled(groups)
        sizes = np.ones(len(groups), np.int64)
        if not len(filled):
            return Condensed(pa.nulls(len(groups)), sizes)
        if not (found := self.condense(filled)):
            return None
        sizes[left] = found.sizes
        return Condensed(columns.optional(found.values, np.repeat(left, sizes)), sizes)

    def results(self, groups: Groups) -> Column:
        filled, left = _filled(groups)
        if not len(filled):
            return self._empty(len(groups))
        found = self.of_groups(filled)
        if found is None:
            found = self._in_python(filled.keys, value_iterators(filled))
        if len(filled) == len(groups):
            return found
        empty = np.flatnonzero(~left)
        return columns.assemble([(np.flatnonzero(left), found), (empty, self._empty(len(empty)))], len(left))

    def result(self, key: Column, pieces: Iterator[Column]) -> Column:
        """Return the result of a group in pieces, as a column of one row."""
        filled = (values for values, _ in map(without_nones, pieces) if len(values))
        held, rows, size = [], 0, 0
        # Most such groups only straddle two batches.
        for piece in filled:
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
            if rows > 2 * BATCH_ROWS or size > 2 * BATCH_BYTES:
                return self.of_pieces(key, chain(held, filled))
        return self.results(one_group(key, columns.concat(held))) if held else self._empty(1)

    def _empty(self, length: int) -> Column:
        return columns.repeat(columns.from_python([self.empty]), length)

    def _in_python(self, found: Column, values: Iterable[Iterator[Any]]) -> Column:
        results: list[Any] = []
        try:
            for group in values:
                results.append(self.of_values(group))
        except USER_ERRORS as error:
            raise self.refusal(explain(error), found, len(results)) from error
        return columns.from_python(results)

    def combiner(self) -> Reducer | None:
        return _Combiner(self)

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            if some.unfinished:
                results = self.result(some.keys, grouping.pieces_of(some, groups))
            else:
                results = self.results(some)
            yield Batch(some.keys, results, some.keys)


class Preparing(Aggregate):
    """An aggregate whose `states` are not the values themselves, so that no other combiner can serve it."""

    def prepare(self, batch: Batch) -> Batch:
        return Batch(batch.keys, self.prepared(batch))


class _Combiner(Reducer):
    """It passes on the values that it cannot combine exactly."""

    def __init__(self, aggregate: Aggregate) -> None:
        self._aggregate = aggregate

    def totals(self) -> Running | None:
        return self._aggregate.running()

    def is_final(self, combined: Batch) -> bool:
        return self._aggregate.is_packed(combined.values)

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            if found := self._aggregate.condensed(some):
                records = Groups(some.keys, offsets_of(found.sizes), found.values).records()
            else:
                records = some.records()
            yield Batch(records.keys, records.values)
