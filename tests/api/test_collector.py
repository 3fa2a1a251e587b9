import copy
import math
from collections import namedtuple
from datetime import date
from decimal import Decimal
from itertools import repeat

import pyarrow as pa
import pytest

import mloop
from mloop.languages.python.collector import Collector
from mloop.languages.python.counting import only_value


def ones(_, n):
    for key in range(n):
        yield key, 1
    yield n, 1


def chosen_value(_, n):
    yield n, 2 if n else 1


def chosen_pair(_, n):
    yield (n, n) if n else (n, 1)


def only_equal(_, n):
    yield n, 1
    yield n, True


def delegating(_, n):
    yield n, 1
    yield from [(n, 2)]


@pytest.mark.parametrize("mapper", [ones, chosen_value, chosen_pair, only_equal, delegating])
def test_only_a_value_that_is_certain_goes_uncollected(mapper):
    assert only_value(mapper) == ((1,) if mapper is ones else None)
    items = [0, 3, 40_000, 60]
    found = list(mloop.Job(mapper).run(mloop.items(items), workers=0))
    assert repr(found) == repr([pair for n in items for pair in mapper(0, n)])


@pytest.mark.parametrize("bad", [[], 0])
def test_a_counting_mapper_is_blamed_for_the_right_record(bad):
    def mapper(_, item):
        for _ in range(7):
            yield item if item == [] else 1 // item, 1

    with pytest.raises(mloop.JobFailed, match="record 3000 "):
        mloop.Job(mapper).run(mloop.items([1] * 3000 + [bad] + [1] * 99), workers=0, split_records=5000)


def test_large_keys_end_a_batch_when_counting():
    def mapper(_, text):
        yield text, 1

    batches = Collector(mapper, "the mapper").run(range(70), ["x" * 2**20] * 70)
    lengths = [len(collected.batch) for collected in batches]
    assert sum(lengths) == 70
    assert max(lengths) <= 3


Point = namedtuple("Point", "x y")
FORMS = [
    lambda n: (n, n / 2),
    lambda n: (f"é{n}", None),
    lambda n: ((str(n), n % 2 == 0), (n, b"x" * (n % 5))),
    lambda n: ((n, (date(2020, 1, 1 + n % 9),)), {"a": n, "b": {"c": str(n), "d": (0.5, Decimal(n))}}),
    lambda n: (n, {"a": n, "b": 1.5}),
]
ODD = [
    lambda key, value: [key, value],
    lambda key, value: (2**70, value),
    lambda key, value: (key, 2**70),
    lambda key, value: (key, True),
    lambda key, value: ("\ud800", value),
    lambda key, value: (("a", "b", "c"), value),
    lambda key, value: (key, Point(1, b"")),
    lambda key, value: (key, ([1], b"")),
    lambda key, value: (key, {"b": 1.5, "a": 1}),
    lambda key, value: (key, {"a": 1, "b": [1.5]}),
    lambda key, value: (key, {"a": 1}),
    lambda key, value: (key, {0: 1, 1: 1.5}),
]


def collected(mapper, count, step):
    """Return each pair with the number of its call, and whether a mould was used."""
    collector, found, has_moulded = Collector(mapper, "the mapper"), [], False
    for start in range(0, count, step):
        calls = pa.array(range(start, start + step))
        for some in collector.run(calls.to_pylist(), repeat(None)):
            found += zip(calls.take(some.calls()).to_pylist(), some.batch.pairs(), strict=True)
            has_moulded |= collector._mould is not None
    return found, has_moulded


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("odd", ODD)
def test_pairs_of_one_form_and_those_that_break_it_are_kept_exactly(form, odd):
    def mapper(n, _):
        for index in range(n % 3):
            pair = odd(*form(n)) if (n, index) in ((701, 1), (898, 0)) else form(n)
            yield pair
            if type(pair[1]) is dict:
                pair[1].clear()

    expected = [(n, tuple(copy.deepcopy(pair))) for n in range(1200) for pair in mapper(n, None)]
    assert repr(collected(mapper, 1200, 300)) == repr((expected, True))


def test_counted_tuples_are_taken_apart_and_a_long_call_fills_many_batches():
    def mapper(n, _):
        for index in range(40_000 if n == 350 else 1):
            yield (n, None if index == 39_000 else str(index)), 1

    assert collected(mapper, 900, 300) == ([(n, pair) for n in range(900) for pair in mapper(n, 0)], True)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda: ((math.nan, "a"), 1), "NaN"),
        (lambda: (([], "a"), 1), "as a key"),
        (lambda: "ab", "not a .key, value. pair"),
        (lambda: ((0.5, "a"), 1, 2), "not a .key, value. pair"),
        (lambda: ((0.5, "a"), iter([])), "an iterator"),
        (lambda: int("x"), "in mapper.*invalid literal"),
    ],
)
def test_a_mould_blames_the_right_record(bad, message):
    def mapper(_, item):
        yield bad() if item == 3000 else ((item / 2, "a"), item)

    with pytest.raises(mloop.JobFailed, match=f"(?s)record 3000 (?!.*moulds).*{message}"):
        mloop.Job(mapper).run(mloop.items(range(3100)), workers=0, split_records=5000)


@pytest.mark.parametrize("pair", [(("x" * 2**20,), 1), (0, {"a": b"x" * 2**20})])
def test_large_pairs_end_a_moulds_batch(pair):
    def mapper(n, _):
        yield pair if n >= 300 else (("",), 1) if pair[0] else (0, {"a": b""})

    batches = [some.batch for some in Collector(mapper, "the mapper").run(range(370), repeat(None))]
    assert sum(map(len, batches)) == 370
    # Keys are sampled, so the first large ones go unnoticed.
    assert batches[1].nbytes < (34 if pair[0] else 3) << 20
    assert max(map(len, batches[2:])) <= 3
