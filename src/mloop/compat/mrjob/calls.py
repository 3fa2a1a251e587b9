"""Calling a step's method for many records or groups, in the interpreter or in native code."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.compat.mrjob.encoders import Encoder
from mloop.compat.mrjob.protocol import Pair
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.languages.python.calls import Output

if TYPE_CHECKING:
    from mloop.compiler.feeds import Feed


def pairs_of(outputs: Iterable[Any]) -> Iterator[Pair]:
    """Join what several calls return, which may be None."""
    return chain.from_iterable(filter(None, outputs))


class Arguments:
    """The arguments of calls that `map` makes, which tell afterwards how far the calls came."""

    def __init__(self, items: list[Any]) -> None:
        self._count = len(items)
        self._unread = iter(items)
        self._ended = False

    def __iter__(self) -> Iterator[Any]:
        return chain(self._unread, self._end())

    def _end(self) -> Iterator[Any]:
        self._ended = True
        yield from ()

    @property
    def latest(self) -> int:
        return max(0, self._count - length_hint(self._unread) - 1)

    def check_ended(self) -> None:
        """`map` takes a StopIteration from the function for the end of its arguments."""
        if not self._ended:
            raise TaskError("the job's method raised StopIteration, as next() does when nothing is left")


def with_origins(
    encoder: Encoder, outputs: Iterator[Any], method: object, origins: Column
) -> Iterator[Batch]:
    """Yield the output of some calls, each line with the origin of the call that made it."""
    starts: list[int] = []
    earlier_calls = 0

    def noted() -> Iterator[Any]:
        for output in outputs:
            starts.append(len(encoder.taken))
            yield output

    for batch in encoder.batches(pairs_of(noted()), method):
        calls = earlier_calls - 1 + np.searchsorted(starts, np.arange(len(encoder.taken)), "right")
        if len(batch) > len(calls):
            calls = np.repeat(calls, [1 + line.count(b"\n") for line in encoder.taken])
        earlier_calls += len(starts)
        starts.clear()
        yield replace(batch, origins=origins.take(calls))


def encoded(
    encoder: Encoder, outputs: Iterator[Any], method: object, origins: Column | None
) -> Iterator[Batch]:
    if origins is None:
        return encoder.batches(pairs_of(outputs), method)
    return with_origins(encoder, outputs, method, origins)


class StepCalls:
    """Consecutive calls, which `function` makes in native code and `interpret` in the interpreter."""

    cost_of_falling = 100

    def __init__(
        self,
        function: Any,
        count: int,
        fill: "Callable[[Feed], None]",
        interpret: Callable[[int, int, Column], Iterator[Batch]],
    ) -> None:
        """`interpret` takes the first call, the end, and the calls' numbers to give as the origins."""
        self.function, self._fill = function, fill
        self._count, self._interpret = count, interpret

    def fill(self, feed: "Feed") -> None:
        # It imports the compiler, which only a task that gets this far needs.
        from mloop.compat.mrjob import operations  # noqa: F401

        self._fill(feed)

    def __len__(self) -> int:
        return self._count

    def interpret(self, start: int, stop: int) -> Iterator[Output]:
        for batch in self._interpret(start, stop, pa.array(np.arange(start, stop))) if start < stop else ():
            assert batch.origins is not None
            yield Batch(batch.keys, batch.values), batch.origins.to_numpy

    def finish(self) -> Iterator[Output]:
        return iter(())
