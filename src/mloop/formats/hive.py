"""Folders such as `day=2024-01-31` as columns of the rows below them."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast
from urllib.parse import unquote

import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.formats.rows import tab_joined
from mloop.formats.text_output import join, objects_to_text
from mloop.formats.wrapping import Wrapper, arrow_schema

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_PARSERS: dict[pa.DataType, Callable[[str], Any]] = {
    pa.int64(): int,
    pa.date32(): datetime.date.fromisoformat,
    pa.string(): str,
}
TYPED = (pa.int64(), pa.date32())


def folders(path: str) -> dict[str, str | None]:
    found = re.findall(r"(?<![^/])([^/=]+)=([^/]*)(?=/)", path.partition("?")[0] if "://" in path else path)
    return {unquote(name): None if text == NULL_FOLDER else unquote(text) for name, text in found}


def _fits(text: str | None, kind: pa.DataType) -> bool:
    """Say whether a type holds a text with nothing lost. `007` is no integer."""
    if text is None:
        return True
    try:
        value = _PARSERS[kind](text)
    except ValueError:
        return False
    return str(value) == text and (type(value) is not int or -(2**63) <= value < 2**63)


class Folders:
    """The columns that an input's folders make. Each has the first of `kinds` that fits, or else is text."""

    def __init__(self, files: Sequence[InputFile], kinds: Sequence[pa.DataType]) -> None:
        texts: dict[str, set[str | None]] = {}
        for directory in dict.fromkeys(file.path.rpartition("/")[0] for file in files if "=" in file.path):
            for name, text in folders(directory + "/").items():
                texts.setdefault(name, set()).add(text)
        self._types = {
            name: next((kind for kind in kinds if all(_fits(text, kind) for text in some)), pa.string())
            for name, some in texts.items()
        }

    def of(self, path: str) -> dict[str, "pa.Scalar[Any]"]:
        """Return a file's values. Folders inside an archive were not listed, so theirs are text."""
        values = {}
        for name, text in (dict.fromkeys(self._types) | folders(path)).items():
            kind: Any = self._types.get(name, pa.string())
            if not _fits(text, kind):
                raise TaskError(
                    f"the folder {name}={text} is not of the type {kind}, as others are", place=path
                )
            values[name] = pa.scalar(None if text is None else _PARSERS[kind](text), kind)
        return values


def with_columns(table: pa.RecordBatch, values: dict[str, "pa.Scalar[Any]"]) -> pa.RecordBatch:
    """Add constant columns. A column of the file's own is kept in place of its folder."""
    for name, value in values.items():
        if name not in table.schema.names:
            table = table.append_column(name, pa.repeat(cast(Any, value), len(table)))
    return table


class FolderRecords(Records):
    """The `inner` records, with the values of their folders."""

    def __init__(self, inner: Records, values: dict[str, "pa.Scalar[Any]"]) -> None:
        self.path, self.progress = inner.path, inner.progress
        self.inner = inner
        self._values = values

    def __len__(self) -> int:
        return len(self.inner)

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        keys, rows = self.inner.pairs()
        rows, values = list(rows), [(name, value.as_py()) for name, value in self._values.items()]
        for row in rows:
            if type(row) is dict:
                for name, value in values:
                    row.setdefault(name, value)
        return keys, rows

    def batch(self) -> Batch:
        return Batch(*map(columns.from_python, self.pairs()))

    def table(self) -> pa.RecordBatch:
        return with_columns(self.inner.table(), self._values)

    def raw(self) -> Batch:
        raw = self.inner.raw()
        # A line of JSON has no fields between tabs.
        if (names := getattr(self.inner, "names", None)) is None:
            return raw
        added = [objects_to_text([v.as_py()]) for name, v in self._values.items() if name not in names]
        return (
            Batch(raw.keys, join(raw.values, tab_joined(added)[0].as_py(), between=b"\t")) if added else raw
        )

    def slice(self, start: int, stop: int) -> Records:
        return FolderRecords(self.inner.slice(start, stop), self._values)

    def place(self, row: int) -> str:
        return self.inner.place(row)

    def describe(self, row: int) -> str:
        return self.inner.describe(row)


class HiveReader(Wrapper):
    """Adds the columns to the rows of a reader that has no use for them itself."""

    def __init__(self, inner: Reader, kinds: Sequence[pa.DataType]) -> None:
        super().__init__(inner)
        self._kinds = kinds
        self._folders = Folders((), kinds)
        self._fields: frozenset[str] | None = None

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        reader = HiveReader(self.inner.prepared(files, uses), self._kinds)
        reader._folders, reader._fields = Folders(files, self._kinds), uses.fields
        return reader

    def _values(self, file: InputFile) -> dict[str, "pa.Scalar[Any]"]:
        values = self._folders.of(file.path).items()
        return {name: value for name, value in values if self._fields is None or name in self._fields}

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        values = self._values(span.file)
        for records in self.inner.read(span, chunk_size):
            yield FolderRecords(records, values) if values else records

    def arrow_schema(self, file: InputFile) -> pa.Schema | None:
        if (schema := arrow_schema(self.inner, file)) is None:
            return None
        # An empty table would do too, but making one has pyarrow import pandas.
        added = [(name, value.type) for name, value in self._values(file).items() if name not in schema.names]
        return pa.schema([*zip(schema.names, schema.types, strict=True), *added])
