"""A Standard ML job's functions as stages of the core. Each running stage has a process of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from mloop.core import columns, context
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.context import Task
from mloop.core.identity import IdentityReducer
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper, Partitioner, Reducer
from mloop.errors import TaskError
from mloop.formats.text_output import to_text
from mloop.languages.sml import frames
from mloop.languages.sml.process import Failure
from mloop.languages.sml.reader import Section, SectionRecords
from mloop.languages.sml.session import Executable, Session


@contextmanager
def _blaming(column: Column) -> Iterator[None]:
    """Place a failure at the key in `column` that the program was working on."""
    try:
        yield
    except Failure as failure:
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

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        section: Section | None = None
        with self._executable.start() as session:
            if self._writes:
                session.ask("mloop_write")
            for records in chunks:
                if self._sets_up and isinstance(records, SectionRecords) and records.section != section:
                    # The mapper may rely on what setUpReader stored, such as a file's header.
                    section = records.section
                    session.counting = False
                    section.enter(session)
                    session.counting = True
                yield from self._map(session, records)

    def _map(self, session: Session, records: Records) -> Iterator[Batch]:
        batch = records.raw()
        fields = [
            frames.from_number(len(batch)),
            *frames.from_column(batch.keys),
            *frames.from_column(batch.values),
        ]
        try:
            yield from session.batches("mloop_map", fields)
        except Failure as failure:
            if failure.mark is None:
                raise
            message = f"{failure} on {frames.show(columns.item(batch.values, failure.mark))}"
            raise BadRecord(message, records, failure.mark, crashed=failure.crashed) from None


class SmlReducer(Reducer):
    textual = True

    def __init__(self, executable: Executable, *, combines: bool = False, writes: bool = False) -> None:
        self.files = [executable.path]
        self._executable = executable
        self._combines = combines
        self._writes = writes

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        with self._executable.start() as session:
            if self._writes:
                session.ask("mloop_write")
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
                        yield from session.batches("mloop_combine", fields)
                    else:
                        yield from session.batches("mloop_reduce", fields, some.keys)


# A partitioner is called batch by batch, and its process lasts as long as the task.
_partitioners: WeakKeyDictionary[Task, Session] = WeakKeyDictionary()


class SmlPartitioner(Partitioner):
    def __init__(self, executable: Executable) -> None:
        self.files = [executable.path]
        self._executable = executable

    def partition(self, batch: Batch, count: int) -> Rows:
        task = context.task()
        if task not in _partitioners:
            _partitioners[task] = task.resources.enter_context(self._executable.start())
        fields = [frames.from_number(count), frames.from_number(len(batch)), *frames.from_column(batch.keys)]
        with _blaming(batch.keys):
            (numbers,) = _partitioners[task].ask("mloop_partition", fields)
        return frames.to_words(numbers, len(batch))
