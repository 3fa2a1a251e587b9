"""When a function is judged to be worth compiling."""

import time

import pytest

from mloop.core.workload import Workload
from mloop.languages.python import compiling


def is_compiled_after(stretches, left, monkeypatch):
    """Each stretch is a number of records and the seconds that they take."""
    now, work = [0.0], Workload(compiles=True, records_left=left)
    monkeypatch.delenv("MLOOP_COMPILE", raising=False)
    monkeypatch.setattr(time, "thread_time", lambda: now[0])
    monkeypatch.setattr(compiling, "workload", lambda: work)
    monkeypatch.setattr(compiling, "is_warm", lambda: False)

    def calls(seconds):
        now[0] += seconds
        yield

    pace = compiling.Pace("mapper", "the mapper", compiling.Sources())
    for records, seconds in stretches:
        list(pace.timed(calls(seconds), records))
    return pace.is_eager


@pytest.mark.parametrize("pauses", [(0.002, 0.005), (0.05, 0.05), (0.001, 0.001, 0.005), (0.02, 0, 0.02)])
def test_costs_that_are_paid_once_are_not_taken_for_the_cost_of_a_record(pauses, monkeypatch):
    stretches = [(4**index, pause) for index, pause in enumerate(pauses)]
    assert not is_compiled_after(stretches, 500, monkeypatch)


def test_stretches_too_short_to_time_add_up(monkeypatch):
    assert is_compiled_after([(1000, 0.0005)] * 20, 10**6, monkeypatch)
    assert not is_compiled_after([(1000, 0.0005)] * 20, 10**5, monkeypatch)


class Clocked:
    """Calls, and a runner for them, that each take a given time for a record."""

    def __init__(self):
        self.now = self.seconds_compiling = self.seconds_native = 0.0
        self.compiled_calls, self.has_given_up, self.costs = 0, False, (0.0, 0.0)

    def __len__(self):
        return 50_000

    def interpret(self, start, stop):
        self.now += (stop - start) * self.costs[0]
        yield from ()

    def run(self, calls, start):
        self.now += (len(calls) - start) * self.costs[1]
        self.compiled_calls += len(calls) - start
        yield from ()

    def finish(self):
        yield from ()

    def release(self):
        pass


@pytest.mark.parametrize(
    ("costs", "most_seconds"),
    [
        ([(2e-6, 7e-6)] * 40, 4.6),
        ([(2e-6, 1e-6)] * 40, 2.1),
        ([(1e-6, 0.1e-6)] * 10 + [(50e-6, 5e-6)] * 30, 7.8),
        ([(2e-6, 0.5e-6)] + [(2e-6, 3e-6)] * 3 + [(2e-6, 0.5e-6)] * 300, 15),
    ],
    ids=["slower compiled", "quicker compiled", "records grow harder", "slower for a while"],
)
def test_a_function_runs_in_the_way_that_is_measured_to_be_quicker(costs, most_seconds, monkeypatch):
    calls, work = Clocked(), Workload(compiles=True, records_left=10**7)
    monkeypatch.delenv("MLOOP_COMPILE", raising=False)
    monkeypatch.setattr(time, "thread_time", lambda: calls.now)
    monkeypatch.setattr(compiling, "workload", lambda: work)
    pace = compiling.Pace("mapper", "the mapper", compiling.Sources())
    monkeypatch.setattr(pace, "_new_runner", lambda *_: calls)
    for calls.costs in costs:
        list(pace.run(calls))
    assert calls.compiled_calls
    assert calls.now < most_seconds
