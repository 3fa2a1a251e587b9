"""Joining columns of any layouts into one, which is mixed if need be."""

import copyreg
import pickle
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.core import arrays, layouts, thawing, vectors
from mloop.core.arrays import BYTES, NONE, STR, Column, Pieces, Rows

# Every row of a mixed column pays for every variant's fields. Beyond both of these, the rarest are pickled.
_FREE_VARIANTS = 3
_MOST_ROW_BYTES = 256


def _interval(*fields: int) -> Any:
    return pa.MonthDayNano(fields)  # type: ignore[call-arg, arg-type]


# Arrow's class claims to be a built-in, where pickle does not find it.
copyreg.pickle(pa.MonthDayNano, lambda value: (_interval, tuple(value)))


def dumps(value: object) -> bytes:
    if type(value) is np.ndarray and (made := vectors.dumps(value)):
        return made
    try:
        return pickle.dumps(value, 5)
    except (pickle.PicklingError, AttributeError):
        # Lambdas and local classes. Too slow to try first.
        import cloudpickle

        return bytes(cloudpickle.dumps(value, 5))


def of_pickles(pickles: Iterable[bytes]) -> Column:
    return layouts.pickled_of(pa.array(pickles, BYTES))


def _spread_offsets(offsets: Rows, rows: Rows, length: int) -> Rows:
    ends = np.zeros(length + 1, np.int64)
    ends[1:][rows] = offsets[1:]
    return np.maximum.accumulate(ends)


def _spread(column: Column, rows: Rows, length: int) -> Column:
    """Return a longer column with this one at `rows`, which ascend, and small fillers between."""
    kind = column.type
    if kind == NONE:
        return pa.nulls(length)
    if kind in (STR, BYTES):
        offsets, data = arrays.string_buffers(column)
        return arrays.from_buffers(kind, _spread_offsets(offsets, rows, length), data)
    if layouts.is_list(column):
        offsets, items = layouts.list_parts(column)
        return layouts.list_of(_spread_offsets(offsets, rows, length), items)
    if not layouts.is_atom(column) and not layouts.is_arrow(column):
        return layouts.with_fields(column, [_spread(field, rows, length) for field in layouts.fields(column)])
    sources = np.full(length, -1 if layouts.is_arrow(column) else 0)
    sources[rows] = np.arange(len(rows))
    if layouts.is_atom(column):
        return column.take(sources)
    return layouts.with_fields(column, [layouts.fields(column)[0].take(pa.array(sources, mask=sources < 0))])


def _shape(column: Column) -> object:
    """Columns of one shape join field by field."""
    if layouts.is_tuple(column):
        return column.type.num_fields
    if layouts.is_dict(column):
        return tuple(layouts.names(column))
    return "list" if layouts.is_list(column) else column.type


def _row_bytes(kind: pa.DataType) -> int:
    if isinstance(kind, pa.StructType):
        return sum(_row_bytes(field.type) for field in kind)
    return 16 if isinstance(kind, pa.FixedSizeBinaryType) else 8


def _by_shape(pieces: Iterable[tuple[Rows, Column]]) -> list[Pieces]:
    shapes: defaultdict[object, Pieces] = defaultdict(list)
    for rows, piece in pieces:
        for within, part in layouts.variants(piece):
            shapes[_shape(part)].append((rows[within], part))
    if len(shapes) > _FREE_VARIANTS:
        width = 0
        commonest = sorted(shapes, key=lambda shape: -sum(len(rows) for rows, _ in shapes[shape]))
        for place, shape in enumerate(commonest):
            width += _row_bytes(shapes[shape][0][1].type)
            if place >= _FREE_VARIANTS and width > _MOST_ROW_BYTES and str(shape) != str(layouts.PICKLED):
                for rows, part in shapes.pop(shape):
                    shapes[layouts.PICKLED].append((rows, of_pickles(map(dumps, thawing.to_python(part)))))
    return list(shapes.values())


def assemble(pieces: Iterable[tuple[Rows, Column]], length: int) -> Column:
    """Build the column that has each piece at its rows. No piece may be empty."""
    shapes = _by_shape(pieces)
    labels = np.empty(length, np.int8)
    children = []
    for code, parts in enumerate(shapes):
        rows, child = np.concatenate([rows for rows, _ in parts]), concat([part for _, part in parts])
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            rows, child = rows[order], child.take(order)
        if len(shapes) == 1:
            return child
        labels[rows] = code
        children.append(_spread(child, rows, length))
    return layouts.mixed_of(labels, children)


def optional(column: Column, present: NDArray[np.bool_]) -> Column:
    """Return a column with these rows where `present` is true, and None elsewhere."""
    missing = len(present) - len(column)
    if not missing or not len(column):
        return pa.nulls(missing) if missing else column
    pieces = [(np.flatnonzero(present), column), (np.flatnonzero(~present), pa.nulls(missing))]
    return assemble(pieces, len(present))


def concat(columns: Sequence[Column]) -> Column:
    """Join columns of any types."""
    columns = [column for column in columns if len(column)] or columns[:1]
    first = columns[0]
    if len(columns) == 1:
        return first
    if all(column.type == first.type for column in columns):
        return pa.concat_arrays(columns)
    if len(set(map(_shape, columns))) > 1:
        ends = np.cumsum([len(column) for column in columns]).tolist()
        pieces = [(np.arange(end - len(c), end), c) for c, end in zip(columns, ends, strict=True)]
        return assemble(pieces, ends[-1])
    if layouts.is_list(first):
        offsets, items = zip(*map(layouts.list_parts, columns), strict=True)
        return layouts.list_of(np.cumsum(np.concatenate([[0], *map(np.diff, offsets)])), concat(items))
    by_field = zip(*map(layouts.fields, columns), strict=True)
    return layouts.with_fields(first, list(map(concat, by_field)))
