"""Giving an Arrow array another type. Unlike Arrow's own casts, these never change or drop a value."""

from collections.abc import Callable
from typing import Any, cast
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mloop.core.columns import NONE, Column, Rows, list_items

_NAMES: dict[str, Callable[[Any], bool]] = {
    "integer": pa.types.is_integer,
    "float": pa.types.is_floating,
    "decimal": pa.types.is_decimal,
    "text": lambda kind: kind in (pa.string(), pa.large_string(), pa.string_view()),
    "bytes": lambda kind: (
        kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)
    ),
    "date": pa.types.is_date,
    "time": pa.types.is_time,
    "duration": pa.types.is_duration,
    "instant": lambda kind: pa.types.is_timestamp(kind) and kind.tz is not None,
    "timestamp": pa.types.is_timestamp,
}
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
    pa.MapType,
)
_WIDENINGS = {("integer", "float"), ("integer", "decimal"), ("decimal", "integer")}


def named(kind: pa.DataType) -> str:
    """Return the name that the types which hold the same sort of value share."""
    if isinstance(kind, pa.DictionaryType | pa.BaseExtensionType):
        return named(kind.value_type if isinstance(kind, pa.DictionaryType) else kind.storage_type)
    return next((name for name, test in _NAMES.items() if test(kind)), str(kind))


def is_list(kind: pa.DataType) -> bool:
    """A map counts as a list of pairs."""
    return isinstance(kind, _LISTS)


def item_type(kind: Any) -> pa.DataType:
    if isinstance(kind, pa.MapType):
        return pa.struct({"0": kind.key_type, "1": kind.item_type})
    return cast(pa.DataType, kind.value_type)


def list_parts(array: Any) -> tuple[Rows, Column]:
    """Return where each list starts, and all their items."""
    is_map = isinstance(array.type, pa.MapType)
    if is_map:
        # `view` would give a nested field of only nulls a wrong length.
        array = array.cast(pa.list_(array.type.field(0)))
    offsets, lengths = np.zeros(len(array) + 1, np.int64), pc.list_value_length(array)
    np.cumsum(
        (lengths.fill_null(pa.scalar(0)) if lengths.null_count else lengths).to_numpy(), out=offsets[1:]
    )
    items = list_items(array)
    return offsets, pa.StructArray.from_arrays(items.flatten(), ["0", "1"]) if is_map else items


def _mismatch(array: Column, kind: pa.DataType) -> TypeError:
    return TypeError(f"it holds {array.type}, and not {kind}".replace("large_", ""))


def _nulls(array: Column) -> Any:
    return array.is_null() if array.null_count else None


def _to_struct(array: Any, kind: pa.StructType, declared: bool) -> Column:
    if isinstance(array.type, pa.StructType):
        present = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
    elif isinstance(array.type, pa.MapType) and not len(list_parts(array)[1]):
        present = {}
    else:
        raise _mismatch(array, kind)
    fields = [convert(present.pop(f.name, pa.nulls(len(array))), f.type, declared) for f in kind]
    if present:
        raise TypeError(f"its field {next(iter(present))!r} is not in {kind}")
    if not fields:
        return pa.array([{} if valid else None for valid in array.is_valid().to_pylist()], kind)
    return pa.StructArray.from_arrays(fields, fields=list(kind), mask=_nulls(array))


def _to_list(array: Column, kind: Any, declared: bool) -> Column:
    if is_list(array.type):
        offsets, items = list_parts(array)
    elif array.type == pa.struct([]):
        offsets, items = np.zeros(len(array) + 1, np.int64), pa.nulls(0)
    else:
        raise _mismatch(array, kind)
    converted: Any = convert(items, item_type(kind), declared)
    bounds: Any = pa.array(offsets)
    if not isinstance(kind, pa.MapType):
        lists = pa.LargeListArray.from_arrays(bounds, converted, mask=_nulls(array))
        return cast(Column, lists.cast(kind))
    keys, values = converted.flatten()
    if keys.null_count:
        raise ValueError("a map's key is None")
    build: Any = pa.MapArray.from_arrays
    return cast(Column, build(bounds.cast(pa.int32()), keys, values, kind, mask=_nulls(array)))


def _empty_as_null(texts: Any) -> Any:
    """An empty field is how CSV shows a missing number or date."""
    return pc.if_else(pc.equal(texts, pa.scalar("")), pa.scalar(None, texts.type), texts)


def _advice(given: Any, kind: Any) -> str:
    if not pa.types.is_decimal(kind):
        return ""
    if getattr(given, "scale", 0) <= kind.scale:
        return ". Give the writer a schema that holds it"
    return (
        f". Round it, or give the writer a schema: yield round(value, {kind.scale}), or make the column's "
        "type float64 or a decimal with more places"
    )


def _to_leaf(array: Any, kind: Any, declared: bool) -> Column:
    change = source, target = named(array.type), named(kind)
    is_asked_for = source in ("text", "bytes") or change in (("float", "integer"), ("decimal", "float"))
    if source != target and change not in _WIDENINGS and not (declared and is_asked_for):
        raise _mismatch(array, kind)
    try:
        if source == "bytes" != target:
            array = array.cast(pa.large_string())
        if source in ("text", "bytes") and target not in ("text", "bytes"):
            array = _empty_as_null(array)
        elif change == ("integer", "decimal"):
            # Arrow goes by the integer's type, not by its value.
            array = array.cast(pa.decimal128(38, 0))
        found = array.cast(kind)
        if source == target == "float":
            numbers, rounded = (side.to_numpy(zero_copy_only=False) for side in (array, found))
            if declared:
                numbers, rounded = np.isinf(numbers), np.isinf(rounded)
            if not np.array_equal(numbers, rounded, equal_nan=True):
                raise ValueError("it is too large or too precise")
    except (ValueError, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"a value does not fit {kind} ({error}){_advice(array.type, kind)}") from None
    return cast(Column, found)


def convert(array: Any, kind: Any, declared: bool = False) -> Column:
    """Return the same values in another type, or raise `TypeError` or `ValueError`.

    A type that the user has `declared` may also round a float, or parse text.
    """
    if array.type == kind:
        return cast(Column, array)
    if array.type == NONE or array.null_count == len(array):
        return cast(Column, pa.nulls(len(array), kind))
    if isinstance(array, pa.ExtensionArray):
        return convert(array.storage, kind, declared)
    if isinstance(array, pa.DictionaryArray):
        return convert(array.dictionary_decode(), kind, declared)
    if declared and kind == pa.uuid() and named(array.type) == "text":
        ids = [UUID(text).bytes if text else None for text in array.to_pylist()]
        return cast(Column, pa.array(ids, kind))
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, convert(array, kind.storage_type, declared))
    if isinstance(kind, pa.StructType):
        return _to_struct(array, kind, declared)
    return _to_list(array, kind, declared) if is_list(kind) else _to_leaf(array, kind, declared)
