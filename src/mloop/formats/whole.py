"""The `whole` input format: a record is a file's bytes as they are stored, and its key is the file's path."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from mloop import fs
from mloop.base import limits
from mloop.base.errors import Refused
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats.decoded import DecodedRecords


class WholeRecord(DecodedRecords):
    names = ("path", "content")
    progress = 1.0

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._data = data

    def __len__(self) -> int:
        return 1

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return [self.path], [self._data]

    def batch(self) -> Batch:
        return Batch(columns.from_frozen([self.path]), columns.from_frozen([self._data]))

    def raw(self) -> Batch:
        return Batch(columns.from_frozen([os.fsencode(self.path)]), columns.from_frozen([self._data]))

    def slice(self, start: int, stop: int) -> "WholeRecord":
        return self

    def place(self, row: int) -> str:
        return self.path

    def describe(self, row: int) -> str:
        return f"{len(self._data):,} bytes"


class WholeReader(Reader):
    def check(self, file: InputFile) -> None:
        if file.size > limits.RECORD_BYTES:
            raise Refused(
                f"input {file.path} is larger than the limit of {limits.RECORD_BYTES >> 20:,} MiB for one "
                "record; read it in pieces with a reader function"
            )

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        with fs.open(span.file.location, "rb") as file:
            record = WholeRecord(span.file.path, file.read())
        yield record

    def split_records(self, file: InputFile, records: int) -> Sequence[int]:
        return [0, 1]
