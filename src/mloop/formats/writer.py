"""What all output formats share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import BinaryIO

from mloop import fs
from mloop.core.batch import Batch
from mloop.core.stages import Writer
from mloop.formats.codecs import SUFFIXES, compressing


class FileWriter(Writer):
    """Writes to an open file, so that it can fill a part or stdout."""

    suffix = ""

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
