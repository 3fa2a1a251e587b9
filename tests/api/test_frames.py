"""What batch mappers return, and tables as items."""

import dataclasses
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mloop
from mloop.languages.python.collector import Collector

BIG = 2**60 + 1
ROWS = [{"id": BIG, "day": date(2024, 1, 2), "name": "a"}, {"id": None, "day": None, "name": None}]
TABLE = pa.Table.from_pylist(ROWS)
TABLES = {
    "table": pa.concat_tables([TABLE[:1], TABLE[1:]]),
    "record batch": TABLE.to_batches()[0],
    "pandas": TABLE.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "pandas with an index": TABLE.to_pandas(types_mapper=pd.ArrowDtype).set_index("id"),
    "polars": pl.from_arrow(TABLE),
}


def returning(pair):
    return list(mloop.Job(mloop.batch(lambda _: pair)).run(mloop.items([0]), workers=0))


@pytest.mark.parametrize("kind", TABLES)
def test_a_returned_table_is_rows(kind):
    assert returning((None, TABLES[kind])) == returning(TABLES[kind]) == [(None, row) for row in ROWS]
    assert returning((TABLES[kind], 1)) == [(tuple(row.values()), 1) for row in ROWS]


@pytest.mark.parametrize(
    ("side", "expected"),
    [
        ((np.arange(2), 1), [(0, 1), (1, 1)]),
        (("a", ([5, 6], None)), [("a", (5, None)), ("a", (6, None))]),
        ({"n": pa.array([5, None]), "one": np.int8(1)}, [{"n": 5, "one": 1}, {"n": None, "one": 1}]),
        (pd.Series([BIG, None], dtype="Int64"), [BIG, None]),
        (pd.array([BIG, None], dtype="Int64"), [BIG, None]),
        (pd.Series([BIG, None], dtype="Int64").astype("category"), [BIG, None]),
        (pd.Series([0.5, np.nan]), [0.5, np.nan]),
        (pl.Series([BIG, None]), [BIG, None]),
        (np.ma.array([BIG, 0], mask=[0, 1]), [BIG, None]),
        (np.array(["2024-01", "NaT"], "M8[M]"), [date(2024, 1, 1), None]),
        (np.datetime64("2024-01-02T03", "h"), [datetime(2024, 1, 2, 3)] * 2),
        (np.array([0, 1], "M8[ns]"), [pd.Timestamp(0), pd.Timestamp(1)]),
        (pa.array([Decimal("1.50"), None], pa.decimal128(5, 2)), [Decimal("1.50"), None]),
        (pd.DataFrame({"x": [True, 2.5]}), [{"x": True}, {"x": 2.5}]),
        (range(2), [0, 1]),
        (("a", 1), [("a", 1)] * 2),
    ],
)
def test_columns_and_constants(side, expected):
    assert repr(returning((["j", "k"], side))) == repr(list(zip("jk", expected, strict=True)))


@dataclasses.dataclass
class Holder:
    column: object


@pytest.mark.parametrize(
    ("side", "why"),
    [
        ({1, 2}, "a set is neither"),
        (iter([1, 2]), "neither a column nor one value"),
        (Holder(np.arange(2)), "a Holder is neither"),
        (([1, 2], [1]), "columns of 1 and 2 rows"),
        (pa.table([[1, 2], [3, 4]], ["a", "a"]), "two columns named 'a'"),
    ],
)
def test_anything_else_is_refused(side, why):
    with pytest.raises(mloop.JobFailed, match=why):
        returning((["j", "k"], side))


@pytest.mark.parametrize(
    "wrap",
    [str, str.encode, lambda s: (1, s), lambda s: {"a": s}, lambda s: [[s]], lambda s: bytearray(s.encode())],
)
def test_large_values_after_small_ones_end_a_batch(wrap):
    large = wrap("x" * 2**20)
    values = [wrap(str(n)) for n in range(5000)] + [large] * 30
    collected = Collector(lambda key, value: [(key, value)], "it").run(range(10**4), values)
    sizes = [(len(some.batch), some.batch.nbytes) for some in collected]
    assert sum(rows for rows, _ in sizes) == len(values)
    assert max(size for _, size in sizes) < 4 << 20


@pytest.mark.parametrize("kind", TABLES)
def test_the_items_of_a_table_are_its_rows(kind):
    rows = mloop.Job(lambda index, row: [(index, row)]).run(mloop.items(TABLES[kind]), workers=0)
    assert list(rows) == list(enumerate(ROWS))
    names = mloop.Job(mloop.batch(lambda batch: (None, batch["name"]))).run(
        mloop.items(TABLES[kind]), workers=0
    )
    assert list(names) == [(None, "a"), (None, None)]


def test_items_are_as_they_were_at_the_call():
    frame = pd.DataFrame({"n": np.arange(200_000), "odd": np.arange(200_000) % 2 == 1})
    items = mloop.items(frame)
    frame.iloc[:, 0] = 0
    sums = mloop.Job(lambda _, row: [(row["odd"], row["n"])], mloop.Sum).run(items, workers=2)
    assert list(sums) == [(False, sum(range(0, 200_000, 2))), (True, sum(range(1, 200_000, 2)))]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (pa.array([BIG, None]), [BIG, None]),
        (pd.Series([BIG, None], dtype="Int64"), [BIG, None]),
        (pd.DataFrame({"x": [{1}, None]}), [{"x": {1}}, {"x": None}]),
        (TABLE[:0], []),
    ],
)
def test_items_are_python_values(given, expected):
    assert [value for _, value in mloop.Job().run(mloop.items(given), workers=0)] == expected


def test_views_and_categories_of_polars_are_plain_strings():
    rows = [
        {"tags": ["x" * 30, None], "kind": "a", "more": {"s": "y"}},
        dict.fromkeys(["tags", "kind", "more"]),
    ]
    frame = pl.DataFrame(rows, schema_overrides={"kind": pl.Categorical})
    assert [row for _, row in mloop.Job(reducers=1).run(mloop.items(frame), workers=0)] == rows
    assert returning((frame["kind"], frame["tags"])) == [(row["kind"], row["tags"]) for row in rows]


def test_a_lazy_frame_gives_its_rows():
    assert list(mloop.Job().run(mloop.items(pl.from_arrow(TABLE).lazy()), workers=0)) == list(enumerate(ROWS))


def test_numpys_times_are_keys_if_python_can_hold_them():
    def counted(*found):
        job = mloop.Job(lambda _, key: [(key, 1)], mloop.Sum)
        return list(job.run(mloop.items(found), workers=0, split_records=9))

    day, second = np.datetime64("2024-01-02"), np.timedelta64(10**9, "ns")
    assert counted(day, date(2024, 1, 2), day + second, second) == [
        (date(2024, 1, 2), 2),
        (datetime(2024, 1, 2, 0, 0, 1), 1),
        (timedelta(seconds=1), 1),
    ]
    for key in (np.datetime64("NaT", "s"), np.datetime64(1, "ns"), np.timedelta64(1, "M")):
        with pytest.raises(mloop.JobFailed, match="cannot hold"):
            counted(key)
