"""Parquet's columns, filter and times, and Hive's folders."""

import datetime
import math
import operator
import os
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import mloop
from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.languages.python.usage import fields_used
from tests.formats.reading import chunks, read, values

ROWS = [
    {
        "n": n,
        "x": math.nan if n == 3 else 1.0,
        "a.b": None if n % 3 else "yes",
        "day": datetime.date(2024, 1, n + 1),
        "at": datetime.datetime(2024, 1, 1, n, tzinfo=datetime.UTC),
        "price": Decimal(n) / 10,
    }
    for n in range(12)
]


def save(path, table, **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    pq.write_table(pa.table(table), path, **options)
    return path


@pytest.fixture
def path():
    return save("in", pa.Table.from_pylist(ROWS), row_group_size=4, write_page_checksum=True)


def spoil(path, group, column):
    about = pq.read_metadata(path).row_group(group).column(column)
    with open(path, "r+b") as file:
        file.seek(about.data_page_offset)
        file.write(b"\xff" * 20)


@pytest.mark.parametrize(
    ("filter", "kept"),
    [
        ("n >= 10", [10, 11]),
        ("2 < n <= 4 or n in (7, 99)", [3, 4, 7]),
        ("row['a.b'] is not None and not n == 0", [3, 6, 9]),
        ("row['a.b'] != 'no' and n not in [0, 9]", [3, 6]),
        ("day > '2024-01-11'", [11]),
        ("at < '2024-01-01 01:30'", [0, 1]),
        ("at == '2024-01-01T05:00+02:00'", [3]),
        ("price == 0.3", [3]),
        ("x != 1", [3]),
        ("not x <= 1", [3]),
        ("n < -1", []),
        (pc.field("n") == 5, [5]),
        (pc.field("x").is_nan(), [3]),
        ([("n", "in", [1, 8])], [1, 8]),
    ],
    ids=str,
)
def test_a_filter_keeps_rows_and_their_numbers(path, filter, kept):
    format = mloop.Parquet(columns=["price", "a.b"], filter=filter)
    expected = [(n, {"price": ROWS[n]["price"], "a.b": ROWS[n]["a.b"]}) for n in kept]
    for how in ({}, {"split_size": 300}, {"split_records": 2}, {"chunk_size": 1}):
        assert read(path, format, **how) == expected


def test_what_is_not_needed_is_not_decoded(path):
    spoil(path, 0, 0)
    spoil(path, 2, 1)
    assert len(read(path, mloop.Parquet(columns="n,day", filter="n > 3"))) == 8
    job = mloop.Job(lambda _, row: [(None, row["day"].day)], reader="parquet")
    assert len(list(job.run(path, workers=1))) == 12
    assert list(mloop.Job(lambda *_: [], reader=mloop.Parquet(columns="day")).run(path, workers=1)) == []
    assert list(mloop.Job(lambda _, row: [(0, 1)], mloop.Sum, reader="parquet").run(path, workers=1)) == [
        (0, 12)
    ]
    with pytest.raises(TaskError, match="damaged"):
        read(path, "parquet")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "prize"}, "no column 'prize'; did you mean 'price'"),
        ({"filter": "n = 1"}, "must be a condition such as"),
        ({"filter": "n == DE"}, "no column 'DE'; text goes in quotes"),
        ({"filter": "n == 'a'"}, "does not fit the file"),
        ({"filter": "n == open('made', 'w')"}, "does not fit the file"),
        ({"filter": pc.field("m") > 1}, "does not fit the file"),
    ],
)
def test_wrong_options(path, options, cause):
    with pytest.raises((Refused, TaskError), match=cause):
        read(path, mloop.Parquet(**options))
    assert os.listdir() == [path]


def test_int96_keeps_its_years_or_its_nanoseconds():
    far = [datetime.datetime(9999, 12, 31, 1, 2, 3, 4), None, datetime.datetime(1, 1, 1)]
    table = {"far": far, "fine": pa.array([1, None, -1], pa.timestamp("ns")), "inside": [[t] for t in far]}
    [records] = chunks(save("in", table, use_deprecated_int96_timestamps=True, store_schema=False), "parquet")
    assert records.table().equals(pa.record_batch(table))


@pytest.mark.parametrize("workers", [0, 1])
def test_only_a_job_that_uses_a_value_needs_python_to_hold_it(workers):
    save(
        "in", {"n": [1, 2], "t": pa.array([1000, 1], pa.time64("ns")), "d": pa.array([0, 2**30], pa.date32())}
    )

    def run(mapper):
        return list(mloop.Job(mapper, reader="parquet").run("in", workers=workers))

    assert run(lambda _, row: [(len(row), dict(row)["n"])]) == [(3, 1), (3, 2)]
    for use in (lambda row: row["t"], lambda row: row["d"].year, str, lambda row: isinstance(row["d"], str)):
        with pytest.raises(JobFailed, match="Python cannot hold a value of the column"):
            run(lambda _, row, use=use: [(None, use(row))])


def test_folders_are_columns_of_one_type():
    save("t/day=2024-01-31/n=1/code=007/a", {"v": [1]})
    save("t/day=__HIVE_DEFAULT_PARTITION__/n=-2/code=a%2Fb/a", {"v": [2]})
    first = {"v": 1, "day": datetime.date(2024, 1, 31), "n": 1, "code": "007"}
    second = {"v": 2, "day": None, "n": -2, "code": "a/b"}

    def rows(inputs="t", **options):
        return [row for _, row in mloop.Job(reader=mloop.Parquet(**options)).run(inputs, workers=0)]

    assert rows() == rows([f"t/{name}" for name in sorted(os.listdir("t"))]) == [first, second]
    assert rows(hive=False) == [{"v": 1}, {"v": 2}]
    assert rows(filter="day is None") == [second]
    assert rows(filter="day >= '2024-01-01' and v > 0", columns="n") == [{"n": 1}]


def test_folders_of_text_formats(write):
    write("c/n=1/a", "v,k\nx,own\n")
    write("j/n=1/k=2/a", '{"k": "own"}\n[]\n')
    assert values("c/n=1/a", "csv") == [{"v": "x", "k": "own", "n": "1"}]
    assert values("j/n=1/k=2/a", "jsonl") == [{"k": "own", "n": 1}, []]
    [records] = chunks("c/n=1/a", "csv")
    assert records.table().to_pylist() == [{"v": "x", "k": "own", "n": "1"}]
    assert list(records.raw().pairs()) == [(b"4", b"x\town\t1")]


class Stateful:
    def __call__(self, key, row):
        return row["a"]


def rebinding(key, row):
    row["a"] = row["b"]


@pytest.mark.parametrize(
    ("mapper", "fields"),
    [
        (lambda key, row: (key, row["a"], row.get("b"), row.get("c", 0)), {"a", "b", "c"}),
        (lambda key, row: key, set()),
        (Stateful, {"a"}),
        (lambda key, row: (row["a"], row), None),
        (lambda key, row: (row, key["a"]), None),
        (lambda key, row: row[key], None),
        (lambda key, row: row.get("a" + key), None),
        (lambda key, row: (row["a"], map(row.get, "xy")), None),
        (lambda key, row: key(row.get, "a", 0), None),
        (lambda key, row: "a" in row, None),
        (lambda key, row: lambda: row["a"], None),
        (lambda key, row: locals(), None),
        (lambda *arguments: 1, None),
        (rebinding, None),
    ],
)
def test_the_fields_that_a_mapper_uses(mapper, fields):
    assert fields_used(mapper, 1) == fields


def passing(column, condition):
    pq.write_table(pa.table({"c": column}), "column", row_group_size=1)
    return [number for number, _ in read("column", mloop.Parquet(filter=condition))]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([-128, -1, 0, 1, 127], pa.int8()),
        pa.array([-(2**63), -1, 0, 1, 2**24 + 1, 2**63 - 1], pa.int64()),
        pa.array([0, 1, 2**64 - 1], pa.uint64()),
        pa.array([-1, 0.5, 2.0**24, 2.0**25], pa.float32()),
        pa.array(map(Decimal, ["-9.99", "0.50", "1.00"]), pa.decimal128(3, 2)),
        pa.array(map(Decimal, ["-1", "0.125", "1", "1e19"]), pa.decimal128(38, 18)),
    ],
    ids=lambda column: str(column.type),
)
def test_filters_compare_numbers_of_any_types_as_python_does(column):
    for number in (-1, 1, 1.0, 0.5, -0.5, 0.125, 127, 128, -129, 2**24 + 1, 2**64 - 1, 1e18, 1e20):
        for sign, holds in {"<": operator.lt, "==": operator.eq, ">=": operator.ge}.items():
            expected = [row for row, value in enumerate(column.to_pylist()) if holds(value, number)]
            assert passing(column, f"c {sign} {number}") == expected, (sign, number)


@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
def test_filters_round_no_constant_to_the_floats_of_a_column(kind):
    large = [] if kind == "float16" else [2.0**53, 2.0**64]
    column = pa.array([0.1, 0.5, 0.7, math.nan, math.inf, *large]).cast(kind)
    signs = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}
    for number in (0.1, 0.7, column[0].as_py(), 1e300, 2**53 + 1, 2**64 - 1):
        for sign, holds in signs.items():
            expected = [row for row, value in enumerate(column.to_pylist()) if holds(value, number)]
            assert passing(column, f"c {sign} {number}") == expected, (sign, number)
            mirrored = sign.translate(str.maketrans("<>", "><"))
            assert passing(column, f"{number} {mirrored} c") == expected, (sign, number)
        equal = [row for row, value in enumerate(column.to_pylist()) if value == number]
        assert passing(column, f"c in ({number}, 3)") == equal


def test_filters_take_uuids_and_times_as_text():
    ids = pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes, None], pa.uuid())
    assert passing(ids, f"c == '{uuid.UUID(int=2)}'") == [1]
    assert passing(ids, "c is None") == [2]
    assert passing([datetime.time(8), datetime.time(17)], "c > '12:30'") == [1]
