"""What the output formats with columns share: one set of columns and types for all parts.

Without a schema, any record may bring a new column or a wider type. So a task holds its rows in scratch until
it has seen the last, and the driver then rewrites those parts, usually none, that differ from the whole.
"""

import tempfile
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache, partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core import columns, context
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import InputFile
from mloop.formats import arrow_types, kept_types
from mloop.formats.arrow_casts import convert
from mloop.formats.codecs import compressing
from mloop.formats.table_rows import Cells, check_width, named_columns
from mloop.formats.writer import FileWriter, naming_record, parts_below

Types = dict[str, pa.DataType]

_COLUMN_BYTES = 512
_UNFIT = pa.ArrowException, ValueError, TypeError, OverflowError, RecursionError
_WRITE = pa.ipc.IpcWriteOptions(use_threads=False, allow_64bit=True)
_READ = pa.ipc.IpcReadOptions(use_threads=False)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except _UNFIT as error:
        raise TaskError(f"the output column {name!r} cannot be written: {error}") from None


def _widened(types: Types, more: Mapping[str, pa.DataType]) -> Types:
    found = dict(types)
    for name, kind in more.items():
        if found.setdefault(name, kind) != kind:
            with _blaming(name):
                found[name] = arrow_types.widen(found[name], kind)
    check_width(len(found))
    return found


def _types(table: pa.RecordBatch) -> Types:
    return dict(zip(table.schema.names, table.schema.types, strict=True))


def _is_as_given(cells: Cells) -> bool:
    """Say whether cells come from the user's own Arrow data, whose type is kept."""
    return not isinstance(cells, list) and columns.is_arrow(cells)


@lru_cache(maxsize=16)
def _is_table(kind: pa.DataType) -> bool:
    """Say whether a type is that of rows which can be written just as they are."""
    if (
        not isinstance(kind, pa.StructType)
        or not 0 < len(set(kind.names)) == kind.num_fields <= limits.COLUMNS
    ):
        return False
    return kind == kept_types.storable(kind)


def given_table(batch: Batch) -> pa.RecordBatch | None:
    """Return a batch mapper's own table, if that is all of a batch. This saves visiting each column."""
    if batch.keys.type != columns.NONE or not columns.is_arrow(batch.values):
        return None
    rows: Any = columns.fields(batch.values)[0]
    if rows.null_count or not _is_table(rows.type):
        return None
    return pa.RecordBatch.from_arrays(rows.flatten(), rows.type.names)


def typed(cells: Cells, like: pa.DataType | None = None) -> Column:
    """Return cells as an ordinary Arrow array. `like` says where Python's dicts and tuples are lists."""
    if not isinstance(cells, list):
        if columns.is_arrow(cells):
            array = columns.fields(cells)[0]
            return convert(array, kept_types.storable(array.type))
        found = None if like is not None and like.num_fields else columns.to_arrow(cells)
        if found is not None:
            return convert(found, arrow_types.natural(found.type))
        cells = columns.to_python(cells)
    return arrow_types.marked_array(cells, like)


def _converted(cells: Cells, kind: pa.DataType) -> Column:
    """Each value fits a declared type or does not, whatever its neighbours are."""
    try:
        return convert(typed(cells, kind), kind, declared=True)
    except _UNFIT:
        if len(cells) < 2 or _is_as_given(cells):
            raise
    values = cells if isinstance(cells, list) else columns.to_python(cells)
    by_type: dict[type, list[int]] = {}
    for row, value in enumerate(values):
        by_type.setdefault(type(value), []).append(row)
    # Containers of one type may still hold unlike items.
    groups: list[Any] = [*by_type.values()] if len(by_type) > 1 else np.array_split(range(len(values)), 2)
    whole = pa.concat_arrays([_converted([values[row] for row in rows], kind) for rows in groups])
    order = np.argsort(np.concatenate(groups))
    try:
        return whole.take(order)
    except pa.ArrowNotImplementedError:  # Arrow cannot take from string views.
        return pa.concat_arrays([whole.slice(row, 1) for row in order.tolist()])


def as_declared(cells: Cells, field: "pa.Field[Any]") -> Column:
    with _blaming(field.name):
        array = _converted(cells, field.type)
        if array.null_count and not field.nullable:
            raise ValueError("it lacks a value, which the schema requires")
    return array


def fitted(table: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if table.schema == schema:
        return table
    present = dict(zip(table.schema.names, table.columns, strict=True))
    arrays = []
    for field in schema:
        with _blaming(field.name):
            arrays.append(convert(present.get(field.name, pa.nulls(len(table))), field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


class _Spool:
    """Tables of any schemas, which can be read several times. Those beyond `room` bytes go to a file."""

    def __init__(self, room: int, cleanup: ExitStack) -> None:
        self._room, self._cleanup = room, cleanup
        self._held: list[pa.RecordBatch] = []
        self._sizes: list[int] = []

    @cached_property
    def _file(self) -> BinaryIO:
        scratch = context.task().scratch if context.in_task() else None
        return self._cleanup.enter_context(tempfile.TemporaryFile(dir=scratch))

    def add(self, table: pa.RecordBatch) -> None:
        self._room -= table.get_total_buffer_size() + _COLUMN_BYTES * table.num_columns
        if self._room >= 0:
            self._held.append(table)
            return
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=_WRITE) as stream:
            stream.write_batch(table)
        self._sizes.append(self._file.write(sink.getvalue()))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield from self._held
        if self._sizes:
            self._file.seek(0)
        for size in self._sizes:
            yield from pa.ipc.open_stream(pa.py_buffer(self._file.read(size)), options=_READ)


class TableWriter(FileWriter):
    has_types = True
    """False if `array` gives every column the same type."""

    def __init__(self, codec: str | None, schema: pa.Schema | None = None) -> None:
        super().__init__(codec)
        self.schema = schema

    @abstractmethod
    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        """Write rows. The bytes must not depend on how they are divided."""

    def read_types(self, part: InputFile) -> Types:
        """Return the columns of a part, or none if it has no rows."""
        raise NotImplementedError

    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def read_blanks(self, part: InputFile) -> Collection[str]:
        """Return the columns of a part that have only nulls, so that their type says nothing."""
        return ()

    def stable(self, kind: pa.DataType) -> pa.DataType:
        return kept_types.stable(kind)

    def array(self, cells: Cells, like: pa.DataType | None) -> Column:
        """Return cells in the form that `write_table` takes. `like` is the type of the input's column."""
        array = typed(cells, like)
        return array if like is not None or _is_as_given(cells) else convert(array, self.stable(array.type))

    def declared(self, cells: Cells, field: "pa.Field[Any]") -> Column:
        """Return cells in the form that `write_table` takes, as the schema has them."""
        return as_declared(cells, field)

    def _table(self, likes: Types, batch: Batch) -> tuple[pa.RecordBatch, list[str]]:
        """Return a batch's rows, and the columns that were made of Python's values."""
        batch = self.naming.apply(batch)
        if self.has_types and self.schema is None and (given := given_table(batch)) is not None:
            return given, []
        found, arrays = named_columns(batch), {}
        if self.schema is None:
            for name, cells in found.items():
                with _blaming(name):
                    name.encode()
                    arrays[name] = self.array(cells, likes.get(name))
        else:
            for field in self.schema:
                with _blaming(field.name):
                    arrays[field.name] = self.declared(found.get(field.name, pa.nulls(len(batch))), field)
            if extra := [name for name in found if name not in arrays]:
                raise TaskError(f"the schema has no column {extra[0]!r}; it has {', '.join(arrays)}")
        return pa.RecordBatch.from_pydict(arrays), [n for n, c in found.items() if not _is_as_given(c)]

    def check(self, batch: Batch) -> None:
        naming_record(partial(self._table, kept_types.input_types(self.known)), batch)

    def _write_as(self, schema: pa.Schema, tables: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
        self.write_table(schema, (fitted(table, schema) for table in tables if len(table)), file)

    def _blank_types(self) -> Types:
        """Return the columns that are known for an output without rows."""
        return {} if self.known.blank is None else _types(self._table({}, self.known.blank)[0])

    def _restored(self, types: Types, names: Iterable[str], spool: _Spool) -> Types:
        """Return `types`, with the input's for those of the named columns whose values all fit them."""
        likes = kept_types.input_types(self.known, types)

        def differs(name: str) -> bool:
            return likes[name] != types[name] or self.stable(types[name]) != types[name]

        schema = pa.schema({name: types[name] for name in names if name in likes and differs(name)})
        found: Types = {}
        for table in spool if schema.names and self.has_types else ():
            arrays = zip(schema.names, fitted(table, schema).columns, strict=True)
            found = _widened(
                found, {name: kept_types.kept(array, likes[name], self.stable) for name, array in arrays}
            )
        return types | found

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        likes = kept_types.input_types(self.known)
        if self.schema is not None:
            tables = (naming_record(partial(self._table, likes), batch)[0] for batch in batches)
            self._write_as(self.schema if self.has_types else _as_text(self.schema), tables, file)
            return
        types: Types = {}
        made: set[str] = set()

        def widening(batch: Batch) -> tuple[pa.RecordBatch, list[str], Types]:
            table, names = self._table(likes, batch)
            return table, names, _widened(types, _types(table))

        with ExitStack() as cleanup:
            # A reduce's sort may hold the other three quarters.
            spool = _Spool(self.known.memory // 4, cleanup)
            for batch in filter(len, batches):
                table, names, types = naming_record(widening, batch)
                made.update(names)
                spool.add(table)
            if types:
                types = self._restored(
                    types, [n for n in types if n in made or types[n] == columns.NONE], spool
                )
            else:
                types = self._blank_types()
            self._write_as(pa.schema(types), spool, file)

    def _common_types(self, parts: list[InputFile], found: list[Types]) -> Types:
        distinct = dict.fromkeys(tuple(own.items()) for own in found if own)
        if len(distinct) < 2:
            return dict(*distinct) or self._blank_types()
        types: Types = {}
        fallback: Types = {}
        for part, own in zip(parts, found, strict=True):
            fallback = own | fallback
            types = _widened(types, own | dict.fromkeys(self.read_blanks(part) if own else (), columns.NONE))
        return {name: fallback[name] if kind == columns.NONE else kind for name, kind in types.items()}

    def finish(self, directory: str) -> None:
        if self.schema is not None:
            return
        parts = [InputFile(0, entry.path, entry.path, entry.size) for entry in parts_below(directory)]
        found = list(map(self.read_types, parts))
        types = self._common_types(parts, found)
        for part, own in zip(parts, found, strict=True):
            if self.must_rewrite(own, types):
                rewritten = f"{directory}/_rewritten.tmp"
                with fs.open(rewritten, "wb") as stream, compressing(stream, self.codec) as file:
                    self._write_as(pa.schema(types), self.read_tables(part) if own else (), file)
                fs.remove(part.path)
                fs.rename(rewritten, part.path)

    def must_rewrite(self, own: Types, types: Types) -> bool:
        return list(own.items()) != list(types.items())


def _as_text(schema: pa.Schema) -> pa.Schema:
    return pa.schema(dict.fromkeys(schema.names, columns.BYTES))
