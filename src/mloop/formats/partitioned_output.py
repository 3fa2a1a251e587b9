"""Hive's folders, such as `day=2024-01-31`, for a writer's `partition_by`.

A task sorts its rows by folder, stably and within its memory, and so has only one part open at a time.
"""

import enum
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.core import columns, context, keys
from mloop.core.batch import Batch
from mloop.core.columns import BYTES, Column
from mloop.core.spill import external_sort
from mloop.core.stages import Writer
from mloop.formats.hive import NULL_FOLDER
from mloop.formats.json_text import is_collection, plain, printed
from mloop.formats.table_output import as_declared
from mloop.formats.table_rows import Naming, as_given, rows_of, whole_columns
from mloop.formats.text_output import by_variant, join, python_values
from mloop.formats.writer import FileWriter, naming_record, parts_below

_LONGEST_NAME = 255
# Spark takes each escape for a whole character, so only ASCII is escaped. DuckDB takes `null` for a null.
_ESCAPED = re.compile(r"[^\w .\-\x80-\U0010ffff]|^(?i:n(?=ull$))")


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", text)


def _text(value: Any) -> str:
    if isinstance(value, tuple) or is_collection(value):
        raise TypeError("it is not a single value")
    if (value := plain(value.value if isinstance(value, enum.Enum) else value)) is None:
        return NULL_FOLDER
    text = value.decode() if isinstance(value, bytes) else printed(value)
    if not text:
        raise ValueError("Spark cannot read a folder without a value. Yield None or some text in its place")
    if text == NULL_FOLDER:
        raise ValueError("readers would take it for None")
    return text.lower() if isinstance(value, bool) else _escaped(text)


def _folder(name: str, value: Any) -> bytes:
    try:
        folder = f"/{_escaped(name)}={_text(value)}".encode()
        if len(folder) > 1 + _LONGEST_NAME:
            raise ValueError(f"a folder's name may have only {_LONGEST_NAME} bytes")
    except (TypeError, ValueError) as error:
        raise TaskError(f"the {name} {keys.show(value)} cannot name a folder: {error}") from None
    return folder


def _folders(name: str, column: Column) -> Column:
    column = columns.unwrapped(column)
    if columns.is_mixed(column):
        return by_variant(column, lambda part: _folders(name, part))
    if not columns.is_atom(column) or column.type == columns.NONE:
        return pa.array([_folder(name, value) for value in python_values(column)], BYTES)
    coded = column.dictionary_encode()
    distinct = [_folder(name, value) for value in columns.to_python(coded.dictionary)]
    return pa.array(distinct, BYTES).take(coded.indices)


def _as_rows(found: dict[str, Column]) -> Column:
    if not all(map(columns.is_arrow, found.values())):
        return columns.dict_of(list(found), list(found.values()))
    arrays = [columns.fields(column)[0] for column in found.values()]
    return as_given(pa.StructArray.from_arrays(arrays, list(found)))


def _runs(batches: Iterator[Batch]) -> Iterator[tuple[str, Batch]]:
    """Cut sorted batches where the folder changes."""
    for batch in batches:
        runs = pc.call_function("run_end_encode", [batch.keys])
        bounds = pairwise([0, *runs.run_ends.to_pylist()])
        for folder, (start, stop) in zip(runs.values.to_pylist(), bounds, strict=True):
            yield folder.decode(), Batch(pa.nulls(stop - start), batch.values[start:stop])


class PartitionedWriter(Writer):
    """The rows in the parts lack the columns that name their folders."""

    def __init__(self, writer: FileWriter, names: Sequence[str], schema: pa.Schema | None) -> None:
        for name in names:
            if name.startswith(("_", ".")):
                raise Refused(f"partition_by cannot use {name!r}, since readers skip folders with such names")
        self._writer, self._names = writer, names
        self._declared = {field.name: field for field in schema or ()}
        self._naming, writer.naming = writer.naming, Naming()
        known = writer.known
        inputs = tuple({n: kind for n, kind in types.items() if n not in names} for types in known.inputs)
        found = None if known.blank is None else whole_columns(self._naming.apply(known.blank))
        rest = {name: column for name, column in (found or {}).items() if name not in names}
        writer.known = known._replace(
            memory=known.memory // 2,
            inputs=inputs,
            blank=Batch(pa.nulls(0), _as_rows(rest)) if rest else None,
        )

    def _check_columns(self, row: Any) -> None:
        for name in self._names:
            if name not in row:
                raise TaskError(f"partition_by names the column {name!r}, but the row has {', '.join(row)}")
        if len(row) == len(self._names):
            raise TaskError("partition_by takes all of the row's columns, and leaves none to write")

    def _folders(self, name: str, column: Column) -> Column:
        if name in self._declared:
            column = as_given(as_declared(column, self._declared[name]))
        return _folders(name, column)

    def _divided(self, batch: Batch) -> Batch:
        """Return each row's folder as the key, and its other columns as the value."""
        batch = self._naming.apply(batch)
        if (found := whole_columns(batch)) is not None:
            self._check_columns(found)
            return Batch(
                join(*(self._folders(name, found.pop(name)) for name in self._names)), _as_rows(found)
            )
        rows = list(map(dict, rows_of(batch)))
        for row in rows:
            self._check_columns(row)
        folders = [
            self._folders(name, columns.from_python([row.pop(name) for row in rows])) for name in self._names
        ]
        return Batch(join(*folders), columns.from_python(rows))

    def check(self, batch: Batch) -> None:
        if len(batch):
            self._writer.check(Batch(pa.nulls(len(batch)), naming_record(self._divided, batch).values))

    def write(self, batches: Iterator[Batch], path: str) -> None:
        directory, _, part = path.rpartition("/")
        divided = (naming_record(self._divided, batch) for batch in batches)
        # This and the writer share the quarter of the memory that a reduce's own sort leaves.
        ordered = external_sort(divided, self._writer.known.memory // 4, context.task().scratch, Counter())
        for folder, runs in groupby(_runs(ordered), itemgetter(0)):
            fs.mkdir(directory + folder)
            self._writer.write(map(itemgetter(1), runs), f"{directory}{folder}/{part}")

    def finish(self, directory: str) -> None:
        if next(parts_below(directory), None) is None:
            # Readers refuse a folder without files.
            fs.mkdir(directory)
            self._writer.write(iter(()), f"{directory}/part-00000")
        self._writer.finish(directory)
