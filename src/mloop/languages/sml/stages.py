"""A Standard ML job's functions as stages of the core. Each running stage has a process of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from mloop.base.errors import TaskError
from mloop.core import columns, context
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.identity import IdentityReducer
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper, Partitioner, Reducer
from mloop.core.uses import Uses
from mloop.formats.text_output import to_text
from mloop.languages.sml import frames
from mloop.languages.sml.conversation import Conversation, Executable
from mloop.languages.sml.process import ProgramFailed
from mloop.languages.sml.reader import Section, SectionRecords


@contextmanager
def _blaming(column: Column) -> Iterator[None]:
    """Place a failure at the key in `column` that the program was working on."""
    try:
        yield
    except ProgramFailed as failure:
        if failure.mark is None:
            raise
        place = f"key {frames.show(columns.item(to_text(column), failure.mark))}"
        raise TaskError(str(failure), place=place, crashed=failure.crashed) from None


class TextualIdentity(IdentityReducer):
    textual = True


class SmlMapper(Mapper):
    textual = True

    def __init__(self, executable: Executable, *, writes: bool, sets_up: bool) -> None:
        """`writes` sends the output through mloop_write, and `sets_up` says that the job has setUpReader."""
        self.files = [executable.path]
        self._executable = executable
        self._writes = writes
        self._sets_up = sets_up
        self.uses = Uses(key=executable.uses_key)

    @property
    def joins_files(self) -> bool:
        return not self._executable.uses_path

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        section: Section | None = None
        with self._executable.start() as conversation:
            if self._writes:
                conversation.ask("mloop_write")
            for records in chunks:
                if self._sets_up and isinstance(records, SectionRecords) and records.section != section:
                    # The mapper may rely on what setUpReader stored, such as a file's header.
                    section = records.section
                    conversation.counting = False
                    section.enter(conversation)
                    conversation.counting = True
                yield from self._map(conversation, records)

    def _map(self, conversation: Conversation, records: Records) -> Iterator[Batch]:
        keys: tuple[frames.Field, frames.Field] = b"", b""
        if self.uses.key:
            batch = records.raw()
            keys, values = frames.from_column(batch.keys), batch.values
        else:
            values = records.raw_values()
        fields = [frames.from_number(len(values)), *keys, *frames.from_column(values)]
        try:
            yield from conversation.batches("mloop_map", fields)
        except ProgramFailed as failure:
            if failure.mark is None:
                raise
            message = f"{failure} on {frames.show(columns.item(values, failure.mark))}"
            raise BadRecord(message, records, failure.mark, crashed=failure.crashed) from None


class SmlReducer(Reducer):
    textual = True

    def __init__(self, executable: Executable, *, combines: bool = False, writes: bool = False) -> None:
        self.files = [executable.path]
        self._executable = executable
        self._combines = combines
        self._writes = writes

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        with self._executable.start() as conversation:
            if self._writes:
                conversation.ask("mloop_write")
            for some in groups:
                fields = [
                    frames.from_number(len(some)),
                    frames.from_number(some.unfinished),
                    *frames.from_column(to_text(some.keys)),
                    frames.from_words(some.offsets),
                    *frames.from_column(to_text(some.values)),
                ]
                with _blaming(some.keys):
                    if self._combines:
                        yield from conversation.batches("mloop_combine", fields)
                    else:
                        yield from conversation.batches("mloop_reduce", fields, some.keys)


class SmlPartitioner(Partitioner):
    def __init__(self, executable: Executable) -> None:
        self.files = [executable.path]
        self._executable = executable

    def partition(self, batch: Batch, count: int) -> Rows:
        task = context.task()
        # It is called batch by batch, and its process lasts as long as the task.
        conversation = task.once(self, lambda: task.resources.enter_context(self._executable.start()))
        fields = [frames.from_number(count), frames.from_number(len(batch)), *frames.from_column(batch.keys)]
        with _blaming(batch.keys):
            (numbers,) = conversation.ask("mloop_partition", fields)
        return frames.to_words(numbers, len(batch))
