"""A Python mapper in a job whose other stages work on text."""

from collections.abc import Iterator

from mloop.core.batch import Batch
from mloop.core.records import Records
from mloop.core.stages import Mapper
from mloop.formats.text_output import to_text


class AsText(Mapper):
    """Turns the output into bytes before the shuffle, where "1", b"1" and 1 would be three keys."""

    textual = True

    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        self.files, self.chunk_size, self.packs = mapper.files, mapper.chunk_size, mapper.packs

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        for batch in self._mapper.map(chunks):
            yield Batch(to_text(batch.keys), to_text(batch.values))
