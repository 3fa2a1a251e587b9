"""The types that columns are written in: an input's where they fit, and otherwise ones that never vary."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mloop.base.limits import DECIMAL_PLACES
from mloop.core import columns
from mloop.core.columns import Column
from mloop.formats.arrow_casts import convert, is_list, item_type, list_parts, named
from mloop.formats.arrow_types import BIG_INT, DIGITS, list_like, natural_leaf, with_leaves
from mloop.formats.writer import Known

_DECIMAL = pa.decimal128(DIGITS, DECIMAL_PLACES)


def _stable_leaf(kind: pa.DataType) -> pa.DataType:
    return pa.decimal128(DIGITS, 0) if kind == BIG_INT else _DECIMAL if pa.types.is_decimal(kind) else kind


def stable(kind: pa.DataType) -> pa.DataType:
    """Return the type for Python values of type `kind`, with a scale that does not depend on them."""
    return with_leaves(kind, _stable_leaf)


def storable(kind: pa.DataType) -> pa.DataType:
    """Return an Arrow type without what only memory has: views and dictionaries."""

    def leaf(kind: Any) -> Any:
        if isinstance(kind, pa.DictionaryType):
            return storable(kind.value_type)
        return natural_leaf(kind) if kind in (pa.string_view(), pa.binary_view()) else kind

    return with_leaves(kind, leaf)


def input_types(known: Known, names: Collection[str] | None = None) -> dict[str, pa.DataType]:
    """Return the type that each column had in the inputs, for an output whose columns have these `names`.

    A reducer's column keeps a narrow type only in a whole row of an input. A sum might outgrow it any day.
    """
    found: dict[str, pa.DataType] = {}
    for types in known.inputs:
        passes = not known.reduced or names is None or all(name in names for name in types)
        for name, kind in types.items():
            if passes:
                found.setdefault(name, storable(kind))
            else:
                found.setdefault(name, stable(with_leaves(kind, natural_leaf)))
    return found


def _is_pairs(items: Any) -> bool:
    is_struct = isinstance(items.type, pa.StructType) and [field.name for field in items.type] == ["0", "1"]
    return is_struct and not items.flatten()[0].null_count


def kept(array: Column, like: Any, otherwise: Callable[[pa.DataType], pa.DataType]) -> Any:
    """Return the type for a column of Python values: in each place, that of `like` if they fit it exactly."""
    kind = array.type
    if like is None:
        return otherwise(kind)
    if kind == columns.NONE:
        return like
    if isinstance(array, pa.StructArray):
        likes = {field.name: field.type for field in like} if isinstance(like, pa.StructType) else {}
        fields = zip(array.type, array.flatten(), strict=True)
        return pa.struct(
            [(field.name, kept(cells, likes.get(field.name), otherwise)) for field, cells in fields]
        )
    if is_list(kind):
        if not is_list(like):
            return otherwise(kind)
        items = list_parts(array)[1]
        item = kept(items, item_type(like), otherwise)
        if isinstance(like, pa.MapType) and not (items.type == columns.NONE or _is_pairs(items)):
            return pa.list_(item)
        candidate = list_like(like, item)
        with suppress(ValueError):
            return convert(array, candidate).type
        return pa.list_(item)
    sort = "integer" if kind == BIG_INT else named(kind)
    # Zeros at a Decimal's end count, so that the choice follows from the arithmetic and not from the data.
    if sort == named(like) and getattr(kind, "scale", 0) <= getattr(like, "scale", 0):
        with suppress(ValueError):
            return convert(array, like).type
    return otherwise(kind)
