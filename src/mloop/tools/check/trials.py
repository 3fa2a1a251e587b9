"""Checking one job. Each trial changes one thing from those that passed, so a difference names its cause."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.base.options import Options
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.history import add_up
from mloop.core.identity import IdentityReducer
from mloop.driver.inputs import InputFiles
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input, Request
from mloop.driver.run import Driver
from mloop.driver.session import Session
from mloop.engines.registry import engine_for
from mloop.tools.check.combining import Combining, Compiling, Prepared
from mloop.tools.check.compare import ByKey, Difference, by_key, first_difference
from mloop.tools.check.sample import OneTask, Sample, Windows
from mloop.watching.units import plural

_SPLITS = (2, 5, 12)
_REDUCERS = 3

_RANDOM = (
    "The job is not deterministic: the same records gave another result. Look for random numbers without a "
    "seed, the time, or addresses of objects."
)
_READER = (
    "The reader finds other records when a file is split. It must yield exactly those that start within "
    "its range."
)
_MAP_STATE = (
    "The result depends on where the splits fall. The mapper keeps state between records, such as a count, "
    "the previous line or a header, and each task starts without it."
)
_REDUCE_STATE = (
    "The result depends on the number of reducers, which by default grows with the input. The reducer keeps "
    "state between keys; if it must see them all, give the job one reducer."
)
_COMBINER = (
    "The combiner changes the result. It may run any number of times on any part of a key's values, so it "
    "must yield what both it and the reducer can take in their place. For a mean, pass on (sum, count)."
)
_COMPILER = (
    "The job gives another result as native code than in the interpreter. That is a fault in MLoop: please "
    "report it, and until it is fixed run the job with --no-compile."
)


class Run:
    def __init__(self, outputs: Sequence[Outcome], maps: Sequence[Outcome] = ()) -> None:
        self._batches = [batch for outcome in outputs for batch in outcome.batches()]
        self.counters = add_up([outcome.history.counters for outcome in (*maps, *outputs)])

    @cached_property
    def _columns(self) -> list[Column]:
        whole = Batch.concat(self._batches) if self._batches else None
        return [] if whole is None else [whole.keys, whole.values]

    @cached_property
    def _records(self) -> ByKey:
        return by_key(chain.from_iterable(batch.pairs() for batch in self._batches))

    def difference(self, found: "Run", ordered: bool) -> Difference | None:
        # Most runs agree to the bit, which columns show a hundred times as fast as objects.
        if self._columns == found._columns:
            return None
        return first_difference(self._records, found._records, ordered)


class Trial(NamedTuple):
    name: str
    cause: str
    """What it means if this is the first trial to differ."""
    run: Callable[[], Run]
    ordered: bool = True


class Verdict(NamedTuple):
    trial: Trial
    difference: Difference | None = None
    failure: str | None = None
    counters: tuple[str, ...] = ()
    """Those that came out differently, described."""

    @property
    def passed(self) -> bool:
        if self.difference:
            # Running the same thing twice does not even round differently.
            return (
                self.difference.rounding and self.trial.cause is not _RANDOM and self.trial.name != "compiled"
            )
        return self.failure is None


class JobCheck:
    """Runs a job on a sample in the plainest way, as `baseline`, and then in others."""

    def __init__(self, request: Request, sample_size: int, session: Session) -> None:
        self._session = session
        self._combiner = request.combiner
        # Ranges of keys in order give what one reducer does.
        self._reducers = None if request.total_order else request.options.reducers
        self._compiles = not request.options.no_compile
        options = replace(request.options, engine="local", reducers=self._reducers or 1, no_compile=True)
        self._inputs = InputFiles(request.inputs, session, {})
        engine = engine_for(options)
        self._scratch, self._slots = engine.scratch(), engine.slots
        self._inputs.place(engine, self._scratch)
        try:
            self.sample = Sample(request.inputs, self._inputs, sample_size)
        except (TaskError, OSError) as error:
            raise Refused(f"{getattr(error, 'place', None) or 'cannot read an input'}: {error}") from None
        request = replace(
            request,
            inputs=[replace(given, origin=[]) for given in request.inputs],
            options=options,
            combiner=None,
            total_order=False,
            keep_pairs=True,
        )
        self.baseline = self._on(self.sample.windows, request, threading.Event()).run()
        self.sample.count(self.baseline.history.statistics)
        self._request = replace(request, output=None)

    def _on(
        self, task: Windows, request: Request, cancelled: threading.Event, compiles: bool = False
    ) -> Driver:
        job = Driver(request, self._session, cancelled)
        job.inputs = OneTask(self._inputs, task, self._session)
        if compiles:
            job.inputs.sources = [replace(each, mapper=Compiling(each.mapper)) for each in job.inputs.sources]
        return job

    def _map(self, tasks: Sequence[Windows], compiles: bool = False) -> list[Outcome]:
        # A job for each task, as a worker would carry a job's global variables from one task to the next.
        request, cancelled = replace(self._request, shuffles=False, reducer=None), threading.Event()
        jobs = (self._on(task, request, cancelled, compiles) for task in tasks)
        if self._slots == 1:
            return [job.run() for job in jobs]
        with ThreadPoolExecutor(self._slots) as pool:
            try:
                return list(pool.map(Driver.run, jobs))
            finally:
                cancelled.set()

    def _reduce(
        self,
        maps: Sequence[Outcome],
        times: Sequence[int] = (0,),
        reducers: int | None = None,
        compiles: bool = False,
    ) -> Run:
        """The map tasks take turns through `times`, which says how often each one's output is combined."""
        request = self._request
        if not request.shuffles:
            return Run(maps)
        reducer = request.reducer or IdentityReducer()
        stages = [Combining(reducer, self._combiner, request.value_order, count, compiles) for count in times]
        request = replace(
            request,
            inputs=[
                Input(outcome, None, stages[number % len(stages)], Options(), by_part=True)
                for number, outcome in enumerate(maps)
            ],
            reducer=Prepared(reducer, compiles),
            options=replace(request.options, reducers=reducers or request.options.reducers),
        )
        return Run([Driver(request, self._session, threading.Event()).run()], maps)

    def compiled(self, combined: bool) -> Run:
        """Run the sample with every function that can be compiled as native code."""
        times = (int(combined and self._combiner is not None),)
        return self._reduce(self._map([self.sample.windows], compiles=True), times, compiles=True)

    def _trials(self) -> Iterator[Trial]:
        yield from self._interpreted_trials()
        statistics = self.baseline.history.statistics
        if self._compiles and any(name.endswith("_calls") for name in statistics):
            yield Trial("compiled", _COMPILER, partial(self.compiled, combined=False))
            if self._combiner and self._request.shuffles:
                yield Trial("compiled, combined once", _COMPILER, partial(self.compiled, combined=True))

    def _interpreted_trials(self) -> Iterator[Trial]:
        mapped: dict[int, list[Outcome]] = {}

        def split(count: int) -> Run:
            mapped[count] = self._map(self.sample.cut(count))
            return self._reduce(mapped[count])

        yield Trial("a second run", _RANDOM, partial(split, 1))
        if ranges := self.sample.cut_by_reader():
            yield Trial("files read in pieces", _READER, lambda: self._reduce(self._map([ranges])))
        for count in sorted({min(count, self.sample.records) for count in _SPLITS} - {1}):
            yield Trial(plural(count, "split"), _MAP_STATE, partial(split, count))
        if not self._request.shuffles:
            return
        if self._reducers is None:
            several = partial(self._reduce, mapped[1], reducers=_REDUCERS)
            yield Trial(plural(_REDUCERS, "reducer"), _REDUCE_STATE, several, ordered=False)
        if self._combiner:
            most = max(mapped)
            for how, times, counts in (
                ("once", (1,), set(mapped)),
                ("twice", (2,), {1, most}),
                ("in some", (0, 1), {most} - {1}),
            ):
                for count in sorted(counts):
                    name = f"{plural(count, 'split')}, combined {how}"
                    yield Trial(name, _COMBINER, partial(self._reduce, mapped[count], times))

    def verdicts(self) -> Iterator[Verdict]:
        """Yield each trial's verdict, up to the first that does not pass. The sample must not be empty."""
        expected = Run([self.baseline])
        for trial in self._trials():
            try:
                found = trial.run()
            except JobFailed as failure:
                verdict = Verdict(trial, failure=str(failure))
            else:
                counters = found.counters
                changed = tuple(
                    f"counter {name!r} is {counters.get(name, 0):,}, not {expected.counters.get(name, 0):,}"
                    for name in sorted(expected.counters.keys() | counters.keys())
                    if counters.get(name, 0) != expected.counters.get(name, 0)
                )
                verdict = Verdict(trial, expected.difference(found, trial.ordered), None, changed)
            yield verdict
            if not verdict.passed:
                return
