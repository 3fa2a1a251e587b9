from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from mloop.core import atoms, columns, hashing, keys, sort

SAMPLES = {
    type(None): [None],
    bool: [True, False],
    int: [3, -(2**63), 0, 2**63 - 1],
    float: [0.5, -1e300, float("inf"), 0.0],
    str: ["b", "", "é", "a"],
    bytes: [b"b", b"", b"\xff"],
    Decimal: [Decimal("2.50"), Decimal("-1.25"), Decimal("0.00")],
    date: [date.max, date(1969, 12, 31), date.min],
    datetime: [datetime.max, datetime(1969, 12, 31, 1), datetime.min],
    time: [time.max, time(12), time.min],
    timedelta: [timedelta(1), timedelta(microseconds=-1), timedelta()],
    UUID: [UUID(int=2**127), UUID(int=255), UUID(int=256)],
}


@pytest.mark.parametrize("atom", atoms.TABLE, ids=lambda atom: atom.python.__name__)
def test_every_entry_converts_orders_and_hashes(atom):
    distinct = SAMPLES[atom.python]
    values = distinct * 2
    column = keys.from_python(values)
    assert atoms.of(column) is atom
    assert columns.to_python(column) == values
    order = sort.sort(column)
    assert [values[row] for row in order.rows] == sorted(values, key=keys.comparable)
    assert len(order.offsets) - 1 == len(set(hashing.hash_keys(column).tolist())) == len(distinct)


@pytest.mark.parametrize(
    "use", [hashing.hash_keys, sort.sort, sort.group, columns.to_python, keys.from_column]
)
def test_a_column_type_without_an_entry_is_an_error(use):
    with pytest.raises(TypeError, match="no entry for a column of decimal256"):
        use(pa.array([Decimal("0.1"), Decimal("0.2")], pa.decimal256(50, 1)))
