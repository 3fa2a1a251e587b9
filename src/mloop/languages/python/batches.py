"""Mappers that take and return whole columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper
from mloop.languages.python.functions import USER_ERRORS, Function, UserFunction, blaming, explain


def _is_array(value: object) -> bool:
    if isinstance(value, tuple):
        return bool(value) and all(map(_is_array, value))
    return isinstance(value, pa.Array | pa.ChunkedArray | list) or bool(getattr(value, "shape", ()))


def _column(array: Any) -> Column:
    """Copy what a mapper returned into a column that has the values which Python would see."""
    if isinstance(array, tuple):
        return columns.tuple_of([_column(field) for field in array])
    if isinstance(array, pa.Array | pa.ChunkedArray):
        try:
            return columns.from_arrow(array)
        except (ValueError, OverflowError) as error:
            raise TaskError(
                f"Python cannot hold a value of the {array.type} array ({error}); cast it to int64 or string"
            ) from None
    if isinstance(array, list):
        return columns.from_python(array)
    if hasattr(array, "mask") and np.ma.isMaskedArray(array):
        return columns.from_python(array.tolist())
    array = np.asarray(array)
    if array.ndim == 1 and array.dtype.kind in "biuf":
        return columns.from_arrow(pa.array(array))
    return columns.from_python(array.tolist() if array.ndim == 1 else array)


def _scalar(value: Any, length: int) -> Column:
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, np.generic):
        value = value.item()
    return columns.repeat(columns.from_python([value]), length)


class BatchMapper(Mapper):
    chunk_size = 512 << 10

    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "batch mapper", "batch")

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        function, close = self._function.start()
        for records in chunks:
            table = records.table()
            try:
                yield from self._batches(function(table))
            except USER_ERRORS as error:
                raise BadRecord(explain(error), records, None) from error
        if close:
            with blaming("close()"):
                yield from self._batches(close())

    def _batches(self, returned: Any) -> Iterator[Batch]:
        if isinstance(returned, Iterator):
            yield from map(self._batch, returned)
        elif returned is not None:
            yield self._batch(returned)

    def _batch(self, pair: Any) -> Batch:
        name = self._function.name
        if not isinstance(pair, tuple) or len(pair) != 2 or not any(map(_is_array, pair)):
            raise TaskError(f"{name} returned {keys.show(pair)}, not (keys, values) as Arrow or NumPy arrays")
        sides = [_column(side) if _is_array(side) else None for side in pair]
        lengths = [len(side) for side in sides if side is not None]
        if lengths[0] != lengths[-1]:
            raise TaskError(f"{name} returned {lengths[0]:,} keys but {lengths[1]:,} values")
        key_column, values = (
            _scalar(given, lengths[0]) if side is None else side
            for given, side in zip(pair, sides, strict=True)
        )
        try:
            return Batch(keys.from_column(key_column), values)
        except keys.BadKey as error:
            raise TaskError(f"{name} returned as a key {error}") from None
