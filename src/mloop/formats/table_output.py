"""What the `csv` and `parquet` output formats share: records as rows, and one set of columns for all parts.

Any record may bring a new column or a wider type. So a task holds its rows in scratch until it has seen the
last, and the driver then rewrites those parts, usually none, whose columns are not the whole output's.
"""

import os
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, cast

import pyarrow as pa

from mloop import fs
from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core import columns, context, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import InputFile
from mloop.formats.codecs import compressing
from mloop.formats.json_text import plain
from mloop.formats.writer import FileWriter

Types = dict[str, pa.DataType]

PLAIN = (columns.NONE, columns.BOOL, columns.INT, columns.FLOAT, columns.STR, columns.BYTES)
_SPOOL_MEMORY = 4 << 20


def _numbered(side: str, fields: Iterable[Any]) -> dict[str, Any]:
    return {f"{side}_{number}": field for number, field in enumerate(fields, 1)}


def _cells(side: str, value: Any) -> Mapping[Any, Any]:
    """Return the cells that a key or a value fills, by column."""
    if type(value) in columns.ATOMS:
        return {} if value is None else {side: value}
    if isinstance(value, tuple):
        return cast(dict[str, Any], value._asdict()) if hasattr(value, "_asdict") else _numbered(side, value)
    found = plain(value)
    return found if isinstance(found, Mapping) else {side: value}


def _row(key: Any, value: Any) -> Mapping[Any, Any]:
    cells = value if type(value) is dict else _cells("value", value)
    if key is None:
        return cells or {"value": None}
    own = _cells("key", key)
    row = {**own, **cells}
    if len(row) < len(own) + len(cells):
        raise TaskError(
            f"the value has a field named {next(name for name in own if name in cells)!r}, like the key's "
            "column. Rename it, or yield None as the key",
            place=f"key {keys.show(key)}",
        )
    return row or {"value": None}


def _whole_columns(side: str, column: Column) -> dict[str, Column] | None:
    """Do what `_cells` does for all rows at once, if their types allow."""
    if columns.is_tuple(column):
        return _numbered(side, columns.fields(column))
    if column.type not in PLAIN:
        return None
    return {} if column.type == columns.NONE else {side: column}


def _named_columns(batch: Batch) -> Iterator[tuple[str, "Column | list[Any]"]]:
    """Yield each column, in order of first appearance: an array of one plain type, or Python values."""
    key_columns, value_columns = _whole_columns("key", batch.keys), _whole_columns("value", batch.values)
    if key_columns is not None and value_columns is not None:
        for name, column in ({**key_columns, **value_columns} or {"value": batch.values}).items():
            yield name, column if column.type in PLAIN else columns.to_python(column)
        return
    rows = [_row(key, value) for key, value in batch.pairs()]
    if set(map(type, chain.from_iterable(rows))) != {str}:
        rows = list(map(with_text_names, rows))
    names = dict.fromkeys(chain.from_iterable(rows))
    check_width(len(names))
    for name in names:
        yield name, [row.get(name) for row in rows]


def with_text_names(row: Mapping[Any, Any]) -> dict[str, Any]:
    named = {str(name): cell for name, cell in row.items()}
    if len(named) < len(row):
        raise TaskError(f"two fields of {keys.show(row)} would have the same name")
    return named


def check_width(width: int) -> None:
    if width > limits.COLUMNS:
        raise TaskError(
            f"the output has more than the limit of {limits.COLUMNS:,} columns. Each name in a dict becomes "
            "a column; write a list of pairs, or jsonl"
        )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise TaskError(f"the output column {name!r} cannot be written: {error}") from None


class TableWriter(FileWriter):
    @abstractmethod
    def array(self, cells: "Column | list[Any]") -> Column:
        """Return some of a column's cells in the form that `write_table` takes."""

    def widen(self, kind: pa.DataType, other: pa.DataType) -> pa.DataType:
        """Return the type that holds the values of two that `array` gave."""
        return kind

    @abstractmethod
    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        """Write rows. The bytes must not depend on how they are divided."""

    @abstractmethod
    def read_types(self, part: InputFile) -> Types:
        """Return the columns of a part, or none if it has no rows."""

    @abstractmethod
    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]: ...

    def _add_types(self, types: Types, more: Types) -> None:
        for name, kind in more.items():
            with _blaming(name):
                types[name] = self.widen(types.get(name, kind), kind)
        check_width(len(types))

    def _write_as(self, types: Types, tables: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
        def fitted(table: pa.RecordBatch) -> Iterator[Column]:
            present = dict(zip(table.schema.names, table.columns, strict=True))
            for name, kind in types.items():
                column = present.get(name)
                if column is None or column.type == columns.NONE:
                    column = pa.nulls(len(table), cast(Any, kind))
                elif column.type != kind:
                    with _blaming(name):
                        column = pa.array(column.to_pylist(), kind)
                yield column

        schema = pa.schema(types)
        self.write_table(
            schema, (pa.RecordBatch.from_arrays(list(fitted(t)), schema=schema) for t in tables), file
        )

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        types: Types = {}
        count = 0
        scratch = context.task().scratch if context.in_task() else None
        spool: Any
        with tempfile.SpooledTemporaryFile(_SPOOL_MEMORY, dir=scratch) as spool:
            for batch in batches:
                arrays = {}
                for name, cells in _named_columns(batch):
                    with _blaming(name):
                        name.encode()
                        arrays[name] = self.array(cells)
                self._add_types(types, {name: array.type for name, array in arrays.items()})
                table = pa.RecordBatch.from_pydict(arrays)
                with pa.ipc.new_stream(pa.PythonFile(spool, "w"), table.schema) as stream:
                    stream.write_batch(table)
                count += 1
            spool.seek(0)
            source = pa.PythonFile(spool, "r")
            self._write_as(types, (table for _ in range(count) for table in pa.ipc.open_stream(source)), file)

    def finish(self, directory: str) -> None:
        entries = [entry for entry in fs.ls(directory) if os.path.basename(entry.path).startswith("part-")]
        entries.sort(key=lambda entry: len(entry.path))
        parts = [InputFile(0, entry.path, entry.path, entry.size) for entry in entries]
        if len(parts) < 2:
            return
        found = list(map(self.read_types, parts))
        types: Types = {}
        for own in found:
            self._add_types(types, own)
        for part, own in zip(parts, found, strict=True):
            if list(own.items()) != list(types.items()):
                rewritten = f"{directory}/_rewritten"
                with fs.open(rewritten, "wb") as stream, compressing(stream, self.codec) as file:
                    self._write_as(types, self.read_tables(part), file)
                fs.remove(part.path)
                fs.rename(rewritten, part.path)
