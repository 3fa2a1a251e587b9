"""Input with a record delimiter, as an mrjob task gets it on Hadoop: through a pipe, and so as lines."""

from collections.abc import Iterator

from mloop.core.records import Range, Records
from mloop.formats.delimited import DelimitedReader, DelimitedRecords
from mloop.formats.encodings import Encoding
from mloop.formats.fields import as_lines
from mloop.formats.text import TextRecords


class PipedRecords(DelimitedReader):
    def __init__(self, encoding: Encoding, delimiter: bytes) -> None:
        super().__init__(encoding, delimiter, DelimitedRecords)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        for records in super().read(span, chunk_size):
            assert isinstance(records, DelimitedRecords)
            data = bytes(as_lines(records.raw().values))
            lines = TextRecords(records.path, int(records.offsets[0]), data, records.encoding)
            lines.progress = records.progress
            yield lines
