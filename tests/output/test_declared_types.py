"""A value fits a declared type or does not, whatever its neighbours are."""

import pyarrow as pa
import pytest

from mloop.base.errors import TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats.parquet.writer import ParquetWriter
from mloop.formats.table_output import as_declared


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, "2", None, 3.0, "", 2**62 + 1], pa.int64(), [1, 2, None, 3, None, 2**62 + 1]),
        (["a", b"b", "c"], pa.string_view(), ["a", "b", "c"]),
        ([[1], ["2"], [3]], pa.list_(pa.int64()), [[1], [2], [3]]),
    ],
)
def test_unlike_values_each_take_a_declared_type(values, kind, expected):
    for cells in (values, columns.from_python(values)):
        assert as_declared(cells, pa.field("a", kind)).to_pylist() == expected


def test_the_value_that_does_not_fit_a_declared_type_is_named():
    rows = columns.from_python({"a": a} for a in ["1", 2, "3", "oops", 5])
    with pytest.raises(TaskError, match="oops") as raised:
        ParquetWriter(schema=pa.schema({"a": pa.int64()})).check(Batch(pa.nulls(5), rows))
    assert "oops" in raised.value.place
