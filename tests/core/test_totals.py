"""Built-in reducers give the same with running totals and packed groups as they do without combining."""

import decimal
import random
import tracemalloc
from decimal import Decimal

import pytest

from mloop import Count, CountDistinct, Max, Mean, Min, Quantile, Sum, Top
from mloop.core import columns, context, grouping, sort
from mloop.core.batch import Batch
from mloop.core.combine import combine
from mloop.core.workload import workload
from mloop.languages.python.aggregates.compound import aggregate_for

KINDS = {
    "int": lambda rng: rng.randint(-9, 9),
    "one": lambda rng: 1,
    "huge": lambda rng: rng.choice([2**63 - 1, -(2**63), 2**55]),
    "bool": lambda rng: rng.random() < 0.5,
    "float": lambda rng: rng.choice([0.5, 0.1, -3.0]),
    "zeros": lambda rng: rng.choice([0.0, -0.0]),
    "cents": lambda rng: Decimal(rng.randint(1, 30)).scaleb(-2),
    "scales": lambda rng: Decimal(rng.randint(1, 30)).scaleb(-rng.choice([0, 1, 4, 18])),
    "long": lambda rng: Decimal(
        f"{rng.randint(-9, 9) * 2**64 + rng.randint(-1, 1) * 2**63 + rng.randint(0, 2)}E-18"
    ),
    "longest": lambda rng: Decimal(f"{rng.choice([9, 8, -1]) * 10**37 + 1}E-18"),
    "holes": lambda rng: rng.choice([None, 4]),
}
RUNS = [[kind] * 2 for kind in KINDS] + [
    ["int", "huge", "int"],
    ["one", "int", "one"],
    ["int", "holes", "int"],
    ["bool", "int"],
    ["long", "longest", "long"],
    ["int", "float", "int"],
    ["cents", "scales", "int"],
]
REDUCERS = [Sum, Min, Max, Mean, Count, (Sum, Max, Mean), (Sum, Min, Mean, CountDistinct, Quantile(0.3))]


@pytest.fixture(autouse=True)
def native():
    with context.running(context.Task(context.Attempt(0, 0, "", "", lambda done, status: None), {})):
        workload().is_forced = True
        yield


def results(aggregate, batches):
    batch = Batch.concat(list(batches))
    groups = grouping.from_sorted(iter([batch.take(sort.sort(batch.keys).rows)]))
    return repr([pair for some in aggregate.reduce(groups) for pair in some.pairs()])


@pytest.mark.parametrize("kinds", RUNS, ids="-".join)
def test_combining_does_not_show(kinds):
    rng = random.Random(str(kinds))
    for reducer in REDUCERS:
        aggregate, batches = aggregate_for(reducer), []
        for number, kind in enumerate(kinds):
            values = [KINDS[kind](rng) for _ in range(300)]
            values = [(value,) * len(reducer) for value in values] if type(reducer) is tuple else values
            keys = [f"key {rng.randrange(number, 3 + 2 * number)}" for _ in values]
            batches.append(aggregate.prepare(Batch(*map(columns.from_python, (keys, values)))))
        combined = list(combine(iter(batches), aggregate.combiner(), None, 64 << 20))
        assert results(aggregate, combined) == results(aggregate, batches), reducer
        if kinds in (["int"] * 2, ["cents"] * 2, ["long"] * 2):
            assert sum(map(len, combined)) < (400 if "long" in kinds else 200)


@pytest.mark.parametrize("kind", ["cents", "scales", "long", "longest"])
@pytest.mark.parametrize(("reducer", "plain"), [(Sum, sum), (Min, min), (Max, max)])
def test_decimals_reduce_as_in_python(kind, reducer, plain):
    rng = random.Random(1)
    pairs = [(rng.randrange(60), KINDS[kind](rng).copy_sign(rng.choice([1, -1]))) for _ in range(400)]
    pairs = [pair for pair in pairs if pair[1]]
    with decimal.localcontext(prec=99):
        expected = [(key, plain(v for k, v in pairs if k == key)) for key in sorted(dict(pairs))]
    assert results(reducer(), [Batch(*map(columns.from_python, zip(*pairs, strict=True)))]) == repr(expected)


def test_decimals_of_several_scales_add_as_in_python():
    rng = random.Random(1)
    pairs = [(rng.randrange(60), Decimal(rng.randint(-99, 99)).scaleb(-rng.randrange(4))) for _ in range(200)]
    expected = [(key, sum(v for k, v in pairs if k == key)) for key in sorted(dict(pairs))]
    assert results(Sum(), [Batch(*map(columns.from_python, zip(*pairs, strict=True)))]) == repr(expected)


@pytest.mark.parametrize("memory", [1 << 18, 1 << 26])
@pytest.mark.parametrize("keys", [1, 40, 9000])
def test_packed_groups_among_single_records(keys, memory):
    rng, inner = random.Random(keys), {"top": Top(3), "users": CountDistinct}
    aggregate = aggregate_for((Sum, Mean, Quantile(0.5), Quantile(0.9), Min, inner))

    def pair(late):
        number = rng.randrange(10**6)
        hole = None if late and number % 3 == 0 else number
        nested = (
            None if hole is None else {"top": number % 99, "users": rng.choice([f"u{number}", 1, 1.0, None])}
        )
        return int(keys ** rng.random()), (hole, number / 7, hole, number % 4, [number], nested)

    pairs = ([pair(late=number > 2) for _ in range(3000)] for number in range(5))
    batches = [aggregate.prepare(Batch(*map(columns.from_python, zip(*some, strict=True)))) for some in pairs]
    once = list(combine(iter(batches), aggregate.combiner(), None, memory))
    twice = combine(iter(once), aggregate.combiner(), None, memory)
    assert results(aggregate, once) == results(aggregate, twice) == results(aggregate, batches)
    if keys < 100:
        assert sum(map(len, once)) <= 5 * keys


def test_a_small_field_of_a_huge_group_does_not_hold_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pieces = (columns.from_python([(1, bytes([number]) * 10**6)]) for number in range(60))
    tracemalloc.start()
    try:
        found = aggregate_for((Sum, Max)).result(columns.from_python(["key"]), pieces)
        assert tracemalloc.get_traced_memory()[1] < 20 * 10**6
    finally:
        tracemalloc.stop()
    assert columns.to_python(found) == [(60, bytes([59]) * 10**6)]
