"""A user's partitioner and `sort_values`."""

import operator
from typing import Any

import numpy as np

from mloop.base.errors import TaskError
from mloop.core import columns, keys, sort
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.stages import Partitioner, ValueOrder
from mloop.languages.python.functions import USER_ERRORS, Function, UserFunction, explain


def _place(batch: Batch, row: int) -> str:
    return f"key {keys.show(columns.item(batch.keys, row))}"


class FunctionPartitioner(Partitioner):
    def __init__(self, function: Function) -> None:
        self._function = UserFunction(function, "partitioner", "key", "n")

    def partition(self, batch: Batch, count: int) -> Rows:
        function = self._function.shared()
        rows, offsets = sort.group(batch.keys)
        firsts = rows[offsets[:-1]]
        numbers: list[int] = []
        try:
            for key in columns.to_python(batch.keys.take(firsts)):
                number = function(key, count)
                if not hasattr(number, "__index__") or not 0 <= number < count:
                    raise TaskError(
                        f"{self._function.name} returned {keys.show(number)}, not one of 0 to {count - 1}"
                    )
                numbers.append(operator.index(number))
        except USER_ERRORS as error:
            raise TaskError(explain(error), place=_place(batch, firsts[len(numbers)])) from error
        partitions = np.empty(len(batch), np.int64)
        partitions[rows] = np.repeat(numbers, np.diff(offsets))
        return partitions


class SortValues(ValueOrder):
    """Sorts values as if they were keys, or by what a function makes of each."""

    def __init__(self, function: Function | None) -> None:
        self._function = function and UserFunction(function, "sort_values function", "value")

    def of(self, batch: Batch) -> Column:
        try:
            return keys.from_python(self._call(batch)) if self._function else keys.from_column(batch.values)
        except keys.BadKey as error:
            raise TaskError(
                f"sort_values sorts as keys do, but met {error}. Give it a function that returns such a key",
                place=_place(batch, error.row),
            ) from None

    def _call(self, batch: Batch) -> list[Any]:
        assert self._function
        function = self._function.shared()
        results: list[Any] = []
        try:
            for value in columns.to_python(batch.values):
                results.append(function(value))
        except USER_ERRORS as error:
            raise TaskError(explain(error), place=_place(batch, len(results))) from error
        return results
