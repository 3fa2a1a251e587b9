"""A random program gives what CPython gives, or falls back. `MLOOP_FUZZ_SCALE=100` runs a long campaign."""

import io
import os
import random
from unittest import mock

import pytest

from mloop.languages.python import compiling
from mloop.native import machine
from tests.compiler import harness
from tests.compiler.evaluation import Compiled
from tests.compiler.programs import a_program, some_arguments, with_state
from tests.compiler.text.fenced import SCALE, fenced_memory

AS_FUNCTION = """
def note(name, n=1):
    pass

shown = str

def f(s, t, n):
    return list(pairs(s, t, n))
"""
IN_A_JOB = """
from mloop import increment as note

def shown(value):
    return value
"""
AS_STAGES = f"""{IN_A_JOB}
def mapper(offset, line):
    s, t, n = line.split("|")
    yield from pairs(s, t, int(n))

def reducer(key, values):
    for n in values:
        yield from pairs(key[0], key[1], n)
"""
AS_INSTANCE = f"""{IN_A_JOB}
class Stage(Mapper):
    __init__ = Mapper.start
"""
AS_MRJOB = """
from mloop import increment as note
from mloop.mrjob import MRJob

shown = str

class Job(Mapper, MRJob):
    mapper_init, mapper, mapper_final = Mapper.start, Mapper.__call__, Mapper.close

    def combiner(self, key, values):
        for value in values:
            yield key, value

    def reducer(self, key, values):
        yield key, [value for value in values if value != 1]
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
    return harness.compare_mapper(harness.define(with_state(source) + AS_INSTANCE)["Stage"], records).compiled


def as_mrjob(source, cases):
    job_class = harness.define(with_state(source) + AS_MRJOB)["Job"]
    data, paces = "".join(f"{s}|{t}|{n}\n" for s, t, n in cases).encode(), []

    def outcome():
        with job_class(["--no-conf"]).sandbox(io.BytesIO(data)).make_runner() as runner:
            runner.run()
            return b"".join(runner.cat_output()).splitlines(), runner.counters()

    expected = outcome()
    # A job that runs in this process is never compiled by itself.
    with (
        mock.patch.dict(os.environ, MLOOP_COMPILE="always"),
        mock.patch.object(compiling.Pace, "is_open", True),
        compiling.watched(paces),
    ):
        assert outcome() == expected
    return sum(pace.runner.compiled_calls for pace in paces if pace.role == "mapper")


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
    ("run", "programs"), [(as_function, 10), (as_mapper, 4), (as_instance, 2), (as_reducer, 3), (as_mrjob, 2)]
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
