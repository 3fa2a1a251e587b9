"""Decimals from outside compiled code, and their columns."""

from decimal import Decimal
from typing import Any

import numpy as np

from mloop.compiler.text.decimals import DIGITS, MOST_EXPONENT
from mloop.core import columns, decimals
from mloop.core.columns import Column, Rows

STORED_OFFSET = MOST_EXPONENT + 1
"""A sink stores an exponent plus this, so that 0 marks a row that belongs to another type."""


def words(given: Any) -> tuple[int, int] | None:
    """Return the coefficient and the exponent of a decimal that compiled code can hold."""
    if type(given) is not Decimal:
        return None
    is_negative, digits, exponent = given.as_tuple()
    if not isinstance(exponent, int) or abs(exponent) > MOST_EXPONENT or len(digits) > DIGITS:
        return None
    size = int("".join(map(str, digits)))
    return None if is_negative and not size else (-size if is_negative else size, exponent)


def column(coefficients: Rows, exponents: Rows) -> Column:
    greatest = int(exponents.max(initial=0)) or STORED_OFFSET
    exponents = np.where(exponents == 0, greatest, exponents) if not exponents.all() else exponents

    def alike(numbers: Rows, stored: int) -> Column:
        if 0 <= (scale := STORED_OFFSET - stored) <= decimals.DIGITS:
            return decimals.from_coefficients(numbers, scale)
        return columns.from_python(Decimal(f"{number}E{-scale}") for number in numbers.tolist())

    if exponents.min(initial=greatest) == greatest:
        return alike(coefficients, greatest)
    found = np.flatnonzero(np.bincount(exponents)).tolist()
    pieces = [(rows := np.flatnonzero(exponents == each), alike(coefficients[rows], each)) for each in found]
    return columns.assemble(pieces, len(exponents))
