"""The `keyvalue` input format: a line's text before the first tab, and the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats import lines
from mloop.formats.text import TextReader, TextRecords, text_table

_TAB = 9


class KeyValueRecords(TextRecords):
    def raw(self) -> Batch:
        content = self.content
        bounds = self.bounds if content is self.data else lines.bounds(content)
        starts, ends = bounds[:-1], bounds[1:] - 1
        tabs = np.append(np.flatnonzero(np.frombuffer(content, np.uint8) == _TAB), len(content))
        # The content as one column, in which each line is four rows: key, tab, value and line end.
        cuts = np.empty(4 * len(self) + 1, np.int64)
        cuts[::4] = bounds
        cuts[1::4] = np.minimum(tabs[np.searchsorted(tabs, starts)], ends)
        cuts[2::4] = np.minimum(cuts[1::4] + 1, ends)
        cuts[3::4] = ends
        pieces = columns.from_buffers(columns.BYTES, cuts, content)
        rows = np.arange(0, len(pieces), 4)
        return Batch(pieces.take(rows), pieces.take(rows + 2))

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
