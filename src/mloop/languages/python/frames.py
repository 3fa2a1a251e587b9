"""The tables and arrays of pandas, Polars, NumPy and Arrow as columns. This imports no more of them."""

import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused
from mloop.core import columns
from mloop.core.columns import Column
from mloop.formats.items import TableItems


def _is_pandas(value: object, *names: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, name) for name in names))


def is_table(value: object) -> bool:
    kind = type(value)
    is_frame = hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns")
    return is_frame or isinstance(value, pa.RecordBatchReader) or _is_pandas(value, "DataFrame")


def is_array(value: object) -> bool:
    if isinstance(value, pa.Array | pa.ChunkedArray | list | range):
        return True
    return hasattr(type(value), "__array__") and bool(getattr(value, "shape", ()))


def _named_series(frame: Any) -> dict[str, Any]:
    """An index counts where it has a name, as after `groupby`."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    found = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    _check_names([str(name) for name, _ in found])
    return {str(name): series for name, series in found}


def _check_names(names: list[str]) -> None:
    if not names:
        raise ValueError("the table has no columns")
    if len(set(names)) < len(names):
        raise ValueError(f"the table has two columns named {max(names, key=names.count)!r}")


def _objects(series: Any) -> list[Any]:
    return [None if gone else value for value, gone in zip(series.tolist(), series.isna(), strict=True)]


def _of_series(series: Any) -> "pa.Array[Any] | pa.ChunkedArray[Any] | None":
    if series.dtype != object:
        return cast(Column, pa.array(series))
    # Arrow's own inference would turn True into 1.0, and a datetime into a date.
    column = columns.from_python(_objects(series))
    is_flat = all(columns.is_atom(part) for _, part in columns.variants(column))
    return columns.to_arrow(column) if is_flat else None


def rows(table: Any) -> "Column | list[dict[str, Any]]":
    """Return a table's rows: as it is, or as dicts if it holds objects. Raises `ValueError`."""
    if _is_pandas(table, "DataFrame"):
        named = _named_series(table)
        arrays: dict[str, Any] = {name: _of_series(series) for name, series in named.items()}
        if any(array is None for array in arrays.values()):
            return list(map(columns.dict_maker(tuple(named)), *map(_objects, named.values())))
        table = pa.table(arrays)
    elif not isinstance(table, pa.RecordBatch):
        table = pa.table(table)
    _check_names(table.schema.names)
    if isinstance(table, pa.Table):
        parts = [column.combine_chunks() for column in table.columns]
        table = pa.RecordBatch.from_arrays(parts, schema=table.schema)
    return columns.as_it_is(table.to_struct_array())


def _of_numpy(array: Any) -> Column:
    if hasattr(array, "mask") and np.ma.isMaskedArray(array):
        if array.ndim == 1:
            return columns.optional(_of_numpy(array.compressed()), ~np.ma.getmaskarray(array))
        return columns.from_python(array.tolist())
    array = np.asarray(array)
    if array.ndim > 1:
        return columns.from_python(array)
    if array.dtype.kind in "mM":
        unit = np.datetime_data(array.dtype)[0]
        if array.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
            array = array.astype("M8[D]")
        elif unit in ("W", "D", "h", "m"):
            array = array.astype(f"{array.dtype.kind}8[s]")
    elif array.dtype.kind not in "biuf":
        return columns.from_python(array.tolist())
    return columns.from_arrow(pa.array(array))


def values(array: Any) -> Column:
    """Copy an array into a column that has the values which Python would see. A missing one is None."""
    if isinstance(array, list | range):
        return columns.from_python(array)
    if _is_pandas(array, "Series", "Index") or hasattr(type(array), "__arrow_array__"):
        if isinstance(array.dtype, np.dtype) and array.dtype.kind not in "mM":
            return _of_numpy(array)
        array = pa.array(array)
    elif _is_pandas(array, "Categorical"):
        array = pa.array(array)
    elif hasattr(type(array), "__arrow_c_stream__") and not isinstance(array, pa.ChunkedArray):
        array = pa.chunked_array(array)
    if not isinstance(array, pa.Array | pa.ChunkedArray):
        return _of_numpy(array)
    try:
        return columns.from_arrow(array)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"Python cannot hold a value of the {array.type} array ({error}); cast it to int64 or string"
        ) from None


def as_items(given: Any) -> Sequence[Any]:
    """Return a table's rows, an Arrow array's values, or what any other iterable yields."""
    if type(given).__name__ == "LazyFrame":
        given = given.collect()
    is_arrow = isinstance(given, pa.Array | pa.ChunkedArray)
    if not is_arrow and not is_table(given):
        return _objects(given) if _is_pandas(given, "Series") and given.dtype != float else list(given)
    try:
        found = columns.to_python(values(given)) if is_arrow else rows(given)
    except (ValueError, pa.ArrowException) as error:
        raise Refused(f"mloop.items cannot take this {type(given).__name__}: {error}") from None
    return found if isinstance(found, list) else TableItems(found)
