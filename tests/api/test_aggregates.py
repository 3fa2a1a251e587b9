import decimal
import random
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import mloop
from mloop.languages.python.aggregates import CountDistinct, Quantile, Top, base, distinct


def emit(_, pair):
    yield pair


def run(reducer, pairs, **options):
    return list(mloop.Job(emit, reducer).run(mloop.items(pairs), workers=0, **options))


def median(values):
    ordered = sorted(values)
    low, high = ordered[(len(values) - 1) // 2], ordered[len(values) // 2]
    if isinstance(low, int | float):
        return float((Fraction(low) + Fraction(high)) / 2)
    return (low + high) / 2 if isinstance(low, Decimal) else low


def total(values):
    return sum(values[1:], values[0])


def mean(values):
    found = total(values) / len(values)
    return round(found, 18) if isinstance(found, Decimal) and found.as_tuple().exponent < -18 else found


# Each with its plain version, and its result for no values.
ORDERING = {
    "Count": (mloop.Count, len, 0),
    "Min": (mloop.Min, min, None),
    "Max": (mloop.Max, max, None),
    "Top": (Top(3), lambda values: sorted(values, reverse=True)[:3], []),
    "CountDistinct": (CountDistinct, lambda values: len(set(values)), 0),
    "Quantile": (Quantile(0.5), median, None),
}
ADDING = {"Sum": (mloop.Sum, total, None), "Mean": (mloop.Mean, mean, None)}
KINDS = {
    "ints": lambda rng: rng.randrange(-50, 50),
    "halves": lambda rng: rng.choice([1, 2.5, 1.0, -0.5, 4]),
    "prices": lambda rng: Decimal(rng.randrange(-999, 999)).scaleb(rng.choice([-2] * 300 + [-1])),
    "durations": lambda rng: timedelta(seconds=rng.randrange(999)),
    "dates": lambda rng: date(2024, 1, 1) + timedelta(rng.randrange(999)),
    "pairs": lambda rng: (rng.randrange(9), rng.choice("abc")),
}


@pytest.fixture(params=["whole", "in pieces"])
def sizes(request, monkeypatch):
    if request.param == "whole":
        return {"split_records": 700}
    monkeypatch.setattr(base, "BATCH_ROWS", 10)
    monkeypatch.setattr("mloop.core.batch.BATCH_ROWS", 200)
    monkeypatch.setattr(distinct, "_MEMORY", 8000)
    return {"split_records": 150}


@pytest.mark.parametrize("kind", KINDS)
def test_each_reducer_alone_and_all_in_one_dict_give_what_python_does(kind, sizes):
    rng = random.Random(kind)
    keys = [int(rng.paretovariate(0.7)) for _ in range(2000)]
    pairs = [(key, None if key == 3 or rng.random() < 0.1 else KINDS[kind](rng)) for key in keys]
    groups = {key: [v for k, v in pairs if k == key and v is not None] for key in sorted(set(keys))}
    table = ORDERING if kind in ("dates", "pairs") else ORDERING | ADDING
    expected = {
        key: {name: plain(values) if values else empty for name, (_, plain, empty) in table.items()}
        for key, values in groups.items()
    }
    for name, (reducer, _, _) in table.items():
        wanted = [(key, row[name]) for key, row in expected.items()]
        found = run(reducer, pairs, **sizes)
        assert found == wanted, name
        assert name in ("Quantile", "Sum") or repr(found) == repr(wanted)
    rows = [(key, dict.fromkeys(table, value)) for key, value in pairs]
    assert run({name: entry[0] for name, entry in table.items()}, rows, **sizes) == list(expected.items())


@pytest.mark.parametrize("format", ["parquet", "avro"])
def test_a_mean_of_decimals_fits_a_table(format):
    pairs = [("k", Decimal(text)) for text in ("10.00", "0", "10")]
    mloop.Job(emit, mloop.Mean, writer=format).run(mloop.items(pairs), "out", workers=0)
    [(_, row)] = mloop.Job(reader=format).run("out", workers=0)
    assert row == {"key": "k", "value": Decimal("6.666666666666666667")}


@pytest.mark.parametrize(
    ("first", "count", "context", "expected"),
    [
        ("3.0", 2, {}, "1.5"),
        ("1E-30", 1, {}, "1E-30"),
        ("1.00000000000000000000", 3, {}, "0.33333333333333333333"),
        ("2", 3, {"rounding": decimal.ROUND_DOWN}, "0.666666666666666666"),
        ("2", 3, {"prec": 5}, "0.66667"),
        ("2", 3, {"prec": 30}, "0.666666666666666666666666666667"),
        # Its 19th place would round up to a 5, and the 18th then up to an even digit.
        ("2100000000.000000000000000031", 21, {}, "100000000.000000000000000001"),
        ("Infinity", 3, {}, "Infinity"),
    ],
)
def test_a_mean_of_decimals_is_rounded_once_and_only_if_need_be(first, count, context, expected):
    with decimal.localcontext(**context):
        [(_, found)] = run(mloop.Mean, [(0, Decimal(first))] + [(0, Decimal(0))] * (count - 1))
    assert str(found) == expected


def test_fields_are_combined_in_the_map_tasks(capsys):
    pairs = [("k", (n, {"user": n % 7, "ms": n % 5, "unused": []})) for n in range(5000)] + [("none", None)]
    job = mloop.Job(emit, (mloop.Sum, {"user": CountDistinct, "ms": Quantile(0.9)}))
    result = job.run(mloop.items(pairs), workers=0, split_records=2500, summary="summary.json")
    assert list(result) == [
        ("k", (sum(range(5000)), {"user": 7, "ms": 4.0})),
        ("none", (None, {"user": 0, "ms": None})),
    ]
    assert '"shuffled_records": 3,' in open("summary.json").read()  # noqa: SIM115


@pytest.mark.parametrize("q", [0, 0.1, 0.25, 0.999, 1])
def test_a_quantile_is_numpys(q):
    values = np.random.default_rng(1).normal(size=1001).tolist()[:-3]
    assert run(Quantile(q), [(0, value) for value in values]) == [(0, pytest.approx(np.quantile(values, q)))]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([200, 1], np.uint8), [60_000, 300]),
        (np.array([True, False]), [300, 0]),
        (np.array([2**62, -1]), [300 * 2**62, -300]),
        (np.array([2**64 - 1], np.uint64), [300 * (2**64 - 1)]),
        (pd.Series([200], dtype="uint8"), [60_000]),
    ],
)
def test_arrays_of_integers_do_not_wrap_around(value, expected):
    [(_, found)] = run(mloop.Sum, [(0, value)] * 300, split_records=70)
    assert found.tolist() == expected


def test_arrays_of_integers_are_combined():
    job = mloop.Job(emit, lambda key, values: [(key, len(list(values)))], combiner=mloop.Sum)
    assert list(job.run(mloop.items([(0, np.ones(3, np.int32))] * 90), workers=0, split_records=45)) == [
        (0, 2)
    ]


def test_decimals_add_without_rounding():
    pairs = [(0, Decimal("1E+30")), (0, Decimal("0.01")), (0, 1)] * 2
    assert {run(mloop.Sum, pairs, split_records=n)[0][1] for n in (2, 6)} == {Decimal(f"{2 * 10**30 + 2}.02")}


@pytest.mark.parametrize(
    ("reducer", "value", "why"),
    [
        ({"a": mloop.Sum}, {"b": 1}, "has no field 'a'"),
        ({"a": mloop.Sum}, 1, "is not a dict"),
        ((mloop.Sum, mloop.Max), (1, 2, 3), "not a tuple of 2 fields"),
        (CountDistinct, [1], "met the list"),
        (Quantile(0.5), float("nan"), "NaN"),
        (Top(2), (float("nan"), "a"), "NaN"),
        (mloop.Sum, "1", "mloop.Sum cannot take"),
    ],
)
def test_values_that_a_reducer_cannot_take_are_named(reducer, value, why):
    with pytest.raises(mloop.JobFailed, match=why) as failure:
        run(reducer, [("k", value)] * 2)
    assert "key 'k'" in str(failure.value)


@pytest.mark.parametrize(
    "make", [lambda: Top, lambda: Top(0), lambda: Quantile(50), dict, lambda: {"a": sum}, lambda: (Quantile,)]
)
def test_a_reducer_that_means_nothing_is_refused(make):
    with pytest.raises(mloop.Refused):
        run(make(), [])


def test_counting_only_none_is_zero_and_warns(capsys):
    assert run(mloop.Count, [("a", None), ("b", 1)]) == [("a", 0), ("b", 1)]
    assert not capsys.readouterr().err
    assert run(mloop.Count, [("a", None)]) == [("a", 0)]
    assert "Yield 1" in capsys.readouterr().err
