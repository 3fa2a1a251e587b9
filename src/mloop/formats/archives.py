"""The members of zip and tar archives as input files. A member belongs to the range in which it starts."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from mloop.base.errors import Refused, TaskError
from mloop.core import context
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.core.uses import Uses
from mloop.formats.codecs import blamed, codec_in, open_input
from mloop.formats.text import progress
from mloop.formats.wrapping import Wrapper, arrow_schema, innermost
from mloop.fs import FileInfo
from mloop.fs.walking import is_hidden

if TYPE_CHECKING:
    import tarfile

_ARCHIVE = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|zst|lz4))?|tgz|tbz2|txz)\Z", re.IGNORECASE)
_BUFFER = 256 << 10


def is_archive(file: InputFile) -> bool:
    return bool(_ARCHIVE.search(file.path))


def _is_zip(file: InputFile) -> bool:
    return file.path.lower().endswith(".zip")


class _Member(NamedTuple):
    name: str
    position: int
    content: Iterator[bytes] | None
    """None for a link or a device. It can be read only until the next member is asked for."""


def _pieces(open: Any, info: object) -> Iterator[bytes]:
    with open(info) as content:
        yield from iter(lambda: content.read(_BUFFER), b"")


def _zip_members(stream: IO[bytes], start: int, end: int | None) -> Iterator[_Member]:
    import stat
    import zipfile

    with zipfile.ZipFile(stream) as archive:
        for info in sorted(archive.infolist(), key=lambda info: info.header_offset):
            if (
                not info.is_dir()
                and start <= info.header_offset
                and (end is None or info.header_offset < end)
            ):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                yield _Member(
                    info.filename, info.header_offset, None if is_link else _pieces(archive.open, info)
                )


def _tar_members(stream: IO[bytes], start: int, end: int | None) -> Iterator[_Member]:
    """`start` is that of a member."""
    import tarfile

    class Checked(tarfile.TarInfo):
        """`tarfile` takes a damaged or missing header for the end of the archive."""

        @classmethod
        def fromtarfile(cls, archive: "tarfile.TarFile") -> Any:
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                if type(error).__name__ == "EOFHeaderError":
                    raise
                raise ValueError(f"{error} at byte {archive.offset}") from None

    if start:
        stream.seek(start)
    mode: Any = "r:" if stream.seekable() else "r|"
    with tarfile.open(fileobj=stream, mode=mode, tarinfo=Checked) as archive:
        while (info := archive.next()) and (end is None or info.offset < end):
            archive.members.clear()  # type: ignore[attr-defined]
            if not info.isdir():
                yield _Member(
                    info.name, info.offset, _pieces(archive.extractfile, info) if info.isfile() else None
                )
        # To the end, so that the codec's checksum is checked too.
        while not info and (rest := archive.fileobj.read(_BUFFER)):
            if rest.strip(b"\0"):
                raise ValueError("more data follows its end")


@contextmanager
def _members(
    file: InputFile, start: int = 0, end: int | None = None
) -> Iterator[tuple[Iterator[_Member], Any]]:
    with open_input(file) as (stream, stored):
        if _is_zip(file):
            yield blamed(_zip_members(stream, start, end), "zip", file), stored
        else:
            yield blamed(_tar_members(stream, start, end), "tar", file), stored


def _hidden(name: str) -> bool:
    return any(is_hidden(FileInfo(part, 0, False, 0)) for part in name.split("/") if part != "..")


class ArchiveReader(Wrapper):
    """Gives the inner reader one member at a time, as a file in scratch. No member's name becomes a path."""

    def __init__(self, inner: Reader, pattern: str | None) -> None:
        super().__init__(inner)
        self._pattern = pattern

    def _chosen(self, name: str) -> bool:
        base, pattern = os.path.basename(name), self._pattern
        if pattern is None:
            return not _hidden(name)
        if name == pattern or base == pattern:
            return True
        asks_for_hidden = _hidden(pattern)
        return (fnmatchcase(name, pattern) or fnmatchcase(base, pattern)) and (
            asks_for_hidden or not _hidden(name)
        )

    def extracted(self, span: Range, folder: str | None) -> Iterator[tuple[InputFile, float]]:
        """Yield each member, which lasts until the next one, and the share of the range that is done."""
        file = span.file
        with (
            _members(file, span.start, span.end) as (members, stored),
            tempfile.NamedTemporaryFile(dir=folder) as copy,
        ):
            for member in members:
                name = member.name.removeprefix("./")
                path = f"{file.path}/{name}"
                if not self._chosen(name):
                    if context.in_task():
                        context.task().statistics["skipped_members"] += 1
                    continue
                if member.content is None:
                    raise TaskError(
                        "the member is a link or a device. Choose others with --input-option "
                        "members=PATTERN, or unpack the archive",
                        place=path,
                    )
                copy.seek(0)
                copy.writelines(blamed(member.content, "zip" if _is_zip(file) else "tar", file))
                copy.truncate()
                # pandas gives the one member of a.csv.tar.gz that same name, though it is plain.
                if codec_in(file) and name == os.path.basename(file.path):
                    path = _ARCHIVE.sub("", path)
                yield (
                    InputFile(file.source, path, copy.name, copy.tell()),
                    progress(span, member.position, stored),
                )

    def check(self, file: InputFile) -> None:
        if not is_archive(file):
            self.inner.check(file)

    def prepared(self, files: Sequence[InputFile], uses: Uses) -> Reader:
        if self._pattern and not any(map(self._has_chosen, filter(is_archive, files))):
            raise Refused(f"no member of the input's archives matches {self._pattern}")
        return super().prepared(files, uses)

    def _has_chosen(self, file: InputFile) -> bool:
        try:
            with _members(file) as (members, _):
                return any(self._chosen(member.name.removeprefix("./")) for member in members)
        except TaskError as error:
            raise Refused(str(error)) from None

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        if not is_archive(span.file):
            yield from self.inner.read(span, chunk_size)
            return
        task = context.task() if context.in_task() else None
        for member, done in self.extracted(span, task.scratch if task else None):
            self.check(member)
            whole = Range(member, 0, None, member.size)
            if task:
                task.input_path, task.input_range = member.path, whole
            for records in self.read(whole, chunk_size):
                records.progress = done
                yield records

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        if not is_archive(file):
            return self.inner.split(file, pieces)
        if codec_in(file):
            return None
        with _members(file) as (members, _):
            # The first member in each of equal shares of the file.
            firsts: dict[int, int] = {0: 0}
            for member in members:
                firsts.setdefault(member.position * pieces // file.size, member.position)
        return [*firsts.values(), file.size]

    def arrow_schema(self, file: InputFile) -> pa.Schema | None:
        if not is_archive(file):
            return arrow_schema(self.inner, file)
        if not hasattr(innermost(self), "arrow_schema"):
            return None
        for member, _ in self.extracted(Range(file, 0, None, file.size), None):
            return self.arrow_schema(member)
        return None
