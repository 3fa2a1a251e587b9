"""Dividing a job's input among map tasks, and choosing the number of reduce tasks."""

import os
from collections.abc import Iterable, Iterator, Sequence

from mloop.base import limits
from mloop.base.errors import Refused
from mloop.core.records import InputFile, Range, Split
from mloop.core.stages import Reader
from mloop.formats.archives import ArchiveReader, is_archive
from mloop.formats.codecs import codec_in, unpack
from mloop.formats.text import TextReader
from mloop.formats.wrapping import Wrapper, innermost
from mloop.fs.copying import copy_file

# Opening a file costs about as much as reading this many bytes.
_OPENING = 4096
_FINER = 8
_SMALL_SHARE, _COMBINED_SPLIT = 4 << 20, 256 << 20


def ranges_at(file: InputFile, bounds: Sequence[int] | None, chosen: slice = slice(None)) -> Iterator[Range]:
    """Yield the chosen ones of the ranges between a reader's bounds."""
    if bounds is None or len(bounds) <= 2:
        yield from [Range(file, 0, None, file.size)][chosen]
        return
    first, length = bounds[0], max(1, bounds[-1] - bounds[0])
    for index in range(len(bounds) - 1)[chosen]:
        start, end = bounds[index], bounds[index + 1]
        yield Range(
            file, start, end, file.size * (end - first) // length - file.size * (start - first) // length
        )


def check_count(count: int) -> None:
    if count > limits.SPLITS:
        raise Refused(f"the input would make over {limits.SPLITS:,} map tasks; choose larger splits")


def pack(ranges: Iterable[Range], size: int) -> list[Split]:
    """Join neighbouring ranges into splits of about `size` bytes, so that small files share a task."""
    splits: list[list[Range]] = []
    filled = 0
    for span in ranges:
        cost = max(span.size, _OPENING if span.end is None else 0)
        if not splits or filled + cost // 2 > size:
            splits.append([])
            filled = 0
        splits[-1].append(span)
        filled += cost
    return [tuple(split) for split in splits]


def by_size(reader: Reader, files: Sequence[InputFile], size: int) -> list[Split]:
    check_count(sum(file.size for file in files) // size)
    return pack(
        (
            r
            for f in files
            for r in ranges_at(f, reader.split(f, -(-f.size // size)) if f.size > size else None)
        ),
        size,
    )


def unpacked(reader: Reader, file: InputFile, folder: str) -> Iterator[InputFile]:
    """Yield files with the same records in which a task can seek, so that not each one decompresses."""
    if isinstance(reader, Wrapper) and not isinstance(reader, ArchiveReader):
        yield from unpacked(reader.inner, file, folder)
    elif isinstance(reader, ArchiveReader) and is_archive(file):
        for member, _ in reader.extracted(Range(file, 0, None, file.size), None):
            for copy in unpacked(reader, member, folder):
                if copy is member:
                    copy = member._replace(location=f"{folder}/{os.urandom(8).hex()}")
                    copy_file(member.location, copy.location)
                yield copy
    elif isinstance(innermost(reader), TextReader) and codec_in(file):
        yield unpack(file, f"{folder}/{os.urandom(8).hex()}")
    else:
        yield file


def by_records(reader: Reader, files: Sequence[InputFile], records: int) -> list[Split]:
    splits: list[Split] = []
    for file in files:
        bounds = reader.split_records(file, records)
        check_count(len(splits) + len(bounds) - 1)
        splits += ((span,) for span in ranges_at(file, bounds))
    return splits


def tapered(reader: Reader, file: InputFile, pieces: int, slots: int) -> Sequence[int] | None:
    """Like `reader.split`, but with ever smaller last ranges, so that the slots finish close together."""
    fine = reader.split(file, _FINER * pieces)
    if fine is None:
        return None
    chosen, last = [0], len(fine) - 1
    while left := last - chosen[-1]:
        chosen.append(chosen[-1] + min(_FINER, -(-left // (2 * slots))))
    return [fine[index] for index in chosen]


def weight(files: Iterable[InputFile]) -> int:
    """Return the size of the work of reading some files, in bytes."""
    return sum(max(file.size, _OPENING) for file in files)


def size_for_combining(total: int, slots: int) -> int:
    """Return the size of splits that fill whole waves of the slots, and are as few as is reasonable."""
    share = -(-total // slots)
    # A small input may be much work, and uneven.
    waves = 2 if share < _SMALL_SHARE else -(-share // _COMBINED_SPLIT)
    return -(-share // waves)


def default_reducers(size: int) -> int:
    """Return 1 up to 4 MiB of input, 2 up to 16 MiB, 4 up to 64 MiB, ..., and at least one per 256 MiB."""
    reducers = 1
    while reducers**2 * (4 << 20) < size:
        reducers *= 2
    return min(limits.REDUCERS, max(reducers, size >> 28))
