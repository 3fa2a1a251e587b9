"""Small NumPy arrays as pickles that are quick to make, and that a whole column can be read from at once.

All arrays of one type and shape have the same bytes around their data.
"""

import math
import pickle
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.core import arrays, layouts
from mloop.core.arrays import BYTES, Column

_START = pickle.PROTO + b"\5" + pickle.GLOBAL + b"numpy\nndarray\n"
_END = pickle.TUPLE3 + pickle.REDUCE + pickle.STOP
# Beyond this, copying costs more than NumPy's own way of pickling.
_MOST_BYTES = 1 << 16


@lru_cache(maxsize=256)
def _head(code: str, shape: tuple[int, ...]) -> bytes | None:
    """Return the pickle of `ndarray(shape, code, bytearray(...))`, up to the data."""
    if code not in "?bBhHiIlLqQefdFD" or not shape:
        return None
    if not 0 < (size := math.prod(shape) * np.dtype(code).itemsize) <= _MOST_BYTES:
        return None
    arguments = b"".join(pickle.dumps(each, 2)[2:-1] for each in (shape, code))
    return _START + arguments + pickle.BYTEARRAY8 + size.to_bytes(8, "little")


def dumps(array: Any) -> bytes | None:
    """Return the pickle of an `ndarray`, if its type and shape are all that there is to say about it."""
    dtype, flags = array.dtype, array.flags
    if dtype.isbuiltin == 1 and flags.carray and (head := _head(dtype.char, array.shape)):
        return head + array.tobytes() + _END  # type: ignore[no-any-return]
    return None


class Vectors(NamedTuple):
    """Arrays of one shape, each flattened to a row of `matrix`."""

    matrix: Any
    shape: tuple[int, ...]

    @staticmethod
    def of(column: Column) -> "Vectors | None":
        if column.type != layouts.PICKLED or not len(column):
            return None
        offsets, data = arrays.string_buffers(layouts.fields(column)[0])
        if data[: len(_START)].tobytes() != _START or (np.diff(offsets) != offsets[1]).any():
            return None
        rows = data.reshape(len(column), -1)
        first = pickle.loads(rows[0].data)
        start = rows.shape[1] - len(_END) - first.nbytes
        if (rows[:, :start] != rows[0, :start]).any():
            return None
        return Vectors(rows[:, start : -len(_END)].copy().view(first.dtype), first.shape)

    def column(self) -> Column:
        """The inverse of `of`."""
        head = _head(self.matrix.dtype.char, self.shape)
        if head is None:
            pickles = [pickle.dumps(row.reshape(self.shape), 5) for row in self.matrix]
            return layouts.pickled_of(pa.array(pickles, BYTES))
        blank = head + bytes(self.matrix[0].nbytes) + _END
        rows = np.tile(np.frombuffer(blank, np.uint8), (len(self.matrix), 1))
        rows[:, len(head) : -len(_END)] = self.matrix.view(np.uint8)
        return layouts.pickled_of(arrays.from_buffers(BYTES, np.arange(len(rows) + 1) * len(blank), rows))
