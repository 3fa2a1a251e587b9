"""The types of a table's columns: kept from the input, declared, or the same from run to run."""

import csv
import datetime
import enum
import io
import os
import time
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import mloop
from mloop.base.errors import TaskError
from tests.formats.reading import written
from tests.support import parts

NOON = datetime.datetime(2020, 1, 2, 12)
COLUMNS = {
    "small": (pa.int8(), -3),
    "unsigned": (pa.uint64(), 2**64 - 1),
    "single": (pa.float32(), 0.1),
    "text": (pa.string(), "é"),
    "hash": (pa.binary(2), b"ab"),
    "id": (pa.uuid(), uuid.UUID(int=5).bytes),
    "price": (pa.decimal128(12, 2), Decimal("1.50")),
    "fine": (pa.decimal128(38, 30), Decimal("1e-30")),
    "at": (pa.timestamp("ms", "Europe/Paris"), NOON),
    "nanos": (pa.timestamp("ns"), 1700000000123456789),
    "time": (pa.time32("ms"), NOON.time()),
    "took": (pa.duration("ms"), datetime.timedelta(1)),
    "vector": (pa.list_(pa.float32()), [0.1, None]),
    "pair": (pa.list_(pa.int16(), 2), [1, 2]),
    "map": (pa.map_(pa.int32(), pa.list_(pa.int8())), [(1, [2]), (3, None)]),
    "no_entries": (pa.map_(pa.string(), pa.int32()), []),
    "nested": (pa.struct({"a": pa.int16(), "never": pa.string()}), {"a": 1}),
    "never": (pa.string(), None),
}


@pytest.fixture
def table():
    def column(name, kind, cell):
        return pa.array([cell if n % 3 or name == "pair" else None for n in range(12)], kind)

    table = pa.table({"n": range(12)} | {name: column(name, *about) for name, about in COLUMNS.items()})
    pq.write_table(table, "in", row_group_size=4)
    return pq.read_table("in")


def read(data):
    return pq.ParquetFile(pa.BufferReader(data)).read()


PASSING = {
    "mapper": mloop.Job(lambda _, row: [(None, row)]),
    "batch": mloop.Job(mloop.batch(lambda batch: (None, batch))),
    "reducer": mloop.Job(lambda _, row: [(row["n"], row)], lambda _, rows: [(None, next(rows))]),
}


@pytest.mark.parametrize("how", PASSING)
def test_rows_that_pass_keep_their_types(table, how):
    options = {"input_format": "parquet", "output_format": "parquet", "workers": 0}
    result = PASSING[how].run("in", "out", split_records=1, **options)
    result.save("saved")
    for found in (pq.read_table("out"), pq.read_table("saved"), pa.table(result)):
        assert found.schema == table.schema
        assert found.to_pylist() == table.to_pylist()


@pytest.mark.parametrize("split_records", [1, 12])
def test_a_value_that_outgrows_its_input_type_widens_the_column(table, split_records):
    def mapper(n, row):
        vector = [0.1] if n == 11 else row["vector"]
        yield None, {"small": 1000 if n == 11 else row["small"], "vector": vector, "never": n // 11 or None}

    mloop.Job(mapper, reader="parquet", writer="parquet").run(
        "in", "out", workers=0, split_records=split_records
    )
    found = pq.read_table("out")
    assert found.schema.types == [pa.int64(), pa.list_(pa.float64()), pa.int64()]
    assert found.to_pylist()[-2:] == [
        {"small": -3, "vector": [float(np.float32(0.1)), None], "never": None},
        {"small": 1000, "vector": [0.1], "never": 1},
    ]


def test_a_batch_mapper_s_tables_may_change_their_columns():
    @mloop.batch
    def mapper(batch):
        yield (
            None,
            pa.table({"n": pa.array(range(50_000), pa.int32()), "at": pa.nulls(50_000, pa.timestamp("s"))}),
        )
        yield None, pa.table({"n": [0.5], "more": pa.array([1], pa.int8())})

    result = mloop.Job(mapper, writer="parquet").run(mloop.items([0]), "out", workers=0)
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000.parquet"]
    found = pq.read_table("out")
    assert found.schema.types[::2] == [pa.float64(), pa.int8()]
    assert found.to_pylist() == pa.table(result).to_pylist()
    assert found["n"].to_pylist() == [*range(50_000), 0.5]


def test_a_total_does_not_take_the_narrow_type_of_its_column(table):
    def reducer(key, rows):
        yield None, {"small": sum(row["small"] or 0 for row in rows), "never": None}

    job = mloop.Job(lambda _, row: [(0, row)], reducer, reader="parquet", writer="parquet")
    job.run("in", "out", workers=0)
    assert pq.read_table("out").schema.types == [pa.int64(), pa.large_string()]


def test_decimals_of_two_runs_are_read_together():
    for day, amount in enumerate(["1.5", "1.25"]):
        mloop.Job(writer="parquet").run(mloop.items([Decimal(amount)]), f"out/day={day}", workers=0)
    assert duckdb.sql("select value from 'out/*/*.parquet'").fetchall() == [
        (Decimal("1.5"),),
        (Decimal("1.25"),),
    ]
    with pytest.raises(TaskError, match="Round it, or give the writer a schema"):
        written([(None, Decimal(1) / 3)], "parquet")


class Colour(enum.Enum):
    RED = "red"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (np.datetime64(1700000000123456789, "ns"), pa.array([1700000000123456789], pa.timestamp("ns"))),
        (np.datetime64("2020-01-02"), pa.array([NOON.date()])),
        (np.timedelta64(5, "ns"), pa.array([5], pa.duration("ns"))),
        (np.array([7, "NaT"], "M8[ns]"), pa.array([[7, None]], pa.list_(pa.timestamp("ns")))),
        (uuid.UUID(int=5), pa.array([uuid.UUID(int=5).bytes], pa.uuid())),
        (Colour.RED, pa.array(["red"], pa.large_string())),
        (pd.Series([1, 2]), pa.array([[1, 2]])),
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_other_libraries_values_have_their_own_types(cell, expected):
    assert read(written([(None, {"c": cell})], "parquet"))["c"].combine_chunks() == expected


SCHEMA = (
    "id:int8,price:decimal(12,2),score:float32,tags:map<string,int32>,at:timestamp[ms, UTC],pair:list<int>"
)


def test_a_schema_settles_the_columns_and_their_types():
    rows = [
        {"price": 2, "id": "007", "score": 0.1, "tags": {"a": 1}, "pair": (1, 2)},
        {"price": Decimal("0.5")},
    ]
    [data] = {written([(None, row) for row in rows], mloop.Parquet(schema=SCHEMA), size) for size in (1, 2)}
    schema = {"id": pa.int8(), "price": pa.decimal128(12, 2), "score": pa.float32()}
    schema |= {
        "tags": pa.map_(pa.string(), pa.int32()),
        "at": pa.timestamp("ms", "UTC"),
        "pair": pa.list_(pa.int64()),
    }
    assert read(data) == pa.Table.from_pylist([rows[0] | {"id": 7}, rows[1]], pa.schema(schema))
    assert read(written([], mloop.Parquet(schema=pa.schema(schema)))).schema == pa.schema(schema)
    pairs, schema = [(None, {"b": 2})], {"a": str, "b": "decimal(5,2)"}
    assert written(pairs, mloop.Csv(schema=schema)) == b"a,b\n,2.00\n"
    assert written(pairs, mloop.Jsonl(schema=schema)) == b'{"a": null, "b": "2.00"}\n'


@pytest.mark.parametrize(
    "row",
    [{"id": 128}, {"id": 1.5}, {"id": True}, {"id": "x"}, {"price": Decimal("0.125")}, {"price": 10**10},
     {"price": 0.5}, {"score": 1e300}, {"at": NOON}, {"tags": {"a": "b"}}, {"extra": 1}],
    ids=str,
)  # fmt: skip
def test_a_row_that_does_not_fit_the_schema_is_named(row):
    with pytest.raises(TaskError, match=f"column '{next(iter(row))}'") as raised:
        written([(None, {"id": None}), (None, row)], mloop.Parquet(schema=SCHEMA))
    assert f"'{next(iter(row))}'" in raised.value.place


def test_an_empty_result_keeps_the_columns_that_are_known(table):
    chosen = mloop.batch(lambda batch: (None, batch.filter(pc.less(batch["n"], 0)).select(["price", "n"])))
    for number, (mapper, names) in enumerate(
        [(chosen, ["price", "n"]), (lambda *_: None, table.schema.names)]
    ):
        job = mloop.Job(mapper, reader="parquet", writer="parquet")
        result = job.run("in", f"out{number}", workers=0, split_records=5)
        result.save(f"saved{number}", "csv")
        for found in (pq.read_table(f"out{number}"), pa.table(result)):
            assert (len(found), found.schema) == (0, table.select(names).schema)
        assert set(parts(f"saved{number}").values()) == {",".join(names).encode() + b"\n"}


def test_empty_dicts_and_tuples_are_not_nulls():
    for values, expected in [
        ([{}, None], [{}, None]),
        ([(), ()], [{}, {}]),
        ([{}, {"a": 1}], [{"a": None}, {"a": 1}]),
    ]:
        assert mloop.Job().run(mloop.items(values), workers=0).to_arrow()["value"].to_pylist() == expected
    job = mloop.Job(lambda _, cell: [(None, {"c": cell})], writer="parquet")
    job.run(mloop.items([{}, None]), "alone", workers=0)
    assert duckdb.sql("select c is null from 'alone/*.parquet'").fetchall() == [(False,), (True,)]
    job.run(mloop.items([{}, None, {"a": 1}]), "beside", workers=0, split_records=1)
    assert pq.read_table("beside")["c"].to_pylist() == [{"a": None}, None, {"a": 1}]


def test_a_spreadsheet_takes_no_text_for_a_formula():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "é", "-5", -1.5, "a;b"]
    job = mloop.Job(
        lambda n, cell: [(None, {"=é": cell} | ({"n": n} if n else {}))], writer=mloop.Csv(spreadsheet=True)
    )
    job.run(mloop.items(cells), "out", workers=0, split_records=1)
    found = [list(csv.reader(io.StringIO(data.decode()))) for data in parts("out").values()]
    assert {tuple(header) for header, _ in found} == {("\ufeff'=é", "n")}
    assert [row[0] for _, row in found] == [f"'{cell}" for cell in cells[:6]] + list(map(str, cells[6:]))
    assert written([(None, "=1+1")], "csv") == b"value\n=1+1\n"


def test_csv_without_a_header_still_lines_its_parts_up():
    job = mloop.Job(lambda _, row: [(None, row)], writer=mloop.Csv(header=False))
    job.run(mloop.items([{"a": 1}, {"b": 2}]), "out", workers=0, split_records=1)
    assert list(parts("out").values()) == [b"1,\n", b",2\n"]


def test_keys_and_values_take_the_names_that_they_are_given():
    writer = mloop.Csv(key_names=["a", "b"], value_names=["c"])
    for size in (1, 9):
        assert written([((1, 2), [3]), (None, 2**70)], writer, size) == b"a,b,c\n1,2,[3]\n,,%d\n" % 2**70
    with pytest.raises(TaskError, match="key_names has 2 names, but there are 3"):
        written([((1, 2, 3), 4)], writer)


def test_a_result_is_a_table_for_pandas_polars_and_duckdb():
    rows = [{"id": 2**60 + 1, "share": Decimal(1) / 3, "day": NOON.date()}, {"id": None, "tags": ["a"]}]
    result = mloop.Job().run(mloop.items(rows), workers=0, split_records=1)
    frame = result.to_pandas()
    assert list(frame.columns) == ["key", "id", "share", "day", "tags"]
    assert (frame["id"].dtype, frame["id"][0], frame["share"][0]) == ("Int64", 2**60 + 1, Decimal(1) / 3)
    assert pl.DataFrame(result).select("id", "tags").rows() == [(2**60 + 1, None), (None, ["a"])]
    assert duckdb.sql("select max(id), max(day), count(*) from result").fetchall() == [
        (2**60 + 1, NOON.date(), 2)
    ]
    assert len(result) == 2


def test_a_result_is_true_while_it_runs_and_when_it_is_empty(tmp_path):
    def wait(_, path):
        while not mloop.fs.exists(path):
            time.sleep(0.01)

    result = mloop.Job(wait).submit(mloop.items([str(tmp_path / "go")]), workers=1)
    assert result and not result.finished
    (tmp_path / "go").touch()
    assert len(result) == 0 and result
    assert result.to_pandas().empty


def test_a_schema_parses_the_fields_of_csv_and_takes_an_empty_one_for_null():
    one = uuid.UUID(int=1)
    schema = {"n": int, "price": "decimal(5,2)", "day": "date", "id": "uuid", "note": str}
    full = {"n": "7", "price": "1.5", "day": "2024-01-02", "id": str(one), "note": "x"}
    data = written([(None, full), (None, dict.fromkeys(full, ""))], mloop.Parquet(schema=schema))
    assert read(data).to_pylist() == [
        {"n": 7, "price": Decimal("1.5"), "day": datetime.date(2024, 1, 2), "id": one, "note": "x"},
        dict.fromkeys(full) | {"note": ""},
    ]
    with pytest.raises(TaskError, match="column 'id'"):
        written([(None, {"id": "sixteen  letters"})], mloop.Parquet(schema=schema))
