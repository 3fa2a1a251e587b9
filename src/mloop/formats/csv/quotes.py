"""Telling which bytes of CSV are inside a quoted field, without a Python step for each.

A run of an even number of quotes changes nothing. An odd run after a delimiter or a line end opens a field
or closes one: it toggles. Any other odd run closes a field or is plain text, as in `5" nail`: either way,
what follows is outside. Such a run settles the state whatever came before, so a reader can start anywhere.
"""

import re
from typing import Any

import numpy as np

from mloop.core.columns import Rows
from mloop.formats.csv.dialect import Layout

_NOWHERE = np.zeros(0, np.int64)


def _without_escapes(data: bytes, layout: Layout) -> bytes:
    """Blank out each escaped quote, in as many bytes."""
    escape, blank = layout.escape, b"\0\0"
    return data.replace(escape * 2, blank).replace(escape + layout.quote, blank) if escape else data


def _without_comments(data: bytes, layout: Layout, inside: bool) -> bytes:
    """Blank out the quotes of comments. Inside a quoted field, no line is a comment."""
    comment, quote = re.escape(layout.comment), re.escape(layout.quote)
    plain = layout._replace(comment=b"")
    pieces: list[bytes] = []
    done = scanned = 0
    for line in re.finditer(rb"%s(?<![^\r\n]%s)[^\r\n]*?%s[^\r\n]*" % (comment, comment, quote), data):
        inside, scanned = Quotes(data[scanned : line.start()], plain, inside).end_inside, line.start()
        if not inside:
            pieces += data[done : line.start()], bytes(len(line[0]))
            done = scanned = line.end()
    return b"".join([*pieces, data[done:]]) if pieces else data


class Quotes:
    """The quotes of some whole lines, which begin `inside` a quoted field or not."""

    def __init__(self, data: bytes, layout: Layout, inside: bool = False) -> None:
        self._layout, delimiter, quote = layout, layout.delimiter, layout.quote
        self._data = data
        if layout.comment and quote:
            data = _without_comments(data, layout, inside)
        data = _without_escapes(data, layout)
        self._codes = codes = np.frombuffer(data, np.uint8)
        self._delimiter = ord(delimiter[0])
        self._starts = _NOWHERE
        self._states = np.array([inside])
        self.matter = False
        """Some run toggles or settles the state."""
        self.misplaced: Rows = _NOWHERE
        """Where a field's closing quotes are followed by more text."""
        if not quote or quote not in data:
            return
        quotes = np.flatnonzero(codes == quote[0])
        apart = np.ones(len(quotes) + 1, np.bool_)
        np.not_equal(quotes[1:] - quotes[:-1], 1, out=apart[1:-1])
        self._starts = starts = quotes[apart[:-1]]
        ends = quotes[apart[1:]] + 1
        is_break = np.zeros(256, np.bool_)
        is_break[[self._delimiter, ord("\r"), ord("\n")]] = True
        odd = ((ends - starts) & 1).astype(np.bool_)
        leading = is_break.take(codes.take(starts - 1)) | (starts == 0)
        if len(delimiter) > 1:
            spaced = codes.take(starts - 1, mode="clip") == ord(" ")
            leading |= spaced & (codes.take(starts - 2, mode="clip") == self._delimiter)
        trailing = is_break.take(codes.take(ends, mode="clip")) | (ends == len(data))
        settling = odd & ~leading
        toggles = np.cumsum(odd & leading) + inside
        after = ((toggles - np.maximum.accumulate(toggles * settling)) & 1).astype(np.bool_)
        self._states = np.concatenate([self._states, after])
        self.matter = bool(odd.any())
        self.misplaced = starts[~after & (self._states[:-1] | leading) & ~trailing]

    @property
    def end_inside(self) -> bool:
        return bool(self._states[-1])

    def outside(self, positions: Rows) -> Rows:
        """Return those of some positions that are in no quoted field."""
        return positions.compress(~self._states[self._starts.searchsorted(positions)])

    def delimiters(self) -> Rows:
        """Return the positions of the delimiters that part fields."""
        return self.outside(np.flatnonzero(self._codes == self._delimiter))

    def standard(self) -> bytes:
        """Return the lines without a space after each delimiter, and with quotes doubled, not escaped."""
        layout = self._layout
        codes = np.frombuffer(self._data, np.uint8).copy()
        dropped: list[Any] = []
        if len(layout.delimiter) > 1:
            after = np.minimum(self.delimiters() + 1, len(codes) - 1)
            dropped.append(after[codes[after] == ord(" ")])
        if layout.escape:
            # Each pair was blanked from its first byte, so every other blanked byte starts one.
            pairs = np.flatnonzero(codes != self._codes)[::2]
            escapes = np.setdiff1d(pairs, self.outside(pairs), assume_unique=True)
            of_quote = codes[escapes + 1] == layout.quote[0]
            codes[escapes[of_quote]] = layout.quote[0]
            dropped.append(escapes[~of_quote])
        return np.delete(codes, np.concatenate(dropped)).tobytes()

    def widths(self, bounds: Rows) -> Rows:
        """Return the number of fields in each row, given where rows start and where the last ends."""
        widths: Rows = np.diff(self.delimiters().searchsorted(bounds)) + 1
        return widths
