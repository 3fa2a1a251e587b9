"""CSV and Parquet output, and Parquet input."""

import csv
import dataclasses
import datetime
import gzip
import io
import random
import subprocess
import sys
from collections import namedtuple
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mloop
from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.formats.parquet import writer
from tests.formats.reading import chunks, raw, read, values, written
from tests.support import parts

Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Visit:
    page: str


def parquet_table(data):
    return pq.ParquetFile(pa.BufferReader(data)).read()


@pytest.mark.parametrize(
    ("pairs", "text"),
    [
        ([("a", 1), ("b", 2.0)], "key,value\na,1\nb,2.0\n"),
        ([(("a", 1), (True, None, (2, 3)))], 'key_1,key_2,value_1,value_2,value_3\na,1,True,,"[2, 3]"\n'),
        ([(None, {"x": "007"}), (None, {"y": [1], "x": 'a"b'})], 'x,y\n007,\n"a""b",[1]\n'),
        ([("k", Point(1, 2)), ("l", Visit("/"))], "key,x,y,page\nk,1,2,\nl,,,/\n"),
        ([("k", None), ("", None), ("a;b", None)], 'key\nk\n""\n"a;b"\n'),
        ([(None, None), (None, {1: b"x"})], 'value,"1"\n"",\n,x\n'),
        ([], ""),
    ],
)
def test_how_records_become_rows(pairs, text):
    assert {written(pairs, "csv", size).decode() for size in (1, 9)} == {text}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_csv_reads_back_exactly(write, separator):
    generator = random.Random(5)
    pieces = ["a", "é", " ", '"', ",", ";", "\t", "\n", "\r", "\ufeff"]
    for names in (["\ufeffa", "b;,", " c", ""], ["only"]):
        rows = [
            {n: "".join(generator.choices(pieces, k=generator.randrange(3))) for n in names}
            for _ in range(200)
        ]
        [data] = {
            written([(None, row) for row in rows], "csv", size, separator=separator) for size in (7, 200)
        }
        assert list(csv.DictReader(io.StringIO(data.decode(), newline=""), delimiter=separator)) == rows
        assert values(write("in", data), "csv") == rows


def test_a_field_cannot_hide_the_key():
    with pytest.raises(TaskError, match="field named 'key'"):
        written([("k", {"key": 1})], "csv")


def test_too_many_columns_are_refused():
    with pytest.raises(TaskError, match="limit of 10,000 columns"):
        written([(None, {str(number): 1}) for number in range(10_001)], "csv")


NOON = datetime.datetime(2020, 1, 2, 12)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([None, 1, 2.5], pa.float64(), None),
        ([None, "007"], pa.large_string(), None),
        ([1, 2**100], pa.decimal128(38, 0), None),
        ([Decimal("1.5"), 2, Decimal("100.125")], pa.decimal128(38, 18), None),
        ([None, NOON], pa.timestamp("us"), None),
        (
            [NOON.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=2)))],
            pa.timestamp("us", "UTC"),
            None,
        ),
        ([{}, (), None], pa.map_(pa.string(), pa.null()), [[], [], None]),
        ([{"x": {}}], pa.struct({"x": pa.map_(pa.string(), pa.null())}), [{"x": []}]),
        ([NOON.date(), None], pa.date32(), None),
        ([NOON.time(), None], pa.time64("us"), None),
        ([datetime.timedelta(1), None], pa.duration("us"), None),
        ([[], [None], {1}, np.array([2.5])], pa.list_(pa.float64()), [[], [None], [1], [2.5]]),
        ([np.int8(1), np.float32(0.5)], pa.float64(), None),
        ([[(1, True)]], pa.list_(pa.struct({"0": pa.int64(), "1": pa.bool_()})), [[{"0": 1, "1": True}]]),
        (
            [{}, None, {"b": 1}, {"a": b"x", "b": 0.5}],
            pa.struct({"b": pa.float64(), "a": pa.large_binary()}),
            [{"a": None, "b": None}, None, {"a": None, "b": 1}, {"a": b"x", "b": 0.5}],
        ),
    ],
)
def test_a_columns_type_holds_all_its_values(cells, kind, expected):
    [data] = {written([(None, {"c": cell}) for cell in cells], "parquet", size) for size in (1, 2, 9)}
    column = parquet_table(data)["c"]
    assert column.type == kind
    assert column.to_pylist() == (expected or cells)


@pytest.mark.parametrize(
    "cells",
    [
        [1, "a"],
        [1.5, True],
        ["a", b"a"],
        [NOON.date(), NOON],
        [0.5, 2**53 + 1],
        [10**40],
        [object()],
        [[1], ["a"]],
    ],
)
@pytest.mark.parametrize("batch_size", [1, 2])
def test_no_value_is_bent_to_fit_a_column(cells, batch_size):
    with pytest.raises(TaskError, match="column 'value' cannot be written"):
        written([(None, cell) for cell in cells], "parquet", batch_size)


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_parquet_bytes_do_not_depend_on_batches(monkeypatch, compress):
    monkeypatch.setattr(writer, "GROUP_BYTES", 100_000)
    generator = random.Random(6)
    cells = [None, {"text": "x" * 99}, {"list": [{"a": "b"}, None]}, {"list": None, "text": "y"}]
    pairs = [(str(generator.random()), generator.choice(cells)) for _ in range(3000)]
    [data] = {written(pairs, "parquet", size, compress=compress) for size in (49, 1024, 3000)}
    assert pq.ParquetFile(pa.BufferReader(data)).num_row_groups > 2
    assert parquet_table(data)["key"].to_pylist() == [key for key, _ in pairs]


def spread(format, items, **options):
    """Write each item into a part of its own, and leave one part empty."""
    job = mloop.Job(partitioner=lambda key, _: key + 1, reducers=len(items) + 1, writer=format)
    job.run(mloop.items(items), "out", workers=0, **options)
    return parts("out")


def test_csv_parts_share_their_columns():
    found = spread("csv", [{"a": "x\ny"}, {"b": 2, "a": ""}], compress="gzip", separator=";")
    assert {name: gzip.decompress(data) for name, data in found.items()} == {
        "part-00000.csv.gz": b"key;a;b\n",
        "part-00001.csv.gz": b'key;a;b\n0;"x\ny";\n',
        "part-00002.csv.gz": b"key;a;b\n1;;2\n",
    }


def test_parquet_parts_share_their_columns_and_types():
    found = spread("parquet", [{"a": 1, "l": []}, {"b": "x", "a": 0.5, "l": [{"c": 1}]}])
    tables = list(map(parquet_table, found.values()))
    assert len({table.schema for table in tables}) == 1
    assert pa.concat_tables(tables).to_pylist() == [
        {"key": 0, "a": 1.0, "l": [], "b": None},
        {"key": 1, "a": 0.5, "l": [{"c": 1}], "b": "x"},
    ]


def test_parts_that_cannot_agree_leave_no_output():
    with pytest.raises(JobFailed, match=r"'value'.*both int64 and string"):
        spread("parquet", [1, "a"])
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"output_format": "parquet", "compress": "xz"},
        {"output_format": "jsonl", "separator": ","},
        {"output_format": "csv", "separator": ", "},
    ],
)
def test_options_that_a_format_lacks_are_refused(options):
    with pytest.raises(Refused):
        mloop.Job().run(mloop.items([1]), "out", workers=0, **options)


@pytest.fixture
def table():
    table = pa.table(
        {
            "id": pa.array([2**62 + n if n % 3 else None for n in range(50)]),
            "name": pa.array([f"n\t{n % 4}" for n in range(50)]).dictionary_encode(),
            "when": [NOON] * 50,
            "tags": [[n] for n in range(50)],
            "share": [n / 2 for n in range(50)],
        }
    )
    pq.write_table(table, "in", row_group_size=8, write_page_checksum=True, compression="none")
    return table


def test_parquet_rows_are_read_once_however_the_file_is_cut(table):
    expected = list(enumerate(table.to_pylist()))
    for how in ({}, {"split_size": 1}, {"split_size": 3000}, {"split_records": 1}, {"split_records": 11}):
        assert read("in", "parquet", chunk_size=300, **how) == expected
    assert pa.Table.from_batches(r.table() for r in chunks("in", "parquet")).to_pylist() == table.to_pylist()
    assert raw("in", "parquet")[3] == (b"3", b"\tn\\t3\t2020-01-02 12:00:00\t[3]\t1.5")


def test_a_parquet_row_is_named_and_can_be_skipped(table):
    job = mloop.Job(lambda n, row: [(n, 1 / (n - 20))], reader="parquet")
    result = job.run("in", workers=0, skip_bad_records=1)
    assert len(list(result)) == 49
    assert [record.place for record in result.outcome.skipped] == ["in, row 20"]


def test_damaged_parquet_is_named(table, write):
    data = Path("in").read_bytes()
    for damaged in (b"", b"a,b\n1,2\n", data[:-9], data.replace(b"n\t3", b"n\t9", 1)):
        with pytest.raises(JobFailed, match="bad is damaged or is not a Parquet file"):
            mloop.Job(reader="parquet").run(write("bad", damaged), workers=0)


def test_an_empty_parquet_result_reads_back():
    mloop.Job(writer="parquet", reducers=2).run(mloop.items([]), "out", workers=0)
    assert list(mloop.Job(reader="parquet").run("out", workers=0, split_size=1)) == []


@pytest.mark.parametrize("format", ["text", "jsonl", "csv"])
def test_an_address_in_memory_is_not_output(format):
    with pytest.raises(TaskError, match="has no text of its own"):
        written([(None, object())], format, 1)


PANDAS = """
import pandas as pd, pyarrow as pa, pyarrow.parquet as pq, mloop

counts = [1000, 1700000000123456789]
table = pa.table({"at": pa.array(counts, pa.timestamp("ns")), "for": pa.array(counts, pa.duration("ns"))})
pq.write_table(table, "in")
copy = mloop.Job(lambda _, row: [(None, row)], reader="parquet", writer="parquet")
result = copy.run("in", "out", split_records=1)
assert pq.read_table("out") == table == pa.Table.from_struct_array(result.to_arrow()["value"])

missing = mloop.Job(lambda *_: [(None, {"a": pd.NA, "b": pd.NaT})], writer="jsonl")
missing.run(mloop.items([0]), "missing")

pq.write_table(pa.table({"time": pa.array([1], pa.time64("ns"))}), "times")
mloop.Job(reader="parquet").run("times")
"""


@pytest.mark.slow
def test_pandas_values_lose_nothing(write):
    done = subprocess.run([sys.executable, write("script.py", PANDAS)], capture_output=True, text=True)
    assert "Python cannot hold a value of the column 'time'" in done.stderr
    assert list(parts("missing").values()) == [b'{"a": null, "b": null}\n']
