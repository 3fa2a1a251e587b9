"""Mappers, reducers and combiners that take one record or one group at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from mloop.base.errors import TaskError
from mloop.core import columns, context, grouping, keys
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper, Reducer
from mloop.core.uses import Uses
from mloop.languages.python.collector import CallFailed, Collector, closing_output
from mloop.languages.python.functions import Function, UserFunction
from mloop.languages.python.usage import fields_used, is_used

_MOST_HELD = 32


class RecordMapper(Mapper):
    # A chunk's lines and their output then stay in the processor's cache.
    chunk_size = 96 << 10

    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "mapper", "key", "value")
        self.uses = Uses(is_used(function, 0), fields_used(function, 1))

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        function, close = self._function.start()
        collector = Collector(function, self._function.name)
        # Small files share a batch, since making one costs as much as mapping fifty lines.
        held: list[Records] = []
        try:
            for records in chunks:
                held.append(records)
                yield from (collected.batch for collected in collector.feed(*records.pairs()))
                if not records.is_small or len(held) == _MOST_HELD:
                    yield from (collected.batch for collected in collector.finish())
                    held.clear()
            yield from (collected.batch for collected in collector.finish())
        except CallFailed as failure:
            row = failure.call
            for records in held:
                if row < len(records):
                    break
                row -= len(records)
            raise BadRecord(str(failure), records, row) from failure.__cause__
        yield from closing_output(close, self._function.name)


def _iterate(values: Column) -> Iterator[Any]:
    if columns.is_constant(values):
        return repeat(columns.item(values, 0), len(values))
    return iter(columns.to_python(values))


def value_iterators(groups: Groups) -> Iterator[Iterator[Any]]:
    """Return an iterator over each group's values."""
    if columns.is_constant(groups.values):
        return map(repeat, repeat(columns.item(groups.values, 0)), groups.sizes.tolist())
    values, offsets = columns.to_python(groups.values), groups.offsets.tolist()
    return map(iter, map(values.__getitem__, map(slice, offsets, offsets[1:])))


class RecordReducer(Reducer):
    def __init__(self, function: Function, role: str = "reducer") -> None:
        self._function = UserFunction(function, role, "key", "values")

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        function, close = self._function.start()
        collector = Collector(function, self._function.name)
        for some in groups:
            if some.unfinished:
                pieces = grouping.pieces_of(some, groups)
                yield from self._call(
                    collector, some.keys, iter([chain.from_iterable(map(_iterate, pieces))])
                )
                deque(pieces, maxlen=0)
            else:
                yield from self._call(collector, some.keys, value_iterators(some))
        yield from closing_output(close, self._function.name)

    def _call(self, collector: Collector, given: Column, values: Iterator[Iterator[Any]]) -> Iterator[Batch]:
        key_objects = columns.to_python(given)
        try:
            for collected in collector.run(key_objects, values):
                yield self._finish(collected.batch, collected.origins(given))
        except CallFailed as failure:
            place = f"key {keys.show(key_objects[failure.call])}"
            raise TaskError(str(failure), place=place) from failure.__cause__

    def _finish(self, batch: Batch, origins: Column) -> Batch:
        return Batch(batch.keys, batch.values, origins)


class RecordCombiner(RecordReducer):
    def __init__(self, function: Function) -> None:
        super().__init__(function, "combiner")

    def _call(self, collector: Collector, given: Column, values: Iterator[Iterator[Any]]) -> Iterator[Batch]:
        with context.task().combining():
            yield from super()._call(collector, given, values)

    def _finish(self, batch: Batch, origins: Column) -> Batch:
        if not batch.keys.equals(origins):
            for given, yielded in zip(columns.to_python(origins), columns.to_python(batch.keys), strict=True):
                if given != yielded:
                    raise TaskError(
                        f"{self._function.name} yielded the key {keys.show(yielded)}. A combiner must keep "
                        "its key, because it may run any number of times",
                        place=f"key {keys.show(given)}",
                    )
        return Batch(origins, batch.values)
