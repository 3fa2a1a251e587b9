"""Records as the rows of a table: which columns a key and a value fill."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, cast

import pyarrow as pa

from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.formats.json_text import plain

Cells: TypeAlias = "Column | list[Any]"
"""Some of a table's column: in a form of `core.columns`, or as Python values."""


def as_given(array: Column) -> Column:
    """Do what `columns.as_it_is` does, without the copy, for data that is already MLoop's own."""
    return pa.StructArray.from_arrays([array], ["arrow"])


def with_text_names(row: Mapping[Any, Any]) -> dict[str, Any]:
    named = {str(name): cell for name, cell in row.items()}
    if len(named) < len(row):
        raise TaskError(f"two fields of {keys.show(row)} would have the same name")
    return named


class TooWide(TaskError):
    """No one record is at fault."""


def check_width(width: int) -> None:
    if width > limits.COLUMNS:
        raise TooWide(
            f"the output has more than the limit of {limits.COLUMNS:,} columns. Each name in a dict becomes "
            "a column; write a list of pairs, or jsonl"
        )


def _numbered(side: str, fields: Iterable[Any]) -> dict[str, Any]:
    return {f"{side}_{number}": field for number, field in enumerate(fields, 1)}


def _cells(side: str, value: Any) -> Mapping[Any, Any]:
    """Return the cells that a key or a value fills, by column."""
    if type(value) in columns.ATOMS:
        return {} if value is None else {side: value}
    if isinstance(value, tuple):
        return cast(dict[str, Any], value._asdict()) if hasattr(value, "_asdict") else _numbered(side, value)
    try:
        found = plain(value)
    except (TypeError, ValueError) as error:
        raise TaskError(str(error)) from None
    return found if isinstance(found, Mapping) else {side: value}


def _joined(own: Mapping[Any, Any], cells: Mapping[Any, Any]) -> dict[Any, Any]:
    row = {**own, **cells}
    if len(row) < len(own) + len(cells):
        raise TaskError(
            f"the value has a field named {next(name for name in own if name in cells)!r}, like the key's "
            "column. Rename it, or yield None as the key"
        )
    return row


def _row(key: Any, value: Any) -> Mapping[Any, Any]:
    cells = value if type(value) is dict else _cells("value", value)
    if key is None:
        return cells or {"value": None}
    own = _cells("key", key)
    return _joined(own, cells) or {"value": None}


def _as_fields(column: Column, names: Sequence[str], option: str) -> Column:
    if columns.is_tuple(column) and len(fields := columns.fields(column)) == len(names):
        return columns.dict_of(names, fields)
    if len(names) == 1 and (columns.is_atom(column) or columns.is_list(column)):
        return columns.dict_of(names, [column])

    def named(value: Any) -> dict[str, Any]:
        fields = value if isinstance(value, tuple) else [value] * (len(names) if value is None else 1)
        if len(fields) != len(names):
            raise TaskError(f"{option} has {len(names)} names, but there are {len(fields)} fields to name")
        return dict(zip(names, fields, strict=True))

    return columns.from_python(map(named, columns.to_python(column)))


class Naming(NamedTuple):
    """The user's names for the columns of keys and of values, in place of `key_1` and the like."""

    keys: Sequence[str] | None = None
    values: Sequence[str] | None = None

    def apply(self, batch: Batch) -> Batch:
        return Batch(
            _as_fields(batch.keys, self.keys, "key_names") if self.keys else batch.keys,
            _as_fields(batch.values, self.values, "value_names") if self.values else batch.values,
        )


def _side_columns(side: str, column: Column) -> dict[str, Column] | None:
    """Do what `_cells` does for all rows at once, if their types allow."""
    if columns.is_tuple(column):
        return _numbered(side, columns.fields(column))
    if columns.is_dict(column):
        return dict(zip(columns.names(column), columns.fields(column), strict=True))
    if columns.is_arrow(column) and isinstance(rows := columns.fields(column)[0], pa.StructArray):
        found = dict(zip((f.name for f in rows.type), map(as_given, rows.flatten()), strict=True))
        if len(found) < rows.type.num_fields:
            raise TaskError("two columns of the table have the same name")
        return None if rows.null_count else found
    if columns.is_mixed(column):
        # A row without a cell still decides the order in which columns appear.
        parts = [part for _, part in columns.variants(column)]
        is_atoms = all(columns.is_atom(part) and part.type != columns.NONE for part in parts)
        return {side: column} if is_atoms else None
    return None if column.type == columns.PICKLED else {} if column.type == columns.NONE else {side: column}


def whole_columns(batch: Batch) -> dict[str, Column] | None:
    """Return a batch's columns, if all its rows are known to have the same."""
    own, cells = _side_columns("key", batch.keys), _side_columns("value", batch.values)
    if own is None or cells is None:
        return None
    return _joined(own, cells) or {"value": pa.nulls(len(batch))}


def rows_of(batch: Batch) -> list[Mapping[str, Any]]:
    rows = [_row(key, value) for key, value in batch.pairs()]
    return rows if set(map(type, chain.from_iterable(rows))) == {str} else list(map(with_text_names, rows))


def named_columns(batch: Batch) -> Mapping[str, Cells]:
    """Return each column, in order of first appearance."""
    if (whole := whole_columns(batch)) is not None:
        return whole
    rows = rows_of(batch)
    names = dict.fromkeys(chain.from_iterable(rows))
    check_width(len(names))
    return {name: [row.get(name) for row in rows] for name in names}
