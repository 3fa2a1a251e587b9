"""The Arrow type of a column of Python values.

Arrow's own inference goes by the order of the values, and turns True into 1.0 or a time into a date. Here the
type depends only on which values there are, and values that share no type are an error.
"""

import datetime
import enum
import uuid
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.core import columns
from mloop.core.columns import Column
from mloop.formats.arrow_casts import convert, is_list, item_type, named
from mloop.formats.json_text import plain
from mloop.formats.table_rows import check_width, with_text_names

DIGITS = 38
BIG_INT = pa.decimal256(DIGITS, 0)
"""Tells integers beyond 64 bits from Decimals. It is written as an ordinary decimal."""


class _Instant(int):
    """Nanoseconds, which no `datetime` holds."""


class _Duration(int):
    pass


class _Uuid(bytes):
    pass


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
    _Instant: pa.timestamp("ns"),
    _Duration: pa.duration("ns"),
    _Uuid: pa.uuid(),
}
SIMPLE = frozenset({*_TYPES, datetime.datetime, Decimal})
_PLAIN = (columns.NONE, columns.BOOL, columns.INT, columns.FLOAT, columns.STR, columns.BYTES)


def _nanoseconds(value: Any) -> int:
    exact = value.astype(f"{value.dtype.kind}8[ns]", casting="same_kind")
    if exact.astype(value.dtype) != value or np.datetime_data(value.dtype)[0] == "generic":
        raise ValueError(f"a table has no type for {value!r}")
    return (_Instant if isinstance(value, np.datetime64) else _Duration)(exact.astype(np.int64))


def simplified(value: Any, like: pa.DataType | None = None) -> Any:
    """Return a value made only of `SIMPLE` types, lists, and dicts with text for keys.

    Where the type `like` has a map, a dict becomes a list of pairs, and where it has a list, so does a tuple.
    """
    if type(value) in SIMPLE:
        return value
    if isinstance(value, enum.Enum):
        return simplified(value.value, like)
    value = plain(value)
    if isinstance(value, tuple) and not (like is not None and is_list(like)):
        value = value._asdict() if hasattr(value, "_asdict") else dict(enumerate(value))
    if isinstance(value, Mapping) and isinstance(like, pa.MapType):
        value = list(value.items())
    if isinstance(value, Mapping):
        likes = {field.name: field.type for field in like} if isinstance(like, pa.StructType) else {}
        return {name: simplified(field, likes.get(name)) for name, field in with_text_names(value).items()}
    if isinstance(value, list | tuple):
        like = item_type(like) if like is not None and is_list(like) else None
        return [simplified(item, like) for item in value]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _nanoseconds(value)
    if isinstance(value, tuple(SIMPLE)):
        return value
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, uuid.UUID):
        return _Uuid(value.bytes)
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
        return BIG_INT
    if kind is Decimal:
        if not all(value.is_finite() for value in values):
            raise ValueError("a Decimal is not finite")
        return pa.decimal128(DIGITS, max(0, *(-value.as_tuple().exponent for value in values)))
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
        if not isinstance(kind, pa.StructType):
            if kind == pa.binary(16):
                return pa.uuid()
            return natural(kind)
        fields: dict[str, pa.DataType] = {field.name: field.type for field in kind}
        if fields.pop("variant", None) is not None:
            return _widest(map(ordinary, fields.values()))
        if "arrow" in fields:
            return fields["arrow"]
        if "list" in fields:
            return pa.list_(ordinary(item_type(fields["list"])))
        if kind == columns.PICKLED:
            raise TypeError("only the values tell")
        return pa.struct([(name.removeprefix(":"), ordinary(field)) for name, field in fields.items()])

    return _widest(map(ordinary, kinds))


def with_leaves(kind: pa.DataType, change: Callable[[Any], pa.DataType], lists: bool = False) -> pa.DataType:
    """Return a type with `change` applied to all that is not nested. `lists` makes its lists plain ones."""
    if isinstance(kind, pa.StructType):
        return pa.struct([(field.name, with_leaves(field.type, change, lists)) for field in kind])
    if not is_list(kind):
        return change(kind)
    item = with_leaves(item_type(kind), change, lists)
    return pa.list_(item) if lists else list_like(kind, item)


def list_like(kind: pa.DataType, item: Any) -> pa.DataType:
    """Return the same sort of list or map as `kind`, of other items."""
    if isinstance(kind, pa.MapType):
        return pa.map_(item.field(0).type, item.field(1).type)
    if isinstance(kind, pa.FixedSizeListType):
        return pa.list_(item, kind.list_size)
    return pa.large_list(item) if isinstance(kind, pa.LargeListType) else pa.list_(item)


def natural_leaf(kind: Any) -> Any:
    """Return the type that a column's values would get as Python objects."""
    if kind in _PLAIN or kind in (pa.uuid(), BIG_INT):
        return kind
    if isinstance(kind, pa.DictionaryType | pa.BaseExtensionType):
        return natural(kind.value_type if isinstance(kind, pa.DictionaryType) else kind.storage_type)
    unit: Any = "ns" if getattr(kind, "unit", None) == "ns" else "us"
    match named(kind):
        case "decimal":
            return pa.decimal128(DIGITS, max(0, kind.scale)) if kind.precision <= DIGITS else kind
        case "timestamp" | "instant" as name:
            return pa.timestamp(unit, "UTC") if name == "instant" else pa.timestamp(unit)
        case "time":
            return pa.time64(unit)
        case "duration":
            return pa.duration(unit)
        case name:
            plain_types = {"integer": int, "float": float, "text": str, "bytes": bytes, "date": datetime.date}
            return _TYPES[plain_types[name]] if name in plain_types else kind


def natural(kind: pa.DataType) -> pa.DataType:
    return with_leaves(kind, natural_leaf, lists=True)


def unmarked(kind: pa.DataType) -> pa.DataType:
    return with_leaves(kind, lambda leaf: pa.decimal128(DIGITS, 0) if leaf == BIG_INT else leaf)


def marked_array(values: list[Any], like: pa.DataType | None = None) -> Column:
    """Return an array that may hold `BIG_INT`. `like` is as for `simplified`."""
    if not SIMPLE.issuperset(map(type, values)):
        values = [simplified(value, like) for value in values]
    kind = type_of(values)
    stored = with_leaves(kind, lambda leaf: getattr(leaf, "storage_type", leaf))
    return convert(pa.array(values, stored), kind)


def widen(kind: pa.DataType, other: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of two types."""
    if other in (kind, columns.NONE) or kind == columns.NONE:
        return other if kind == columns.NONE else kind
    if is_list(kind) and is_list(other):
        item = widen(item_type(kind), item_type(other))
        is_alike = type(kind) is type(other) and list_like(kind, item) == list_like(other, item)
        return list_like(kind, item) if is_alike else pa.list_(item)
    if isinstance(kind, pa.StructType) and isinstance(other, pa.StructType):
        fields = {field.name: field.type for field in kind}
        for field in other:
            fields[field.name] = widen(fields.get(field.name, field.type), field.type)
        check_width(len(fields))
        return pa.struct(fields)
    kind, other = natural(kind), natural(other)
    for narrow, wide in ((kind, other), (other, kind)):
        if str(wide) in (str(narrow), str(narrow).replace("[us", "[ns")):
            return wide
        if narrow in (columns.INT, BIG_INT) and pa.types.is_decimal(wide):
            return wide
        if narrow == columns.INT and wide == columns.FLOAT:
            return wide
        if isinstance(narrow, pa.Decimal128Type) and isinstance(wide, pa.Decimal128Type):
            return max(narrow, wide, key=lambda decimal: decimal.scale)
    names = sorted(str(one).replace("large_", "") for one in (kind, other))
    raise TypeError(f"it holds both {names[0]} and {names[1]}. Yield one type; only jsonl takes a mixture")
