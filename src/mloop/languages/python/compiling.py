"""When a user's function is compiled: once the interpreter would need longer than the compiler."""

import linecache
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from types import CodeType
from typing import TYPE_CHECKING, Any

from mloop.base.limits import LARGE_INPUT
from mloop.core import context
from mloop.core.batch import Batch
from mloop.core.columns import Rows
from mloop.core.tally import pool_for
from mloop.core.workload import (
    LEAST_MEMORY,
    has_llvm,
    is_forced,
    is_warm,
    pairs_in_sight,
    workload,
)
from mloop.languages.python.meters import Meter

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
        self.owner: Owner | None = None
        """The task's own instance, which native code may change. It is up to date only after `release`."""
        self._interpreted = Meter(_SAMPLES, _SAMPLE_SECONDS)
        self._native = Meter(2, _TRIAL_SECONDS)
        """With conversions and fall backs. A few records by themselves would show only what a batch costs."""
        self._step = 1
        self._retry_at = 0.0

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
        is_slow = self.calls < _FEW_RECORDS or self._interpreted.rate > _SLOW_RECORD
        is_enough = records > _FEW_RECORDS or not self.runner  # With one, small files are joined.
        return self.is_open and (is_forced() or is_slow or (is_enough and self.is_eager))

    @property
    def is_likely(self) -> bool:
        return self.is_eager or (self.is_open and workload().input_size >= LARGE_INPUT)

    def _pays(self) -> bool:
        is_combiner = self.role == "combiner"
        left = pairs_in_sight() if is_combiner else workload().records_left
        if self.role != "mapper" and is_warm() and left >= _MANY_RECORDS:
            return True  # One group may be too large to try out.
        seconds = self._interpreted.seconds + (0 if is_combiner else self._interpreted.rate * left)
        return seconds > (_WARM_SECONDS if is_warm() else _COLD_SECONDS)

    @property
    def _is_losing(self) -> bool:
        """The interpreter was quicker. It goes on being timed, in case the records only grew harder."""
        is_slower = self._native.rate > max(self._interpreted.rate, _QUICK_RECORD)
        return is_slower and self._interpreted.seconds < self._retry_at and not is_forced()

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
        yield from self._interpreted.timed(outputs)
        self._interpreted.count(records)

    def interpret(self, calls: "Calls", records: int) -> Iterator["Output"]:
        self.count(len(calls))
        yield from self.timed(calls.interpret(0, len(calls)), records)
        yield from calls.finish()

    def run(self, calls: "Calls", offsets: Rows | None = None) -> Iterator["Output"]:
        """Yield the output of all the calls, in order. A reducer's have `offsets` among the records."""

        def between(first: int, end: int) -> int:
            return end - first if offsets is None else int(offsets[end] - offsets[first])

        # The first output waits until the function is compiled, since what comes next would compile too.
        held: list[Output] = []
        room = 0 if self.runner else workload().memory // 64
        start, stop = 0, len(calls)
        while start < stop and self.is_open and (self._is_losing or not self.is_eager):
            end = min(stop, start + self._step)
            for output in self._take_step(calls, start, end, between(start, end)):
                held.append(output)
                if (room := room - output[0].nbytes) < 0:
                    yield from held
                    held.clear()
            start = end
        if start == stop or not self.is_open:
            self.count(stop)
            self.release()
            yield from chain(held, calls.interpret(start, stop), calls.finish())
            return
        held += calls.finish()
        runner = self.runner = self.runner or self._new_runner(held)
        runner.owner = self.owner
        compiled = runner.compiled_calls
        outputs = self._run_natively(runner, calls, start, between(start, stop))
        held += islice(outputs, 1 if held else 0)
        yield from chain(held, outputs)
        self.count(stop, runner.compiled_calls - compiled)

    def _take_step(self, calls: "Calls", start: int, end: int, records: int) -> Iterator["Output"]:
        """Interpret some calls, and choose how many come next. One may take a microsecond or a minute."""
        meter = self._interpreted
        before, outputs = meter.seconds, calls.interpret(start, end)
        # Native code is timed with making its batch, so to compare the two, these calls must be too.
        yield from self.timed(chain(outputs, calls.finish()) if self.runner else outputs, records)
        seconds, wanted = meter.seconds - before, _TRIAL_SECONDS if meter.rate else 1.25 * _SAMPLE_SECONDS
        if end - start == self._step or seconds > wanted:
            self._step = max(1, round((end - start) * min(8, wanted / max(seconds, 1e-9))))

    def _run_natively(self, runner: "Runner", calls: "Calls", start: int, records: int) -> Iterator["Output"]:
        meter, compiling, native = self._native, runner.seconds_compiling, runner.seconds_native
        yield from meter.timed(runner.run(calls, start))
        meter.seconds -= runner.seconds_compiling - compiling
        # Long calls gain the most, and to try one in the interpreter might take minutes.
        meter.seconds -= max(0, runner.seconds_native - native - records * _SLOW_RECORD)
        if sample := meter.count(records):
            self._retry_at, self._step = self._interpreted.seconds + _SAMPLES_TO_RETRY * sample, 1

    def _new_runner(self, interpreted: list["Output"]) -> "Runner":
        if interpreted and self.role == "mapper" and context.task().partition % 2:
            # Workers share code through the cache. While one compiles the mapper, the next one can compile
            # what groups such keys.
            batch = Batch(keys := interpreted[-1][0].keys, keys)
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
