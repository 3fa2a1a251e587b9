"""Copying parts of columns: in native code where that pays, and otherwise with Arrow."""

from collections import Counter
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.layouts import with_fields
from mloop.core.workload import is_forced, uses_kernels

_FEW = 1024
# Arrow takes as long for so many rows as LLVM does for one routine.
_REPAYING = 500_000
_rows_seen: Counter[str] = Counter()


def is_native(routine: str, rows: int) -> bool:
    """Say whether these rows should go to one of `gathering`'s routines."""
    if rows < _FEW or not uses_kernels():
        return False
    _rows_seen[routine] += rows
    return _rows_seen[routine] > _REPAYING or is_forced()


def take(column: Column, rows: Rows) -> Column:
    """Return `column.take(rows)`."""
    if column.type in (columns.STR, columns.BYTES) and is_native("copy", len(rows)):
        from mloop.core import gathering

        return gathering.strings(column, rows)
    if len(rows) >= _FEW and not columns.is_atom(column) and not columns.is_arrow(column):
        return with_fields(column, [take(field, rows) for field in columns.fields(column)])
    return column.take(rows)


def pieces(data: Any, starts: Rows, stops: Rows) -> Column:
    """Return a column of the bytes of `data` from each start up to its stop. They must not overlap."""
    if is_native("copy", len(starts)):
        from mloop.core import gathering

        return gathering.pieces(data, starts, stops)
    bounds = np.zeros(2 * len(starts) + 1, np.int64)
    bounds[1::2], bounds[2::2] = starts, stops
    return columns.from_buffers(columns.BYTES, bounds, data).take(np.arange(1, len(bounds), 2))


def join(*parts: Column | bytes, between: bytes = b"") -> Column:
    """Join columns of bytes, and constants, row by row."""
    parts = tuple(part.as_py() if isinstance(part, pa.Scalar) else part for part in parts)
    given = [part for part in parts if not isinstance(part, bytes)]
    if given and not any(each.null_count for each in given) and is_native("join", len(given[0])):
        from mloop.core import gathering

        spaced = [piece for part in parts for piece in (between, part)][1:]
        return gathering.joined([piece for piece in spaced if len(piece)], len(given[0]))
    operands: list[Any] = [
        pa.scalar(p, columns.BYTES) if isinstance(p, bytes) else p for p in (*parts, between)
    ]
    return cast(Column, pc.binary_join_element_wise(*operands))
