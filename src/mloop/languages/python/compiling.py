"""When a user's function is compiled: once the interpreter would need longer than the compiler."""

import linecache
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from types import CodeType
from typing import TYPE_CHECKING, Any

from mloop.core import context
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.tally import pool_for
from mloop.core.workload import (
    LARGE_INPUT,
    LEAST_MEMORY,
    has_llvm,
    is_forced,
    is_warm,
    pairs_in_sight,
    workload,
)

if TYPE_CHECKING:
    from mloop.compiler.runner import Calls, Output, Runner
    from mloop.core.ownership import Owner

# Compiling takes about half as long as this.
_COLD_SECONDS, _WARM_SECONDS = 0.3, 0.06
_SAMPLES, _SAMPLE_SECONDS = 3, 0.002
_SLOW_RECORD, _QUICK_RECORD = 20e-6, 0.25e-6
_TRIAL_SECONDS, _SAMPLES_TO_RETRY = 0.02, 50
_FEW_RECORDS, _MANY_RECORDS = 100, 500_000
_MOST_MEMORY = 512 << 20
_MOST_SOURCE = 1 << 20


class Sources(dict[str, str]):
    """The text of the file that a function comes from, since the file may not be where the tasks run."""

    is_incidental = True
    """Checkpoints do not depend on it."""

    @staticmethod
    def of(function: Any) -> "Sources":
        function = function.func if isinstance(function, partial) else function
        code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
        if not isinstance(code, CodeType):
            return Sources()
        linecache.checkcache(code.co_filename)
        text = "".join(linecache.getlines(code.co_filename))
        return Sources({code.co_filename: text} if len(text) < _MOST_SOURCE else {})


class Pace:
    """How one stage's function has fared in this process."""

    def __init__(self, role: str, name: str, sources: Sources) -> None:
        self.role, self.name, self._sources = role, name, sources
        self.calls = 0
        self.runner: Runner | None = None
        self._keys: Column | None = None
        """Some that the interpreted calls have yielded."""
        self.owner: Owner | None = None
        """The task's own instance, which native code may change. It is up to date only after `release`."""
        self._step = 1
        self._seconds = 0.0
        # A record's seconds in the latest samples. Only the least counts, since the first calls pay for
        # imports and caches, and any call may meet the garbage collector.
        self._rates = deque([0.0] * _SAMPLES, _SAMPLES)
        self._sampled_seconds, self._sampled_records = 0.0, 0
        self._native_rates = deque([0.0] * 2, 2)
        """The same for compiled calls, with their conversions and fall backs."""
        self._native_seconds, self._native_records, self._retry_at = 0.0, 0, 0.0

    @property
    def is_open(self) -> bool:
        """The function is compiled, or may yet be."""
        work = workload()
        has_given_up = self.runner is not None and self.runner.has_given_up
        return work.compiles and work.memory >= LEAST_MEMORY and not has_given_up and has_llvm()

    @property
    def is_eager(self) -> bool:
        """The next calls will go to native code."""
        return self.is_open and (self.runner is not None or is_forced() or self._pays())

    def suits(self, records: int) -> bool:
        """Say whether so few records are worth a batch of their own, to be timed or run as native code."""
        is_slow = self.calls < _FEW_RECORDS or min(self._rates) > _SLOW_RECORD
        is_enough = records > _FEW_RECORDS or not self.runner  # With one, small files are joined.
        return self.is_open and (is_forced() or is_slow or (is_enough and self.is_eager))

    @property
    def is_likely(self) -> bool:
        return self.is_eager or (self.is_open and workload().input_size >= LARGE_INPUT)

    @property
    def records_in_sight(self) -> float:
        return pairs_in_sight() if self.role == "combiner" else workload().records_left

    def _pays(self) -> bool:
        work, seconds = workload(), self._seconds
        if self.role != "mapper" and is_warm() and self.records_in_sight >= _MANY_RECORDS:
            return True  # One group may be too large to try out.
        if self.role != "combiner":
            seconds += min(self._rates) * work.records_left
        return seconds > (_WARM_SECONDS if is_warm() else _COLD_SECONDS)

    @property
    def _is_losing(self) -> bool:
        """The interpreter was quicker. It goes on being timed, in case the records only grew harder."""
        is_slower = min(self._native_rates) > max(min(self._rates), _QUICK_RECORD)
        return is_slower and self._seconds < self._retry_at and not is_forced()

    def release(self) -> None:
        """Make way for the interpreter."""
        if self.runner:
            self.runner.release()

    def count(self, calls: int, compiled: int = 0) -> None:
        self.calls += calls
        if context.in_task():
            context.task().statistics[f"{self.role}_calls"] += calls
            context.task().statistics[f"{self.role}_compiled_calls"] += compiled

    def timed(self, outputs: Iterator[Any], records: int) -> Iterator[Any]:
        """Pass on what some interpreted calls yield, and note how long they take."""
        self.release()
        started = time.thread_time()
        for output in outputs:
            self._seconds += time.thread_time() - started
            yield output
            started = time.thread_time()
        self._seconds += time.thread_time() - started
        self._sampled_records += records
        if (seconds := self._seconds - self._sampled_seconds) >= _SAMPLE_SECONDS:
            self._rates.append(seconds / max(1, self._sampled_records))
            self._sampled_seconds, self._sampled_records = self._seconds, 0

    def interpret(self, calls: "Calls", records: int) -> Iterator["Output"]:
        self.count(len(calls))
        yield from self.timed(calls.interpret(0, len(calls)), records)
        yield from calls.finish()

    def run(self, calls: "Calls", offsets: Rows | None = None) -> Iterator["Output"]:
        """Yield the output of all the calls, in order. A reducer's have `offsets` among the records."""

        def between(first: int, end: int) -> int:
            return end - first if offsets is None else int(offsets[end] - offsets[first])

        start, stop = 0, len(calls)
        while start < stop and self.is_open and self._is_losing:
            end, before = min(stop, start + self._step), self._seconds
            yield from self.timed(chain(calls.interpret(start, end), calls.finish()), between(start, end))
            wanted = (end - start) * _TRIAL_SECONDS / max(self._seconds - before, 1e-9)
            self._step, start = max(1, min(8 * self._step, round(wanted))), end
        # The first output waits until the function is compiled, since what comes next would compile too.
        held: list[Output] = []
        room = workload().memory // 64
        while start < stop and self.is_open and not self.is_eager:
            # Steps grow until they are long enough to time, since a call may take a microsecond or a minute.
            end, before = min(stop, start + self._step), self._seconds
            for output in self.timed(calls.interpret(start, end), between(start, end)):
                held.append(output)
                self._keys = output[0].keys
                if (room := room - output[0].nbytes) < 0:
                    yield from held
                    held.clear()
            if end - start == self._step:
                wanted = 1.25 * _SAMPLE_SECONDS / max(self._seconds - before, 1e-9)
                self._step = round(self._step * (8 if all(self._rates) else min(8, max(1, wanted))))
            start = end
        if start == stop or not self.is_open:
            self.count(stop)
            self.release()
            yield from chain(held, calls.interpret(start, stop), calls.finish())
            return
        held += calls.finish()
        runner = self.runner = self.runner or self._new_runner()
        runner.owner = self.owner
        compiled = runner.compiled_calls
        outputs = self._timed_natively(runner, runner.run(calls, start), between(start, stop))
        held += islice(outputs, 1 if held else 0)
        yield from chain(held, outputs)
        self.count(stop, runner.compiled_calls - compiled)

    def _timed_natively(
        self, runner: "Runner", outputs: Iterator["Output"], records: int
    ) -> Iterator["Output"]:
        seconds, native = runner.seconds_compiling, runner.seconds_native
        started = time.thread_time()
        for output in outputs:
            seconds += time.thread_time() - started
            yield output
            started = time.thread_time()
        seconds += time.thread_time() - started - runner.seconds_compiling
        # Long calls gain the most, and to try one in the interpreter might take minutes.
        seconds -= max(0, runner.seconds_native - native - records * _SLOW_RECORD)
        # A few records by themselves would show only what a batch costs.
        self._native_seconds += seconds
        self._native_records += records
        if self._native_seconds >= _TRIAL_SECONDS:
            self._native_rates.append(self._native_seconds / max(1, self._native_records))
            self._retry_at = self._seconds + _SAMPLES_TO_RETRY * self._native_seconds
            self._native_seconds, self._native_records, self._step = 0.0, 0, 1

    def _new_runner(self) -> "Runner":
        keys, self._keys = self._keys, None
        if keys and self.role == "mapper" and context.task().partition % 2:
            # Workers share code through the cache. While one compiles the mapper, the next one can compile
            # what groups such keys.
            batch = Batch(keys, keys)
            pool_for(batch).add(batch)
        from mloop.compiler.runner import Runner

        return Runner(self._sources, min(workload().memory, _MOST_MEMORY), is_forced())


_PACES: dict[int, Pace] = {}
watchers: list[list[Pace]] = []


@contextmanager
def watched(paces: list[Pace]) -> Iterator[None]:
    """Add to `paces` those of the stages that run in this block, in this process."""
    _PACES.clear()
    watchers.append(paces)
    try:
        yield
    finally:
        watchers.pop()


def pace_of(stage: object, role: str, name: str, sources: Sources) -> Pace:
    if (key := id(stage)) not in _PACES:
        _PACES[key] = Pace(role, name, sources)
        weakref.finalize(stage, _PACES.pop, key, None)
        for watcher in watchers:
            watcher.append(_PACES[key])
    return _PACES[key]
