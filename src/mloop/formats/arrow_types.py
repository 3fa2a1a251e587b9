"""The Arrow type of a column of Python values.

Arrow's own inference goes by the order of the values, and turns True into 1.0 or a time into a date. Here the
type depends only on which values there are, and values that share no type are an error.
"""

import datetime
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any

import pyarrow as pa

from mloop.core import columns
from mloop.core.columns import Column
from mloop.formats.json_text import plain
from mloop.formats.table_output import PLAIN, check_width, with_text_names

_DIGITS = 38
_TYPES: dict[type, pa.DataType] = {
    type(None): columns.NONE,
    bool: columns.BOOL,
    int: columns.INT,
    float: columns.FLOAT,
    str: columns.STR,
    bytes: columns.BYTES,
    datetime.date: pa.date32(),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
}
SIMPLE = frozenset({*_TYPES, datetime.datetime, Decimal})


def simplified(value: Any) -> Any:
    """Return a value made only of `SIMPLE` types, lists, and dicts with text for keys."""
    if type(value) in SIMPLE:
        return value
    value = plain(value)
    if isinstance(value, tuple):
        value = value._asdict() if hasattr(value, "_asdict") else dict(enumerate(value))
    if isinstance(value, Mapping):
        # Parquet has no struct without fields, and a part cannot know whether another will bring some.
        return {name: simplified(field) for name, field in with_text_names(value).items()} or None
    if isinstance(value, list):
        return list(map(simplified, value))
    if isinstance(value, tuple(SIMPLE)):
        return value
    if isinstance(value, bytearray):
        return bytes(value)
    raise TypeError(f"a table has no type for a {type(value).__name__}")


def _type_of_kind(kind: type, values: list[Any]) -> pa.DataType:
    if kind is list:
        return pa.list_(type_of(list(chain.from_iterable(values))))
    if kind is dict:
        names = dict.fromkeys(chain.from_iterable(values))
        check_width(len(names))
        return pa.struct({name: type_of([value.get(name) for value in values]) for name in names})
    # As pandas's subclasses have them.
    fine = kind not in SIMPLE and any(
        getattr(v, "nanosecond", 0) or getattr(v, "nanoseconds", 0) for v in values
    )
    kind = next(base for base in kind.__mro__ if base in SIMPLE)
    if kind is datetime.timedelta and fine:
        return pa.duration("ns")
    if kind is int and not -(2**63) <= min(values) <= max(values) < 2**63:
        return pa.decimal128(_DIGITS, 0)
    if kind is Decimal:
        if not all(value.is_finite() for value in values):
            raise ValueError("a Decimal is not finite")
        return pa.decimal128(_DIGITS, max(0, *(-value.as_tuple().exponent for value in values)))
    if kind is datetime.datetime:
        zones = {None if value.utcoffset() is None else "UTC" for value in values}
        return _widest(pa.timestamp("ns" if fine else "us", zone) for zone in zones)
    if kind is datetime.time and any(value.tzinfo for value in values):
        raise ValueError("a table has no type for a time of day with a zone")
    return _TYPES[kind]


def _widest(kinds: Iterable[pa.DataType]) -> pa.DataType:
    return reduce(widen, kinds, _TYPES[type(None)])


def type_of(values: list[Any]) -> pa.DataType:
    """Return the type of some simplified values."""
    kinds = dict.fromkeys(map(type, values))
    found = (
        _type_of_kind(k, values if len(kinds) == 1 else [v for v in values if type(v) is k]) for k in kinds
    )
    return _widest(found)


def of_columns(kinds: Iterable[pa.DataType]) -> pa.DataType:
    """Return the type for the values in columns of these types. Raises `TypeError` if those do not tell."""

    def ordinary(kind: pa.DataType) -> pa.DataType:
        if kind in PLAIN or kind == pa.int8():
            return kind
        if not isinstance(kind, pa.StructType) or kind.field(0).name not in ("0", "variant"):
            raise TypeError("only the values tell")
        fields = {field.name: ordinary(field.type) for field in kind}
        return (
            _widest(fields.values()) if fields.pop("variant", None) is not None else pa.struct(fields.items())
        )

    return _widest(map(ordinary, kinds))


def array_of(values: list[Any]) -> Column:
    if not SIMPLE.issuperset(map(type, values)):
        values = list(map(simplified, values))
    return pa.array(values, type_of(values))


def widen(kind: pa.DataType, other: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of two types."""
    if isinstance(kind, pa.ListType) and isinstance(other, pa.ListType):
        return pa.list_(widen(kind.value_type, other.value_type))
    if isinstance(kind, pa.StructType) and isinstance(other, pa.StructType):
        fields = {field.name: field.type for field in kind}
        for field in other:
            fields[field.name] = widen(fields.get(field.name, field.type), field.type)
        check_width(len(fields))
        return pa.struct(fields)
    for narrow, wide in ((kind, other), (other, kind)):
        if narrow in (wide, columns.NONE):
            return wide
        if narrow == columns.INT and (wide == columns.FLOAT or pa.types.is_decimal(wide)):
            return wide
        if str(narrow).replace("[us", "[ns") == str(wide):
            return wide
        if isinstance(narrow, pa.Decimal128Type) and isinstance(wide, pa.Decimal128Type):
            return max(narrow, wide, key=lambda decimal: decimal.scale)
    names = sorted(str(one).replace("large_", "") for one in (kind, other))
    raise TypeError(f"it holds both {names[0]} and {names[1]}. Yield one type; only jsonl takes a mixture")
