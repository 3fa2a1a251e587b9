"""The layouts that `columns` lists: telling them apart, putting them together and taking them apart."""

from collections import deque
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.core.arrays import BOOL, BYTES, FLOAT, INT, NONE, STR, Column, Pieces, Rows

PICKLED = pa.struct([("pickle", BYTES)])

# Counting repeats one value for batch after batch. Slices of one column cost nothing to make or recognize.
_repeated: deque[Any] = deque(maxlen=3)
_SHARED_LENGTHS, _SHARED_BYTES = range(1024, (1 << 18) + 1), 16


def _first_field(column: Column) -> str:
    kind = column.type
    return kind.field(0).name if isinstance(kind, pa.StructType) else ""


def is_atom(column: Column) -> bool:
    return not isinstance(column.type, pa.StructType)


def is_tuple(column: Column) -> bool:
    return _first_field(column) == "0"


def is_dict(column: Column) -> bool:
    return _first_field(column).startswith(":")


def is_list(column: Column) -> bool:
    return _first_field(column) == "list"


def is_mixed(column: Column) -> bool:
    return _first_field(column) == "variant"


def is_arrow(column: Column) -> bool:
    return _first_field(column) == "arrow"


def fields(column: Column) -> list[Column]:
    """Return the fields of a column of tuples or dicts."""
    struct = cast(pa.StructArray, column)
    return [struct.field(i) for i in range(struct.type.num_fields)]


def names(column: Column) -> list[str]:
    """Return the keys of a column of dicts."""
    return [field.name[1:] for field in cast(pa.StructType, column.type)]


def with_fields(column: Column, others: Sequence[Column]) -> Column:
    """Return a struct like this one, of other fields."""
    return pa.StructArray.from_arrays(others, [field.name for field in cast(pa.StructType, column.type)])


def tuple_of(fields: Sequence[Column]) -> Column:
    return pa.StructArray.from_arrays(fields, [str(i) for i in range(len(fields))])


def can_name_fields(names: Sequence[Any]) -> bool:
    """Say whether dicts with these keys can be a column."""
    is_text = all(type(name) is str and name.isprintable() for name in names)
    return is_text and 0 < len(names) == len(set(names)) <= 256


def dict_of(names: Sequence[str], fields: Sequence[Column]) -> Column:
    return pa.StructArray.from_arrays(fields, [f":{name}" for name in names])


def pickled_of(pickles: Column) -> Column:
    return pa.StructArray.from_arrays([pickles], ["pickle"])


def list_of(offsets: Rows, items: Column) -> Column:
    lists = pa.LargeListArray.from_arrays(cast(Any, pa.array(offsets, INT)), items)
    return pa.StructArray.from_arrays([lists], ["list"])


def list_parts(column: Column) -> tuple[Rows, Column]:
    """The inverse of `list_of`. The offsets start at 0."""
    lists: Any = fields(column)[0]
    offsets = lists.offsets.to_numpy() if len(lists) else np.zeros(1, np.int64)
    return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]


def mixed_of(labels: Any, children: Sequence[Column]) -> Column:
    """Each child has every row, of which only those with its number in `labels` count."""
    names = ["variant", *(f"v{code}" for code in range(len(children)))]
    return pa.StructArray.from_arrays([pa.array(labels), *children], names)


def variants(column: Column) -> Pieces:
    """Split a column into columns that are not mixed, each with the rows that it came from."""
    if not is_mixed(column):
        return [(np.arange(len(column)), column)]
    labels, *children = fields(column)
    codes = labels.to_numpy()
    chosen = ((np.flatnonzero(codes == code), child) for code, child in enumerate(children))
    return [
        (rows, child if len(rows) == len(child) else child.take(rows)) for rows, child in chosen if len(rows)
    ]


def repeat(one: Column, times: int) -> Column:
    """Repeat the only row of a column."""
    if one.type in (INT, STR, BYTES) and times in _SHARED_LENGTHS and one.nbytes <= _SHARED_BYTES:
        for known in tuple(_repeated):
            if len(known) >= times and known[:1].equals(one):
                return cast(Column, known[:times])
        _repeated.append(made := pa.repeat(one[0], 1 << (times - 1).bit_length()))
        return cast(Column, made[:times])
    if one.type in (INT, STR, BYTES, NONE):
        return cast(Column, pa.repeat(one[0], times))
    return one.take(np.zeros(times, np.int64))


def _is_slice(column: Any, whole: Any) -> bool:
    return column.type == whole.type and all(
        own.address == other.address
        for own, other in zip(column.buffers()[1:], whole.buffers()[1:], strict=True)
    )


def is_constant(column: Column) -> bool:
    """Say whether all rows are one immutable value. May miss a constant, but never invents one."""
    kind = column.type
    if len(column) in _SHARED_LENGTHS and any(_is_slice(column, known) for known in tuple(_repeated)):
        return True
    if kind in (INT, FLOAT):
        # As bits, since 0.0 and -0.0 are different values.
        bits = column.to_numpy().view(np.int64)
        return bool(len(bits) and bits[0] == bits[-1] and (bits == bits[0]).all())
    if kind in (STR, BYTES, BOOL):
        return bool(len(column)) and column[0] == column[-1] and column[1:].equals(column[:-1])
    return kind == NONE or (is_tuple(column) and all(map(is_constant, fields(column))))


def add_row_bytes(column: Any, sizes: Rows) -> None:
    """Add to `sizes` what each row's strings and lists take. The rest of a row has a fixed size."""
    kind = column.type
    if isinstance(kind, pa.StructType):
        for field in fields(column):
            add_row_bytes(field, sizes)
    elif kind in (STR, BYTES, pa.string(), pa.binary()):
        width = np.int64 if kind in (STR, BYTES) else np.int32
        sizes += np.diff(np.frombuffer(column.buffers()[1], width)[column.offset :][: len(column) + 1])
    elif isinstance(kind, pa.ListType | pa.LargeListType):
        offsets = column.offsets.to_numpy()
        ends = np.full(offsets[-1] - offsets[0] + 1, 8)
        if len(ends) > 1:
            add_row_bytes(column.values[offsets[0] : offsets[-1]], ends[1:])
        sizes += np.diff(np.cumsum(ends, out=ends)[offsets - offsets[0]])
