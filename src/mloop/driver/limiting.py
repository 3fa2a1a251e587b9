"""`--limit`: keeping only the first records of a job's inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

from mloop.core import context
from mloop.core.records import InputFile, Range, Records, Split
from mloop.core.stages import Reader
from mloop.formats.wrapping import Wrapper

_CHUNK = 256 << 10
# What a record is taken to weigh, so that a few from a large file make a small job.
_RECORD_BYTES = 1024


class Tail(NamedTuple):
    """The last files that are read. One task reads them, and stops after so many `records`."""

    files: frozenset[tuple[int, str]] = frozenset()
    records: int = 0

    def has(self, file: InputFile) -> bool:
        return (file.source, file.path) in self.files

    def others(self, files: Sequence[InputFile]) -> Sequence[InputFile]:
        return [file for file in files if not self.has(file)] if self.files else files

    def ranges(self, files: Sequence[InputFile]) -> Split:
        if not self.files:
            return ()
        share = -(-self.records * _RECORD_BYTES // len(self.files))
        return tuple(Range(file, 0, None, min(file.size, share)) for file in files if self.has(file))


def first_files(
    files: Sequence[InputFile], readers: Mapping[int, Reader | None], limit: int
) -> tuple[list[InputFile], Tail]:
    """Return the files that hold the first records. A reader is None if it can run only in a task."""
    for index, file in enumerate(files):
        if (reader := readers[file.source]) is None:
            return list(files), Tail(frozenset((later.source, later.path) for later in files[index:]), limit)
        count = 0
        with closing(cast(Any, reader.read(Range(file, 0, None, file.size), _CHUNK))) as chunks:
            for records in chunks:
                if (count := count + len(records)) >= limit:
                    return list(files[: index + 1]), Tail(frozenset([(file.source, file.path)]), limit)
        limit -= count
    return list(files), Tail()


class LimitedReader(Wrapper):
    def __init__(self, inner: Reader, tail: Tail) -> None:
        super().__init__(inner)
        self._tail = tail

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return None if self._tail.has(file) else self.inner.split(file, pieces)

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        if not self._tail.has(span.file):
            yield from self.inner.read(span, chunk_size)
            return
        # What was left at the start of each file, since a task may read one a second time. None is now.
        lefts: dict[InputFile | None, int] = context.task().once(
            self._tail, lambda: {None: self._tail.records}
        )
        left = lefts.setdefault(span.file, lefts[None])
        for records in self.inner.read(span, chunk_size) if left else ():
            count = min(left, len(records))
            lefts[None] = left = left - count
            yield records if count == len(records) else records.slice(0, count)
            if not left:
                return
