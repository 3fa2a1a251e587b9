"""Commands as mappers, combiners and reducers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from mloop.core import context
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper, Reducer
from mloop.core.uses import Uses
from mloop.formats.fields import Cut, Data, as_lines
from mloop.formats.text import TextRecords
from mloop.formats.text_output import TextWriter
from mloop.languages.commands.directory import Directories
from mloop.languages.commands.environment import Environment
from mloop.languages.commands.keyfields import KeyField, plain_keys, sort_keys
from mloop.languages.commands.process import Command, CommandFailed


def content(records: Records) -> Data:
    """Return the values of some records, each ended by LF."""
    return records.content if isinstance(records, TextRecords) else as_lines(records.raw().values)


def ordered(keys: Column, values: Column, order: Sequence[KeyField]) -> Batch:
    """Return records that the core sorts as the comparator would, if there is one."""
    return Batch(sort_keys(keys, order) if order else keys, values)


def map_through(
    command: Command,
    environment: Environment,
    folder: str,
    chunks: Iterator[Records],
    as_input: Callable[[Records], Data],
) -> Iterator[bytes]:
    """Yield a command's output for a map's input. Nothing tells which record made a command fail."""
    # The task knows its file only once it has begun to read.
    first = next(chunks, None)
    inputs = map(as_input, chain([first] if first else [], chunks))
    try:
        yield from command.run(inputs, environment.of(context.task()), folder)
    except CommandFailed as failure:
        if first is None:
            failure.place = context.task().input_path
            raise
        raise BadRecord(str(failure), first, None, crashed=failure.crashed) from None


@dataclass(frozen=True)
class Stdin:
    """What a mapper is shown of each line, which depends on the input format."""

    cut: Cut | None
    """How KeyValueTextInputFormat divides a line. Otherwise the key is the line's offset."""
    separator: bytes | None
    """What comes between key and value; None if the key is left out."""

    def pairs(self, records: Records) -> tuple[Column, Column]:
        if self.cut:
            return self.cut.apply(content(records))
        raw = records.raw()
        return raw.keys, raw.values

    def lines(self, records: Records) -> Data:
        if self.separator is None:
            return as_lines(self.pairs(records)[1]) if self.cut else content(records)
        keys, values = self.pairs(records)
        return as_lines(keys, self.separator, values)


@dataclass(frozen=True)
class CommandMapper(Mapper):
    command: Command | None
    """None is Hadoop's IdentityMapper."""
    environment: Environment
    directories: Directories
    input: Stdin
    cut: Cut
    order: Sequence[KeyField]

    textual = True
    packs = False

    @property
    def uses(self) -> Uses:  # type: ignore[override]
        shows_key = self.command is None or self.input.separator is not None
        return Uses(key=shows_key and not self.input.cut)

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        if self.command is None:
            pairs = map(self.input.pairs, chunks)
        else:
            pairs = map(self.cut.apply, self._through(self.command, chunks))
        for keys, values in pairs:
            yield ordered(keys, values, self.order)

    def _through(self, command: Command, chunks: Iterator[Records]) -> Iterator[bytes]:
        with self.directories.private() as folder:
            yield from map_through(command, self.environment, folder, chunks, self.input.lines)


class PassingReducer(Reducer):
    """Hadoop's IdentityReducer."""

    textual = True

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            records = some.records()
            yield Batch(plain_keys(records.keys), records.values, records.origins)


@dataclass(frozen=True)
class CommandReducer(Reducer):
    command: Command
    environment: Environment
    directories: Directories
    separator: bytes
    cut: Cut
    order: Sequence[KeyField] = ()
    """For a combiner, whose output is sorted again."""

    textual = True
    exhaustive = True

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        # Hadoop discards the output of a reducer that had no input.
        if (first := next(groups, None)) is None:
            return
        records = PassingReducer().reduce(chain([first], groups))
        inputs = (as_lines(batch.keys, self.separator, batch.values) for batch in records)
        with self.directories.private() as folder:
            for data in self.command.run(inputs, self.environment.of(context.task()), folder):
                yield ordered(*self.cut.apply(data), self.order)


class LazyWriter(TextWriter):
    """Makes no file for a part without records."""

    def write(self, batches: Iterator[Batch], path: str) -> None:
        if (first := next(batches, None)) is not None:
            super().write(chain([first], batches), path)
