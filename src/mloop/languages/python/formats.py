"""A user's own reader and writer functions, as formats."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

from mloop.base.errors import Refused, TaskError
from mloop.base.options import Options
from mloop.core import columns, context, keys
from mloop.core.batch import Batch
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader, Writer
from mloop.core.streams import lent
from mloop.formats import registry
from mloop.formats.codecs import borrow, check_codec, codec_of, open_seekable
from mloop.formats.pairs import PairRecords
from mloop.formats.text import even_bounds
from mloop.formats.writer import FileWriter
from mloop.languages.python.collector import CallFailed, Collector, closing_output
from mloop.languages.python.functions import Function, UserFunction, blaming


class _ReadRecords(PairRecords):
    """Only the reader knows where its records are, so their keys stand for their places."""

    def slice(self, start: int, stop: int) -> "_ReadRecords":
        return _ReadRecords(self.path, 0, self.batch().slice(start, stop))

    def place(self, row: int) -> str:
        return f"{self.path}, the record with key {keys.show(columns.item(self.batch().keys, row))}"


class FunctionReader(Reader):
    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "reader", "file", "start", "end")
        self._splittable = bool(getattr(function, "splittable", False))

    def check(self, file: InputFile) -> None:
        check_codec(file.path)

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces) if self._splittable and not codec_of(file.path) else None

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        function, close = self._function.start()
        path, start, name = span.file.path, span.start, self._function.name
        with open_seekable(span.file, context.task().scratch) as (file, size):
            end = size if span.end is None else span.end
            file.seek(start)

            def position() -> int:
                return end if file.closed else file.tell()

            # The collector copies each pair at once, so a reader may reuse its objects.
            collected = Collector(lambda start, end: function(file, start, end), name).run([start], [end])
            try:
                for batch in chain((some.batch for some in collected), closing_output(close, name)):
                    for piece in batch.bounded(4 * chunk_size):
                        records = _ReadRecords(path, 0, piece)
                        records.progress = min(1, max(0, position() - start) / max(1, end - start))
                        yield records
            except CallFailed as failure:
                place = path if file.closed else f"{path}, before byte {position()}"
                raise TaskError(str(failure), place=place) from failure.__cause__


class FunctionWriter(FileWriter):
    def __init__(self, function: Function, codec: str | None) -> None:
        super().__init__(codec)
        self._function = UserFunction(function, "writer", "pairs", "file")
        if inspect.isgeneratorfunction(function.__call__ if isinstance(function, type) else function):
            raise Refused(f"{self._function.name} yields, but must write to the file that it is given")

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        function, close = self._function.start()
        # An error of the mapper or the reducer passes through the writer, which must not hide or own it.
        with borrow(file) as own, lent(batches) as borrowed, blaming("writing the part"):
            function(chain.from_iterable(map(Batch.pairs, borrowed)), own)
            if close:
                close()


def reader_for(format: Any, options: Options) -> Reader:
    """Return the reader for a user's function, or for whatever `registry.reader_for` takes."""
    return FunctionReader(format) if callable(format) else registry.reader_for(format, options)


def writer_for(format: Any, options: Options) -> Writer:
    """Return the writer for a user's function, or for whatever `registry.writer_for` takes."""
    if callable(format):
        return FunctionWriter(format, registry.output_codec(options))
    return registry.writer_for(format, options)
