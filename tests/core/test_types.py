"""Dates, decimals, enums, sets, dicts and lists, as keys and as values."""

import enum
import itertools
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

import mloop
from mloop.core import blocks, columns, freezing, hashing, keys, sort
from mloop.core.batch import Batch

BERLIN = ZoneInfo("Europe/Berlin")
ZONES = [UTC, ZoneInfo("UTC"), BERLIN, timezone(timedelta(hours=-0.5)), timezone(timedelta(hours=1), "CET")]
DECIMALS = "0 -0 0.00 1 1.0 1.00 -1.5 -1.50 0.1 2.5 1E+3 1000 0E-8 1E-7 1E-50 Infinity 1E+400"
DECIMALS += f" {2**53 + 1} {2**63} {2**63}.0 {-(2**70)}.5 {10**37} {10**40} {Decimal.from_float(0.1)}"


class Size(enum.Enum):
    SMALL, MEDIUM, LARGE = "s", "m", "l"


class Access(enum.Flag):
    READ, WRITE = 1, 2


def clock_change(rng, zone):
    """Around the hour that Berlin skips, and the one that it repeats."""
    month, day = rng.choice([(3, 31), (10, 27)])
    return datetime(2024, month, day, rng.randrange(5), 30, tzinfo=zone, fold=rng.random() < 0.2)


SORTABLE = {
    "dates": lambda rng: rng.choice([date.min, date.max, date(1969, 12, 1) + timedelta(rng.randrange(60))]),
    "naive": lambda rng: rng.choice([datetime.min, datetime.max, clock_change(rng, None)]),
    "utc": lambda rng: datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(-9, 9)),
    "offsets": lambda rng: clock_change(rng, rng.choice(ZONES[:2] + ZONES[3:])),
    "edges": lambda rng: rng.choice([datetime.min, datetime.max]).replace(tzinfo=rng.choice(ZONES)),
    "times": lambda rng: time(rng.randrange(24), 0, 0, rng.choice([0, 999_999]), fold=rng.random() < 0.1),
    "zoned times": lambda rng: time(rng.randrange(3), tzinfo=rng.choice([UTC, ZONES[4]])),
    "durations": lambda rng: rng.choice([timedelta.min, timedelta(seconds=rng.randrange(-9, 9) / 2)]),
    "prices": lambda rng: Decimal(rng.randrange(-300, 300)).scaleb(-2),
    "wide prices": lambda rng: Decimal(f"{rng.randrange(-9, 9) * 10**25 + rng.randrange(3)}.50"),
    "decimals": lambda rng: Decimal(rng.choice(DECIMALS.split())),
    "numbers": lambda rng: rng.choice([0, 1, True, 1.0, 0.1, 2.5, 1000, 2**53 + 1, 2**63, 2.0**63, 10**400]),
    "uuids": lambda rng: UUID(int=rng.randrange(4) << rng.choice([0, 64, 126])),
}
KEYS = SORTABLE | {
    "berlin": lambda rng: clock_change(rng, BERLIN),
    "enums": lambda rng: rng.choice([*Size, Access(0), Access.READ, Access.READ | Access.WRITE]),
    "sets": lambda rng: frozenset(rng.sample([1, Decimal(1), "a", (2, None), frozenset(), Size.SMALL], 2)),
}


def any_key(rng):
    make = rng.choice(list(KEYS.values()))
    return (make(rng), rng.randrange(2)) if rng.random() < 0.3 else make(rng)


def groups(order):
    return [order.rows[start:stop].tolist() for start, stop in itertools.pairwise(order.offsets)]


@pytest.mark.parametrize("kind", [*KEYS, "any"])
def test_keys_group_as_equality_does_and_sort_as_python_does(kind):
    rng = random.Random(kind)
    found = [KEYS.get(kind, any_key)(rng) for _ in range(600)]
    column = columns.concat([keys.from_python(found[at : at + 200]) for at in (0, 200, 400)])
    rows = {}
    for row, key in enumerate(found):
        rows.setdefault(key, []).append(row)
    in_order = sorted(rows, key=None if kind in SORTABLE else keys.comparable)
    assert groups(sort.sort(column)) == [rows[key] for key in in_order]
    assert sorted(groups(sort.group(column))) == sorted(rows.values())
    assert sort.changes(column).tolist() == [a != b for a, b in itertools.pairwise(found)]


def test_equal_keys_share_a_hash_however_they_are_stored():
    rng, hashes = random.Random(1), {}
    for make in [*KEYS.values(), any_key]:
        found = [make(rng) for _ in range(100)]
        for key, together in zip(found, hashing.hash_keys(keys.from_python(found)), strict=True):
            alone = hashing.hash_keys(keys.from_python([key]))[0]
            pickled = hashing.hash_keys(columns.from_frozen([freezing.pickled(key)]))[0]
            assert together == alone == pickled == hashes.setdefault(key, alone), key
    assert len(set(hashes.values())) > 0.7 * len(hashes)


def test_unlike_keys_have_the_documented_order():
    ordered = [None, Decimal("0.5"), 1, "a", b"a", date.max, datetime.max, datetime(1, 2, 3, tzinfo=UTC)]
    ordered += [time(), timedelta(), UUID(int=0), *Size, (), frozenset({1, 3}), frozenset({2})]
    job = mloop.Job(lambda _, key: [(key, 1)], mloop.Sum, reducers=3)
    assert [key for key, _ in job.run(mloop.items(ordered[::-1]), workers=0)] == ordered


@pytest.mark.parametrize(
    ("key", "why"),
    [
        (Decimal("NaN"), "equals nothing"),
        (Decimal("sNaN"), "equals nothing"),
        (Decimal("1E+999999999"), "digits"),
        (pd.NaT, "equals nothing"),
        (pd.Timestamp(1), "finer than a microsecond"),
        (frozenset({1j}), "complex"),
        ({"a": 1}, "dict"),
    ],
)
def test_what_cannot_group_is_refused(key, why):
    with pytest.raises(keys.BadKey, match=why):
        keys.from_python([key])


def test_values_sort_by_date_and_equal_keys_keep_the_first_spelling():
    records = [(Decimal("1.0"), date(2024, 2, 1)), (Decimal("1.00"), date(2023, 1, 1)), (1, date(2024, 1, 1))]
    job = mloop.Job(lambda _, pair: [pair], lambda key, days: [(key, list(days))], sort_values=True)
    found = list(job.run(mloop.items(records), workers=0))
    assert repr(found) == repr([(Decimal("1.0"), sorted(day for _, day in records))])


def value(rng, depth=0):
    kind = rng.randrange(8 if depth < 6 else 3)
    if kind < 3:
        return rng.choice([None, 1, 0.5, "é", Decimal("NaN"), rng.choice(list(SORTABLE.values()))(rng)])
    parts = [value(rng, depth + 1) for _ in range(rng.randrange(3))]
    names = rng.sample(["a", "b", "0", "variant", "", "\0", 1], len(parts))
    return [parts, parts, tuple(parts), *[dict(zip(names, parts, strict=True))] * 2][kind - 3]


VALUES = [
    value,
    *SORTABLE.values(),
    KEYS["berlin"],
    lambda rng: {
        "id": rng.randrange(9),
        "tags": ["a"] * rng.randrange(3),
        "on": rng.choice([None, date.min]),
    },
    lambda rng: dict.fromkeys(rng.sample("abc", 2), 1),
    lambda rng: ("order", {"lines": [{"n": 1}] * rng.randrange(2)}),
    lambda rng: [rng.random()] * rng.choice([0, 20]),
    lambda rng: [],
]


@pytest.mark.parametrize("seed", range(60))
def test_values_come_back_as_they_were(seed):
    rng = random.Random(seed)
    makers = rng.choices(VALUES + VALUES[-5:] + [value] * 3, k=rng.choice([2, 30]))
    lists = [[make(rng) for _ in range(rng.choice([0, 2, 3, 25]))] for make in makers]
    column = columns.concat([columns.from_python(values)[1:] for values in lists])[1:]
    expected = [one for values in lists for one in values[1:]][1:]
    column = blocks.decode(blocks.encode(Batch(column, column)), "test").values
    assert repr(columns.to_python(column)) == repr(expected)
    assert repr(columns.to_python(column.take(pa.array(range(len(column)), pa.int64())[::-1]))) == repr(
        expected[::-1]
    )


def test_regular_values_are_no_pickles_and_pass_to_and_from_arrow():
    rows = [
        {"day": date(2024, 1, 2), "price": Decimal("1.50"), "at": None, "lines": [{"id": UUID(int=7)}]},
        {"day": None, "price": Decimal("-0.01"), "at": datetime(2024, 1, 2, tzinfo=BERLIN), "lines": []},
        None,
    ]
    array = columns.to_arrow(columns.from_python(rows))
    assert array.to_pylist() == rows
    assert "pickle" not in str(columns.from_arrow(array).type)
    assert repr(columns.to_python(columns.from_arrow(array[1:]))) == repr(rows[1:])
    assert columns.to_arrow(columns.from_python([1, "a"])) is None


def test_many_shapes_do_not_make_every_row_wide():
    rows = [{f"name{n}": n} for n in range(300)]
    column = columns.concat([columns.from_python([row] * 10) for row in rows])
    assert column.nbytes < 400 * len(column)
    assert columns.to_python(column)[::10] == rows


def test_a_value_is_what_it_was_when_it_was_yielded():
    def mapper(_, count):
        inner, flat, loop = [], {}, []
        loop.append(loop)
        for number in range(count):
            inner.append(number)
            flat["n"] = number
            yield from (("list", inner), ("flat", flat), ("tuple", ("x", flat)), ("dict", {"in": inner}))
        yield "loop", loop

    *found, (_, loop) = mloop.Job(mapper).run(mloop.items([3]), workers=0)
    assert loop[0] is loop
    assert [value for _, value in found] == [
        value
        for n in range(3)
        for value in ([*range(n + 1)], {"n": n}, ("x", {"n": n}), {"in": [*range(n + 1)]})
    ]


@pytest.mark.parametrize("usual", [7, 0.5, "é"])
@pytest.mark.parametrize(
    "odd", [True, None, 2**31, -(2**31), -0.0, "", "a\0", "\ud800", b"abcd", b"", (), Size.SMALL]
)
def test_one_odd_value_among_many_usual_ones_keeps_its_type(usual, odd):
    for place in (0, 150, 300):
        found = [usual] * place + [odd] + [usual] * (300 - place)
        for build in (columns.from_python, keys.from_python):
            assert repr(columns.to_python(build(found))) == repr(found)


def test_repeated_days_and_prices_come_back():
    found = [(date(2024, 1, 1 + n % 9), Decimal(n % 7).scaleb(-2), Decimal(n)) for n in range(900)]
    assert repr(columns.to_python(columns.from_python(found)[5:])) == repr(found[5:])
