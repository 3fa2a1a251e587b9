"""A user's own writer function, as a format."""

import inspect
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.core.batch import Batch
from mloop.core.stages import Writer
from mloop.core.streams import lent
from mloop.formats import output_registry
from mloop.formats.codecs import borrow
from mloop.formats.options import settle
from mloop.formats.writer import FileWriter, Known
from mloop.languages.python.functions import Function, UserFunction, blaming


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


def writer_for(format: Any, options: Options, known: Known | None = None) -> Writer:
    """Return the writer for a user's function, or for whatever `output_registry.writer_for` takes."""
    if not callable(format := settle(format, "output", options.output_options)):
        return output_registry.writer_for(format, options, known)
    if options.separator is not None:
        raise Refused("--separator does not apply to a job with its own writer")
    return FunctionWriter(format, output_registry.output_codec(options.compress))
