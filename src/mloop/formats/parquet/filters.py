"""The `filter` option of Parquet input as an Arrow expression. A text is parsed, and never run."""

import ast
import math
import operator
import re
from collections.abc import Callable
from datetime import time
from decimal import Decimal
from functools import reduce
from typing import Any, cast
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mloop.base.errors import Refused

_EXAMPLE = "year >= 2020 and country in ('DE', 'FR')"
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MIRRORED: dict[Any, Any] = {operator.lt: operator.gt, operator.le: operator.ge}
_MIRRORED |= {mirrored: sign for sign, mirrored in _MIRRORED.items()}


def _column(node: ast.expr) -> str | None:
    """A column is named by itself, or as in `row["unit price"]`."""
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name("row"), ast.Constant(str(name))):
            return name
    return None


def _decimal(value: Decimal, kind: Any) -> Any:
    try:
        return pa.scalar(value, kind)
    except pa.ArrowInvalid:
        # Arrow widens the column to match, which may take more than 38 digits.
        scale = max(kind.scale, -int(value.as_tuple().exponent))
        return pa.scalar(value, pa.decimal256(76, scale))


def _number(value: int | float, kind: Any) -> Any:
    """Arrow's own choice of a common type rounds numbers, or fails on a large one in the column."""
    if pa.types.is_floating(kind):
        return float(value)
    if pa.types.is_decimal(kind):
        return _decimal(Decimal(repr(value)), kind)
    if not pa.types.is_integer(kind):
        return value
    limits = np.iinfo(str(kind))
    if limits.min <= value <= limits.max and value == int(value):
        return pa.scalar(int(value), kind)
    # Whole numbers compare with any other number as they do with a half beside it.
    return Decimal(math.floor(min(max(value, limits.min - 1), limits.max))) + Decimal("0.5")


def _beside_floats(field: Any, compare: Callable[[Any, Any], Any], value: int) -> Any:
    """Compare a column of floats with an integer that lies between two of them."""
    near = float(value)
    above = field >= near if near > value else field > near
    below = field < near if near > value else field <= near
    if compare in (operator.eq, operator.ne):
        return above & below if compare is operator.eq else ~(above & below)
    return below if compare(0, 1) else above


def _constant(value: Any, kind: Any) -> Any:
    """Return what a constant means beside a column of some type."""
    if not isinstance(value, str):
        return _number(value, kind) if type(value) in (int, float) else value
    if kind == pa.uuid():
        return UUID(value).bytes
    if pa.types.is_time(kind):
        return time.fromisoformat(value)
    if not pa.types.is_temporal(kind):
        return value
    text: Any = pa.scalar(value)
    if pa.types.is_timestamp(kind) and kind.tz and not re.search(r"[-+Z]", value[10:]):
        return pc.assume_timezone(text.cast(pa.timestamp("us")), kind.tz)
    return text.cast(kind)


class _Translation:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema

    def _type(self, name: str) -> pa.DataType:
        if name not in self._schema.names:
            raise ValueError(f"there is no column {name!r}; text goes in quotes")
        kind: pa.DataType = self._schema.field(name).type
        return kind.value_type if isinstance(kind, pa.DictionaryType) else kind

    def _operand(self, node: ast.expr, other: ast.expr) -> Any:
        if (name := _column(node)) is not None:
            kind = self._type(name)
            # Arrow compares neither half floats nor extension types.
            if kind == pa.float16():
                return pc.field(name).cast(pa.float64())
            is_extension = isinstance(kind, pa.BaseExtensionType)
            return pc.field(name).cast(cast(Any, kind).storage_type) if is_extension else pc.field(name)
        value = ast.literal_eval(node)
        if value is None:
            raise ValueError("write `is None` or `is not None`")
        return pc.scalar(value if (name := _column(other)) is None else _constant(value, self._type(name)))

    def _compared(self, left: ast.expr, compare: Callable[[Any, Any], Any], right: ast.expr) -> Any:
        if _column(left) is None:
            left, compare, right = right, _MIRRORED.get(compare, compare), left
        first, second = self._operand(left, right), self._operand(right, left)
        if (name := _column(left)) and _column(right) is None and pa.types.is_floating(self._type(name)):
            value = ast.literal_eval(right)
            if type(value) is int and float(value) != value:
                return _beside_floats(first, compare, value)
        return compare(first, second)

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Any:
        match sign, right:
            case ((ast.Is() | ast.IsNot()), ast.Constant(None)):
                found = self._operand(left, right).is_null()
            case ((ast.In() | ast.NotIn()), ast.Tuple(items) | ast.List(items) | ast.Set(items)):
                equal = [self._comparison(left, ast.Eq(), item) for item in items]
                # In pairs, since Arrow takes quadratic time over a long chain.
                while len(equal) > 1:
                    equal = [reduce(operator.or_, equal[at : at + 2]) for at in range(0, len(equal), 2)]
                found = equal[0] if equal else pc.scalar(False)
            case _ if type(sign) in _COMPARISONS:
                return self._compared(left, _COMPARISONS[type(sign)], right)
            case _:
                raise ValueError(f"write it as in {_EXAMPLE}")
        return ~found if isinstance(sign, ast.IsNot | ast.NotIn) else found

    def condition(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(sign, parts):
                return reduce(
                    operator.and_ if isinstance(sign, ast.And) else operator.or_, map(self.condition, parts)
                )
            case ast.UnaryOp(ast.Not(), inner):
                return ~self.condition(inner)
            case ast.Compare(first, signs, rest):
                return reduce(operator.and_, map(self._comparison, [first, *rest], signs, rest))
        if _column(node) is None:
            raise ValueError(f"write it as in {_EXAMPLE}")
        return self._operand(node, node)


class Filter:
    def __init__(self, given: Any) -> None:
        self._given = given
        try:
            if isinstance(given, str):
                ast.parse(given.strip(), mode="eval")
            else:
                self._given = pq.filters_to_expression(given)
        except (SyntaxError, ValueError, TypeError, IndexError):
            raise Refused(
                f"the Parquet filter {given!r} must be a condition such as {_EXAMPLE}, or a pyarrow "
                "expression"
            ) from None

    def bound(self, schema: pa.Schema) -> tuple[pc.Expression, list[str]]:
        """Return the expression for some columns, and those that it may need. Raises `ValueError`."""
        try:
            if isinstance(self._given, str):
                tree = ast.parse(self._given.strip(), mode="eval").body
                expression = _Translation(schema).condition(tree)
                named = {_column(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
                needed = [name for name in schema.names if name in named]
            else:
                # Arrow does not tell which fields an expression has.
                expression, text = self._given, str(self._given)
                needed = [name for name in schema.names if name in text]
            schema.empty_table().select(needed).filter(expression)
        except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
            reason = str(error).partition("\n")[0]
            raise ValueError(f"the filter {self._given} does not fit the file: {reason}") from None
        return expression, needed
