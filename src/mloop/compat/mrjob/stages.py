"""A step's mapper, combiner and reducer, whether they are methods or commands."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat, starmap
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from mloop import fs
from mloop.base.errors import TaskError
from mloop.compat.mrjob import decoders, json_columns
from mloop.compat.mrjob.base import ReadLine
from mloop.compat.mrjob.encoders import Destination, Encoder, ToOutput, ToShuffle, belongs_to, shuffled_lines
from mloop.compat.mrjob.program import StepProgram, Visit
from mloop.compat.mrjob.protocol import JSONProtocol, JSONValueProtocol, Pair, TextValueProtocol
from mloop.compat.mrjob.step import MRStep
from mloop.core import columns, context, grouping, keys
from mloop.core.batch import Batch, Groups
from mloop.core.records import BadRecord, Range, Records
from mloop.core.stages import Mapper, Reader, Reducer
from mloop.core.streams import lent
from mloop.formats.encodings import Encoding
from mloop.formats.fields import Cut
from mloop.formats.text import TextRecords
from mloop.languages.commands.keyfields import plain_keys
from mloop.languages.commands.process import Command
from mloop.languages.commands.stages import map_through
from mloop.languages.python.functions import USER_ERRORS, blaming, explain


def _pairs(outputs: Iterable[Any]) -> Iterator[Pair]:
    """Join what several calls return, which may be None."""
    return chain.from_iterable(filter(None, outputs))


class _Arguments:
    """The arguments of calls that `map` makes, which tell afterwards how far the calls came."""

    def __init__(self, items: list[Any]) -> None:
        self._count = len(items)
        self._unread = iter(items)
        self._ended = False

    def __iter__(self) -> Iterator[Any]:
        return chain(self._unread, self._end())

    def _end(self) -> Iterator[Any]:
        self._ended = True
        yield from ()

    @property
    def latest(self) -> int:
        return max(0, self._count - length_hint(self._unread) - 1)

    def check_ended(self) -> None:
        """`map` takes a StopIteration from the function for the end of its arguments."""
        if not self._ended:
            raise TaskError("the job's method raised StopIteration, as next() does when nothing is left")


def _hook(step: MRStep, name: str, encoder: Encoder) -> Iterator[Batch]:
    if method := step[name]:
        with blaming(f"{name}()"):
            yield from encoder.batches(_pairs([method()]), method)


def _content(records: Records) -> bytes:
    """Return the lines as they are or, if the user has named an encoding, as UTF-8."""
    assert isinstance(records, TextRecords)
    return (
        records.content if records.encoding == Encoding() else records.text().encode(errors="surrogatepass")
    )


def _has_latin_1(records: TextRecords) -> bool:
    """Say whether some lines are left to the text protocols, which read what is not UTF-8 as Latin-1."""
    return records.encoding == Encoding() and not records.encoding.is_utf8(records.content)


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


class StepMapper(_Part, Mapper):
    # A chunk's lines and their output then stay in the processor's cache.
    chunk_size = 96 << 10
    textual = True
    packs = False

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
        step, read, write = visit.start()
        encoder = Encoder(write, self.destination)
        yield from _hook(step, "mapper_init", encoder)
        for records in chain([first] if first else [], chunks):
            assert isinstance(records, TextRecords)
            given, outputs = self._outputs(step, read, records)
            try:
                yield from encoder.batches(_pairs(outputs), step["mapper_raw"] or step["mapper"])
                given.check_ended()
            except USER_ERRORS as error:
                raise BadRecord(explain(error), records, given.latest) from error
        yield from _hook(step, "mapper_final", encoder)

    def _outputs(
        self, step: MRStep, read: ReadLine, records: TextRecords
    ) -> tuple[_Arguments, Iterator[Any]]:
        """Return the records as arguments, and an iterator that makes the calls."""
        mapper = step["mapper"]
        if step["mapper_raw"]:
            given = _Arguments([self._local_copy()])
            return given, starmap(step["mapper_raw"], given)
        if belongs_to(read, TextValueProtocol) and not _has_latin_1(records):
            given = _Arguments(records.lines())
            return given, map(mapper, repeat(None), given)
        if self.reads_own_lines and belongs_to(read, JSONProtocol):
            found, values = map(json_columns.decode, Cut().apply(records.content))
            given = _Arguments(found)
            return given, map(mapper, given, values)
        if any(belongs_to(read, protocol) for protocol in (JSONProtocol, JSONValueProtocol)):
            records.text()  # For its error, which names the byte and the remedy.
        given = _Arguments(_content(records).split(b"\n")[:-1])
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
        step, read, write = visit.start()
        encoder = Encoder(write, self.destination)
        for batch in _hook(step, f"{self.role}_init", encoder):
            # The least of keys, so that headings stay on top.
            yield replace(batch, origins=pa.nulls(len(batch))) if self.tracks_origins else batch
        in_bulk = self.reads_own_lines and belongs_to(read, JSONProtocol) and self.shuffle.cut == Cut()
        with lent(decoders.by_json_columns(groups) if in_bulk else decoders.by_lines(groups, read)) as pieces:
            for calls in decoders.whole_groups(pieces):
                given = _Arguments(calls.keys)
                outputs = map(step[self.role], given, calls.values)
                try:
                    if self.tracks_origins:
                        yield from _with_origins(encoder, outputs, step[self.role], calls.origins)
                    else:
                        yield from encoder.batches(_pairs(outputs), step[self.role])
                    given.check_ended()
                except USER_ERRORS as error:
                    key = calls.keys[given.latest]
                    raise TaskError(explain(error), place=f"key {keys.show(key)}") from error
        yield from _hook(step, f"{self.role}_final", encoder)


def _with_origins(
    encoder: Encoder, outputs: Iterator[Any], method: object, origins: columns.Column
) -> Iterator[Batch]:
    """Yield the output of some calls, each line with the origin of the call that made it."""
    starts: list[int] = []
    earlier_calls = 0

    def noted() -> Iterator[Any]:
        for output in outputs:
            starts.append(len(encoder.taken))
            yield output

    for batch in encoder.batches(_pairs(noted()), method):
        calls = earlier_calls - 1 + np.searchsorted(starts, np.arange(len(encoder.taken)), "right")
        if len(batch) > len(calls):
            calls = np.repeat(calls, [1 + line.count(b"\n") for line in encoder.taken])
        earlier_calls += len(starts)
        starts.clear()
        yield replace(batch, origins=origins.take(calls))
