"""Parquet output: a row for each record."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.columns import Rows
from mloop.core.records import InputFile
from mloop.formats.arrow_casts import convert, is_list, item_type, list_parts
from mloop.formats.arrow_types import list_like
from mloop.formats.codecs import borrow
from mloop.formats.table_output import TableWriter, Types, fitted, given_table
from mloop.formats.table_rows import as_given

GROUP_BYTES = 16 << 20

_CODECS = ("snappy", "gzip", "zstd", "lz4", "brotli", "none")
_NOT_SAMPLED = "dictionary", "string_view", "binary_view", "list_view", "large_list_view"
_SAMPLE, _ALL_DISTINCT = 4096, 0.995

_VARYING = {kind.id for kind in (pa.string(), pa.binary(), columns.STR, columns.BYTES)}
# Parquet has no struct without fields, and a part cannot know whether another will bring some.
_NO_FIELDS, _EMPTY_MAP = pa.struct([]), pa.map_(pa.string(), pa.null())


def _swapped(kind: pa.DataType, old: pa.DataType, new: pa.DataType) -> pa.DataType:
    if kind == old:
        return new
    if isinstance(kind, pa.StructType):
        return pa.struct([field.with_type(_swapped(field.type, old, new)) for field in kind])
    return list_like(kind, _swapped(item_type(kind), old, new)) if is_list(kind) else kind


def _sizes(column: Any) -> Rows | int:
    """Return about how many bytes each value takes. Unlike `nbytes`, this depends on the values alone."""
    if isinstance(column, pa.ExtensionArray):
        return _sizes(column.storage)
    if isinstance(column, pa.StructArray):
        return sum(map(_sizes, column.flatten()), 8)
    if is_list(column.type):
        offsets, items = list_parts(column)
        if isinstance(sizes := _sizes(items), int):
            return cast(Rows, 8 + sizes * np.diff(offsets))
        return 8 + np.diff(np.append(0, np.cumsum(sizes))[offsets])
    if column.type.id in _VARYING:
        lengths = pc.binary_length(column)
        return cast(Rows, (lengths.fill_null(0) if lengths.null_count else lengths).to_numpy() + np.int64(8))
    return max(8, column.type.byte_width) if isinstance(column, pa.FixedSizeBinaryArray) else 8


def _row_groups(tables: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join and cut tables, so that a group ends with the row that brings it to `GROUP_BYTES`."""
    held: list[pa.RecordBatch] = []
    room = GROUP_BYTES
    for table in tables:
        ends = np.cumsum(np.broadcast_to(sum(map(_sizes, table.columns)), len(table)))
        start = 0
        while (stop := int(ends.searchsorted(room)) + 1) <= len(table):
            yield pa.Table.from_batches([*held, table[start:stop]])
            held, start, room = [], stop, int(ends[stop - 1]) + GROUP_BYTES
        held += [table[start:]] if start < len(table) else []
        room -= int(ends[-1])
    if held:
        yield pa.Table.from_batches(held)


def _repeating(path: str, column: Any) -> Iterator[str]:
    """Yield the paths of the stored columns that gain by a dictionary. Trying one is most of the cost."""
    if isinstance(column, pa.ExtensionArray):
        yield from _repeating(path, column.storage)
    elif isinstance(column, pa.StructArray):
        for field, part in zip(column.type, column.flatten(), strict=True):
            yield from _repeating(f"{path}.{field.name}", part)
    elif isinstance(column, pa.MapArray):
        for name, part in zip(("key", "value"), columns.fields(list_parts(column)[1]), strict=True):
            yield from _repeating(f"{path}.key_value.{name}", part)
    elif is_list(column.type):
        yield from _repeating(f"{path}.list.element", list_parts(column)[1])
    elif len(column) - column.null_count < _SAMPLE or str(column.type).startswith(_NOT_SAMPLED):
        yield path
    else:
        # Neighbours, since a sorted column has its repeats side by side.
        starts = np.arange(_SAMPLE // 4) * len(column) // (_SAMPLE // 4)
        sample = column.take((starts[:, None] + np.arange(4)).ravel()).drop_null()
        if pa.types.is_decimal(kind := sample.type):
            sample = sample.view(pa.binary(kind.byte_width))  # Arrow cannot hash the narrow ones.
        if len(sample.unique()) < _ALL_DISTINCT * len(sample):
            yield path


class ParquetWriter(TableWriter):
    suffix = ".parquet"

    def __init__(self, compression: str | None = None, schema: pa.Schema | None = None) -> None:
        # Parquet compresses its pages, never the file.
        super().__init__(None, schema)
        self._compression: Any = {None: "snappy", "gz": "gzip", "zst": "zstd"}.get(compression, compression)
        if self._compression not in _CODECS:
            raise Refused(f"Parquet has no codec {compression!r}; choose from {', '.join(_CODECS)}")

    def write_table(self, schema: pa.Schema, tables: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
        # Other programs refuse a file without columns.
        schema = schema or pa.schema({"value": columns.NONE})
        for number, field in enumerate(schema):
            if str(_NO_FIELDS) in str(field.type):
                schema = schema.set(number, field.with_type(_swapped(field.type, _NO_FIELDS, _EMPTY_MAP)))

        def stored(group: pa.Table) -> list[Any]:
            # Where pages end depends on the chunks.
            return list(map(convert, (column.combine_chunks() for column in group.columns), schema.types))

        try:
            groups = map(stored, _row_groups(tables))
            arrays = next(groups, [])
            options: dict[str, Any] = {
                "compression": self._compression,
                "write_page_checksum": True,
                "use_dictionary": list(chain.from_iterable(map(_repeating, schema.names, arrays))),
            }
            with borrow(file) as sink, pq.ParquetWriter(sink, schema, **options) as writer:
                while arrays:
                    writer.write_table(pa.Table.from_arrays(arrays, schema=schema), len(arrays[0]))
                    arrays.clear()
                    arrays = next(groups, [])
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise TaskError(f"the output cannot be written as Parquet: {error}") from None

    def write(self, batches: Iterator[Batch], path: str) -> None:
        """A batch mapper's tables nearly always share one schema, so they are written as they come."""
        first = list(islice(batches, 1))
        table = given_table(first[0]) if first and self.schema is None and not any(self.naming) else None
        if table is None or columns.NONE in table.schema.types:
            super().write(chain(first, batches), path)
            return
        schema, unlike = table.schema, []

        def alike() -> Iterator[pa.RecordBatch]:
            for batch in chain(first, batches):
                if (table := given_table(batch)) is None or table.schema != schema:
                    unlike.append(batch)
                    return
                yield table

        with fs.open(path + self.suffix, "wb") as file:
            self._write_as(schema, alike(), file)
        if unlike:
            fs.rename(path + self.suffix, aside := f"{path}.start")
            tables = (fitted(table, schema) for table in self.read_tables(InputFile(0, aside, aside, 0)))
            written = (Batch(pa.nulls(len(table)), as_given(table.to_struct_array())) for table in tables)
            super().write(chain(written, unlike, batches), path)
            fs.remove(aside)

    def read_types(self, part: InputFile) -> Types:
        with fs.open(part.location, "rb") as file:
            parquet = pq.ParquetFile(file)
            fields = parquet.schema_arrow if parquet.metadata.num_rows else ()
            return {field.name: _swapped(field.type, _EMPTY_MAP, _NO_FIELDS) for field in fields}

    def read_blanks(self, part: InputFile) -> Collection[str]:
        with fs.open(part.location, "rb") as file:
            metadata = pq.read_metadata(file)
        flat = {field.name for field in metadata.schema.to_arrow_schema() if not field.type.num_fields}
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            chunks: Iterator[Any] = map(group.column, range(group.num_columns))
            flat &= {c.path_in_schema for c in chunks if c.is_stats_set and not c.statistics.num_values}
        return flat

    def read_tables(self, part: InputFile) -> Iterator[pa.RecordBatch]:
        with fs.open(part.location, "rb") as file:
            parquet = pq.ParquetFile(file)
            for group in range(parquet.num_row_groups):
                yield from parquet.iter_batches(BATCH_ROWS, [group], use_threads=False)
