"""The `-k` options of KeyFieldBasedComparator and KeyFieldBasedPartitioner.

A comparator becomes columns that the core's ascending sort puts in the same order.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mloop.core import columns
from mloop.core.columns import BYTES, Column, Rows
from mloop.core.taking import join
from mloop.formats.fields import Lines, as_lines

_POSITION = r"(\d{1,9})(?:\.(\d{1,9}))?([nr]*)"
_KEY = re.compile(rf"-k{_POSITION}(?:,{_POSITION})?")
# As in Hadoop, a number has no plus sign, exponent or leading space, and text that is no number is zero.
_NUMBER = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)\.?(?P<fraction>[0-9]*[1-9]|)"


class KeyField(NamedTuple):
    """Part of a key. Fields and bytes count from 1, and 0 as the last of either means the very last."""

    separator: bytes
    first: int = 1
    first_byte: int = 1
    last: int = 0
    last_byte: int = 0
    flags: str = ""

    def locate(self, keys: Lines) -> tuple[Rows, Rows, NDArray[np.bool_]]:
        """Return where it starts and ends in each key, and which keys are long enough to have it."""

        def start_of(field: int) -> Rows:
            return (
                keys.starts if field == 1 else keys.separator(self.separator, field - 1) + len(self.separator)
            )

        starts = np.minimum(start_of(self.first) + self.first_byte - 1, keys.ends)
        if self.last_byte:
            ends = np.minimum(start_of(self.last) + self.last_byte, keys.ends)
        else:
            ends = keys.separator(self.separator, self.last) if self.last else keys.ends
        return starts, np.maximum(starts, ends), starts < keys.ends


def parse(options: str, separator: bytes) -> list[KeyField]:
    """Read options such as `-k2,2nr -k1,1`. Raises `ValueError`."""
    fields, common = [], ""
    for option in re.sub(r"-k\s+", "-k", options).split():
        if option in ("-n", "-r", "-nr"):
            common += option[1:]
            continue
        if not (match := _KEY.fullmatch(option)):
            raise ValueError(f"{option} is not -n, -r, -nr or of the form -kF[.C][nr][,F[.C][nr]]")
        first, first_byte, flags, last, last_byte, more_flags = match.groups("")
        field = KeyField(
            separator,
            int(first),
            int(first_byte or 1),
            int(last or 0),
            int(last_byte or 0),
            flags + more_flags,
        )
        if not field.first or not field.first_byte or (last and not field.last):
            raise ValueError(f"fields and characters count from 1, and {option} has a 0")
        fields.append(field)
    if common and not fields:
        fields.append(KeyField(separator))
    return [field._replace(flags=field.flags or common) for field in fields]


def _descending(texts: Column) -> Column:
    """Return bytes that sort in the opposite order. The ending puts a text after those that extend it."""
    escaped = pc.replace_substring(texts, b"\0", b"\0\1")
    offsets, data = columns.string_buffers(join(escaped, b"\0\0"))
    return columns.from_buffers(BYTES, offsets, ~data)


def _lengths(texts: Column) -> Rows:
    return np.diff(columns.string_buffers(texts)[0])


def _by_number(texts: Column, reverse: bool) -> list[Column]:
    """Order by signed length and then by digits, which is exact for numbers of any size."""
    matches: Any = pc.extract_regex(texts, _NUMBER)
    sign, whole, fraction = columns.fields(matches)
    digits = join(whole, fraction)
    magnitudes = np.where(_lengths(digits) > 0, _lengths(whole) + 1, 0)
    falling = ((_lengths(sign) > 0) != reverse) & (magnitudes > 0)
    ordered = cast(Column, pc.if_else(pa.array(falling), _descending(digits), digits))
    return [pa.array(np.where(falling, -magnitudes, magnitudes)), ordered]


def sort_keys(keys: Column, fields: Sequence[KeyField]) -> Column:
    """Return tuples that sort as the comparator sorts the keys. Each ends with its key, which breaks ties."""
    lines = Lines(as_lines(keys))
    parts: list[Column] = []
    for field in fields:
        starts, ends, present = field.locate(lines)
        texts, reverse = lines.between(starts, ends), "r" in field.flags
        parts.append(pa.array(present != reverse))
        if "n" in field.flags:
            parts += _by_number(texts, reverse)
        else:
            parts.append(_descending(texts) if reverse else texts)
    return columns.tuple_of([*parts, keys])


def plain_keys(keys: Column) -> Column:
    """Return the keys from a column that may have been through `sort_keys`."""
    return columns.fields(keys)[-1] if columns.is_tuple(keys) else keys
