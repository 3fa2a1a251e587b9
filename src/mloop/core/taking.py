"""Copying parts of columns: in native code where that pays, and otherwise with Arrow."""

from typing import Any

import numpy as np

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.layouts import with_fields
from mloop.core.workload import uses_kernels

_FEW = 1024


def take(column: Column, rows: Rows) -> Column:
    """Return `column.take(rows)`."""
    if len(rows) >= _FEW and uses_kernels():
        if column.type in (columns.STR, columns.BYTES):
            from mloop.core import gathering

            return gathering.strings(column, rows)
        if not columns.is_atom(column) and not columns.is_arrow(column):
            return with_fields(column, [take(field, rows) for field in columns.fields(column)])
    return column.take(rows)


def pieces(data: Any, starts: Rows, stops: Rows) -> Column:
    """Return a column of the bytes of `data` from each start up to its stop. They must not overlap."""
    if len(starts) >= _FEW and uses_kernels():
        from mloop.core import gathering

        return gathering.pieces(data, starts, stops)
    bounds = np.zeros(2 * len(starts) + 1, np.int64)
    bounds[1::2], bounds[2::2] = starts, stops
    return columns.from_buffers(columns.BYTES, bounds, data).take(np.arange(1, len(bounds), 2))
