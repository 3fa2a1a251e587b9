"""Cutting CSV into rows. A row belongs to the range in which it starts, and may hold quoted line ends."""

import io
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from mloop.base import compute as pc
from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core import columns, context
from mloop.core.columns import Column, Rows
from mloop.core.records import Range
from mloop.formats import lines
from mloop.formats.csv.dialect import Layout
from mloop.formats.csv.quotes import Quotes
from mloop.formats.rows import consist_of

# This much that reads as plain rows is taken to be outside any quoted field.
CONVINCING_BYTES = 1 << 20
# Lower than for one line, since a stray quote makes a row of all that follows it.
_MULTILINE_BYTES = limits.RECORD_BYTES // 4

UNQUOTED = "If quotes are ordinary text in this file, use --input-option quote=none"


class Chunk(NamedTuple):
    offsets: Rows
    rows: Column
    misquoted: Rows
    """The offsets of rows in which a quoted field does not end properly."""


def _chunk(
    position: int, data: bytes, bounds: Rows, misplaced: Rows, layout: Layout, counts: Counter[str]
) -> Iterator[Chunk]:
    """Yield the rows between some bounds in `data`, unless all are blank."""
    if len(bounds) < 2:
        return
    offsets, rows = bounds[:-1] + position, columns.from_buffers(columns.BYTES, bounds, data)
    misplaced = misplaced[(misplaced >= bounds[0]) & (misplaced < bounds[-1])]
    misquoted = offsets[bounds.searchsorted(misplaced, "right") - 1]
    blank = consist_of(rows, layout.blanks)
    if blank.any():
        counts["skipped_empty_rows"] += int(blank.sum())
    if layout.comment and layout.comment in data:
        blank |= pc.starts_with(rows, cast(Any, layout.comment)).to_numpy(zero_copy_only=False)
    if blank.any():
        offsets, rows = offsets[~blank], rows.filter(~blank)
    if len(offsets):
        yield Chunk(offsets, rows, misquoted)


def _check_merged(data: bytes, starts: Rows, bounds: Rows, layout: Layout, path: str, position: int) -> None:
    """Fail if quotes have joined lines of which each is a whole row."""
    delimiter, firsts = layout.delimiter[0].encode(), starts.searchsorted(bounds)
    for row in np.flatnonzero(np.diff(firsts) > 1).tolist():
        joined = data[bounds[row] : bounds[row + 1]].splitlines()
        if all(line.count(delimiter) + 1 == layout.width for line in joined if line):
            raise TaskError(
                f"a quote joins {len(joined)} lines that each look like a row. {UNQUOTED}, and if they are "
                "one row, --input-option 'quote=\"'",
                place=f"{path}, byte {position + bounds[row]}",
            )


def following(
    stream: io.BufferedReader,
    position: int,
    inside: bool,
    end: int | None,
    size: int,
    layout: Layout,
    path: str,
    counts: Counter[str],
) -> Generator[Chunk, None, int]:
    """Yield the rows that start before `end`, and return where the next one does.

    The stream is at `position`, where a line starts `inside` a quoted field or not.
    """
    pieces: list[bytes] = []
    held = scanned = 0
    for _, piece in chain(lines.following(stream, position, None, size, path), [(0, b"")]):
        pieces.append(piece)
        held += len(piece)
        # An unfinished row is scanned again only when it has doubled, which keeps the time linear.
        if not held or (piece and held < min(2 * scanned, _MULTILINE_BYTES)):
            continue
        data = b"".join(pieces)
        quotes, starts = Quotes(data, layout, inside), lines.bounds(data)
        bounds = quotes.outside(starts)
        if end is not None:
            bounds = bounds[: bounds.searchsorted(end - position) + 1]
        if layout.doubts_quotes and quotes.matter and layout.width > 1:
            _check_merged(data, starts, bounds, layout, path, position)
        yield from _chunk(position, data, bounds, quotes.misplaced, layout, counts)
        if len(bounds):
            position, data, inside = position + int(bounds[-1]), data[bounds[-1] :], False
            if end is not None and position >= end:
                return position
        pieces, held, scanned = [data], len(data), len(data)
        if held >= _MULTILINE_BYTES:
            raise _unclosed(path, position, f"within the limit of {_MULTILINE_BYTES >> 20:,} MiB")
    if held and not inside:
        data = pieces[0]
        if len(lines.bounds(data)) > 2:
            # Not a bad record, or skipping it would drop the rest of the file.
            raise _unclosed(path, position, "before the end of the file")
        yield from _chunk(position, data, np.array([0, held]), np.array([0]), layout, counts)
    return position + held


def _unclosed(path: str, position: int, where: str) -> TaskError:
    return TaskError(
        f'the row opens a quote that is not closed {where}. {UNQUOTED}. If it writes a quote as \\", use '
        "--input-option 'escape=\\'",
        place=f"{path}, byte {position}",
    )


def _reads_as_rows(data: bytes, layout: Layout) -> bool:
    delimiter = layout.delimiter[0].encode()
    widths = [line.count(delimiter) + 1 for line in data[: 16 << 10].splitlines() if line]
    return 2 * widths.count(layout.width) > len(widths)


def _skip_to_line(stream: io.BufferedReader, start: int, end: int | None, layout: Layout) -> int:
    """The first row starts a line even if a byte order mark precedes it."""
    if start > layout.start:
        return lines.skip_to_line(stream, start, end)
    lines.skip_to(stream, layout.start)
    return layout.start


def _starts_inside(stream: io.BufferedReader, position: int, layout: Layout, path: str) -> bool:
    """Say whether the line at `position` continues a quoted field, by looking back until that is settled."""
    inside, size = False, min(4 << 10, CONVINCING_BYTES)
    while layout.quote and position > layout.start:
        start = max(layout.start, position - size)
        for _, data in list(
            lines.following(stream, _skip_to_line(stream, start, position, layout), position, size, path)
        ):
            quotes = Quotes(data, layout)
            inside ^= quotes.end_inside
            is_settled = quotes.end_inside == Quotes(data, layout, inside=True).end_inside
            # Without the second test, each range of a file that has no quotes would read back to its start.
            if is_settled or (
                size == CONVINCING_BYTES and not quotes.matter and _reads_as_rows(data, layout)
            ):
                return inside
        position, size = start, min(16 * size, CONVINCING_BYTES)
    return inside


def in_range(stream: io.BufferedReader, span: Range, size: int, layout: Layout) -> Iterator[Chunk]:
    """Yield a range's rows. In a stream that cannot seek, the range must start at a row or at 0."""
    file, start, end, _ = span
    position = _skip_to_line(stream, start, end, layout)
    if end is not None:
        if position >= end:
            return
        size = min(size, end - position)
    inside = False
    if stream.seekable():
        inside = _starts_inside(stream, position, layout, file.path)
        stream.seek(position)
    counts = context.task().statistics if context.in_task() else Counter()
    next_row = yield from following(stream, position, inside, end, size, layout, file.path, counts)
    if end is None or not stream.seekable():
        return
    # Each range checks how the next one begins, so a wrong assumption cannot give a wrong result.
    line = lines.skip_to_line(stream, end, None)
    if line < file.size and _starts_inside(stream, line, layout, file.path) != (line != next_row):
        raise TaskError(
            f"a quoted field holds over {CONVINCING_BYTES >> 20} MiB of what look like rows. If no closing "
            f"quote is missing before this place, read the file in one piece with --split-size {file.size}",
            place=f"{file.path}, byte {line}",
        )
