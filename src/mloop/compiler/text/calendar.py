"""Dates and times. A moment counts microseconds from the day before 1 January of the year 1."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from mloop.compiler.text import powers
from mloop.compiler.text.numbers import read_digits
from mloop.native.primitives import compare, fall_back, i64, table, u8
from mloop.native.routines import generated, native

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
EPOCH, END = 719_163 * DAY, 3_652_060 * DAY
NO_OFFSET = DAY

_MONTHS = "January February March April May June July August September October November December"
MONTHS = tuple(_MONTHS.split())
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# The arithmetic starts each year in March, which puts the leap day last.
_MARCH_OF_YEAR_0 = -305
_DAYS_IN_400_YEARS = 146_097
_NAME = 16
_MONTH_NAMES, _WEEKDAY_NAMES = (
    table(b"".join(bytes([len(name)]) + name.encode().ljust(_NAME - 1) for name in names))
    for names in (MONTHS, WEEKDAYS)
)


@native(inline=False)
def moment_of(year: int, month: int, day: int, hour: int, minute: int, second: int, micro: int) -> int:
    """Falls back on a date or time that does not exist."""
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    last_day = 28 + is_leap if month == 2 else 30 + (month + (month >> 3) & 1)
    if not (1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= last_day):
        fall_back()
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and 0 <= micro < SECOND):
        fall_back()
    year -= month < 3
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return (days + _MARCH_OF_YEAR_0) * DAY + hour * HOUR + minute * MINUTE + second * SECOND + micro


@native
def date_of(moment: int) -> tuple[int, int, int]:
    days = moment // DAY - _MARCH_OF_YEAR_0
    centuries = (4 * days + 3) // _DAYS_IN_400_YEARS
    days -= centuries * _DAYS_IN_400_YEARS // 4
    years = (4 * days + 3) // 1461
    days -= years * 1461 // 4
    months = (5 * days + 2) // 153
    return 100 * centuries + years + (months >= 10), (months + 2) % 12 + 1, days - (153 * months + 2) // 5 + 1


# Each reader below takes a position and the text's end, and falls back on all but the usual spelling.


@native(inline=False)
def _number(at: int, end: int, least: int, most: int) -> tuple[int, int]:
    after, value = read_digits(at, min(end, at + most), 0)
    if after - at < least:
        fall_back()
    return after, value


@native(inline=True)
def _byte(at: int, end: int, byte: int) -> int:
    if at >= end or u8[at] != byte:
        fall_back()
    return at + 1


@native
def _fraction(at: int, end: int) -> tuple[int, int]:
    after, value = _number(at, end, 1, 6)
    return after, value * i64[powers.INTEGERS + 8 * (6 - (after - at))]


@native(inline=False)
def _name(at: int, end: int, names: int, count: int, is_short: bool) -> tuple[int, int]:
    for index in range(count):
        size = 3 if is_short else u8[names + _NAME * index]
        if end - at >= size and compare(at, names + _NAME * index + 1, size) == 0:
            break
    else:
        fall_back()
    return at + size, index + 1


@native(inline=False)
def _offset(at: int, end: int) -> tuple[int, int]:
    """Python would go on to read seconds, so no digit or colon may follow."""
    if at < end and u8[at] == ord("Z"):
        return at + 1, 0
    sign = -1 if u8[at] == ord("-") else 1
    at, hours = _number(_byte(at, end, ord("-") if sign < 0 else ord("+")), end, 2, 2)
    at, minutes = _number(at + (at < end and u8[at] == ord(":")), end, 2, 2)
    if hours > 23 or minutes > 59 or (at < end and (ord("0") <= u8[at] <= ord(":") or u8[at] >= 0x80)):
        fall_back()
    return at, sign * (hours * HOUR + minutes * MINUTE)


@native(inline=False)
def parse_iso(at: int, size: int) -> tuple[int, int]:
    """Return the moment on the local clock, and its offset from UTC or `NO_OFFSET`."""
    end, offset = at + size, NO_OFFSET
    hour = minute = second = micro = 0
    at, year = _number(at, end, 4, 4)
    at, month = _number(_byte(at, end, ord("-")), end, 2, 2)
    at, day = _number(_byte(at, end, ord("-")), end, 2, 2)
    if at < end and u8[at] in b"T ":
        at, hour = _number(at + 1, end, 2, 2)
        at, minute = _number(_byte(at, end, ord(":")), end, 2, 2)
        if at < end and u8[at] == ord(":"):
            at, second = _number(at + 1, end, 2, 2)
            if at < end and u8[at] == ord("."):
                at, micro = _fraction(at + 1, end)
        if at < end:
            at, offset = _offset(at, end)
    if at != end:
        fall_back()
    return moment_of(year, month, day, hour, minute, second, micro), offset


_FIELDS = {
    "Y": ["at, year = _number(at, end, 4, 4)"],
    "y": ["at, year = _number(at, end, 2, 2)", "year += 2000 if year <= 68 else 1900"],
    "m": ["at, month = _number(at, end, 1, 2)"],
    "b": ["at, month = _name(at, end, _MONTH_NAMES, 12, True)"],
    "B": ["at, month = _name(at, end, _MONTH_NAMES, 12, False)"],
    "d": ["at, day = _number(at, end, 1, 2)"],
    "a": ["at, _ = _name(at, end, _WEEKDAY_NAMES, 7, True)"],
    "A": ["at, _ = _name(at, end, _WEEKDAY_NAMES, 7, False)"],
    "H": ["at, hour = _number(at, end, 1, 2)"],
    "I": ["at, hour = _number(at, end, 1, 2)", "if not 1 <= hour <= 12: fall_back()", "hour %= 12"],
    "p": ["noon = 12 * (u8[at] == 80)", "at = _byte(_byte(at, end, 80 if noon else 65), end, 77)"],
    "M": ["at, minute = _number(at, end, 1, 2)"],
    "S": ["at, second = _number(at, end, 1, 2)"],
    "f": ["at, micro = _fraction(at, end)"],
    "z": ["at, offset = _offset(at, end)"],
}
PIECES = re.compile(r"%(.?)|([^%]+)", re.DOTALL)
"""The letter of each directive in a format, or the text between two."""


@cache
def parser(form: str) -> Callable[..., Any] | None:
    """Return a routine like `parse_iso` for a format of `strptime`, or None if the format is rare."""
    pieces = PIECES.findall(form)
    letters = [letter for letter, plain in pieces if not plain]
    if not form.isascii() or len(set(letters)) < len(letters) or not _FIELDS.keys() >= set(letters):
        return None
    # Of two directives for one field, the first would not be checked.
    if any(len(set(letters) & set(rivals)) > 1 for rivals in ("mbB", "HI", "Yy")):
        return None
    # A day without a year is deprecated.
    if "d" in letters and not {"Y", "y"} & set(letters):
        return None
    lines = ["end, year, month, day, offset = at + size, 1900, 1, 1, NO_OFFSET"]
    lines.append("hour = minute = second = micro = noon = 0")
    for letter, plain in pieces:
        lines += [f"at = _byte(at, end, {byte})" for byte in plain.encode()] or _FIELDS[letter]
    hour = "hour + noon" if "I" in letters else "hour"
    lines += [
        "if at != end: fall_back()",
        f"return moment_of(year, month, day, {hour}, minute, second, micro), offset",
    ]
    return generated("\n ".join(["def strptime(at: int, size: int) -> tuple[int, int]:", *lines]), globals())
