"""Records that are decoded a column at a time."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from mloop.core import columns
from mloop.core.records import Records
from mloop.formats.text import text_table


class DecodedRecords(Records):
    """Their other forms come from `batch`, whose columns have the two `names` in a table."""

    names: tuple[str, str]

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        batch = self.batch()
        return columns.to_python(batch.keys), columns.to_python(batch.values)

    def table(self) -> pa.RecordBatch:
        batch = self.batch()
        return text_table(self, dict(zip(self.names, (batch.keys, batch.values), strict=True)))
