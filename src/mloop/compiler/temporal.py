"""Dates, datetimes and durations: their types in compiled code, and their columns."""

from datetime import date, datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.compiler import types
from mloop.compiler.text.calendar import DAY, END, EPOCH
from mloop.compiler.values import Value
from mloop.core import times
from mloop.core.columns import Column, Rows
from mloop.native import ir

# The first word is a moment on the local clock, or a length of time. The second is the offset from UTC.
DATE, NAIVE, DELTA = (types.Simple(python, ir.INT) for python in (date, datetime, timedelta))
AWARE = types.Simple(datetime, ir.INT, ir.INT)
TYPES = DATE, NAIVE, AWARE, DELTA
CLASSES = date, datetime, timedelta

LONGEST = times.LONGEST // times.MICROSECOND
"""A longer duration does not fit a column."""


class Layout(NamedTuple):
    """A column counts in `unit`s from `origin`, which are in the microseconds of compiled code."""

    kind: types.Type
    arrow: pa.DataType
    unit: int
    origin: int

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest count that Python can hold."""
        if self.kind is DELTA:
            return -LONGEST, LONGEST
        return (DAY - self.origin) // self.unit, (END - self.origin) // self.unit - 1

    def column(self, words: Rows) -> Column:
        """It consumes `words`."""
        words -= self.origin
        counts = np.floor_divide(words, self.unit, out=words) if self.unit > 1 else words
        return pa.array(counts.astype(np.int32) if self.kind is DATE else counts).view(self.arrow)


_WRITTEN = (
    Layout(DATE, pa.date32(), DAY, EPOCH),
    Layout(NAIVE, times.NAIVE, 1, EPOCH),
    Layout(DELTA, times.DURATION, 1, 0),
)
# Compiled code keeps a datetime's offset but not its zone, so it can read these and not write them.
_IN_UTC = Layout(AWARE, pa.timestamp("us", "UTC"), 1, EPOCH)

BY_TYPE = {layout.kind: layout for layout in _WRITTEN}
BY_ARROW = {layout.arrow: layout for layout in (*_WRITTEN, _IN_UTC)}


def from_outside(given: Any) -> Value | None:
    """Return a constant that is one of these types, if compiled code can hold it."""
    if type(given) is timedelta and abs(given.days) < END // DAY:
        return Value(DELTA, [given // times.MICROSECOND])
    if type(given) is date:
        return Value(DATE, [given.toordinal() * DAY])
    if (
        type(given) is datetime
        and not given.fold
        and (given.tzinfo is None or type(given.tzinfo) is timezone)
    ):
        moment = (given.replace(tzinfo=None) - datetime.min) // times.MICROSECOND + DAY
        offset = given.utcoffset()
        return (
            Value(NAIVE, [moment]) if offset is None else Value(AWARE, [moment, offset // times.MICROSECOND])
        )
    return None
