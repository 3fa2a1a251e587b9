"""What all output formats share."""

import posixpath
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from typing import BinaryIO, NamedTuple, TypeVar

import pyarrow as pa

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.output import Unwritable
from mloop.core.stages import Writer
from mloop.formats.codecs import SUFFIXES, compressing
from mloop.formats.table_rows import Naming, TooWide

T = TypeVar("T")


class Known(NamedTuple):
    """What the driver can tell a writer about a job's records, apart from the records."""

    textual: bool = False
    """They come from a language that has only text, and keep Hadoop's bytes."""
    inputs: tuple[Mapping[str, pa.DataType], ...] = ()
    """The columns of each input that has types of its own."""
    reduced: bool = False
    """A reducer made them, so a column may have an input's name and hold, say, its sum."""
    blank: Batch | None = None
    """If there are none, an empty batch that shows their columns."""
    memory: int = 512 << 20


def naming_record(convert: Callable[[Batch], T], batch: Batch) -> T:
    """Return `convert(batch)`. If that fails, raise `Unwritable` for the first record that makes it fail."""

    def failure(rows: int) -> TaskError | None:
        try:
            convert(batch.slice(0, rows))
        except TaskError as error:
            return error
        return None

    try:
        return convert(batch)
    except TaskError as error:
        if not len(batch) or isinstance(error, TooWide):
            raise
        row = bisect_left(range(1, len(batch)), True, key=lambda rows: failure(rows) is not None)
        record = ", ".join(keys.show(columns.item(side, row)) for side in (batch.keys, batch.values))
        raise Unwritable(str(failure(row + 1) or error), place=f"the record ({record})") from None


def parts_below(directory: str) -> Iterator[fs.FileInfo]:
    """Yield an output's parts in order, with those of its partitions but not of its named outputs."""
    for entry in sorted(
        fs.ls(directory), key=lambda entry: (not entry.is_dir and len(entry.path), entry.path)
    ):
        name = posixpath.basename(entry.path)
        if entry.is_dir and "=" in name:
            yield from parts_below(entry.path)
        elif not entry.is_dir and name.startswith("part-"):
            yield entry


class FileWriter(Writer):
    """Writes to an open file, so that it can fill a part or stdout."""

    suffix = ""
    known = Known(textual=True)
    """The registry sets this for the formats that users name."""
    naming = Naming()

    def __init__(self, codec: str | None) -> None:
        self.codec = codec

    @abstractmethod
    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        """Write the records. The bytes must not depend on how they are divided into batches."""

    def write_stream(self, batches: Iterator[Batch], stream: BinaryIO) -> None:
        with compressing(stream, self.codec) as file:
            self.write_file(batches, file)

    def write(self, batches: Iterator[Batch], path: str) -> None:
        with fs.open(path + self.suffix + SUFFIXES.get(self.codec or "", ""), "wb") as stream:
            self.write_stream(batches, stream)


class LineWriter(FileWriter):
    """A format in which each record's bytes depend on that record alone."""

    @abstractmethod
    def lines(self, batch: Batch) -> memoryview: ...

    def check(self, batch: Batch) -> None:
        if len(batch):
            naming_record(self.lines, batch)

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        for batch in filter(len, batches):
            file.write(naming_record(self.lines, batch))
