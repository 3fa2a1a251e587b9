"""What caches and overridden methods do out of sight, compiled code must do too or leave to Python."""

import pytest

from mloop.languages.python.records import RecordMapper
from tests.compiler.harness import compare_mapper, define, lines, outcome_of

CACHED = """
import os, re
from functools import cache
RATES, rate, WORD = [0], 0, re.compile("b")
class Settings:
    rate = 0
def change():
    global rate
    RATES[0] = Settings.rate = rate = 1
    os.environ["RATE"] = "1"
@cache
def look_up(name):
    return {read}
def mapper(offset, line):
    if line == "change":
        change()
    yield line, look_up("a")
"""


def cached_outcome(source, compiles):
    stage = RecordMapper(define(source)["mapper"])
    return outcome_of(lambda: stage.map(iter([lines(["a", "change", "b"])])), compiles, None)[:2]


@pytest.mark.parametrize("read", ["RATES[0]", "rate", "Settings.rate", "int(os.getenv('RATE', '0'))"])
def test_a_cache_keeps_what_it_found_before_a_change(read):
    assert cached_outcome(CACHED.format(read=read), True)[0].pairs == "[('a', 0), ('change', 0), ('b', 0)]"


def test_a_cached_function_of_constants_is_compiled():
    assert cached_outcome(CACHED.format(read="len(WORD.findall(name))"), True)[1] > 0


def test_a_cache_counts_its_hits():
    source = CACHED.format(read=0) + "    if line == 'b':\n        yield 'hits', look_up.cache_info().hits"
    assert "('hits', 2)" in cached_outcome(source, True)[0].pairs


@pytest.mark.parametrize(
    "body",
    [
        "yield 0, Odd() != 3",
        "yield 0, Made(1)._replace(a=5).a",
        "q = deque(); q.x = 1; yield 0, q.x",
        "yield 0, isinstance(Proxy(), int)",
    ],
)
def test_objects_keep_their_own_ways(body):
    scope = define(f"""
        from collections import deque, namedtuple
        class Odd:
            def __ne__(self, other):
                return "odd"
        class Proxy:
            __class__ = int
        class Made(namedtuple("Made", "a")):
            @classmethod
            def _make(cls, items):
                return cls(sum(items) + 1)
        def mapper(offset, line):
            {body}
    """)
    assert compare_mapper(scope["mapper"], lines("a")).compiled == 0
