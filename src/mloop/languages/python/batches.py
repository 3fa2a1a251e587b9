"""Mappers that take and return whole columns."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from enum import Enum
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import without_pandas
from mloop.base.errors import TaskError
from mloop.core import columns, context, keys, named
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Column
from mloop.core.layouts import can_name_fields
from mloop.core.records import BadRecord, Records
from mloop.core.stages import Mapper
from mloop.core.uses import Uses
from mloop.languages.python import frames
from mloop.languages.python.functions import USER_ERRORS, Function, UserFunction, blaming, explain
from mloop.languages.python.usage import fields_used

Cut = Callable[[int, int], Column]

_ITERABLE_CONSTANTS = (str, bytes, tuple, dict, frozenset, Enum)


def _has_rows(value: object) -> bool:
    if isinstance(value, tuple | dict):
        return any(map(_has_rows, value.values() if isinstance(value, dict) else value))
    return frames.is_table(value) or frames.is_array(value)


def _constant(value: Any) -> Column:
    if value is None:
        return pa.nulls(1)
    if isinstance(value, pa.Scalar):
        return frames.values(pa.repeat(cast(Any, value), 1))
    if isinstance(value, np.generic | np.ndarray):
        return frames.values(np.reshape(value, 1))
    if dataclasses.is_dataclass(value):
        parts: Iterable[Any] = [getattr(value, field.name) for field in dataclasses.fields(value)]
    else:
        parts = getattr(value, "__dict__", {}).values()
    is_collection = isinstance(value, Iterable) and not isinstance(value, _ITERABLE_CONSTANTS)
    if is_collection or (not isinstance(value, Enum) and any(map(_has_rows, parts))):
        raise ValueError(
            f"a {type(value).__name__} is neither a column nor one value. Return an array, a list, a table, "
            "or a tuple or dict of columns"
        )
    return columns.from_python([value])


class _Side:
    """The keys or the values that a mapper returned: columns, and constants to repeat beside them."""

    def __init__(self, given: Any, as_keys: bool) -> None:
        self.lengths: list[int] = []
        self.constant_bytes = 0
        self._as_keys = as_keys
        self.cut = self._converted(given)

    def _converted(self, given: Any) -> Cut:
        if not _has_rows(given):
            one = _constant(given)
            self.constant_bytes += one.nbytes
            return lambda start, stop: columns.repeat(one, stop - start)
        if isinstance(given, tuple):
            cuts = list(map(self._converted, given))
            return lambda start, stop: columns.tuple_of([cut(start, stop) for cut in cuts])
        if isinstance(given, dict):
            names, cuts = list(given), list(map(self._converted, given.values()))
            if not can_name_fields(names):
                raise ValueError("a dict of columns needs from 1 to 256 names, which are printable strings")
            return lambda start, stop: columns.dict_of(names, [cut(start, stop) for cut in cuts])
        column = self._column(given)
        self.lengths.append(len(column))
        return lambda start, stop: column[start:stop]

    def _column(self, given: Any) -> Column:
        if frames.is_table(given):
            rows = frames.rows(given)
            if self._as_keys and isinstance(rows, list):
                return columns.from_python(tuple(row.values()) for row in rows)
            if isinstance(rows, list):
                return columns.from_python(rows)
            if self._as_keys:
                return columns.tuple_of(list(map(frames.values, columns.fields(columns.fields(rows)[0]))))
            return rows
        is_arrow = isinstance(given, pa.Array | pa.ChunkedArray)
        if is_arrow and not self._as_keys and isinstance(given.type, pa.StructType | pa.MapType):
            return columns.as_it_is(given)
        return frames.values(given)


class BatchMapper(Mapper):
    chunk_size = 512 << 10

    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "batch mapper", "batch")
        fields = fields_used(function, 0)
        self.uses = Uses(fields is None or "offset" in fields, fields)

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        function, close = self._function.start()
        with self._emitting():
            for records in chunks:
                table = records.table()
                if any("[ns" in str(kind) for kind in table.schema.types):
                    without_pandas.need()
                try:
                    yield from self._batches(function(table))
                except USER_ERRORS as error:
                    raise BadRecord(explain(error), records, None) from error
            if close:
                with blaming("close()"):
                    yield from self._batches(close())

    def _emitting(self) -> AbstractContextManager[None]:
        if not context.in_task():
            return nullcontext()
        return named.emitting_columns(lambda pair: Batch.concat(list(self._cut(pair))))

    def _batches(self, returned: Any) -> Iterator[Batch]:
        if isinstance(returned, Iterator):
            for pair in returned:
                yield from self._cut(pair)
        elif returned is not None:
            yield from self._cut(returned)

    def _cut(self, pair: Any) -> Iterator[Batch]:
        """Yield one batch, even an empty one, or several where a large constant would fill the memory."""
        name = self._function.name
        if frames.is_table(pair):
            pair = None, pair
        if not isinstance(pair, tuple) or len(pair) != 2 or not _has_rows(pair):
            raise TaskError(f"{name} returned {keys.show(pair)}, not (keys, values) as Arrow or NumPy arrays")
        try:
            first, second = _Side(pair[0], as_keys=True), _Side(pair[1], as_keys=False)
        except (ValueError, pa.ArrowException) as error:
            raise TaskError(f"{name} returned what cannot be records: {error}") from None
        for side in (first, second):
            if len(set(side.lengths)) > 1:
                lengths = f"{min(side.lengths):,} and {max(side.lengths):,}"
                raise TaskError(f"{name} returned columns of {lengths} rows side by side")
        length, *others = first.lengths[:1] + second.lengths[:1]
        if others and others[0] != length:
            raise TaskError(f"{name} returned {length:,} keys but {others[0]:,} values")
        step = max(1, 8 * BATCH_BYTES // max(1, first.constant_bytes + second.constant_bytes))
        for start in range(0, max(1, length), step):
            stop = min(length, start + step)
            try:
                key_column = keys.from_column(first.cut(start, stop))
            except keys.BadKey as error:
                raise TaskError(f"{name} returned as a key {error}") from None
            yield Batch(key_column, second.cut(start, stop))
