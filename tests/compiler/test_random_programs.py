"""A random program gives what CPython gives, or falls back. `MLOOP_FUZZ_SCALE=100` runs a long campaign."""

import random

import pytest

from mloop.native import machine
from tests.compiler import harness
from tests.compiler.evaluation import Compiled
from tests.compiler.programs import a_program, some_arguments, with_state
from tests.compiler.text.fenced import SCALE, fenced_memory

AS_FUNCTION = """
def note(name, n=1):
    pass

def f(s, t, n):
    return list(pairs(s, t, n))
"""
AS_STAGES = """
from mloop import increment as note

def mapper(offset, line):
    s, t, n = line.split("|")
    yield from pairs(s, t, int(n))

def reducer(key, values):
    for n in values:
        yield from pairs(key[0], key[1], n)
"""


class Count:
    def __init__(self):
        self.compiled = 0

    def check(self, found, wanted, *case):
        if wanted is not None:
            assert found == wanted, case
            self.compiled += 1


def as_function(source, cases):
    """Each of these returns the number of calls that ran as native code."""
    compiled, count = Compiled(source + AS_FUNCTION), Count()
    for case in cases:
        compiled.compare(count, *case)
    return count.compiled


def as_mapper(source, cases):
    records = harness.lines(f"{s}|{t}|{n}" for s, t, n in cases)
    return harness.compare_mapper(harness.define(source + AS_STAGES)["mapper"], records).compiled


def as_instance(source, cases):
    records = harness.lines(f"{s}|{t}|{n}" for s, t, n in cases)
    scope = harness.define(with_state(source) + "from mloop import increment as note")
    return harness.compare_mapper(scope["Mapper"], records).compiled


def as_reducer(source, cases):
    """A failure would end the task, so the groups that raise are left out."""
    scope, groups = harness.define(source + AS_STAGES), {}
    for s, t, n in sorted(cases):
        try:
            list(scope["reducer"]((s, t), [n, 2]))
        except (ValueError, LookupError, ArithmeticError, TypeError, AttributeError, AssertionError):
            continue
        groups[s, t] = [n, 2]
    return harness.compare_reducer(scope["reducer"], groups).compiled if groups else 0


@pytest.mark.parametrize("seed", range(SCALE))
@pytest.mark.parametrize(
    ("run", "programs"), [(as_function, 10), (as_mapper, 4), (as_instance, 2), (as_reducer, 3)]
)
def test_random_programs(run, programs, seed, monkeypatch):
    monkeypatch.setattr(machine, "_memory", fenced_memory)
    rng, compiled = random.Random(f"{run.__name__} {seed}"), 0
    for _ in range(programs):
        source = a_program(rng)
        try:
            compiled += run(source, [some_arguments(rng) for _ in range(40)])
        except Exception as error:
            error.add_note(source)
            raise
    assert compiled >= 4 * programs
