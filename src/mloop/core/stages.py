"""The parts of a task that languages and formats supply.

A stage is made in the driver, pickled with the plan and used by many tasks, so it keeps no task's state on
itself. Its methods that yield are generators, which the core closes when a task ends early.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from mloop.base.errors import Refused
from mloop.core.batch import BATCH_BYTES, Batch, Groups
from mloop.core.columns import Column, Rows
from mloop.core.records import InputFile, Range, Records
from mloop.core.totals import Totals
from mloop.core.uses import EVERYTHING, Uses


class Stage:
    files: Sequence[str] = ()
    """Local files that the stage needs wherever it runs. `Task.locate` finds them there."""


class Reader(Stage, ABC):
    required = False
    """The job's mapper understands only this reader's records, so even typed pairs go through it, as text."""
    repeatable = True
    """A task can read a range a second time."""

    @abstractmethod
    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        """Yield a range's records in chunks of about `chunk_size` bytes, none of them empty."""

    def check(self, file: InputFile) -> None:
        """Refuse a file that its name or size shows to be unreadable."""

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> "Reader":
        """Return the reader for all of an input's files, which may leave out what the mapper does not use."""
        return self

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        """Return the bounds, first and last included, of about `pieces` ranges; None to read it whole."""
        return None

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        """Return the bounds, first and last included, of ranges that have `records` records each."""
        raise Refused(f"--split-records cannot count the records of {file.path}; use --split-size")


class Mapper(Stage, ABC):
    chunk_size = BATCH_BYTES
    uses = EVERYTHING
    packs = True
    """Several small files may share a task."""
    textual = False
    """The next job reads this stage's output as lines of text, not as typed pairs."""

    @property
    def joins_files(self) -> bool:
        """Small files may share the next chunk, during which the task has no `input_path`."""
        return False

    @abstractmethod
    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        """Yield the output in order, with valid keys. Blame a record by raising `BadRecord`."""


class Reducer(Stage, ABC):
    """A reducer, which gets its keys in order, or a combiner, which gets them in any and must keep them."""

    exhaustive = False
    """As a combiner it gets every record exactly once, with each buffer's keys in order."""
    textual = False
    """The next job reads this stage's output as lines of text, not as typed pairs."""

    @abstractmethod
    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        """Yield the output in order, with valid keys, and with `origins` where they can be known."""

    def combiner(self) -> "Reducer | None":
        """Return the combiner that this reducer brings."""
        return None

    def totals(self) -> Totals | None:
        """As a combiner, return what combines values as they come, if it can."""
        return None

    def is_final(self, combined: Batch) -> bool:
        """As a combiner, say whether some of its output would gain nothing by being combined again."""
        return False

    def prepare(self, batch: Batch) -> Batch:
        """Put map output into the form that this reducer and its own combiner read."""
        return batch


class Partitioner(Stage, ABC):
    @abstractmethod
    def partition(self, batch: Batch, count: int) -> Rows:
        """Return a number from 0 to `count` - 1 for each record."""


class ValueOrder(Stage, ABC):
    @abstractmethod
    def of(self, batch: Batch) -> Column:
        """Return for each record the key by which its value sorts among those of its group."""


class Writer(Stage, ABC):
    @abstractmethod
    def write(self, batches: Iterator[Batch], path: str) -> None:
        """Write one part, even an empty one, at `path` plus any suffix of the writer's own."""

    def check(self, batch: Batch) -> None:
        """Raise `Unwritable` if `write` would for one of these records, so that it can be skipped."""

    def finish(self, directory: str) -> None:
        """Called in the driver once all parts are in `directory`, before it is published."""
