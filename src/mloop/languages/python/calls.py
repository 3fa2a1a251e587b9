"""The calls of a mapper or a reducer for one batch, which native code and the interpreter may share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from mloop.base.errors import TaskError
from mloop.core import columns, keys, small_files
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, Records
from mloop.languages.python.collector import CallFailed, Collected, Collector
from mloop.languages.python.functions import Function

if TYPE_CHECKING:
    from mloop.compiler.feeds import Feed

Output = tuple[Batch, Callable[[], Rows]]

# After so many calls that fall back, it is quicker to make Python objects for the whole batch.
_SINGLE_ROWS = 8
# So many rows repay the cost of a slice.
_MANY_ROWS = 256
_LARGE_GROUP = 16


def iterate(values: Column) -> Iterator[Any]:
    if columns.is_constant(values):
        return repeat(columns.item(values, 0), len(values))
    return next(_iterators(values, [slice(None)]))


def _iterators(values: Column, groups: list[slice]) -> Iterator[Iterator[Any]]:
    """A large group's tuples and dicts are made as they are read, in memory that is still in the cache."""
    if len(values) > _LARGE_GROUP * len(groups) and (columns.is_tuple(values) or columns.is_dict(values)):
        fields = [map(columns.to_python(field).__getitem__, groups) for field in columns.fields(values)]
        if columns.is_tuple(values):
            return map(zip, *fields)
        return map(map, repeat(columns.dict_maker(tuple(columns.names(values)))), *fields)
    return map(iter, map(columns.to_python(values).__getitem__, groups))


def value_iterators(groups: Groups) -> Iterator[Iterator[Any]]:
    """Return an iterator over each group's values."""
    if columns.is_constant(groups.values):
        return map(repeat, repeat(columns.item(groups.values, 0)), groups.sizes.tolist())
    offsets = groups.offsets.tolist()
    return _iterators(groups.values, list(map(slice, offsets, offsets[1:])))


class _Calls(ABC):
    cost_of_falling = 20

    def __init__(self, function: Function, collector: Collector) -> None:
        self.function, self._collector = function, collector
        self._fed: list[range] = []

    @abstractmethod
    def _arguments(self, start: int, stop: int) -> tuple[Iterable[Any], Iterable[Any]]: ...

    @abstractmethod
    def _error(self, message: str, row: int) -> TaskError: ...

    def _outputs(self, collected: Iterator[Collected]) -> Iterator[Output]:
        fed = self._fed

        def rows() -> Rows:
            return np.concatenate([np.arange(some.start, some.stop) for some in fed])

        try:
            for some in collected:
                yield some.batch, lambda some=some: rows()[some.calls()]  # type: ignore[misc]
        except CallFailed as failure:
            raise self._error(str(failure), int(rows()[failure.call])) from failure.__cause__

    def interpret(self, start: int, stop: int) -> Iterator[Output]:
        if start < stop:
            arguments = self._arguments(start, stop)
            self._fed.append(range(start, stop))
            yield from self._outputs(self._collector.feed(*arguments))

    def finish(self) -> Iterator[Output]:
        yield from self._outputs(self._collector.finish())
        self._fed = []


class MapCalls(_Calls):
    def __init__(self, function: Function, collector: Collector, records: Records) -> None:
        super().__init__(function, collector)
        self._records, self._singles = records, 0

    def __len__(self) -> int:
        return len(self._records)

    def fill(self, feed: "Feed") -> None:
        feed.records(self._records)

    def interpret(self, start: int, stop: int) -> Iterator[Output]:
        for rows in small_files.by_file(self._records, range(start, stop)):
            yield from super().interpret(rows.start, rows.stop)

    @cached_property
    def _pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self._records.pairs()

    def _arguments(self, start: int, stop: int) -> tuple[Iterable[Any], Iterable[Any]]:
        if stop - start == len(self):
            return self._pairs
        if "_pairs" not in vars(self) and (stop - start >= _MANY_ROWS or self._singles < _SINGLE_ROWS):
            self._singles += stop - start < _MANY_ROWS
            try:
                return self._records.slice(start, stop).pairs()
            except BadRecord:
                pass  # The whole batch raises it too, with the right row.
        return self._pairs[0][start:stop], self._pairs[1][start:stop]

    def _error(self, message: str, row: int) -> TaskError:
        return BadRecord(message, self._records, row)


class ReduceCalls(_Calls):
    def __init__(self, function: Function, collector: Collector, groups: Groups) -> None:
        super().__init__(function, collector)
        self._groups = groups

    def __len__(self) -> int:
        return len(self._groups)

    def fill(self, feed: "Feed") -> None:
        feed.groups(self._groups)

    def _arguments(self, start: int, stop: int) -> tuple[Iterable[Any], Iterable[Any]]:
        some = self._groups if stop - start == len(self) else self._groups.slice(start, stop)
        return columns.to_python(some.keys), value_iterators(some)

    def _error(self, message: str, row: int) -> TaskError:
        return TaskError(message, place=f"key {keys.show(columns.item(self._groups.keys, row))}")


class LongCall(ReduceCalls):
    """The call for a group whose values do not fit in memory."""

    def __init__(
        self, function: Function, collector: Collector, first: Groups, values: Iterator[Any]
    ) -> None:
        super().__init__(function, collector, first)
        self._values = values

    def _arguments(self, start: int, stop: int) -> tuple[Iterable[Any], Iterable[Any]]:
        return columns.to_python(self._groups.keys), [self._values]
