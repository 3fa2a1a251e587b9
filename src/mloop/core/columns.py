"""Python objects as Arrow columns and back, with every type kept exactly.

A column's Arrow type says what it holds, and it has no nulls of its own:

    an atom, such as int or str          its type in the table of `atoms`
    tuples of one length                 a struct with the fields "0", "1", ...
    any other object                     a struct with the one field "pickle"
    several of these ("mixed")           a struct: "variant" picks the other field that holds each row
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from types import NoneType
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mloop.base import without_pandas
from mloop.core import atoms
from mloop.core.atoms import Column as Column
from mloop.core.atoms import Rows as Rows

BYTES = pa.large_binary()
STR = pa.large_string()
INT = pa.int64()
FLOAT = pa.float64()
BOOL = pa.bool_()
NONE = pa.null()
PICKLED = pa.struct([("pickle", BYTES)])

ATOMS = frozenset(atoms.BY_PYTHON)

# Every row of a mixed column pays for every variant's fields, so wide and ragged tuples are pickled.
_MOST_FIELDS = 24
_MOST_LENGTHS = 3
_MOST_DEPTH = 4


class Pickled(bytes):
    """An object as it was when it was frozen."""

    __slots__ = ()


class NotFrozen(Exception):
    """`from_frozen` met an object that `freeze` would have pickled."""


def pickled(value: object) -> Pickled:
    try:
        return Pickled(pickle.dumps(value, 5))
    except (pickle.PicklingError, AttributeError):
        # Lambdas and local classes. Too slow to try first.
        import cloudpickle

        return Pickled(cloudpickle.dumps(value, 5))


def freeze(value: object) -> object:
    """Return a snapshot of a value that later changes to it cannot reach."""
    kind = type(value)
    if kind in ATOMS or (kind is tuple and ATOMS.issuperset(map(type, value))):  # type: ignore[call-overload]
        return value
    return pickled(value)


def from_python(values: Iterable[object]) -> Column:
    return from_frozen(list(map(freeze, values)))


def from_frozen(values: Sequence[Any], depth: int = 0) -> Column:
    """Build a column of atoms, tuples and `Pickled` objects."""
    kinds = set(map(type, values))
    if len(kinds) <= 1:
        return _uniform(values, kinds.pop() if kinds else NoneType, depth)
    codes = {kind: code for code, kind in enumerate(kinds)}
    labels = np.frombuffer(bytes(map(codes.__getitem__, map(type, values))), np.uint8)
    selections = zip(_select(values, labels, codes.values()), kinds, strict=True)
    return _assemble(
        [(rows, _uniform(chosen, kind, depth)) for (rows, chosen), kind in selections], len(values)
    )


def _select(
    values: Sequence[Any], labels: NDArray[Any], wanted: Iterable[int]
) -> Iterator[tuple[Rows, list[Any]]]:
    """Yield the rows and the values that have each wanted label."""
    objects = np.fromiter(values, object, len(values))
    for label in wanted:
        rows = np.flatnonzero(labels == label)
        yield rows, objects.take(rows).tolist()


def _uniform(values: Sequence[Any], kind: type, depth: int) -> Column:
    if kind is tuple:
        return _tuples(values, depth)
    if kind is Pickled:
        return pa.StructArray.from_arrays([pa.array(values, BYTES)], ["pickle"])
    if kind not in ATOMS:
        raise NotFrozen
    try:
        return pa.array(values, atoms.BY_PYTHON[kind].arrow)
    except (OverflowError, UnicodeEncodeError):
        # Integers beyond 64 bits and lone surrogates.
        return _of_pickles(values)


def _of_pickles(values: Iterable[object]) -> Column:
    return _uniform(list(map(pickled, values)), Pickled, 0)


def _tuples(values: Sequence[tuple[Any, ...]], depth: int) -> Column:
    lengths = set(map(len, values))
    if len(lengths) > _MOST_LENGTHS or max(lengths) > _MOST_FIELDS or 0 in lengths or depth >= _MOST_DEPTH:
        return _of_pickles(values)
    if len(lengths) == 1:
        return tuple_of(
            [from_frozen(list(map(itemgetter(i), values)), depth + 1) for i in range(max(lengths))]
        )
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    selections = _select(values, sizes, lengths)
    return _assemble([(rows, _tuples(chosen, depth)) for rows, chosen in selections], len(values))


def from_arrow(array: "pa.Array[Any] | pa.ChunkedArray[Any]") -> Column:
    """Return the column of any Arrow array's Python values. Numbers are copied, as NumPy may share them."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array, pa.DictionaryArray):
        array = array.dictionary_decode()
    kind = array.type
    if not array.null_count:
        if kind in (pa.string(), STR, pa.string_view()):
            return array.cast(STR)
        if kind in (pa.binary(), BYTES, pa.binary_view()):
            return array.cast(BYTES)
        if kind == BOOL:
            return array
        if pa.types.is_floating(kind):
            return pa.array(array.to_numpy().astype(np.float64))
        if pa.types.is_integer(kind) and (kind != pa.uint64() or array.to_numpy().max(initial=0) < 2**63):
            return pa.array(array.to_numpy().astype(np.int64))
    return from_python(arrow_values(array))


def arrow_values(array: "pa.Array[Any]") -> list[Any]:
    """Return any Arrow array's values. Raises `ValueError` or `OverflowError` if Python cannot hold one."""
    if "[ns" in str(array.type):
        without_pandas.need()
    # With pandas installed, the conversion would drop the nanoseconds. The cast refuses to.
    return (array.cast(pa.time64("us")) if array.type == pa.time64("ns") else array).to_pylist()


def tuple_of(fields: Sequence[Column]) -> Column:
    return pa.StructArray.from_arrays(fields, [str(i) for i in range(len(fields))])


def _first_field(column: Column) -> str | None:
    kind = column.type
    return kind.field(0).name if isinstance(kind, pa.StructType) else None


def is_tuple(column: Column) -> bool:
    return _first_field(column) == "0"


def is_mixed(column: Column) -> bool:
    return _first_field(column) == "variant"


def fields(column: Column) -> list[Column]:
    """Return the fields of a column of tuples."""
    struct = cast(pa.StructArray, column)
    return [struct.field(i) for i in range(struct.type.num_fields)]


def variants(column: Column) -> list[tuple[Rows, Column]]:
    """Split a column into columns that are not mixed, each with the rows that it came from."""
    if not is_mixed(column):
        return [(np.arange(len(column)), column)]
    labels, *children = fields(column)
    codes = labels.to_numpy()
    chosen = ((np.flatnonzero(codes == code), child) for code, child in enumerate(children))
    return [(rows, child.take(rows)) for rows, child in chosen if len(rows)]


def _spread(column: Column, rows: Rows, length: int) -> Column:
    """Return a longer column with this one at `rows`, which ascend, and zeros or empty strings between."""
    kind = column.type
    if kind == NONE:
        return pa.nulls(length)
    if isinstance(kind, pa.StructType):
        spread = [_spread(field, rows, length) for field in fields(column)]
        return pa.StructArray.from_arrays(spread, [field.name for field in kind])
    if kind in (STR, BYTES):
        offsets, data = string_buffers(column)
        ends = np.zeros(length + 1, np.int64)
        ends[1:][rows] = offsets[1:]
        return from_buffers(kind, np.maximum.accumulate(ends), data)
    numbers = column.to_numpy(zero_copy_only=False)
    spread_numbers = np.zeros(length, numbers.dtype)
    spread_numbers[rows] = numbers
    return cast(Column, pa.array(spread_numbers, kind))


def _assemble(pieces: Iterable[tuple[Rows, Column]], length: int) -> Column:
    """Build the column that has each piece at its rows."""
    shapes: defaultdict[object, list[tuple[Rows, Column]]] = defaultdict(list)
    for rows, piece in pieces:
        for within, part in variants(piece):
            shapes[part.type.num_fields if is_tuple(part) else part.type].append((rows[within], part))
    labels = np.empty(length, np.int8)
    children = []
    for code, parts in enumerate(shapes.values()):
        rows, child = np.concatenate([rows for rows, _ in parts]), concat([part for _, part in parts])
        if len(parts) > 1 and (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            rows, child = rows[order], child.take(order)
        if len(shapes) == 1:
            return child
        labels[rows] = code
        children.append(_spread(child, rows, length))
    names = ["variant", *(f"v{code}" for code in range(len(children)))]
    return pa.StructArray.from_arrays([pa.array(labels), *children], names)


def concat(columns: Sequence[Column]) -> Column:
    """Join columns of any types."""
    first = columns[0]
    if len(columns) == 1:
        return first
    if all(column.type == first.type for column in columns):
        return pa.concat_arrays(columns)
    if all(is_tuple(column) and column.type.num_fields == first.type.num_fields for column in columns):
        return tuple_of([concat(parts) for parts in zip(*map(fields, columns), strict=True)])
    ends = np.cumsum([len(column) for column in columns]).tolist()
    pieces = [(np.arange(end - len(c), end), c) for c, end in zip(columns, ends, strict=True) if len(c)]
    return _assemble(pieces, ends[-1]) if pieces else first


def to_python(column: Column) -> list[Any]:
    kind = column.type
    if not isinstance(kind, pa.StructType):
        return atoms.of(column).to_python(column)
    if kind == PICKLED:
        return list(map(pickle.loads, to_python(fields(column)[0])))
    if is_tuple(column):
        return list(zip(*map(to_python, fields(column)), strict=True))
    objects = np.empty(len(column), object)
    for rows, part in variants(column):
        objects[rows] = np.fromiter(to_python(part), object, len(part))
    return objects.tolist()


def item(column: Column, row: int) -> Any:
    return to_python(column.slice(row, 1))[0]


def repeat(one: Column, times: int) -> Column:
    """Repeat the only row of a column."""
    if isinstance(one.type, pa.StructType):
        return one.take(np.zeros(times, np.int64))
    return cast(Column, pa.repeat(one[0], times))


def string_buffers(column: Column) -> tuple[Rows, NDArray[np.uint8]]:
    """Return the offsets of a str or bytes column, from 0, and the bytes that they index."""
    buffers: list[Any] = column.buffers()
    _, offset_buffer, data_buffer = buffers
    offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)[column.offset :][: len(column) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, data


def from_buffers(kind: pa.DataType, offsets: Any, data: Any) -> Column:
    """The inverse of `string_buffers`. Nothing is copied or validated."""
    buffers: list[Any] = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return cast(Column, pa.Array.from_buffers(kind, len(offsets) - 1, buffers))


def is_constant(column: Column) -> bool:
    """Say whether all rows are one immutable value. May miss a constant, but never invents one."""
    kind = column.type
    if kind in (INT, FLOAT):
        # As bits, since 0.0 and -0.0 are different values.
        bits = column.to_numpy().view(np.int64)
        return bool(len(bits) and bits[0] == bits[-1] and (bits == bits[0]).all())
    if kind in (STR, BYTES, BOOL):
        return bool(len(column) and column.slice(1).equals(column.slice(0, len(column) - 1)))
    return kind == NONE or (is_tuple(column) and all(map(is_constant, fields(column))))
