"""A step's mapper, combiner and reducer, whether they are methods or commands."""

import os
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat, starmap
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mloop import fs
from mloop.base.errors import TaskError
from mloop.compat.mrjob import compiled, decoders, json_columns, plain
from mloop.compat.mrjob.base import ReadLine
from mloop.compat.mrjob.calls import Arguments, StepCalls, encoded, pairs_of
from mloop.compat.mrjob.encoders import Destination, Encoder, ToOutput, ToShuffle, protocol_of, shuffled_lines
from mloop.compat.mrjob.program import StepProgram, Visit
from mloop.compat.mrjob.protocol import JSONProtocol, JSONValueProtocol, TextValueProtocol
from mloop.compat.mrjob.script import Script
from mloop.compat.mrjob.step import MRStep
from mloop.core import columns, context, grouping, keys
from mloop.core.batch import Batch, Groups
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Range, Records
from mloop.core.stages import Mapper, Reader, Reducer
from mloop.core.streams import lent
from mloop.core.uses import Uses
from mloop.formats.encodings import Encoding
from mloop.formats.fields import Cut
from mloop.formats.text import TextRecords
from mloop.languages.commands.keyfields import plain_keys
from mloop.languages.commands.process import Command
from mloop.languages.commands.stages import map_through
from mloop.languages.python.compiling import Pace, Sources, pace_of
from mloop.languages.python.functions import USER_ERRORS, blaming, explain
from mloop.languages.python.records import chunk_size_for, gathered

if TYPE_CHECKING:
    from mloop.compiler.feeds import Feed


def _hook(step: MRStep, name: str, encoder: Encoder) -> Iterator[Batch]:
    if method := step[name]:
        with blaming(f"{name}()"):
            yield from encoder.batches(pairs_of([method()]), method)


def _content(records: Records) -> bytes:
    """Return the lines as they are or, if the user has named an encoding, as UTF-8."""
    assert isinstance(records, TextRecords)
    return (
        records.content if records.encoding == Encoding() else records.text().encode(errors="surrogatepass")
    )


def _has_latin_1(records: TextRecords) -> bool:
    """Say whether some lines are left to the text protocols, which read what is not UTF-8 as Latin-1."""
    return records.encoding == Encoding() and not records.encoding.is_utf8(records.content)


def _fill_with_lines(records: TextRecords, feed: "Feed") -> None:
    feed.forms = feed.column(pa.nulls(0)), feed.lines(records)


def _fill_with_groups(groups: Groups, has_few_keys: bool, feed: "Feed") -> None:
    found = plain_keys(groups.keys)
    if has_few_keys:
        # Parsing them here is quicker than compiling a parser, and printers for every type.
        found = columns.from_frozen(list(map(plain.as_sent, json_columns.decode(found))))
    feed.groups(Groups(found, groups.offsets, groups.values))


class FileNames(Reader):
    """Gives `mapper_raw` one record for each file, without reading it."""

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        yield _FileName(span.file.path, 0, b"\n", Encoding())


class _FileName(TextRecords):
    def place(self, row: int) -> str:
        return self.path

    def describe(self, row: int) -> str:
        return self.path


@dataclass(frozen=True)
class _Part:
    program: StepProgram
    role: str
    destination: Destination
    command: Command | None = None
    """Runs in place of the job's methods or, as a filter, before them."""
    has_methods: bool = True
    reads_own_lines: bool = False
    """Whatever it reads was written by the same protocol, so it can be decoded in bulk."""

    def pace(self) -> Pace:
        job = self.program.job
        sources = Sources({job._path: job._source} if isinstance(job, Script) else {})
        return pace_of(self, self.role, f"the {self.role} of step {self.program.step + 1}", sources)


class StepMapper(_Part, Mapper):
    textual = True
    packs = False
    uses = Uses(key=False)

    @property
    def chunk_size(self) -> int:  # type: ignore[override]
        return chunk_size_for(self.pace()) if self.has_methods else 96 << 10

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        return self.program.run(self.role, lambda visit: self._map(visit, chunks))

    def _map(self, visit: Visit, chunks: Iterator[Records]) -> Iterator[Batch]:
        environment = self.program.environment
        output = (
            map_through(self.command, environment, visit.folder, chunks, _content) if self.command else None
        )
        if not self.has_methods:
            return map(self.destination.of_lines, output or map(_content, chunks))
        return self._call(visit, self._filtered(output) if output else chunks)

    def _filtered(self, output: Iterator[bytes]) -> Iterator[Records]:
        offset = 0
        for data in output:
            yield TextRecords(f"{context.task().input_path} as filtered", offset, data, Encoding())
            offset += len(data)

    def _call(self, visit: Visit, chunks: Iterator[Records]) -> Iterator[Batch]:
        # The task knows its file only once it has begun to read.
        first = next(chunks, None)
        step, read, write, owner = visit.start()
        encoder = Encoder(write, self.destination)
        yield from _hook(step, "mapper_init", encoder)
        pace, halves = self.pace(), Encoder(write, compiled.Halves(self.destination))
        native = (
            None if step["mapper_raw"] else compiled.mapper(step["mapper"], read, write, self.destination)
        )
        pace.owner = owner
        for records in chain([first] if first else [], chunks):
            assert isinstance(records, TextRecords)
            if native and pace.is_likely:
                interpret = partial(self._interpret, step, read, halves, records)
                calls = StepCalls(native, len(records), partial(_fill_with_lines, records), interpret)
                yield from (compiled.delivered(batch, self.destination) for batch, _ in pace.run(calls))
            else:
                pace.count(len(records))
                batches = self._interpret(step, read, encoder, records, 0, len(records), None)
                yield from pace.timed(batches, len(records))
        pace.release()
        yield from _hook(step, "mapper_final", encoder)

    def _interpret(
        self,
        step: MRStep,
        read: ReadLine,
        encoder: Encoder,
        records: TextRecords,
        start: int,
        stop: int,
        origins: Column | None,
    ) -> Iterator[Batch]:
        some = records if stop - start == len(records) else records.slice(start, stop)
        try:
            given, outputs = self._outputs(step, read, some)
        except BadRecord as error:
            raise BadRecord(str(error), records, start + (error.row or 0)) from error.__cause__
        try:
            yield from encoded(encoder, outputs, step["mapper_raw"] or step["mapper"], origins)
            given.check_ended()
        except USER_ERRORS as error:
            raise BadRecord(explain(error), records, start + given.latest) from error

    def _outputs(self, step: MRStep, read: ReadLine, records: TextRecords) -> tuple[Arguments, Iterator[Any]]:
        """Return the records as arguments, and an iterator that makes the calls."""
        mapper = step["mapper"]
        if step["mapper_raw"]:
            given = Arguments([self._local_copy()])
            return given, starmap(step["mapper_raw"], given)
        if protocol_of(read) is TextValueProtocol and not _has_latin_1(records):
            given = Arguments(records.lines())
            return given, map(mapper, repeat(None), given)
        if self.reads_own_lines and protocol_of(read) is JSONProtocol:
            found, values = map(json_columns.decode, Cut().apply(records.content))
            given = Arguments(found)
            return given, map(mapper, given, values)
        if protocol_of(read) in (JSONProtocol, JSONValueProtocol):
            records.text()  # For its error, which names the byte and the remedy.
        given = Arguments(_content(records).split(b"\n")[:-1])
        return given, starmap(mapper, map(read, given))

    def _local_copy(self) -> tuple[str, str]:
        """Return a path on this machine of the task's file, and its URI."""
        task = context.task()
        assert task.input_range
        file = task.input_range.file
        uri = self.program.environment.url(file.path).removeprefix("file://")
        if fs.scheme(file.location) == "file":
            return file.location, uri
        from mloop.fs.copying import copy_file

        folder = task.resources.enter_context(tempfile.TemporaryDirectory(dir=task.scratch))
        path = os.path.join(folder, os.path.basename(file.path))
        copy_file(file.location, path)
        return path, uri


@dataclass(frozen=True)
class StepReducer(_Part, Reducer):
    """A reducer or a combiner. With neither methods nor a command, it passes its lines on."""

    shuffle: ToShuffle = ToShuffle()  # noqa: RUF009
    tracks_origins: bool = False
    """The output will be read in key order, which costs a little."""

    textual = True
    exhaustive = True

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        return self.program.run(self.role, lambda visit: self._reduce(visit, groups))

    def _reduce(self, visit: Visit, groups: Iterator[Groups]) -> Iterator[Batch]:
        if self.command is None:
            return self._call(visit, groups) if self.has_methods else self._pass(groups)
        lines = (shuffled_lines(some.records()) for some in groups)
        output = self.command.run(lines, self.program.environment.of(context.task()), visit.folder)
        if not self.has_methods:
            return map(self.destination.of_lines, output)
        return self._call(visit, grouping.from_sorted(map(self.shuffle.of_lines, output)))

    def _pass(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            records = some.records()
            yield replace(
                ToOutput().of_halves(plain_keys(records.keys), records.values), origins=records.keys
            )

    def _call(self, visit: Visit, groups: Iterator[Groups]) -> Iterator[Batch]:
        step, read, write, owner = visit.start()
        encoder = Encoder(write, self.destination)
        for batch in _hook(step, f"{self.role}_init", encoder):
            # The least of keys, so that headings stay on top.
            yield replace(batch, origins=pa.nulls(len(batch))) if self.tracks_origins else batch
        in_bulk = self.reads_own_lines and protocol_of(read) is JSONProtocol and self.shuffle.cut == Cut()
        pace = self.pace()
        native = compiled.reducer(step[self.role], write, self.destination) if in_bulk else None
        if native and pace.is_likely:
            halves = Encoder(write, compiled.Halves(self.destination))
            pace.owner = owner
            groups = yield from self._natively(step, native, halves, groups)
            pace.release()
        pieces = decoders.by_json_columns(groups) if in_bulk else decoders.by_lines(groups, read)
        with lent(pieces) as borrowed:
            for calls in decoders.whole_groups(borrowed):
                pace.count(len(calls.keys))
                yield from self._interpret(
                    step, encoder, calls, calls.origins if self.tracks_origins else None
                )
        yield from _hook(step, f"{self.role}_final", encoder)

    def _interpret(
        self, step: MRStep, encoder: Encoder, calls: decoders.Calls, origins: Column | None
    ) -> Iterator[Batch]:
        given = Arguments(calls.keys)
        try:
            yield from encoded(encoder, map(step[self.role], given, calls.values), step[self.role], origins)
            given.check_ended()
        except USER_ERRORS as error:
            raise TaskError(explain(error), place=f"key {keys.show(calls.keys[given.latest])}") from error

    def _natively(
        self, step: MRStep, native: Any, halves: Encoder, groups: Iterator[Groups]
    ) -> Generator[Batch, None, Iterator[Groups]]:
        """Reduce while each group is one call, and fits in memory. Return the groups that are left."""
        pace = self.pace()
        held: list[Groups] = []
        has_few_keys: bool | None = None

        def interpret(some: Groups, start: int, stop: int, rows: Column) -> Iterator[Batch]:
            (piece,) = decoders.by_json_columns([some.slice(start, stop)])
            return self._interpret(step, halves, piece.calls(0, stop - start), rows)

        def reduce(some: Groups) -> Iterator[Batch]:
            # One choice for the whole task, since each needs its own code.
            nonlocal has_few_keys
            has_few_keys = len(some.values) > 30 * len(some) if has_few_keys is None else has_few_keys
            fill = partial(_fill_with_groups, some, has_few_keys)
            calls = StepCalls(native, len(some), fill, partial(interpret, some))
            for batch, rows in pace.run(calls, some.offsets):
                made = compiled.delivered(batch, self.destination)
                yield replace(made, origins=some.keys.take(rows())) if self.tracks_origins else made

        # Groups are held back until the next show that they do not go on under an equal key.
        for some in groups:
            some = gathered(some, groups)
            before = plain_keys(held[0].keys if held else some.keys[:0])
            are_apart = compiled.group_by_bytes(plain_keys(some.keys), before)
            if some.unfinished or not pace.is_open or not are_apart:
                return chain(held, [some], groups)
            yield from chain.from_iterable(map(reduce, held))
            held = [some]
        yield from chain.from_iterable(map(reduce, held))
        return iter(())
