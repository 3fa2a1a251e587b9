"""Cutting bytes into lines, which LF, CRLF and CR end.

A line belongs to the range in which it starts, so ranges may be cut anywhere.
"""

import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core.columns import Rows
from mloop.core.workload import is_warm, uses_kernels

_LF, _CR = 10, 13
_SKIP = 1 << 20
_LARGE = 1 << 19


def _rest_of_line(stream: io.BufferedReader, last: bytes) -> Iterator[bytes]:
    """Read through the end of the line whose byte `last` has just been read."""
    while last not in (b"\n", b"\r") and (window := stream.peek()):
        # Many times quicker than a pattern, which matters in long lines.
        end = window.find(b"\n") + 1 or len(window)
        piece = stream.read(window.find(b"\r", 0, end) + 1 or end)
        last = piece[-1:]
        yield piece
    if last == b"\r" and stream.peek()[:1] == b"\n":
        yield stream.read(1)


def first_line(stream: io.BufferedReader) -> Iterator[bytes]:
    """Read through the next line end."""
    yield (first := stream.read(1))
    yield from _rest_of_line(stream, first)


def skip_to(stream: io.BufferedReader, position: int) -> None:
    """A stream that cannot seek must be at its start."""
    if stream.seekable():
        stream.seek(position)
    else:
        for done in range(0, position, _SKIP):
            stream.read(min(_SKIP, position - done))


def skip_to_line(stream: io.BufferedReader, start: int, end: int | None) -> int:
    """Move to the first line that starts at `start` or later, or to `end` or later, and return the offset."""
    skip_to(stream, start - 1)
    position = start
    for piece in _rest_of_line(stream, stream.read(1)):
        position += len(piece)
        # Or each of the many ranges inside a huge line would read all the rest of it.
        if end is not None and position >= end:
            break
    return position


def chunks(
    stream: io.BufferedReader, start: int, end: int | None, size: int, path: str
) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the bytes of runs of whole lines: those that start from `start` up to `end`."""
    return following(stream, skip_to_line(stream, start, end) if start else 0, end, size, path)


def following(
    stream: io.BufferedReader, position: int, end: int | None, size: int, path: str
) -> Iterator[tuple[int, bytes]]:
    """Like `chunks`, from the start of a line at which the stream already is."""
    while end is None or position < end:
        pieces = [stream.read(size if end is None else min(size, end - position))]
        if not pieces[0]:
            return
        extra = 0
        for piece in _rest_of_line(stream, pieces[0][-1:]):
            pieces.append(piece)
            extra += len(piece)
            if extra > limits.RECORD_BYTES:
                line = position + max(pieces[0].rfind(b"\n"), pieces[0].rfind(b"\r")) + 1
                message = f"the line is longer than the limit of {limits.RECORD_BYTES >> 20:,} MiB"
                raise TaskError(message, place=f"{path}, byte {line}")
        data = b"".join(pieces)
        del pieces
        yield position, data
        position += len(data)


def _is_native(size: int) -> bool:
    return size > _LARGE and (is_warm() or uses_kernels())


def positions(codes: NDArray[np.uint8], byte: int) -> Rows:
    """Return where a byte occurs."""
    if not _is_native(len(codes)):
        return np.flatnonzero(codes == byte)
    from mloop.core import line_ends

    return line_ends.bounds(codes, byte, byte)[1 : None if codes[-1] == byte else -1] - 1


def bounds(data: bytes) -> Rows:
    """Return the offset at which each line starts, and then the length of `data`."""
    if _is_native(len(data)):
        from mloop.core import line_ends

        return line_ends.bounds(data)
    codes = np.frombuffer(data, np.uint8)
    is_bound = np.empty(len(data) + 1, np.bool_)
    np.equal(codes, _LF, out=is_bound[1:])
    if b"\r" in data:
        is_bound[1:-1] |= (codes[:-1] == _CR) & (codes[1:] != _LF)
    is_bound[0] = is_bound[-1] = True
    return np.flatnonzero(is_bound)


def with_line_feeds(data: bytes) -> bytes:
    """Return the lines with LF at the end of each."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"
