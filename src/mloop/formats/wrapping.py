"""What readers that add to another reader share."""

import copy
from collections.abc import Iterator, Sequence

import pyarrow as pa

from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses


class Wrapper(Reader):
    """Leaves everything to the `inner` reader."""

    def __init__(self, inner: Reader) -> None:
        self.inner = inner
        self.files, self.required, self.repeatable = inner.files, inner.required, inner.repeatable

    def check(self, file: InputFile) -> None:
        self.inner.check(file)

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        reader = copy.copy(self)
        reader.inner = self.inner.prepared(files, uses)
        return reader

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        return self.inner.read(span, chunk_size)

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return self.inner.split(file, pieces)

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        return self.inner.split_records(file, records)

    def arrow_schema(self, file: InputFile) -> pa.Schema | None:
        return arrow_schema(self.inner, file)


def innermost(reader: Reader) -> Reader:
    return innermost(reader.inner) if isinstance(reader, Wrapper) else reader


def arrow_schema(reader: Reader, file: InputFile) -> pa.Schema | None:
    """Return the columns that a mapper gets from a file, if its format declares them."""
    declared = getattr(reader, "arrow_schema", None)
    return declared(file) if declared else None
