"""A column of numbers in one pass of C, three times as quick as checking the types and converting."""

import marshal
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.core.arrays import Column

# Version 2 of `marshal` writes a list as five bytes, and then each item after a byte that names its type.
_HEADER = 5
_RECORDS = {
    int: (ord("i"), np.dtype([("type", "u1"), ("number", "<i4")]), np.int64),
    float: (ord("g"), np.dtype([("type", "u1"), ("number", "<f8")]), np.float64),
}
# So many values do not repay the calls of NumPy.
_FEW = 200


def numbers(values: Sequence[Any]) -> Column | None:
    """Return the column of a list of only floats, or of only integers of up to 32 bits, and else None."""
    if type(values) is not list or len(values) <= _FEW or type(values[0]) not in _RECORDS:
        return None
    tag, record, wide = _RECORDS[type(values[0])]
    if marshal.dumps(values[-1] if type(values[-1]) in _RECORDS else None, 2)[0] != tag:
        return None
    try:
        data = marshal.dumps(values, 2)
    except ValueError:
        return None
    if len(data) != _HEADER + record.itemsize * len(values):
        return None
    records = np.frombuffer(data, record, offset=_HEADER)
    return cast(Column, pa.array(records["number"].astype(wide))) if (records["type"] == tag).all() else None
