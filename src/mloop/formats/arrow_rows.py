"""Rows that are already Arrow columns, as Python values and as text."""

from collections.abc import Sequence
from typing import Any, NoReturn

import pyarrow as pa

from mloop.core import columns
from mloop.core.columns import Column

UNFIT = (ValueError, OverflowError, pa.ArrowException)


def cannot_hold(name: str, error: Exception) -> str:
    return f"Python cannot hold a value of the column {name!r} ({error}); a batch mapper can cast it"


class Unreadable:
    """Stands for a value that Python cannot hold, so that only a job which uses it fails."""

    __slots__ = ("_problem",)

    def __init__(self, problem: str) -> None:
        self._problem = problem

    def fail(self, *_: object) -> NoReturn:
        raise ValueError(object.__getattribute__(self, "_problem"))


for _name in (
    *("getattribute", "repr", "str", "format", "bool", "hash", "eq", "ne", "lt", "le", "gt", "ge", "add"),
    *(
        "radd",
        "sub",
        "rsub",
        "mul",
        "truediv",
        "floordiv",
        "neg",
        "abs",
        "int",
        "float",
        "len",
        "iter",
        "getitem",
    ),
):
    setattr(Unreadable, f"__{_name}__", Unreadable.fail)


def exact_values(column: Column) -> list[Any]:
    """Raises one of `UNFIT` if Python cannot hold a value."""
    # Maps would be pickled on their way through a column.
    is_slower = "map<" in str(column.type)
    return columns.arrow_values(column) if is_slower else columns.to_python(columns.from_arrow(column))


def python_values(column: Column, name: str) -> Sequence[Any]:
    def one(row: int) -> Any:
        try:
            return columns.arrow_values(column[row : row + 1])[0]
        except UNFIT as error:
            return Unreadable(cannot_hold(name, error))

    try:
        return exact_values(column)
    except UNFIT:
        return list(map(one, range(len(column))))
