"""Telling which bytes of CSV are inside a quoted field, without a Python step for each.

A run of an even number of quotes changes nothing. An odd run after a delimiter or a line end opens a field
or closes one: it toggles. Any other odd run closes a field or is plain text, as in `5" nail`: either way,
what follows is outside. Such a run settles the state whatever came before, so a reader can start anywhere.
"""

import numpy as np

from mloop.core.columns import Rows

_NOWHERE = np.zeros(0, np.int64)


class Quotes:
    """The quotes of some whole lines, which begin `inside` a quoted field or not.

    A second character of `delimiter` is a space that may follow the first.
    """

    def __init__(self, data: bytes, delimiter: str, inside: bool = False) -> None:
        self._codes = codes = np.frombuffer(data, np.uint8)
        self._delimiter = ord(delimiter[0])
        self._starts = _NOWHERE
        self._states = np.array([inside])
        self.matter = False
        """Some run toggles or settles the state."""
        self.settle = False
        """The state at the end does not depend on the one at the start."""
        self.misplaced: Rows = _NOWHERE
        """Where a field's closing quotes are followed by more text."""
        if b'"' not in data:
            return
        quotes = np.flatnonzero(codes == ord('"'))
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
        self.matter, self.settle = bool(odd.any()), bool(settling.any())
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

    def without_spaces(self) -> memoryview:
        """Return the lines without the space after each delimiter."""
        after = np.minimum(self.delimiters() + 1, len(self._codes) - 1)
        return memoryview(np.delete(self._codes, after[self._codes[after] == ord(" ")]).tobytes())

    def widths(self, bounds: Rows) -> Rows:
        """Return the number of fields in each row, given where rows start and where the last ends."""
        widths: Rows = np.diff(self.delimiters().searchsorted(bounds)) + 1
        return widths
