"""Datetimes, times of day and durations as columns of microseconds, and how those with a zone compare."""

import re
import zoneinfo
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time, timedelta, timezone, tzinfo
from itertools import repeat
from operator import add, attrgetter, is_
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.core import arrays
from mloop.core.arrays import Column, Pieces

NAIVE = pa.timestamp("us")
TIME = pa.time64("us")
DURATION = pa.duration("us")
EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
LONGEST = timedelta(days=100_000_000)

_OFFSET = re.compile(r"([+-])(\d\d):(\d\d)")
_zone_of, _fold_of = attrgetter("tzinfo"), attrgetter("fold")


def zone_named(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return zoneinfo.ZoneInfo(name)


def has_clock_changes(kind: pa.DataType) -> bool:
    """Say whether a column is of datetimes in a zone where an hour may come twice."""
    name = getattr(kind, "tz", None)
    return bool(name) and name != "UTC" and not _OFFSET.fullmatch(str(name))


def _type_in(zone: Any) -> pa.DataType | None:
    """Return the type from which `to_python` makes this very zone again."""
    if zone is None:
        return NAIVE
    if type(zone) is zoneinfo.ZoneInfo and zone.key:
        return pa.timestamp("us", zone.key)
    if type(zone) is timezone and len(cast(Any, zone).__getinitargs__()) == 1:
        name = str(zone).removeprefix("UTC") or "+00:00"
        return pa.timestamp("us", name) if _OFFSET.fullmatch(name) else None
    return None


def _is_unambiguous(moment: datetime) -> bool:
    """Say whether a local time names one instant, which is not so in a skipped or repeated hour."""
    return moment.replace(fold=0).utcoffset() == moment.replace(fold=1).utcoffset()


def _piece(values: Sequence[Any], rows: Iterable[int], kind: Any, fits: Callable[[Any], Any]) -> Pieces:
    chosen = [row for row in rows if fits(values[row])]
    return [(np.array(chosen), pa.array([values[row] for row in chosen], kind))] if chosen else []


def datetimes_from_python(values: Sequence[datetime]) -> Pieces:
    """Return a column for each zone, without the values that would not come back as they are."""
    zones = list(map(_zone_of, values))
    rows: dict[pa.DataType | None, Any]
    if all(map(is_, zones, repeat(zones[0]))):
        kind = _type_in(zones[0])
        if kind is not None and not has_clock_changes(kind) and not any(map(_fold_of, values)):
            return [(np.arange(len(values)), pa.array(values, kind))]
        rows = {kind: range(len(values))}
    else:
        names = list(map(repr, zones))
        kinds = {name: _type_in(zone) for name, zone in dict(zip(names, zones, strict=True)).items()}
        rows = defaultdict(list)
        for row, name in enumerate(names):
            rows[kinds[name]].append(row)
    pieces = []
    for kind, chosen in rows.items():
        if kind is not None:
            pieces += _piece(values, chosen, kind, _fits_zone if has_clock_changes(kind) else _is_unfolded)
    return pieces


def _is_unfolded(moment: datetime) -> bool:
    return not moment.fold


def _fits_zone(moment: datetime) -> bool:
    # In the first and last years, the instant in UTC may be no datetime.
    return not moment.fold and 1 < moment.year < 9999 and _is_unambiguous(moment)


def datetimes_to_python(column: Column) -> list[datetime]:
    name = cast(Any, column.type).tz
    if name is None:
        return arrays.objects(column)
    zone, counts = zone_named(name), arrays.counts(column)
    offset = zone.utcoffset(None) if not has_clock_changes(column.type) else None
    if offset:
        counts += offset // MICROSECOND
    moments = map(add, repeat(EPOCH.replace(tzinfo=zone)), counts.view("m8[us]").tolist())
    return list(map(zone.fromutc, moments) if offset is None else moments)


def times_from_python(values: Sequence[time]) -> Pieces:
    return _piece(values, range(len(values)), TIME, lambda value: value.tzinfo is None and not value.fold)


def durations_from_python(values: Sequence[timedelta]) -> Pieces:
    if min(values) >= -LONGEST and max(values) <= LONGEST:
        return [(np.arange(len(values)), pa.array(values, DURATION))]
    return _piece(values, range(len(values)), DURATION, lambda value: -LONGEST <= value <= LONGEST)


def comparable_datetime(moment: datetime) -> tuple[bool, int, str]:
    """Return whether it has a zone, its microseconds, and what else `==` goes by.

    Python holds a time in a skipped or repeated hour equal only to the same clock time in the same zone.
    """
    offset = moment.replace(fold=0).utcoffset()
    since = moment.replace(tzinfo=None) - EPOCH - (offset or timedelta())
    return offset is not None, since // MICROSECOND, "" if _is_unambiguous(moment) else str(moment.tzinfo)


def comparable_time(value: time) -> tuple[bool, int]:
    offset = value.utcoffset()
    since = datetime.combine(EPOCH, value, None) - EPOCH - (offset or timedelta())
    return offset is not None, since // MICROSECOND


def exact_datetime(moment: datetime) -> datetime:
    _check_microseconds(moment, "nanosecond")
    return datetime.combine(datetime.date(moment), datetime.timetz(moment))


def exact_time(value: time) -> time:
    return datetime.combine(EPOCH, value).timetz()


def exact_duration(value: timedelta) -> timedelta:
    _check_microseconds(value, "nanoseconds")
    return timedelta(value.days, value.seconds, value.microseconds)


def _check_microseconds(value: object, rest: str) -> None:
    """As the subclasses of pandas have more."""
    if getattr(value, rest, 0):
        raise ValueError("is finer than a microsecond")
