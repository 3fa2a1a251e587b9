"""Columns as Python objects."""

import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import without_pandas
from mloop.base.errors import TaskError
from mloop.core import atoms, layouts
from mloop.core.arrays import Column


@lru_cache(maxsize=64)
def dict_maker(names: tuple[str, ...]) -> Callable[..., dict[str, Any]]:
    """Compile a dict display, which is three times as quick as `dict(zip(...))`. No name becomes code."""
    fields = [f"f{i}" for i in range(len(names))]
    items = ", ".join(f"n{field}: {field}" for field in fields)
    scope = {f"n{field}": name for field, name in zip(fields, names, strict=True)}
    return cast(Callable[..., dict[str, Any]], eval(f"lambda {', '.join(fields)}: {{{items}}}", scope))


def arrow_values(array: "pa.Array[Any]") -> list[Any]:
    """Return any Arrow array's values. Raises `ValueError` or `OverflowError` if Python cannot hold one."""
    if "[ns" in str(array.type):
        without_pandas.need()
    # With pandas installed, the conversion would drop the nanoseconds. The cast refuses to.
    return (array.cast(pa.time64("us")) if array.type == pa.time64("ns") else array).to_pylist()


def to_python(column: Column) -> list[Any]:
    if layouts.is_atom(column):
        return atoms.of(column).to_python(column)
    if layouts.is_tuple(column):
        return list(zip(*map(to_python, layouts.fields(column)), strict=True))
    if layouts.is_dict(column):
        return list(map(dict_maker(tuple(layouts.names(column))), *map(to_python, layouts.fields(column))))
    if layouts.is_list(column):
        offsets, items = layouts.list_parts(column)
        bounds = offsets.tolist()
        return list(map(to_python(items).__getitem__, map(slice, bounds, bounds[1:])))
    if layouts.is_mixed(column):
        objects = np.empty(len(column), object)
        for rows, part in layouts.variants(column):
            objects[rows] = np.fromiter(to_python(part), object, len(part))
        return objects.tolist()
    (inner,) = layouts.fields(column)
    if not layouts.is_arrow(column):
        return list(map(pickle.loads, to_python(inner)))
    try:
        return arrow_values(inner)
    except (ValueError, OverflowError) as error:
        raise TaskError(f"Python cannot hold a value of {inner.type} ({error}); cast it first") from None


def item(column: Column, row: int) -> Any:
    return to_python(column.slice(row, 1))[0]
