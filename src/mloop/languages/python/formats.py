"""A user's own reader function, as a format."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from mloop.base.errors import TaskError
from mloop.base.options import Options
from mloop.core import columns, context, keys
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats import registry
from mloop.formats.codecs import check_codec, codec_in
from mloop.formats.pairs import PairRecords
from mloop.formats.seekable import open_seekable
from mloop.formats.text import even_bounds
from mloop.languages.python.collector import CallFailed, Collector, closing_output
from mloop.languages.python.functions import Function, UserFunction
from mloop.languages.python.usage import is_used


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
        self._needs_end = is_used(function, 2)

    def check(self, file: InputFile) -> None:
        check_codec(file.path)

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces) if self._splittable and not codec_in(file) else None

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        function, close = self._function.start()
        path, start, name = span.file.path, span.start, self._function.name
        with open_seekable(span.file, context.task().scratch) as (file, stored):
            end = span.file.size if span.end is None else span.end
            # Only all of a compressed file's content tells its size.
            if codec_in(span.file) and self._needs_end:
                end, stored = file.seek(0, os.SEEK_END), file
            file.seek(start)

            def done() -> float:
                return 1 if stored.closed else min(1, max(0, stored.tell() - start) / max(1, end - start))

            # The collector copies each pair at once, so a reader may reuse its objects.
            collected = Collector(lambda start, end: function(file, start, end), name).run([start], [end])
            try:
                for batch in chain((some.batch for some in collected), closing_output(close, name)):
                    for piece in batch.bounded(4 * chunk_size):
                        records = _ReadRecords(path, 0, piece)
                        records.progress = done()
                        yield records
            except CallFailed as failure:
                place = path if file.closed else f"{path}, before byte {file.tell()}"
                raise TaskError(str(failure), place=place) from failure.__cause__


def reader_for(format: Any, options: Options) -> Reader:
    """Return the reader for a user's function, or for whatever `registry.reader_for` takes."""
    format = registry.format_of(format, options)
    return FunctionReader(format) if callable(format) else registry.reader_for(format, options)
