"""A dict or tuple of built-in reducers, which reduces values field by field."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import blocks, columns, context, keys
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.layouts import can_name_fields
from mloop.core.taking import take
from mloop.languages.python.aggregates.base import Aggregate, Condensed, Preparing, offsets_of, places
from mloop.languages.python.aggregates.distinct import OfKeys
from mloop.languages.python.aggregates.totals import Fields, Running

# Smaller groups gain too little by being packed.
_LEAST_PACKED = 4
# Of so many values or more, a part first condenses a share, since sorting values that all differ is wasted.
_MANY, _TRIED = 4096, 8


def aggregate_for(given: Any) -> Aggregate:
    """Return the stage for a built-in reducer, its class, or a dict or tuple of these."""
    if isinstance(given, dict | tuple):
        return Compound(given)
    if isinstance(given, type) and issubclass(given, Aggregate):
        try:
            return given()
        except TypeError:
            raise Refused(f"mloop.{given.__name__} needs a number, as in Top(10) and Quantile(0.5)") from None
    if not isinstance(given, Aggregate):
        raise Refused(
            f"a dict or tuple of reducers holds built-in ones, such as mloop.Sum, and not {keys.show(given)}"
        )
    return given


def _shrinks(part: Aggregate, groups: Groups) -> bool:
    """Guess whether condensing would halve the values."""
    if not isinstance(part, OfKeys) or len(groups.values) < _MANY:
        return True
    stop = len(groups.values) // _TRIED
    count = int(groups.offsets.searchsorted(stop))
    found = part.condensed(
        Groups(groups.keys[:count], np.append(groups.offsets[:count], stop), groups.values[:stop])
    )
    return found is not None and 2 * len(found.values) <= stop


def _packed(fields: list[Condensed]) -> Column:
    lists = [columns.list_of(offsets_of(field.sizes), field.values) for field in fields]
    return columns.tuple_of([*lists, pa.nulls(len(lists[0]))])


def _chosen(codes: Any, variants: dict[int, tuple[Rows | None, Column]]) -> tuple[Rows, Column]:
    """Join one part's states from the variants of a mixed column, each of which has every record."""
    starts, sizes = np.arange(len(codes)), np.ones(len(codes), np.int64)
    pieces: list[Column] = []
    for code, (offsets, states) in variants.items():
        rows, before = np.flatnonzero(codes == code), sum(map(len, pieces))
        if offsets is None:
            starts[rows], states = before + np.arange(len(rows)), take(states, rows)
        else:
            starts[rows], sizes[rows] = before + offsets[rows], np.diff(offsets)[rows]
        pieces.append(states)
    return offsets_of(sizes), take(columns.concat(pieces), np.repeat(starts, sizes) + places(sizes))


class Compound(Preparing):
    """Its states are tuples of the states of its parts, even where the values are dicts.

    Where some part cannot condense a group to one state, combining packs the group into one record, so that
    its key and its totals travel once. That has a list of states for each part, and then None as a mark.
    """

    def __init__(self, given: dict[Any, Any] | tuple[Any, ...]) -> None:
        if not given:
            raise Refused("a dict or tuple of reducers cannot be empty")
        self._names = list(given) if isinstance(given, dict) else None
        self._parts = list(map(aggregate_for, given.values() if isinstance(given, dict) else given))
        self.empty = self._shaped([part.empty for part in self._parts])

    @property
    def name(self) -> str:
        return f"the {'dict' if self._names else 'tuple'} of reducers"

    def _shaped(self, fields: Any) -> Any:
        return dict(zip(self._names, fields, strict=True)) if self._names else tuple(fields)

    def _joined(self, fields: list[Column]) -> Column:
        if not self._names:
            return columns.tuple_of(fields)
        if can_name_fields(self._names):
            return columns.dict_of(self._names, fields)
        return columns.from_python(map(self._shaped, zip(*map(columns.to_python, fields), strict=True)))

    def _cells(self, value: Any) -> list[Any]:
        if not self._names:
            if isinstance(value, tuple | list) and len(value) == len(self._parts):
                return list(value)
            raise ValueError(f"{keys.show(value)} is not a tuple of {len(self._parts)} fields")
        if not isinstance(value, Mapping):
            raise ValueError(f"{keys.show(value)} is not a dict")
        for name in self._names:
            if name not in value:
                raise ValueError(f"{keys.show(value)} has no field {name!r}; yield None for a missing one")
        return [value[name] for name in self._names]

    def _fields(self, batch: Batch, rows: Rows, values: Column) -> Column:
        """Return as tuples the fields of some rows, whose `values` are not mixed."""
        if not self._names and columns.is_tuple(values) and values.type.num_fields == len(self._parts):
            return values
        if self._names and columns.is_dict(values):
            named = dict(zip(columns.names(values), columns.fields(values), strict=True))
            if all(name in named for name in self._names):
                return columns.tuple_of([named[name] for name in self._names])
        cells: list[list[Any]] = []
        try:
            for value in columns.to_python(values):
                cells.append(self._cells(value))
        except ValueError as error:
            raise self.refusal(error, batch.keys, rows[len(cells)]) from None
        return columns.tuple_of(list(map(columns.from_python, zip(*cells, strict=True))))

    def states(self, batch: Batch) -> Column:
        pieces = [(rows, self._fields(batch, rows, part)) for rows, part in columns.variants(batch.values)]
        fields = columns.fields(pieces[0][1] if len(pieces) == 1 else columns.assemble(pieces, len(batch)))
        pairs = zip(self._parts, fields, strict=True)
        return columns.tuple_of([part.prepared(Batch(batch.keys, field)) for part, field in pairs])

    def is_packed(self, states: Column) -> bool:
        return columns.is_tuple(states) and states.type.num_fields > len(self._parts)

    def _unpacked(self, states: Column) -> list[tuple[Rows | None, Column]]:
        """Return each part's states, with the offsets of each record's unless all have one."""
        if columns.is_mixed(states):
            labels, *children = columns.fields(states)
            codes = labels.to_numpy()
            found = [self._unpacked(child) if columns.is_tuple(child) else None for child in children]
            return [
                _chosen(codes, {code: each[number] for code, each in enumerate(found) if each})
                for number in range(len(self._parts))
            ]
        if self.is_packed(states):
            return list(map(columns.list_parts, columns.fields(states)[:-1]))
        return [(None, field) for field in columns.fields(states)]

    def _by_field(self, groups: Groups) -> list[Groups]:
        return [
            Groups(groups.keys, groups.offsets if offsets is None else offsets[groups.offsets], field)
            for offsets, field in self._unpacked(groups.values)
        ]

    def condense(self, groups: Groups) -> Condensed | None:
        may_pack, found = len(groups.values) >= _LEAST_PACKED * len(groups), []
        for part, field in zip(self._parts, self._by_field(groups), strict=True):
            one = part.condensed(field) if _shrinks(part, field) else None
            found.append(one or Condensed(field.values, field.sizes))
            if not may_pack and len(found[-1].values) > len(groups):
                return None
        if all(len(one.values) == len(groups) for one in found):
            return Condensed.one_each(columns.tuple_of([one.values for one in found]))
        return Condensed.one_each(_packed(found))

    def running(self) -> Running | None:
        found = [one for part in self._parts if (one := part.running())]
        return Fields(found) if len(found) == len(self._parts) else None

    def of_groups(self, groups: Groups) -> Column:
        return self._joined(
            [p.results(field) for p, field in zip(self._parts, self._by_field(groups), strict=True)]
        )

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        """Each part reads its own blocks from a file in turn, so that it holds no other part's states."""
        scratch = context.task().scratch
        source = f"a spill file in {scratch}"
        spans: list[list[tuple[int, int]]] = [[] for _ in self._parts]
        with tempfile.TemporaryFile(dir=scratch) as file:
            for piece in pieces:
                for own, (_, states) in zip(spans, self._unpacked(piece), strict=True):
                    block = blocks.encode(Batch(pa.nulls(len(states)), states))
                    own.append((file.tell(), blocks.write(file, block)))

            def read(own: list[tuple[int, int]]) -> Iterator[Column]:
                for start, size in own:
                    file.seek(start)
                    yield blocks.decode(next(blocks.read(file, size, source)), source).values

            pairs = zip(self._parts, spans, strict=True)
            return self._joined([part.result(key, read(own)) for part, own in pairs])
