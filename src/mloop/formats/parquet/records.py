"""Rows of a Parquet file. A record is a row as a dict, and its key is the row's number in its file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import BadRecord, Records
from mloop.formats.arrow_rows import UNFIT, cannot_hold, exact_values, python_values
from mloop.formats.rows import Dicts, tab_joined
from mloop.formats.text import decimal
from mloop.formats.text_output import objects_to_text, to_text


class ParquetRecords(Records):
    def __init__(self, path: str, numbers: range | Rows, table: pa.RecordBatch) -> None:
        self.path = path
        self._numbers = numbers
        self._table = table

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def numbers(self) -> Rows:
        numbers = self._numbers
        return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        keys = self._numbers if isinstance(self._numbers, range) else self._numbers.tolist()
        if not (names := self._table.schema.names):
            return keys, [{} for _ in keys]
        return keys, Dicts(names, map(self._values, self._table.columns, names))

    def _values(self, column: Column, name: str) -> Sequence[Any]:
        return python_values(column, name)

    def _exact(self, column: Column, name: str) -> list[Any]:
        try:
            return exact_values(column)
        except UNFIT as error:
            raise BadRecord(cannot_hold(name, error), self, None) from None

    def batch(self) -> Batch:
        names = self._table.schema.names
        rows = Dicts(names, map(self._exact, self._table.columns, names))
        return Batch(pa.array(self.numbers), columns.from_python(rows))

    def table(self) -> pa.RecordBatch:
        return self._table

    def _text(self, column: Column, name: str) -> Column:
        if "map<" not in str(column.type):
            with suppress(*UNFIT):  # The values then say what is wrong.
                return to_text(columns.from_arrow(column))
        try:
            return objects_to_text(self._exact(column, name))
        except BadRecord:
            if not pa.types.is_temporal(column.type):
                raise
            return column.cast(columns.STR).view(columns.BYTES).fill_null(b"")

    def raw(self) -> Batch:
        fields = map(self._text, self._table.columns, self._table.schema.names)
        return Batch(decimal(self.numbers), tab_joined(fields))

    def slice(self, start: int, stop: int) -> "ParquetRecords":
        return ParquetRecords(self.path, self._numbers[start:stop], self._table[start:stop])

    def place(self, row: int) -> str:
        return f"{self.path}, row {self._numbers[row]}"

    def describe(self, row: int) -> str:
        try:
            return super().describe(row)
        except TaskError:
            return self._table.slice(row, 1).to_string(preview_cols=self._table.num_columns)
