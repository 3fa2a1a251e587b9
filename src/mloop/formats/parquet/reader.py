"""Parquet input: which columns and row groups are decoded. Ranges count rows, not bytes."""

import copy
import difflib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core.batch import BATCH_BYTES
from mloop.core.columns import Column, Rows
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.core.workload import workload
from mloop.formats.hive import TYPED, Folders, with_columns
from mloop.formats.options import Parquet
from mloop.formats.parquet.filters import Filter
from mloop.formats.parquet.records import ParquetRecords

_BUFFER = 1 << 20
# Metadata gives the encoded size, which for repetitive values says little about the decoded one.
_LEAST_VALUE_BYTES = 8
# A batch mapper may make something large of each row.
_MOST_BYTES, _MOST_ROWS = 8 << 20, 1 << 18
_NUMBER = "\0number"


@contextmanager
def open_parquet(file: InputFile, int96: str = "us") -> Iterator[pq.ParquetFile]:
    """INT96 timestamps, as Spark and Hive write them, reach years at which nanoseconds wrap around."""
    with fs.open(file.location, "rb") as stored:
        try:
            yield pq.ParquetFile(
                stored,
                buffer_size=_BUFFER,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit=int96,
            )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise TaskError(f"{file.path} is damaged or is not a Parquet file: {error}".strip()) from None


def _group_bounds(parquet: pq.ParquetFile) -> list[int]:
    metadata = parquet.metadata
    return [0, *accumulate(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))]


def _finer_times(file: InputFile, parquet: pq.ParquetFile, group: int, names: list[str]) -> dict[str, Column]:
    """Return those of a row group's INT96 columns that need nanoseconds, as Impala's may."""
    with open_parquet(file, "ns") as other:
        tables = [one.read_row_group(group, names, use_threads=False) for one in (parquet, other)]
    found = {}
    for name in names:
        coarse, fine = (cast(Any, table[name]).combine_chunks() for table in tables)
        micro, nano = (column.drop_null().view(pa.int64()).to_numpy() for column in (coarse, fine))
        # Both sides wrap around alike.
        if (nano != micro * 1000).any():
            if (nano // 1000 != micro).any():
                raise TaskError(
                    f"the column {name!r} has both nanoseconds and years outside 1677 to 2262, which no type "
                    "of timestamp holds. Leave it out with the option columns",
                    place=file.path,
                )
            found[name] = fine
    return found


class _Choice(NamedTuple):
    """What is taken from one file."""

    schema: pa.Schema
    """All its columns, with those of its folders."""
    names: list[str]
    """Those that the mapper gets."""
    decoded: list[str]
    leaves: list[int]
    """The numbers of the stored columns that make up the decoded ones."""
    folders: dict[str, Any]
    condition: Any
    tested: list[str]
    """Those that the condition may need."""


def _possible(file: InputFile, groups: list[int], choice: _Choice) -> list[int]:
    """Return the row groups whose statistics and folders leave room for a row that passes the filter."""
    import pyarrow.compute as pc
    import pyarrow.dataset as ds

    # Statistics leave out NaN, which only plain comparisons are sure to reject.
    kinds = [str(field.type) for field in choice.schema if field.name in choice.tested]
    if re.search(r"!=|\w\(", str(choice.condition)) and any(re.search("float|double", k) for k in kinds):
        return groups
    # Arrow cannot compare the statistics of an extension type, such as UUID.
    if any("extension" in kind for kind in kinds):
        return groups
    known = pc.scalar(True)
    for name, value in choice.folders.items():
        known &= pc.field(name) == value if value.is_valid else pc.field(name).is_null()
    with fs.open(file.location, "rb") as stored:
        fragment: Any = ds.ParquetFileFormat().make_fragment(cast(Any, stored), partition_expression=known)
        kept = {group.id for group in fragment.subset(choice.condition, choice.schema).row_groups}
    return [group for group in groups if group in kept]


class ParquetReader(Reader):
    def __init__(self, format: Parquet | None = None) -> None:
        self._format = format = format or Parquet(hive=False)
        self._filter = None if format.filter is None else Filter(format.filter)
        self._folders = Folders((), TYPED)
        self._fields: frozenset[str] | None = None

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        reader = copy.copy(self)
        reader._folders, reader._fields = Folders(files if self._format.hive else (), TYPED), uses.fields
        return reader

    def split(self, file: InputFile, pieces: int) -> Sequence[int]:
        with open_parquet(file) as parquet:
            bounds = _group_bounds(parquet)
        # Only at row groups, since a range that starts inside one must decode the rows before it.
        pieces = min(pieces, bounds[-1]) or 1
        return sorted({bounds[bisect_left(bounds, bounds[-1] * i // pieces)] for i in range(pieces + 1)})

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        with open_parquet(file) as parquet:
            rows = parquet.metadata.num_rows
        if self._filter is None:
            return [*range(0, rows, records), rows]
        starts: list[int] = []
        seen = 0
        counter = copy.copy(self)
        counter._fields = frozenset()
        for chunk in counter.read(Range(file, 0, None, file.size), BATCH_BYTES):
            starts += cast(ParquetRecords, chunk).numbers[-seen % records :: records].tolist()
            seen += len(chunk)
        return [*starts, rows]

    def _choose(self, file: InputFile, parquet: pq.ParquetFile) -> _Choice:
        schema = parquet.schema_arrow
        own = Counter(schema.names)
        folders = self._folders.of(file.path) if self._format.hive else {}
        folders = {name: value for name, value in folders.items() if name not in own}
        for name, value in folders.items():
            schema = schema.append(pa.field(name, value.type))
        for name in self._format.columns or ():
            if name not in own and name not in folders:
                alike = difflib.get_close_matches(name, schema.names, 1)
                hint = f"; did you mean {alike[0]!r}?" if alike else f", only {', '.join(schema.names):.300}"
                raise TaskError(f"the file has no column {name!r}{hint}", place=file.path)
        names = [n for n in self._format.columns or schema.names if self._fields is None or n in self._fields]
        try:
            condition, needed = self._filter.bound(schema) if self._filter else (None, [])
        except ValueError as error:
            raise TaskError(str(error), place=file.path) from None
        wanted = dict.fromkeys(names + needed)
        for name in wanted:
            if own[name] > 1:
                raise TaskError(f"{own[name]} columns are named {name!r}", place=file.path)
        folders = {name: value for name, value in folders.items() if name in wanted}
        paths = parquet.reader.column_paths
        leaves = [number for number, path in enumerate(paths) if path[0] in wanted]
        return _Choice(schema, names, [n for n in wanted if n in own], leaves, folders, condition, needed)

    def arrow_schema(self, file: InputFile) -> pa.Schema:
        """Return the columns that the mapper gets."""
        with open_parquet(file) as parquet:
            choice = self._choose(file, parquet)
        return pa.schema([choice.schema.field(name) for name in choice.names])

    def _tables(
        self, file: InputFile, parquet: pq.ParquetFile, group: int, choice: _Choice, chunk_size: int
    ) -> Iterator[tuple[pa.RecordBatch, int]]:
        """Yield a row group's rows, each time with the number that make a chunk."""
        about = parquet.metadata.row_group(group)
        leaves = list(map(about.column, choice.leaves))
        sizes = (max(_LEAST_VALUE_BYTES, leaf.total_uncompressed_size // about.num_rows) for leaf in leaves)
        rows = max(1, chunk_size // max(_LEAST_VALUE_BYTES, sum(sizes)))
        times = [leaf.path_in_schema for leaf in leaves if leaf.physical_type == "INT96"]
        times = [name for name in times if name in choice.decoded]
        finer, done = _finer_times(file, parquet, group, times) if times else {}, 0
        # A call of Arrow costs as much as thousands of values, so it decodes several chunks at once.
        at_once = rows * -(-2 * BATCH_BYTES // chunk_size)
        if 2 * chunk_size >= BATCH_BYTES:
            # A mapper that takes this much works on columns, and pays for each of them in every chunk.
            larger = rows * min(_MOST_BYTES, workload().memory // 32) // chunk_size
            rows = at_once = max(at_once, min(larger, _MOST_ROWS))
        for table in parquet.iter_batches(at_once, [group], choice.decoded, use_threads=False):
            for name, column in finer.items():
                index = table.schema.get_field_index(name)
                table = table.set_column(index, name, column[done : done + len(table)])
            done += len(table)
            yield with_columns(table, choice.folders), rows

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with open_parquet(file) as parquet:
            choice, bounds = self._choose(file, parquet), _group_bounds(parquet)
            end = bounds[-1] if end is None else end
            groups = [g for g, first in enumerate(bounds[:-1]) if max(first, start) < min(bounds[g + 1], end)]
            if choice.condition is not None:
                groups = _possible(file, groups, choice)
            for group in groups:
                first = bounds[group]
                for table, step in self._tables(file, parquet, group, choice, chunk_size):
                    numbers: range | Rows = range(max(first, start), min(first + len(table), end))
                    wanted = table[max(0, start - first) : end - first]
                    if choice.condition is not None and len(numbers):
                        wanted = wanted.append_column(_NUMBER, pa.array(np.arange(len(numbers)) + numbers[0]))
                        kept = pa.Table.from_batches([wanted]).filter(choice.condition).combine_chunks()
                        numbers, wanted = kept[_NUMBER].to_numpy(), (kept.to_batches() or [wanted])[0]
                    wanted = wanted.select(choice.names)
                    for at in range(0, len(numbers), step):
                        records = ParquetRecords(file.path, numbers[at : at + step], wanted[at : at + step])
                        records.progress = (int(numbers[at]) - start) / (end - start)
                        yield records
                    if (first := first + len(table)) >= end:
                        return
