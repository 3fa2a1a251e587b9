"""Decimals from outside compiled code, their columns, and the flags that arithmetic sets."""

from decimal import Decimal, FloatOperation, Inexact, InvalidOperation, Rounded, getcontext
from typing import Any

import numpy as np

from mloop.compiler.text.padding import FEW_PLACES, MOST, MOST_EXPONENT, ZERO, ZERO_BITS
from mloop.core import columns, decimals
from mloop.core.columns import Column, Rows
from mloop.native import ir

STORED_OFFSET = MOST_EXPONENT + 1
"""A sink stores a form plus this, so that 0 marks a row that belongs to another type."""

SIGNALS = (Inexact, Rounded, InvalidOperation, FloatOperation)
FLAGS = ir.SPARE + 88
"""The offset in the native context of a bit for each of the signals that compiled code has met."""


def set_flags(words: Rows) -> None:
    """Move the signals to Python's context. A call that fell back would meet its own again, so they stay."""
    if bits := int(words[FLAGS // 8]):
        words[FLAGS // 8], flags = 0, getcontext().flags
        for place, signal in enumerate(SIGNALS):
            flags[signal] |= bool(bits >> place & 1)


def words(given: Any) -> tuple[int, int] | None:
    """Return the coefficient and the form of a decimal that compiled code can hold."""
    if type(given) is not Decimal:
        return None
    is_negative, digits, exponent = given.as_tuple()
    if not isinstance(exponent, int) or abs(exponent) > MOST_EXPONENT or len(digits) > decimals.DIGITS:
        return None
    size, zeros = int("".join(map(str, digits))), 0
    while exponent < -FEW_PLACES and exponent + zeros < 0 and size % 10 == 0:
        size, zeros = size // 10, zeros + 1
    if size > MOST or (is_negative and not size):
        return None
    return -size if is_negative else size, exponent + zeros + zeros * ZERO


def column(coefficients: Rows, forms: Rows) -> Column:
    greatest = int(forms.max(initial=0)) or STORED_OFFSET
    forms = np.where(forms == 0, greatest, forms) if not forms.all() else forms
    zeros = forms >> ZERO_BITS if greatest >= ZERO else None
    exponents = forms if zeros is None else (forms & ZERO - 1) - zeros

    def alike(rows: Rows | slice, stored: int) -> Column:
        numbers, scale = coefficients[rows], STORED_OFFSET - stored
        # A zero may count any number of further zeros.
        shifts = None if zeros is None else zeros[rows] * (numbers != 0)
        if 0 <= scale <= decimals.DIGITS:
            return decimals.from_coefficients(numbers, scale, shifts)
        whole = numbers if shifts is None else numbers.astype(object) * 10 ** shifts.astype(object)
        return columns.from_python(Decimal(f"{number}E{-scale}") for number in whole.tolist())

    first = int(exponents[0]) if len(forms) else STORED_OFFSET
    if (exponents == first).all():
        return alike(slice(None), first)
    found = np.flatnonzero(np.bincount(exponents)).tolist()
    pieces = [(rows := np.flatnonzero(exponents == each), alike(rows, each)) for each in found]
    return columns.assemble(pieces, len(exponents))
