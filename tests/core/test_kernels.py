"""The core's native routines agree with plain Python, and stay within their memory."""

import random
from bisect import bisect_right
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

from mloop.core import columns, flattening, hashing, keys, numbering, sort
from mloop.core.batch import Batch
from mloop.core.partition import RangePartitioner
from mloop.core.taking import join, pieces, take
from mloop.core.tally import Tally
from mloop.formats import lines
from mloop.formats.text_output import to_lines
from mloop.native import machine, routines
from tests.compiler.text.fenced import fenced_memory


@pytest.fixture(autouse=True)
def native(monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    monkeypatch.setattr(machine, "_memory", fenced_memory)


def text(chance):
    start = "a" * chance.choice([0, 0, 6, 14, 21, 30, 253, 600])
    return start + "".join(chance.choices("a\0\1é", k=chance.randrange(4)))


def number(chance):
    return chance.choice([-1, 0, 1]) * 2 ** chance.randrange(63) - chance.randrange(2)


def anything(chance):
    return chance.choice([None, 0, number(chance), text(chance), "", b"", text(chance).encode()])


KEYS = {
    "text": text,
    "many": lambda chance: f"{chance.randrange(200_000):>{chance.choice([1, 30])}}",
    "int": number,
    "float": lambda chance: chance.choice([0.0, -0.0, 1.5, -1.5]),
    "date": lambda chance: date(1970, 1, 1) + timedelta(chance.randrange(-9, 9)),
    "uuid": lambda chance: UUID(int=1 << chance.randrange(128)),
    "texts": lambda chance: (text(chance), text(chance)),
    "ints": lambda chance: (number(chance), chance.choice([0, 1, 256, -(2**63), 2**63 - 1])),
    "nested": lambda chance: (datetime(2000, 1, chance.randint(1, 3)), (None, chance.random() < 0.5), ""),
    "mixed": anything,
    "mixed fields": lambda chance: (anything(chance), anything(chance)),
}


def column_of(some):
    """Part of a longer one."""
    return keys.from_python([some[-1], *some])[1:]


@pytest.mark.parametrize("name", KEYS)
def test_keys_are_numbered_as_a_dict_orders_them(name):
    chance, table, known, counts = random.Random(name), numbering.Numbering(), {}, Counter()
    for round in range(4):
        some = [KEYS[name](chance) for _ in range(40_000 if name == "many" else 2000)]
        column = column_of(some)
        assert flattening.kind_of(column) is not None
        if round == 2:
            some, column = some[:1] * 9, column.take([0] * 9)
        before = len(known)
        expected = [known.setdefault(key, len(known)) for key in some]
        numbers, new = table.number(column)
        assert numbers.tolist() == expected
        assert np.array_equal(new, np.unique(expected, return_index=True)[1][len(set(expected)) - len(new) :])
        assert len(new) == len(known) - before
        counts.update(some)
    assert table.counts().tolist() == list(counts.values())


@routines.native
def same_hash(text: int, size: int) -> int:
    return 7


def test_long_keys_with_one_hash_stay_apart(monkeypatch):
    colliding = routines.specialized(numbering._number, spans=type("Spans", (), {"hash_long": same_hash}))
    monkeypatch.setattr(numbering, "_number", colliding)
    table = numbering.Numbering()
    for _ in range(2):
        assert table.number(column_of([letter * 30 for letter in "abab"]))[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("name", KEYS)
def test_taking_and_sorting(name):
    chance = random.Random(name)
    some = [KEYS[name](chance) for _ in range(3000)]
    column, rows = column_of(some), np.array(chance.choices(range(len(some)), k=4000))
    assert take(column, rows[::2]).equals(column.take(rows[::2]))
    assert sort.sort(column).rows.tolist() == sorted(range(len(some)), key=lambda i: keys.comparable(some[i]))


@pytest.mark.parametrize("name", KEYS)
def test_a_key_has_one_hash_with_and_without_native_code(name, monkeypatch):
    chance = random.Random(name)
    column = column_of([KEYS[name](chance) for _ in range(3000)])
    found = hashing.hash_keys(column)
    monkeypatch.delenv("MLOOP_COMPILE")
    assert np.array_equal(found, hashing.hash_keys(column))


def test_empty_strings_are_taken():
    assert take(column_of([""]), np.zeros(2000, np.int64)).to_pylist() == [""] * 2000


@pytest.mark.parametrize("count", [0, 1, 40, 300])
def test_a_string_goes_to_the_range_that_has_it(count):
    chance = random.Random(count)
    some = [text(chance) for _ in range(3000)]
    bounds = sorted(chance.sample(some, count))
    batch = Batch(column_of(some), pa.nulls(len(some)))
    found = RangePartitioner(pa.array(bounds, columns.STR)).partition(batch, count + 1)
    assert found.tolist() == [bisect_right(bounds, key) for key in some]


@pytest.mark.parametrize("count", [1, 3000])
def test_pieces_are_slices(count):
    chance = random.Random(count)
    data = chance.randbytes(60_000)
    cuts = np.array([*sorted(chance.choices(range(len(data)), k=2 * count - 1)), len(data)])
    expected = [data[start:stop] for start, stop in cuts.reshape(-1, 2)]
    assert pieces(data, cuts[::2], cuts[1::2]).to_pylist() == expected


@pytest.mark.parametrize("between", [b"", b"\t", b"-" * 40])
def test_rows_are_joined(between):
    chance = random.Random(0)
    first, second = ([text(chance).encode() for _ in range(2000)] for _ in range(2))
    found = join(column_of(first), b"", column_of(second), column_of([b""] * 2000), b"\n", between=between)
    assert found.to_pylist() == [
        between.join([a, b"", b, b"", b"\n"]) for a, b in zip(first, second, strict=True)
    ]


@pytest.mark.parametrize("last", [b"\t", b"x"])
def test_a_byte_is_found_wherever_it_is(last):
    codes = np.frombuffer(bytes(random.Random(0).choices(b"\t\n\rx", k=600_000)) + last, np.uint8)
    assert np.array_equal(lines.positions(codes, 9), np.flatnonzero(codes == 9))


@pytest.mark.parametrize("value", [1, "1", b"", b"12"])
def test_repeats_share_memory_and_stay_themselves(value):
    for other in (value, 2, value, "1", b"1", 1, value):
        column = columns.repeat(columns.from_python([other]), 3000)
        assert columns.to_python(column) == [other] * 3000
        assert columns.is_constant(column[5:])
        assert not columns.is_constant(columns.concat([column, columns.from_python([other * 2 or b"x"])]))


def test_columns_are_the_same_whichever_type_came_first():
    some = [(1, "a"), ("b", None), (2, "c")]
    assert keys.are_same(keys.from_python(some), column_of(some[1::-1] + some)[2:])
    for other in (
        [(1, "a"), ("b", None), (3, "c")],
        [("b", "a"), (1, None), (2, "c")],
        some[:2],
        [1, "b", 2],
    ):
        assert not keys.are_same(keys.from_python(some), keys.from_python(other))


def test_many_records_become_lines():
    pairs = [((f"k{number}", number), number) for number in range(2000)]
    batch = Batch(*map(columns.from_python, zip(*pairs, strict=True)))
    assert to_lines(batch, quotes=True) == b"".join(b"k%d\t%d\t%d\n" % (n, n, n) for n in range(2000))


def path(chance):
    start = chance.choice(["", "https://example.org/", "https://example.org/" + "deep/" * 30])
    return start + "".join(chance.choices("ab\0\xff", k=chance.randrange(18)))


@pytest.mark.parametrize("count", [600, 20_000])
@pytest.mark.parametrize(
    "key",
    [
        path,
        lambda chance: chance.randbytes(chance.randrange(10)),
        lambda chance: "a" * chance.randrange(300),
        lambda chance: (chance.randrange(900), path(chance)),
        lambda chance: (text(chance), path(chance), chance.randrange(2)),
    ],
)
def test_strings_are_sorted_stably_and_grouped(key, count):
    chance = random.Random(count)
    some = [key(chance) for _ in range(count)]
    rows, offsets = sort.sort(column_of(some))
    assert rows.tolist() == sorted(range(count), key=some.__getitem__)
    assert np.diff(offsets).tolist() == [size for _, size in sorted(Counter(some).items())]


@pytest.mark.parametrize("distinct", [1, 50])
@pytest.mark.parametrize(
    "choices",
    [
        [0.0, -0.0, float("nan")],
        [1, 1.0, True, None, "1", b"1", Decimal("1.0"), Decimal("1.00")],
        [("", 1, 0.0), ("", 1, -0.0), ("a" * 100, 1, 0.0)],
        [{"a": [1]}, {"a": [1.0]}, {1}, {True}],
        [date(2000, 1, 1), datetime(2000, 1, 1), UUID(int=1), UUID(int=2)],
    ],
)
def test_values_in_runs_stay_what_they_were(choices, distinct):
    chance, tally, expected = random.Random(0), None, {}
    for longest in (40, 1, 300):
        values = [v for v in chance.choices(choices, k=2000) for _ in range(chance.randint(1, longest))][
            :2000
        ]
        found = chance.choices(range(distinct), k=len(values))
        batch = Batch(column_of(found), columns.from_python([values[0], *values])[1:])
        tally = tally or Tally(batch)
        tally.add(batch)
        for key, value in zip(found, values, strict=True):
            expected.setdefault(key, []).append(value)
    pairs = [pair for batch in tally.grouped(by_key=True).records() for pair in batch.pairs()]
    assert repr(pairs) == repr([(key, value) for key in sorted(expected) for value in expected[key]])


def test_a_large_value_in_a_run_does_not_swell_a_batch():
    values = [str(n // 8) for n in range(50_000)] + ["x" * 10_000] * 3000
    batch = Batch(column_of([n % 2 for n in range(len(values))]), columns.from_python(values))
    tally = Tally(batch)
    tally.add(batch)
    grouped = tally.grouped(by_key=True)
    assert grouped.shares_values
    assert max(groups.values.nbytes for groups in grouped.groups()) < 5 << 20
