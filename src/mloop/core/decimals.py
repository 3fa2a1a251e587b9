"""`Decimal` as decimal128(38, scale). The scale is the number's own, so 1.50 does not come back as 1.5."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import arrays
from mloop.core.arrays import Column, Pieces, Rows

DIGITS = 38
_TOO_LONG = "0" * (DIGITS + 1)
_POWERS = np.array([divmod(10**power, 2**64) for power in range(DIGITS + 1)], np.uint64).T
_QUARTER = 2**32 - 1


def scale_of(column: Column) -> int:
    return cast(int, cast(Any, column.type).scale)


def _without_exponent(number: Decimal) -> str:
    exponent = number.as_tuple().exponent
    return f"{number:f}" if isinstance(exponent, int) and -DIGITS <= exponent <= 0 else _TOO_LONG


def from_python(values: Sequence[Decimal]) -> Pieces:
    """Return a column for each scale. Negative zeros, long numbers, exponents and NaN are left out."""
    # Reading the digits as text is several times quicker than Arrow's own conversion.
    texts: Any = pa.array(list(map(str, values)), arrays.STR)
    if arrays.string_buffers(texts)[1].max() > ord("9"):
        texts = pa.array(list(map(_without_exponent, values)), arrays.STR)
    offsets, codes = arrays.string_buffers(texts)
    lengths, points = np.diff(offsets), pc.find_substring(texts, ".").to_numpy()
    scales = np.where(points < 0, 0, lengths - points - 1)
    negative = codes[offsets[:-1]] == ord("-")
    fits = lengths - negative - (points >= 0) <= DIGITS
    if negative.any():
        fits &= ~negative | (pc.binary_length(pc.ascii_ltrim(texts, "-0.")).to_numpy() > 0)
    pieces = []
    for scale in np.flatnonzero(np.bincount(scales[fits])).tolist():
        rows = np.flatnonzero(fits & (scales == scale))
        chosen = texts if len(rows) == len(texts) else texts.take(rows)
        pieces.append((rows, chosen.cast(pa.decimal128(DIGITS, scale))))
    return pieces


def to_python(column: Column) -> list[Decimal]:
    return arrays.shared_objects(
        column, lambda some: list(map(Decimal, arrays.objects(some.cast(arrays.STR))))
    )


def halves(column: Column) -> Rows:
    """Return each coefficient's low and high half."""
    buffers: list[Any] = column.buffers()
    words = np.frombuffer(buffers[1] or b"", np.int64, 2 * (column.offset + len(column)))
    return words.reshape(-1, 2)[column.offset :]


def coefficients(column: Column) -> Rows | None:
    """Return the numbers without their decimal points, if all fit in 64 bits."""
    low, high = halves(column).T
    return low.copy() if (low >> 63 == high).all() else None


def from_halves(low: Rows, high: Rows, scale: int) -> Column:
    words = arrays.uncleared(2 * len(low))
    words[::2], words[1::2] = low, high
    buffers: list[Any] = [None, pa.py_buffer(words)]
    return cast(Column, pa.Array.from_buffers(pa.decimal128(DIGITS, scale), len(low), buffers))


def from_coefficients(numbers: Rows, scale: int, zeros: Rows | None = None) -> Column:
    """With `zeros`, each coefficient has so many appended, which must leave it within `DIGITS`."""
    if zeros is None:
        return from_halves(numbers, numbers >> 63, scale)
    own, high, low = numbers.view(np.uint64), _POWERS[0].take(zeros), _POWERS[1].take(zeros)
    a, b, c, d = own >> 32, own & _QUARTER, low >> 32, low & _QUARTER
    middle = a * d + (b * d >> 32)
    carried = a * c + (middle >> 32) + (b * c + (middle & _QUARTER) >> 32)
    return from_halves(own * low, carried + own * high - low * (numbers < 0), scale)


def limbs(column: Column) -> tuple[Rows, Rows, Rows]:
    """Cut the coefficients at bits 32 and 64, into parts that can be added up apart."""
    low, high = halves(column).T
    return low & _QUARTER, low >> 32 & _QUARTER, high.copy()


def from_limbs(first: Rows, second: Rows, high: Rows, scale: int) -> Column:
    second = second + (first >> 32)
    return from_halves(first & _QUARTER | second << 32, high + (second >> 32), scale)


def in_order(column: Column) -> Rows | Column:
    if (numbers := coefficients(column)) is not None:
        return numbers
    big_endian = (halves(column)[:, ::-1] ^ np.array([-(2**63), 0])).astype(">i8", order="C")
    return arrays.from_buffers(arrays.BYTES, np.arange(len(column) + 1) * 16, big_endian.view(np.uint8))


def nearest_floats(column: Column) -> Column | None:
    """Return what `float` makes of each number, if one division of exact floats gives that."""
    numbers, scale = coefficients(column), scale_of(column)
    if numbers is None or scale > 22 or ((numbers <= -(2**53)) | (numbers >= 2**53)).any():
        return None
    return pa.array(numbers / float(10**scale))
