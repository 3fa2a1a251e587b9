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
from mloop.languages.python.aggregates.base import Aggregate, Condensed, Preparing
from mloop.languages.python.aggregates.totals import Fields, Running

# Combining pads the fields that shrink, which is worth its cost only if the longest shrinks too.
_WORTHWHILE = 0.9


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


def _by_field(groups: Groups) -> list[Groups]:
    return [Groups(groups.keys, groups.offsets, field) for field in columns.fields(groups.values)]


class Compound(Preparing):
    """Its states are tuples of the states of its parts, even where the values are dicts."""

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

    def condense(self, groups: Groups) -> Condensed | None:
        found = []
        for part, field in zip(self._parts, _by_field(groups), strict=True):
            one = part.condensed(field)
            if not one or len(one.values) > _WORTHWHILE * len(groups.values):
                return None
            found.append(one)
        sizes = np.maximum.reduce([one.sizes for one in found])
        fields = [part.padded(one, sizes) for part, one in zip(self._parts, found, strict=True)]
        return Condensed(columns.tuple_of(fields), sizes)

    def running(self) -> Running | None:
        found = [one for part in self._parts if (one := part.running())]
        return Fields(found) if len(found) == len(self._parts) else None

    def of_groups(self, groups: Groups) -> Column:
        return self._joined(
            [p.results(field) for p, field in zip(self._parts, _by_field(groups), strict=True)]
        )

    def of_pieces(self, key: Column, pieces: Iterator[Column]) -> Column:
        """Each part reads the group in turn, from a file."""
        scratch = context.task().scratch
        source = f"a spill file in {scratch}"
        with tempfile.TemporaryFile(dir=scratch) as file:
            size = sum(blocks.write(file, blocks.encode(Batch(pa.nulls(len(p)), p))) for p in pieces)

            def field(number: int) -> Iterator[Column]:
                file.seek(0)
                for block in blocks.read(file, size, source):
                    yield columns.fields(blocks.decode(block, source).values)[number]

            return self._joined([part.result(key, field(number)) for number, part in enumerate(self._parts)])
