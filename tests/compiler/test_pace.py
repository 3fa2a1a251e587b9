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
