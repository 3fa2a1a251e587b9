"""A job's own reader: setUpReader and mloop_read."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mloop.base.errors import TaskError
from mloop.core import columns, context
from mloop.core.batch import Batch
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats.codecs import codec_of, unpack
from mloop.formats.pairs import PairRecords
from mloop.formats.text import even_bounds
from mloop.languages.sml import frames
from mloop.languages.sml.conversation import Conversation, Executable
from mloop.languages.sml.process import ProgramFailed


class Section(NamedTuple):
    """The split of `Reader`: bounds in a file that can seek."""

    location: str
    start: int
    end: int

    @staticmethod
    def of(span: Range) -> "Section":
        file = span.file
        if not codec_of(file.path):
            return Section(file.location, span.start, file.size if span.end is None else span.end)
        copy = unpack(file, f"{context.task().scratch}/{os.urandom(8).hex()}")
        return Section(copy.location, 0, copy.size)

    def enter(self, conversation: Conversation) -> None:
        """Run setUpReader."""
        conversation.process.services.open_input(self.location)
        conversation.ask("setUpReader", [frames.from_number(self.start), frames.from_number(self.end)])


class SectionRecords(PairRecords):
    def __init__(self, path: str, section: Section, batch: Batch) -> None:
        super().__init__(path, 0, batch)
        self.section = section

    def slice(self, start: int, stop: int) -> "SectionRecords":
        return SectionRecords(self.path, self.section, self.batch().slice(start, stop))

    def place(self, row: int) -> str:
        return f"{self.path}, the record with key {frames.show(columns.item(self.batch().keys, row))}"


class SmlReader(Reader):
    required = True

    def __init__(self, executable: Executable) -> None:
        self.files = [executable.path]
        self._executable = executable

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return None if codec_of(file.path) else even_bounds(file.size, pieces)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        section = Section.of(span)
        with self._executable.start() as conversation:
            try:
                section.enter(conversation)
                for batch in conversation.batches("mloop_read"):
                    records = SectionRecords(span.file.path, section, batch)
                    done = (conversation.process.mark() or section.end) - section.start
                    records.progress = min(1, max(0, done) / max(1, section.end - section.start))
                    yield records
            except ProgramFailed as failure:
                place = f"{span.file.path}, byte {failure.mark or section.start}"
                raise TaskError(str(failure), place=place, crashed=failure.crashed) from None
