"""The rows of a table as the input of compiled code."""

from datetime import date

import pyarrow as pa
import pytest

import mloop
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats.items import TableRecords
from tests.compiler.harness import compare_mapper


def test_a_mapper_of_a_tables_rows_compiles():
    def mapper(index, row):
        yield row["user"], (index, row["size"], row["day"].year)

    rows = [
        {"user": "é", "size": 1, "day": date(2024, 1, 2), "unused": [0.5]},
        {"user": "b", "size": None, "day": date(1, 1, 1), "unused": None},
    ]
    records = TableRecords("items", 0, Batch(pa.array([0, 1]), columns.as_it_is(pa.array(rows))))
    assert compare_mapper(mapper, records).compiled == 2


@pytest.mark.parametrize("workers", [0, 1])
def test_intervals_reach_the_result(workers):
    rows = [{"gap": pa.MonthDayNano([1, -2, 3])}, {"gap": None}]
    job = mloop.Job(lambda _, row: [(0, row)], lambda key, values: [(key, list(values))])
    found = list(job.run(mloop.items(pa.Table.from_pylist(rows)), workers=workers))
    assert repr(found) == repr([(0, rows)])
