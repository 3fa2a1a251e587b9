"""What caches and overridden methods do out of sight, compiled code must do too or leave to Python."""

import decimal
import importlib
import string
import sys

import pytest

from mloop.base.errors import TaskError
from mloop.languages.python.records import RecordMapper
from tests.compiler.harness import compare_mapper, define, lines, outcome_of

CACHED = """
import os, re
from functools import cache
RATES, rate, WORD = [0], 0, re.compile("b")
def first(rates=RATES):
    return rates[0]
first.rate = 0
class Settings:
    rate = 0
def change():
    global rate
    RATES[0] = Settings.rate = first.rate = rate = 1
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


@pytest.mark.parametrize(
    "read", ["RATES[0]", "rate", "Settings.rate", "int(os.getenv('RATE', '0'))", "first()", "first.rate"]
)
def test_a_cache_keeps_what_it_found_before_a_change(read, monkeypatch):
    monkeypatch.setenv("RATE", "0")
    assert cached_outcome(CACHED.format(read=read), True)[0].pairs == "[('a', 0), ('change', 0), ('b', 0)]"


HELPER = """
import decimal
from functools import cache
RATE = 1
@cache
def look_up(name):
    {body}
{end}
"""
USER = """
import decimal, rates
def mapper(offset, line):
    if line == "change":
        {change}
    yield line, rates.look_up("a")
"""


@pytest.mark.parametrize(
    ("body", "end", "change"),
    [
        ("return RATE", "", "rates.RATE += 1"),
        ("return RATE", "", "setattr(rates, 'RATE', 2)"),
        ("return RATE", "look_up('a'); RATE = 2", "pass"),
        ("return 1", "", "yield 'misses', rates.look_up.cache_info().misses"),
        ("import rates; return rates.RATE", "", "rates.RATE = 2"),
        ("return decimal.Decimal('1.25') * 3", "", "decimal.getcontext().prec = 2"),
    ],
)
def test_a_cache_in_another_module(body, end, change, tmp_path, monkeypatch):
    (tmp_path / "rates.py").write_text(HELPER.format(body=body, end=end))
    monkeypatch.syspath_prepend(tmp_path)

    def outcome(compiles):
        with decimal.localcontext():
            found, _ = cached_outcome(USER.format(change=change), compiles)
        del sys.modules["rates"]
        return found

    assert outcome(True) == outcome(False)


@pytest.fixture
def beside_rates(tmp_path, monkeypatch):
    """Gives a job's outcome, if it has the module `rates` and some other files."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(string, "digits", string.digits)

    def outcome(files, change, compiles):
        helper = HELPER.format(body="return RATE + len(string.digits)", end="import string")
        for name, text in {"rates.py": helper, **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        try:
            return cached_outcome(USER.format(change=change), compiles)
        finally:
            string.digits = "0123456789"
            for name in ("rates", "third", "third.inner", "fourth"):
                sys.modules.pop(name, None)

    return outcome


CHANGE = "def change():\n import rates\n rates.RATE = 2"


@pytest.mark.parametrize(
    ("files", "change"),
    [
        ({"third.py": CHANGE}, "import third; third.change()"),
        ({"third.py": "import fourth", "fourth.py": CHANGE}, "import third; third.fourth.change()"),
        (
            {"third/__init__.py": "from .inner import change", "third/inner.py": CHANGE},
            "from third import change; change()",
        ),
        ({"third/inner.py": CHANGE}, "from third import inner; inner.change()"),
        ({"third.py": "def put(*given):\n setattr(*given)"}, "import third; third.put(rates, 'RATE', 2)"),
        ({"third.py": CHANGE}, "__import__('third').change()"),
        ({}, "from unittest import mock; mock.patch('rates.RATE', 2).start()"),
        ({}, "import string; string.digits = '1'"),
    ],
)
def test_a_cache_whose_module_is_changed_from_afar(files, change, beside_rates):
    assert beside_rates(files, change, True)[0].pairs == "[('a', 11), ('change', 11), ('b', 11)]"


def test_a_cache_beside_harmless_modules_is_compiled(beside_rates):
    third = "import rates\nclass Own:\n def __init__(self):\n  self.RATE = rates.RATE"
    assert beside_rates({"third.py": third}, "import third; third.Own()", True)[1] > 0


def test_a_change_that_no_file_shows_fails_the_task(beside_rates):
    change = "import operator; operator.attrgetter('__dict__')(rates)['RATE'] = 2"
    with pytest.raises(TaskError, match=r"changed RATE, which look_up\(\) reads under lru_cache"):
        beside_rates({}, change, True)


def test_a_recursive_function_is_checked_again_under_a_cache():
    source = CACHED.format(read="nested(len(name))").replace("    yield", "    nested(len(line))\n    yield")
    source += "def nested(depth):\n    return nested(depth - 1) if depth else rate"
    assert cached_outcome(source, True)[0] == cached_outcome(source, False)[0]


def test_a_cached_function_of_constants_is_compiled():
    assert cached_outcome(CACHED.format(read="len(WORD.findall(name))"), True)[1] > 0


def test_a_small_cache_misses_as_often_as_in_the_interpreter():
    source = """
        import functools, mloop
        @functools.lru_cache(1)
        def look_up(name):
            if name == "rare":
                mloop.increment("misses")
            return name
        def mapper(offset, line):
            yield look_up(line), 1
    """

    def outcome(compiles):
        stage = RecordMapper(define(source)["mapper"])
        return outcome_of(lambda: stage.map(iter([lines(["rare", "a", "rare"])])), compiles, None)[0]

    assert outcome(True).counters == outcome(False).counters == {"misses": 2}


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
