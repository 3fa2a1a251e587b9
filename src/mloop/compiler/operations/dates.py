"""The module `datetime`: reading, taking apart, comparing, subtracting and printing dates and times."""

import operator
import sys
import time
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import EFFECTS, Callee, Coder
from mloop.compiler.expressions import concatenate, get_method
from mloop.compiler.operations.comparing import ORDERS
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.table import Int, Number, Str, operation
from mloop.compiler.temporal import AWARE, DATE, DELTA, NAIVE, TYPES, from_outside
from mloop.compiler.text import calendar
from mloop.compiler.text.calendar import DAY, END, EPOCH, HOUR, MINUTE, NO_OFFSET, SECOND
from mloop.compiler.values import NONE, Value, boolean, integer
from mloop.native import ir
from mloop.native.ir import Operand, Word

Dated = Annotated[Value, date, datetime]
Timed = Annotated[Value, datetime]
Delta = Annotated[Value, timedelta]
Temporal = Annotated[Value, date, datetime, timedelta]

_ZERO = integer(0)
_UNITS = {"days": DAY, "seconds": SECOND, "microseconds": 1, "milliseconds": 1000}
_UNITS |= {"minutes": MINUTE, "hours": HOUR, "weeks": 7 * DAY}
_CLOCK = {"hour": (HOUR, 24), "minute": (MINUTE, 60), "second": (SECOND, 60), "microsecond": (1, SECOND)}
_PRINTED = {"m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}
_SHORTHANDS = {"F": "%Y-%m-%d", "T": "%H:%M:%S"}


def _require_english(c: Coder) -> None:
    def is_english() -> bool:
        return time.strftime("%b %B %a %A %p", time.gmtime(0)) == "Jan January Thu Thursday AM"

    if not c.outside.read("names of dates", is_english):
        c.refuse("the names of dates in this locale")


def _require_utc(c: Coder) -> None:
    if not c.outside.read("time zone", lambda: time.tzname == ("UTC", "UTC") and time.timezone == 0):
        c.refuse("local time, in another zone than UTC")


def _on_integers(c: Coder, key: Any, a: Operand, b: Operand) -> Word:
    return c.apply(key, integer(a), integer(b)).word


def _checked(c: Coder, kind: types.Type, moment: Word, *offset: Operand) -> Value:
    c.require(c.f.binary("&", c.f.compare(">=", moment, DAY), c.f.compare("<", moment, END)))
    return Value(kind, [moment, *offset])


@operation("datetime.strptime")
def from_format(c: Coder, text: Str, form: Str) -> Value:
    if not form.is_known or (routine := calendar.parser(form.known)) is None:
        c.refuse("strptime() with this format")
    _require_english(c)
    moment, offset = c.run(routine, *text.span)
    return Value(AWARE, [moment, offset]) if "%z" in form.known else Value(NAIVE, [moment])


@operation("datetime.fromisoformat")
def from_iso(c: Coder, text: Str) -> Value:
    moment, offset = c.run(calendar.parse_iso, *text.span)
    is_naive = c.f.compare("==", offset, NO_OFFSET)
    return c.choose(is_naive, lambda: Value(NAIVE, [moment]), lambda: Value(AWARE, [moment, offset]))


@operation("date.fromisoformat")
def date_from_iso(c: Coder, text: Str) -> Value:
    c.require(c.f.compare("==", text.words[1], len("2000-01-01")))
    return Value(DATE, c.run(calendar.parse_iso, *text.span)[:1])


def _from_seconds(c: Coder, seconds: Value) -> Word:
    if seconds.type is types.FLOAT:
        whole, part = c.apply(divmod, seconds, integer(1)).items
        c.fail_if(c.apply(operator.lt, seconds, _ZERO).word)
        micro = c.apply(round, c.apply(operator.mul, part, integer(SECOND))).word
        return c.f.binary("+", _from_seconds(c, c.apply(int, whole)), micro)
    return _on_integers(c, operator.add, _on_integers(c, operator.mul, as_int(c, seconds), SECOND), EPOCH)


@operation("datetime.fromtimestamp", keywords=["tz"])
def from_timestamp(c: Coder, seconds: Number, tz: Value = NONE) -> Any:
    if tz.known is not UTC and tz.known is not None:
        return NotImplemented
    if tz.known is None:
        _require_utc(c)
    # Python refuses a local time on the very first day.
    c.require(c.f.compare(">=", moment := _from_seconds(c, seconds), 3 * DAY))
    return _checked(c, AWARE, moment, 0) if tz.known else _checked(c, NAIVE, moment)


@operation("datetime.utcfromtimestamp")
def from_utc_timestamp(c: Coder, seconds: Number) -> Any:
    is_deprecated = sys.version_info >= (3, 12)
    return NotImplemented if is_deprecated else _checked(c, NAIVE, _from_seconds(c, seconds))


@operation(get_method, getattr)
def class_method(c: Coder, owner: Value, name: Str) -> Any:
    if not (name.is_known and (owner.known is date or owner.known is datetime)):
        return NotImplemented
    key = f"{owner.known.__name__}.{name.known}"
    return (
        Value(Callee(lambda given, named: c.apply(key, *given, **named)))
        if key in _MADE_BY
        else NotImplemented
    )


_MADE_BY = {f"datetime.{name}" for name in ("strptime", "fromisoformat", "fromtimestamp", "utcfromtimestamp")}
_MADE_BY.add("date.fromisoformat")
EFFECTS.update(_MADE_BY)


@operation(date, keywords=["year", "month", "day"])
def new_date(c: Coder, year: Int, month: Int, day: Int) -> Value:
    return Value(DATE, new_datetime(c, year, month, day).words)


@operation(datetime)
def new_datetime(c: Coder, *given: Int) -> Any:
    if not 3 <= len(given) <= 7:
        return NotImplemented
    return Value(NAIVE, [c.run(calendar.moment_of, *(as_int(c, v) for v in given), *[0] * (7 - len(given)))])


@operation(timedelta, keywords=list(_UNITS))
def new_delta(c: Coder, *days: Int, **given: Int) -> Any:
    if len(days) + ("days" in given) > 1:
        return NotImplemented
    total = ir.word(0)
    for unit, count in (*zip(["days"], days, strict=False), *given.items()):
        total = _on_integers(
            c, operator.add, total, _on_integers(c, operator.mul, as_int(c, count), _UNITS[unit])
        )
    return Value(DELTA, [total])


def _field(c: Coder, value: Value, name: str) -> Value:
    f = c.f
    if value.type is DELTA and name in ("days", "seconds", "microseconds"):
        within = (
            value.word
            if name == "days"
            else _on_integers(c, operator.mod, value.word, DAY if name == "seconds" else SECOND)
        )
        return integer(_on_integers(c, operator.floordiv, within, _UNITS[name]))
    if value.type is not DELTA and name in (parts := ("year", "month", "day")):
        return integer(c.run(calendar.date_of, value.word)[parts.index(name)])
    if value.type is not DELTA and name in _CLOCK:
        unit, count = _CLOCK[name]
        return integer(f.binary("%", f.binary("//", value.word, unit), count))
    return c.refuse(f"the attribute {name} of a {value.type.name}")


@operation(getattr)
def attribute(c: Coder, value: Value, name: Str) -> Any:
    def of(one: Value) -> Value:
        one = from_outside(one.known) or one
        if one.type not in TYPES or not hasattr(one.type.python, name.known):
            c.refuse(f"the attribute {name.known} of a {one.type.name}")
        return _field(c, one, name.known)

    is_ours = name.is_known and any(one.type in TYPES or from_outside(one.known) for one in value.variants)
    return c.split(value, of) if is_ours else NotImplemented


@operation(".toordinal")
def ordinal(c: Coder, value: Dated) -> Value:
    return integer(c.f.binary("//", value.word, DAY))


@operation(".weekday")
def weekday(c: Coder, value: Dated) -> Value:
    return integer(c.f.binary("%", c.f.binary("+", ordinal(c, value).word, 6), 7))


@operation(".isoweekday")
def iso_weekday(c: Coder, value: Dated) -> Value:
    return integer(c.f.binary("+", weekday(c, value).word, 1))


@operation(".date")
def day_of(c: Coder, value: Timed) -> Value:
    return Value(DATE, [c.f.binary("*", ordinal(c, value).word, DAY)])


@operation(".replace", keywords=["year", "month", "day", *_CLOCK])
def replaced(c: Coder, value: Dated, **changes: Int) -> Any:
    if value.type is DATE and changes.keys() & _CLOCK.keys():
        return NotImplemented
    fields = (changes.get(name) or _field(c, value, name) for name in ("year", "month", "day", *_CLOCK))
    return Value(value.type, [new_datetime(c, *fields).word, *value.words[1:]])


def _in_utc(c: Coder, value: Value) -> Word:
    return c.f.binary("-", *value.words) if value.type is AWARE else value.word


@operation(".total_seconds")
def total_seconds(c: Coder, value: Delta) -> Value:
    return c.apply(operator.truediv, integer(value.word), integer(SECOND))


@operation(".timestamp")
def timestamp(c: Coder, value: Timed) -> Value:
    since = c.f.binary("-", _in_utc(c, value), EPOCH)
    if value.type is AWARE:
        return total_seconds(c, Value(DELTA, [since]))
    _require_utc(c)
    c.require(
        c.f.binary("&", c.f.compare(">=", value.word, 3 * DAY), c.f.compare("<", value.word, END - 2 * DAY))
    )
    whole, micro = c.apply(divmod, integer(since), integer(SECOND)).items
    return c.apply(operator.add, whole, c.apply(operator.truediv, micro, integer(SECOND)))


@operation(bool)
def is_true(c: Coder, value: Temporal) -> Value:
    return boolean(value.type is not DELTA or c.f.truth(value.word))


def _moved(c: Coder, key: Any, a: Value, b: Value) -> Any:
    if a.type is DELTA is b.type:
        return Value(DELTA, [_on_integers(c, key, a.word, b.word)])
    if b.type is DELTA:
        step = b.word if a.type is not DATE else _on_integers(c, operator.mul, _field(c, b, "days").word, DAY)
        return _checked(c, a.type, _on_integers(c, key, a.word, step), *a.words[1:])
    if key is operator.sub and a.type is b.type:
        return Value(DELTA, [c.f.binary("-", _in_utc(c, a), _in_utc(c, b))])
    return _moved(c, key, b, a) if key is operator.add and a.type is DELTA else NotImplemented


def _enter_binary(key: Any, symbol: str | None) -> None:
    @operation(key)
    def binary(c: Coder, a: Temporal, b: Temporal) -> Any:
        if symbol is None:
            return _moved(c, key, a, b)
        return (
            boolean(c.f.compare(symbol, _in_utc(c, a), _in_utc(c, b))) if a.type is b.type else NotImplemented
        )


for _key in (operator.add, operator.sub, operator.eq, *ORDERS):
    _enter_binary(_key, "==" if _key is operator.eq else ORDERS.get(_key))


def _directive(c: Coder, value: Value, letter: str) -> Value:
    def padded(number: Value, spec: str) -> Value:
        return c.apply(format, number, c.constant(spec))

    if letter in _PRINTED or letter == "f":
        return padded(_field(c, value, _PRINTED.get(letter, "microsecond")), "06" if letter == "f" else "02")
    if letter in ("Y", "y"):
        # Systems differ in whether they pad an early year.
        c.require(c.f.compare(">=", (year := _field(c, value, "year")).word, 1000))
        return padded(year, "") if letter == "Y" else padded(integer(c.f.binary("%", year.word, 100)), "02")
    if letter in _SHORTHANDS:
        return printed(c, value, c.constant(_SHORTHANDS[letter]))
    if letter == "w":
        return padded(integer(c.f.binary("%", ordinal(c, value).word, 7)), "")
    if letter not in ("a", "A", "b", "B"):
        return c.constant("%") if letter == "%" else c.refuse(f"strftime() with %{letter}")
    _require_english(c)
    names = calendar.WEEKDAYS if letter in "aA" else ("", *calendar.MONTHS)
    index = weekday(c, value) if letter in "aA" else _field(c, value, "month")
    return c.apply(
        operator.getitem, c.constant(tuple(name[: 3 if letter.islower() else None] for name in names)), index
    )


@operation(".strftime", keywords=["format"])
def printed(c: Coder, value: Dated, format: Str) -> Value:
    if not format.is_known or "\0" in format.known or not format.known.isascii():
        c.refuse("strftime() with this format")
    pieces = calendar.PIECES.findall(format.known)
    return c.apply(
        concatenate,
        *(c.constant(plain) if plain else _directive(c, value, letter) for letter, plain in pieces),
    )


@operation(".isoformat", keywords=["sep"])
def iso_text(c: Coder, value: Dated, sep: Str = NONE) -> Any:
    if sep is not NONE and (value.type is DATE or sep.known not in ("T", " ")):
        return NotImplemented
    parts = [printed(c, value, c.constant("%F" if value.type is DATE else f"%F{sep.known or 'T'}%T"))]
    if value.type is not DATE:
        has_fraction = _field(c, value, "microsecond").word
        parts.append(
            c.choose(has_fraction, lambda: printed(c, value, c.constant(".%f")), lambda: c.constant(""))
        )
    if value.type is AWARE:
        c.fail_if(c.f.binary("%", offset := value.words[1], MINUTE))
        parts.append(c.choose(c.f.compare("<", offset, 0), lambda: c.constant("-"), lambda: c.constant("+")))
        parts.append(printed(c, Value(NAIVE, c.apply(abs, integer(offset)).words), c.constant("%H:%M")))
    return c.apply(concatenate, *parts)


@operation(str)
def to_str(c: Coder, value: Dated) -> Any:
    return iso_text(c, value, NONE if value.type is DATE else c.constant(" "))


@operation(format)
def formatted(c: Coder, value: Dated, spec: Str) -> Any:
    return to_str(c, value) if spec.known == "" else printed(c, value, spec)
