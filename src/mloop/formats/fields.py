"""Cutting many lines into fields at once, and joining fields into lines."""

import re
from typing import NamedTuple, cast

import numpy as np

from mloop.core import columns
from mloop.core.columns import Column, Rows
from mloop.core.taking import join, pieces
from mloop.formats.lines import positions

Data = bytes | memoryview


def as_lines(*parts: Column | bytes) -> memoryview:
    """Return one line, ended by LF, for each row of `join(*parts)`."""
    return columns.string_buffers(join(*parts, b"\n"))[1].data


class Lines:
    """Lines that each end in LF. `starts` and `ends` are their positions, without the LF."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._codes = np.frombuffer(data, np.uint8)
        self.ends = positions(self._codes, ord("\n"))
        self.starts = np.concatenate([[0], self.ends + 1])[:-1]

    def separator(self, separator: bytes, number: int) -> Rows:
        """Return the position of each line's separator with this number, from 1, or else of its end."""
        if len(separator) == 1:
            found = positions(self._codes, separator[0])
        else:
            matches = re.finditer(re.escape(separator), self._data)
            found = np.fromiter((match.start() for match in matches), np.int64)
        # Most often each line has just one, and no search is needed.
        if (
            number == 1
            and len(found) == len(self.ends)
            and ((self.starts <= found) & (found < self.ends)).all()
        ):
            return found
        chosen = found.searchsorted(self.starts) + min(number - 1, len(found))
        return cast(Rows, np.minimum(np.append(found, len(self._codes)).take(chosen, mode="clip"), self.ends))

    def between(self, starts: Rows, ends: Rows) -> Column:
        """Return a piece of each line."""
        return pieces(self._codes, starts, ends)


class Cut(NamedTuple):
    """A line's key is its first `fields` fields, or all of it if it has no more."""

    separator: bytes = b"\t"
    fields: int = 1

    def apply(self, data: Data, keep_separator: bool = False) -> tuple[Column, Column]:
        """Return the keys and the values. With `keep_separator`, the two add up to the line."""
        lines = Lines(data)
        cuts = lines.separator(self.separator, self.fields)
        rests = cuts if keep_separator else np.minimum(cuts + len(self.separator), lines.ends)
        return lines.between(lines.starts, cuts), lines.between(rests, lines.ends)
