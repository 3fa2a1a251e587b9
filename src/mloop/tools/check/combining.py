"""Stages that apply a combiner an exact number of times, and that compile however small the sample is.

The core may skip a combiner, and never calls it for a key with one value, so small data hides its faults.
"""

from collections.abc import Iterator, Sequence

from mloop.core import columns, grouping, sort
from mloop.core.batch import Batch, Groups
from mloop.core.records import Records
from mloop.core.stages import Mapper, Reducer, ValueOrder
from mloop.core.workload import workload


def _compile_if(wanted: bool) -> None:
    workload().compiles = workload().is_forced = wanted


class Compiling(Mapper):
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        self.files, self.uses, self.textual = mapper.files, mapper.uses, mapper.textual

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        _compile_if(True)
        return self._mapper.map(chunks)


class Combining(Mapper):
    """Reads one map task's output, and combines every key of it `times` times."""

    def __init__(
        self, reducer: Reducer, combiner: Reducer | None, order: ValueOrder | None, times: int, compiles: bool
    ) -> None:
        self.files = combiner.files if combiner else ()
        self._reducer = reducer
        self._combiner = combiner
        self._order = order
        self._times = times
        self._compiles = compiles

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        _compile_if(self._compiles)
        batches = [self._reducer.prepare(records.batch()) for records in chunks]
        if self._times == 2 and batches:
            # As in a task that fills its buffer twice, and then combines what is left of both.
            whole = Batch.concat(batches)
            cut = len(whole) // 3
            batches = self._combined([whole.slice(0, cut)]) + self._combined([whole.slice(cut, len(whole))])
        yield from self._combined(batches) if self._times else batches

    def _combined(self, batches: Sequence[Batch]) -> list[Batch]:
        assert self._combiner
        if not any(map(len, batches)):
            return []
        batch = Batch.concat(batches)
        order = columns.tuple_of([batch.keys, self._order.of(batch)]) if self._order else batch.keys
        groups = grouping.from_sorted(batch.in_order(sort.sort(order).rows))
        return list(filter(len, self._combiner.reduce(groups)))


class Prepared(Reducer):
    """A reducer whose `prepare` has been done, by `Combining`."""

    def __init__(self, reducer: Reducer, compiles: bool) -> None:
        self._compiles = compiles
        self.files = reducer.files
        self._reducer = reducer

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        _compile_if(self._compiles)
        return self._reducer.reduce(groups)
