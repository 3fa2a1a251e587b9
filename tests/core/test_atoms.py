from decimal import Decimal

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
