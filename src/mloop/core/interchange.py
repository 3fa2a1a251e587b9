"""Between columns and the ordinary Arrow arrays of other programs, without Python objects where possible."""

from datetime import date, datetime
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import arrays, decimals, freezing, joining, layouts, thawing, times
from mloop.core.arrays import BOOL, BYTES, NONE, STR, Column

_DAYS = ((date.min - date(1970, 1, 1)).days, (date.max - date(1970, 1, 1)).days)
_SECOND_YEAR, _LAST_YEAR = datetime(2, 1, 1), datetime(9999, 1, 1)
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _plain_type(kind: Any, decoded: bool) -> Any:
    """Return a type without views, and if `decoded` without dictionaries."""

    def inner(field: Any) -> Any:
        return field.with_type(_plain_type(field.type, decoded))

    if isinstance(kind, pa.DictionaryType):
        values = _plain_type(kind.value_type, decoded)
        return values if decoded else pa.dictionary(kind.index_type, values)
    if isinstance(kind, pa.StructType):
        return pa.struct(list(map(inner, kind)))
    if isinstance(kind, pa.MapType):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if isinstance(kind, pa.LargeListType):
        return pa.large_list(inner(kind.value_field))
    if isinstance(kind, _LISTS):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    return STR if kind == pa.string_view() else BYTES if kind == pa.binary_view() else kind


def _plain(array: Any) -> Any:
    """Return one array. Arrow cannot take rows of a view, and any slice of a dictionary weighs all of it."""
    for decoded in (False, True):
        if (kind := _plain_type(array.type, decoded)) != array.type:
            array = array.cast(kind)
    if isinstance(array, pa.ChunkedArray):
        # Large strings first, since the others cannot be joined beyond 2 GB.
        array = (array.cast(STR) if array.type == pa.string() else array).combine_chunks()
    return array


def _copied(array: Column) -> Column:
    """NumPy may share an array's memory, and the user may write to that again."""
    return pa.concat_arrays([array])


def _within(column: Column, least: int, greatest: int) -> Column | None:
    counts = arrays.counts(column)
    return _copied(column) if ((least <= counts) & (counts <= greatest)).all() else None


def _temporal(array: Any) -> Column | None:
    kind = array.type
    if pa.types.is_date32(kind):
        return _within(array, *_DAYS)
    if getattr(kind, "unit", "ns") == "ns":
        return None
    if pa.types.is_time(kind):
        return _within(array.cast(times.TIME), 0, 86_400_000_000 - 1)
    if pa.types.is_duration(kind):
        longest = times.LONGEST // times.MICROSECOND
        return _within(array.cast(times.DURATION), -longest, longest)
    is_local = kind.tz not in (None, "UTC")
    ends = (_SECOND_YEAR, _LAST_YEAR) if is_local else (datetime.min, datetime.max)
    if is_local:
        try:
            times.zone_named(kind.tz)
        except KeyError:
            raise ValueError(f"the time zone {kind.tz} is unknown") from None
    least, greatest = ((end - times.EPOCH) // times.MICROSECOND for end in ends)
    return _within(array.cast(pa.timestamp("us", kind.tz)), least, greatest)


def list_items(lists: Any) -> Any:
    """Return `lists.flatten()`, which fails for an extension type such as UUID if there are no items."""
    return lists.flatten() if pc.max(pc.list_value_length(lists)).as_py() else lists.values[:0]


def _without_objects(array: Any) -> Column | None:
    """Return the column for an array without nulls, if it has a layout."""
    kind = array.type
    if kind in (pa.string(), STR):
        return cast(Column, array.cast(STR))
    if kind in (pa.binary(), BYTES):
        return cast(Column, array.cast(BYTES))
    if kind == BOOL:
        return cast(Column, array)
    if pa.types.is_floating(kind):
        return cast(Column, pa.array(array.to_numpy().astype(np.float64)))
    if pa.types.is_integer(kind) and (kind != pa.uint64() or array.to_numpy().max(initial=0) < 2**63):
        return cast(Column, pa.array(array.to_numpy().astype(np.int64)))
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= decimals.DIGITS >= kind.precision:
        return cast(Column, array.cast(pa.decimal128(decimals.DIGITS, kind.scale)))
    if pa.types.is_temporal(kind):
        return _temporal(array)
    if kind == pa.uuid():
        return cast(Column, array.storage)
    if isinstance(kind, _LISTS):
        lengths = pc.list_value_length(array).to_numpy()
        return layouts.list_of(np.cumsum(np.append(0, lengths)), from_arrow(list_items(array)))
    if isinstance(kind, pa.StructType) and layouts.can_name_fields(kind.names):
        return layouts.dict_of(kind.names, list(map(from_arrow, array.flatten())))
    return None


def from_arrow(array: "pa.Array[Any] | pa.ChunkedArray[Any]") -> Column:
    """Return the column of any Arrow array's Python values. It raises as `arrow_values` does."""
    whole = _plain(array)
    if whole.type == NONE:
        return cast(Column, whole)
    if whole.null_count:
        # `drop_null` fails for an extension type such as UUID if nothing is left.
        present = whole.is_valid()
        return joining.optional(from_arrow(whole.filter(present)), present.to_numpy(False))
    column = _without_objects(whole)
    return freezing.from_python(thawing.arrow_values(whole)) if column is None else column


def as_it_is(array: "pa.Array[Any] | pa.ChunkedArray[Any]") -> Column:
    """Return a column that keeps a copy of an array with its own types, for a writer that has them too."""
    return pa.StructArray.from_arrays([_copied(_plain(array))], ["arrow"])


def unwrapped(column: Column) -> Column:
    """Return the values of a column from `as_it_is` in the other layouts, and any other column unchanged."""
    if not layouts.is_arrow(column):
        return column
    try:
        return from_arrow(layouts.fields(column)[0])
    except (ValueError, OverflowError):
        return column  # `to_python` explains it to whoever needs the values.


def to_arrow(column: Column) -> Column | None:
    """Return the ordinary array, with nulls and plain names. None if it holds pickles or unlike types."""
    if layouts.is_atom(column):
        is_uuid = column.type == pa.binary(16)
        return pa.ExtensionArray.from_storage(pa.uuid(), column) if is_uuid else column
    if layouts.is_arrow(column):
        return layouts.fields(column)[0]
    if layouts.is_list(column):
        offsets, items = layouts.list_parts(column)
        found = to_arrow(items)
        return None if found is None else layouts.fields(layouts.list_of(offsets, found))[0]
    if layouts.is_mixed(column):
        present = [(rows, part) for rows, part in layouts.variants(column) if part.type != NONE]
        if not present:
            return pa.nulls(len(column))
        if len(present) > 1 or (found := to_arrow(present[0][1])) is None:
            return None
        sources = np.full(len(column), -1)
        sources[present[0][0]] = np.arange(len(found))
        return found.take(pa.array(sources, mask=sources < 0))
    if column.type == layouts.PICKLED:
        return None
    parts = [part for part in map(to_arrow, layouts.fields(column)) if part is not None]
    if len(parts) < column.type.num_fields:
        return None
    if layouts.is_dict(column):
        return pa.StructArray.from_arrays(parts, layouts.names(column))
    return layouts.tuple_of(parts)
