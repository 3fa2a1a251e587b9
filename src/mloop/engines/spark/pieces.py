"""Map output as the records of Spark's shuffle, which hands them to a reduce in no particular order.

A piece is a header and up to a few megabytes of one map's blocks for one partition.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mloop.base.errors import TaskError
from mloop.engines.slots import Segment

PIECE_BYTES = 2 << 20

# The map's number, the piece's offset in that map's bytes for the partition, and the size of all those.
_HEADER = struct.Struct("<qqq")
_REPORT = -1


def cut(task: int, path: str, extents: Sequence[tuple[int, int, int]]) -> Iterator[tuple[int, bytes]]:
    """Yield the pieces of a map's shuffle file, each after its partition."""
    totals: Counter[int] = Counter()
    for partition, _, size in extents:
        totals[partition] += size
    sent: Counter[int] = Counter()
    with open(path, "rb") as file:
        for partition, offset, size in extents:
            file.seek(offset)
            for start in range(0, size, PIECE_BYTES):
                header = _HEADER.pack(task, sent[partition] + start, totals[partition])
                yield partition, header + file.read(min(PIECE_BYTES, size - start))
            sent[partition] += size


def of_report(report: bytes) -> bytes:
    """A map's report travels with its blocks, so that it is always that of the attempt that was reduced."""
    return _HEADER.pack(_REPORT, 0, 0) + report


def join(pieces: Iterable[bytes], path: str) -> tuple[list[Segment], list[bytes]]:
    """Write a partition into a file. Return its segments in the order of the maps, and any reports."""
    segments: dict[int, Segment] = {}
    reports: list[bytes] = []
    end = written = 0
    with open(path, "wb") as file:
        for piece in pieces:
            task, offset, total = _HEADER.unpack_from(piece)
            if task == _REPORT:
                reports.append(piece[_HEADER.size :])
                continue
            if task not in segments:
                segments[task] = Segment(0, path, end, total)
                end += total
            file.seek(segments[task].offset + offset)
            written += file.write(memoryview(piece)[_HEADER.size :])
    if written != end:
        raise TaskError(f"Spark delivered {written:,} bytes of a partition that has {end:,}")
    return [segments[task] for task in sorted(segments)], reports
