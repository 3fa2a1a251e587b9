"""Checking each job that a program runs, and saying what was seen."""

import os
import textwrap
import threading
from collections import Counter
from dataclasses import replace
from typing import TextIO

from mloop.base.errors import JobFailed
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input, Request
from mloop.driver.run import Driver
from mloop.driver.session import Session
from mloop.fs.scratch import Scratch
from mloop.shipping import pickling
from mloop.tools.check.trials import JobCheck, Verdict
from mloop.watching.units import plural, printable

# A loop's first round is often unlike the rest. And on a sample, a loop may never end.
_ROUNDS_CHECKED = 2
_MOST_JOBS = 200
_BASELINE = "1 split"


class Stop(BaseException):
    """Ends a workflow, whatever exceptions it catches."""


class Checker:
    """Its `run` stands in for running a job. Outputs go to scratch, where later jobs find them."""

    def __init__(self, session: Session, sample_size: int, out: TextIO) -> None:
        self._session = session
        self._sample_size = sample_size
        self._out = out
        self._lock = threading.Lock()
        self._scratch = Scratch()
        self._outputs: dict[str, str] = {}
        self._runs: Counter[bytes] = Counter()
        self._written = 0
        self.checked = 0
        self.passed = True

    @staticmethod
    def _identity(request: Request) -> bytes:
        stages = [request.reducer, request.combiner, *(given.mapper for given in request.inputs)]
        return request.name.encode(errors="replace") + pickling.dumps(stages)

    def _say(self, text: str = "") -> None:
        print("\n".join(map(printable, text.split("\n"))), file=self._out, flush=True)

    def _note(self, text: str) -> None:
        self._say(textwrap.fill(text, 100, initial_indent="  note     ", subsequent_indent=" " * 11))

    def _redirected(self, given: Input) -> Input:
        if isinstance(given.origin, str):
            path = os.path.abspath(given.origin)
            for output, stand_in in self._outputs.items():
                if path == output or path.startswith(output + os.sep):
                    return replace(given, origin=stand_in + path[len(output) :])
        return given

    def run(self, request: Request) -> Outcome:
        with self._lock:
            if not self.passed:
                raise Stop
            if self._runs.total() == _MOST_JOBS:
                self._note(f"The workflow was stopped after {_MOST_JOBS} jobs.")
                raise Stop
            inputs = [self._redirected(given) for given in request.inputs]
            options = replace(
                request.options,
                engine="local",
                workers=self._session.options.workers,
                java_reader=None,
                java_writer=None,
            )
            request = replace(request, inputs=inputs, options=options)
            if request.output is not None:
                self._written += 1
                stand_in = f"{self._scratch.path}/{self._written}"
                self._outputs[os.path.abspath(request.output)] = stand_in
                request = replace(request, output=stand_in)
            if request.internal:
                return Driver(request, self._session, threading.Event()).run()
            return self._check(request)

    def _sampled(self, request: Request) -> JobCheck:
        try:
            return JobCheck(request, self._sample_size, self._session)
        except JobFailed as failure:
            how = ", without its combiner, which is not sure to run" if request.combiner else ""
            raise JobFailed(f"{request.name} fails on the sample{how}.\n{failure}") from None

    def _check(self, request: Request) -> Outcome:
        check = self._sampled(request)
        identity = self._identity(request)
        self._runs[identity] += 1
        if not check.sample.records or self._runs[identity] > _ROUNDS_CHECKED:
            return check.baseline
        self.checked += 1
        size = plural(check.sample.records, "record")
        sample = f"{size}, the whole input" if check.sample.is_everything else f"a sample of {size}"
        if request.earlier:
            sample = size
        self._say(f"{request.name}: {sample}. Each run is compared with {_BASELINE}, not combined.")
        verdicts = []
        for verdict in check.verdicts():
            verdicts.append(verdict)
            word = "differs" if verdict.difference else "fails" if verdict.failure else "same"
            self._say(
                f"  {'close' if verdict.passed and verdict.difference else word:<9}{verdict.trial.name}"
            )
        if not verdicts[-1].passed:
            self.passed = False
            self._explain(verdicts[-1])
            raise Stop
        self._remark(verdicts, check, request)
        return check.baseline

    def _explain(self, verdict: Verdict) -> None:
        name = verdict.trial.name
        if difference := verdict.difference:
            width = max(len(name), len(_BASELINE)) + 1
            self._say(f"\nThe first difference is at {difference.where}:")
            self._say(f"  {_BASELINE + ':':<{width}}  {difference.expected}")
            self._say(f"  {name + ':':<{width}}  {difference.found}")
        else:
            self._say(f"\n{verdict.failure}")
        self._say("\n" + textwrap.fill(verdict.trial.cause, 100))

    def _remark(self, verdicts: list[Verdict], check: JobCheck, request: Request) -> None:
        """Say what differed harmlessly, and what the sample could not show."""
        if rounded := next((verdict.difference for verdict in verdicts if verdict.difference), None):
            self._note(
                f"Floats differ by rounding only, since they are added in another order: {rounded.where} "
                f"has {rounded.expected} and {rounded.found}."
            )
        if counted := next((verdict for verdict in verdicts if verdict.counters), None):
            self._note(f"With {counted.trial.name}, {counted.counters[0]}.")
        statistics = check.baseline.history.statistics
        if not check.baseline.records:
            self._note("The job yields nothing for these records, so this shows little.")
        elif check.sample.records == 1:
            self._note("One record cannot be split, so this shows little.")
        elif request.combiner and statistics["groups"] == statistics["reduce_input_records"]:
            self._note("No key has more than one value, so the combiner had little to do.")
