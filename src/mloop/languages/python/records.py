"""Mappers, reducers and combiners that take one record or one group at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from mloop.base.errors import TaskError
from mloop.base.limits import LARGE_INPUT
from mloop.core import columns, context, grouping, keys
from mloop.core.batch import BATCH_BYTES, BATCH_ROWS, Batch, Groups
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper, Reducer
from mloop.core.uses import Uses
from mloop.core.workload import workload
from mloop.languages.python.calls import LongCall, MapCalls, Output, ReduceCalls, iterate
from mloop.languages.python.calls import value_iterators as value_iterators
from mloop.languages.python.collector import CallFailed, Collector, closing_output
from mloop.languages.python.compiling import Pace, Sources, pace_of
from mloop.languages.python.functions import Function, UserFunction
from mloop.languages.python.usage import fields_used, is_used

_MOST_HELD = 32


def chunk_size_for(pace: Pace) -> int:
    # The interpreter wants a chunk's objects to stay in the processor's cache. Native code wants few chunks.
    is_native = pace.runner is not None or workload().input_size >= LARGE_INPUT
    return BATCH_BYTES if pace.is_open and is_native else 96 << 10


class RecordMapper(Mapper):
    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "mapper", "key", "value")
        self._sources = Sources.of(function)
        self.uses = Uses(is_used(function, 0), fields_used(function, 1))

    @property
    def chunk_size(self) -> int:  # type: ignore[override]
        return chunk_size_for(self._pace())

    @property
    def joins_files(self) -> bool:
        runner = self._pace().runner
        return runner is not None and not runner.has_given_up and not runner.uses_path

    def _pace(self) -> Pace:
        return pace_of(self, "mapper", self._function.name, self._sources)

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        function, close = self._function.start()
        collector, pace = Collector(function, self._function.name), self._pace()
        pace.owner = self._function.owner_of(function, close)
        # Small files share a batch, since making one costs as much as mapping fifty lines.
        held: list[Records] = []

        def finish() -> Iterator[Batch]:
            yield from (collected.batch for collected in collector.finish())
            held.clear()

        try:
            for records in chunks:
                if records.files or not records.is_small or pace.suits(len(records)):
                    yield from finish()
                    yield from (batch for batch, _ in pace.run(MapCalls(function, collector, records)))
                    continue
                held.append(records)
                pace.count(len(records))
                fed = pace.timed(collector.feed(*records.pairs()), len(records))
                yield from (collected.batch for collected in fed)
                if len(held) == _MOST_HELD:
                    yield from finish()
            yield from finish()
        except CallFailed as failure:
            row = failure.call
            for records in held:
                if row < len(records):
                    break
                row -= len(records)
            raise BadRecord(str(failure), records, row) from failure.__cause__
        pace.release()
        yield from closing_output(close, self._function.name)


def gathered(first: Groups, rest: Iterator[Groups]) -> Groups:
    """Join the pieces of an unfinished group, from `rest`, for as long as they fit in memory."""
    last, taken, room = first, [first.values], workload().memory // 8
    while last.unfinished and (room := room - last.values.nbytes) > 0:
        taken.append((last := next(rest)).values)
    if last is first:
        return first
    values = columns.concat(taken)
    return Groups(first.keys, np.array([0, len(values)]), values, unfinished=last.unfinished)


class RecordReducer(Reducer):
    def __init__(self, function: Function, role: str = "reducer") -> None:
        self._function = UserFunction(function, role, "key", "values")
        self._sources = Sources.of(function)

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        function, close = self._function.start()
        collector = Collector(function, self._function.name)
        pace = pace_of(self, self._function.role, self._function.name, self._sources)
        pace.owner = self._function.owner_of(function, close)
        for some in groups:
            some = gathered(some, groups) if some.unfinished and pace.is_eager else some
            pieces = grouping.pieces_of(some, groups)
            if some.unfinished:
                parts = (p[at : at + BATCH_ROWS] for p in pieces for at in range(0, len(p), BATCH_ROWS))
                values = chain.from_iterable(map(iterate, parts))
                outputs = pace.interpret(LongCall(function, collector, some, values), len(some.values))
            else:
                outputs = pace.run(ReduceCalls(function, collector, some), some.offsets)
            yield from self._batches(outputs, some.keys)
            deque(pieces, maxlen=0)
        pace.release()
        yield from closing_output(close, self._function.name)

    def _batches(self, outputs: Iterator[Output], given: Column) -> Iterator[Batch]:
        for batch, calls in outputs:
            rows = calls()
            is_each_once = len(rows) == len(given) and (rows[1:] != rows[:-1]).all()
            yield Batch(batch.keys, batch.values, given if is_each_once else given.take(rows))


class RecordCombiner(RecordReducer):
    def __init__(self, function: Function) -> None:
        super().__init__(function, "combiner")

    def _batches(self, outputs: Iterator[Output], given: Column) -> Iterator[Batch]:
        with context.task().combining():
            for batch in super()._batches(outputs, given):
                assert batch.origins is not None
                self._check(batch.origins, batch.keys)
                yield Batch(batch.origins, batch.values)

    def _check(self, origins: Column, found: Column) -> None:
        if not keys.are_same(found, origins):
            for given, yielded in zip(columns.to_python(origins), columns.to_python(found), strict=True):
                if given != yielded:
                    raise TaskError(
                        f"{self._function.name} yielded the key {keys.show(yielded)}. A combiner must keep "
                        "its key, because it may run any number of times",
                        place=f"key {keys.show(given)}",
                    )
