"""The `keyvalue` input format: a line's text before the first tab, and the rest."""

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.formats.decoded import DecodedRecords
from mloop.formats.fields import Cut
from mloop.formats.text import TextReader, TextRecords


class KeyValueRecords(DecodedRecords, TextRecords):
    names = ("key", "value")

    def raw(self) -> Batch:
        return Batch(*Cut().apply(self.content))

    def batch(self) -> Batch:
        if self.encoding.is_utf8(self.content):
            raw = self.raw()
            return Batch(raw.keys.view(columns.STR), raw.values.view(columns.STR))
        keys, _, values = zip(*(line.partition("\t") for line in self.lines()), strict=True)
        return Batch(columns.from_frozen(keys), columns.from_frozen(values))


class KeyValueReader(TextReader):
    records = KeyValueRecords
