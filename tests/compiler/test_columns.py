"""Dates and the nested columns of tables go into compiled code, and come out of it, as they are."""

import random
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from mloop.formats.parquet.records import ParquetRecords
from tests.compiler.harness import compare_mapper, compare_reducer, define, items, lines

DATES = [date.min, date(1969, 12, 31), date(2024, 2, 29), date.max]
MOMENTS = [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999_999), datetime(2024, 2, 29, 1), datetime.max]
GAPS = [timedelta(), timedelta(microseconds=-1), timedelta(-100_000_000), timedelta(100_000_000)]


def mapper_of(pair):
    return define(f"from datetime import *\ndef mapper(key, v):\n    yield {pair}")["mapper"]


def table(array):
    return ParquetRecords("input", range(len(array)), pa.record_batch({"x": array}))


@pytest.mark.parametrize("given", [DATES, MOMENTS, GAPS, [*DATES, None, "a", 1.5, *MOMENTS, *GAPS]])
def test_dates_pass_through(given):
    found = compare_mapper(mapper_of("v, ([v], {'at': v}, v == None, v == 'a', bool(v))"), items(given))
    assert found.compiled == len(given)


def test_a_parsed_date_is_a_key():
    mapper = mapper_of("(at := datetime.fromisoformat(v)).date(), (at, at - datetime(2000, 1, 1))")
    found = compare_mapper(mapper, lines(map(str, MOMENTS)))
    assert found.compiled == len(MOMENTS)


@pytest.mark.parametrize("pair", ["key, v + timedelta(1)", "key, v - timedelta(1)"])
def test_a_duration_that_fits_no_column_is_left_to_the_interpreter(pair):
    assert compare_mapper(mapper_of(pair), items(GAPS)).compiled == 3


def test_a_reducer_takes_and_groups_dates():
    reducer = define("""
        from collections import Counter
        def reducer(day, moments):
            moments = sorted(moments)
            days = Counter(each.date() for each in moments)
            yield day, (max(moments) - min(moments), len(set(moments)), days.most_common(2), day in days)
    """)["reducer"]
    rng = random.Random(1)
    assert compare_reducer(reducer, {day: rng.choices(MOMENTS, k=9) for day in DATES}).compiled == len(DATES)


def test_a_lookup_table_holds_dates():
    mapper = define("""
        from datetime import date, datetime, timedelta
        HOLIDAYS = {date(2024, 2, 29), date.min}
        SEEN = {date.max: datetime(2020, 1, 1, 2, 3), date.min: timedelta(-2)}
        SEEN[date(2024, 2, 29)] = datetime(1, 1, 1, fold=1)
        def mapper(key, day):
            yield day in HOLIDAYS, SEEN.get(day)
    """)["mapper"]
    assert compare_mapper(mapper, items(DATES)).compiled == 3


def test_a_date_is_not_its_midnight():
    mapper = mapper_of("key, (len(set(v)), v[0] == v[1])")
    found = compare_mapper(mapper, items([[date(2024, 1, 1), datetime(2024, 1, 1)]]))
    assert found.outcome.pairs == "[(0, (2, False))]"


@pytest.mark.parametrize(
    ("array", "compiled"),
    [
        (pa.array([*DATES, None]), 5),
        (pa.array([*MOMENTS, None]), 5),
        (pa.array([-1, 0, 10**12], pa.timestamp("ms")), 3),
        (pa.array([-1, 5], pa.duration("s")), 2),
        (pa.array([0, 255, None], pa.uint8()), 3),
        (pa.array([0, 2**64 - 1, 5], pa.uint64()), 0),
        (pa.array(["a", None, "é", "a"]).dictionary_encode(), 4),
        (pa.array([[1, None], [], None, [2]]), 4),
        (pa.array([{"a": 1, "b": [DATES[1]]}, None, {"a": None, "b": None}]), 3),
        (pa.array([1, 1000], pa.timestamp("ns")), 0),
        (pa.array([0, 10**15], pa.timestamp("us", "Europe/Oslo")), 0),
        (pa.array([2**31 - 1], pa.date32()), 0),
    ],
    ids=lambda given: str(getattr(given, "type", given)),
)
def test_a_tables_column(array, compiled):
    assert compare_mapper(mapper_of("key, v['x']"), table(array)).compiled == compiled


def test_a_timestamp_in_utc_is_read_and_keeps_its_zone():
    records = table(pa.array([each.replace(tzinfo=UTC) for each in MOMENTS[1:]]))
    assert compare_mapper(mapper_of("v['x'].date(), (v['x'].hour, str(v['x']))"), records).compiled == 3
    assert compare_mapper(mapper_of("key, v['x']"), records).compiled == 0


@pytest.mark.parametrize("texts", [[b"\xffab", b"a"], [b"a\xc3", b"\xa9"], [b"\xf0", None]])
def test_a_text_that_is_not_utf8_is_the_interpreters_error(texts):
    found = compare_mapper(mapper_of("key, len(v['x'] or '')"), table(pa.array(texts).view(pa.string())))
    assert "can't decode" in found.outcome.pairs.replace("\\", "")
