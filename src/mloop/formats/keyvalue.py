"""The `keyvalue` input format: a line's text before the first tab, and the rest."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats.fields import Cut
from mloop.formats.text import TextReader, TextRecords, text_table


class KeyValueRecords(TextRecords):
    def raw(self) -> Batch:
        return Batch(*Cut().apply(self.content))

    def batch(self) -> Batch:
        if self.encoding.is_utf8(self.content):
            raw = self.raw()
            return Batch(raw.keys.view(columns.STR), raw.values.view(columns.STR))
        keys, _, values = zip(*(line.partition("\t") for line in self.lines()), strict=True)
        return Batch(columns.from_frozen(keys), columns.from_frozen(values))

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        batch = self.batch()
        return columns.to_python(batch.keys), columns.to_python(batch.values)

    def table(self) -> pa.RecordBatch:
        batch = self.batch()
        return text_table(self, {"key": batch.keys, "value": batch.values})


class KeyValueReader(TextReader):
    records = KeyValueRecords
