"""What the formats whose records are rows share: CSV, JSONL and Parquet."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.formats.encodings import Encoding
from mloop.formats.text import PlacedRecords
from mloop.formats.text_output import content, join

_ESCAPES = {b"\\": b"\\\\", b"\t": b"\\t", b"\n": b"\\n", b"\r": b"\\r"}


class Dicts(Sequence[dict[str, Any]]):
    """Columns of Python values as a dict for each row.

    Each is made when its turn comes, in the memory that the last one freed, which is still in the cache.
    """

    def __init__(self, names: Sequence[str], values: Iterable[Sequence[Any]]) -> None:
        self._make = columns.dict_maker(tuple(names))
        self._values = list(values)

    def __len__(self) -> int:
        return len(self._values[0])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._make, *self._values)

    def __getitem__(self, index: Any) -> Any:
        found = [column[index] for column in self._values]
        return list(map(self._make, *found)) if isinstance(index, slice) else self._make(*found)


def replace(column: Column, old: bytes, new: bytes) -> Column:
    return pc.replace_substring(column, old, new)


def tab_joined(fields: Iterable[Column]) -> Column:
    """Return rows of bytes as `Records.raw` gives them: tabs part the fields, so those inside are escaped."""

    def escaped(field: Column) -> Column:
        data = bytes(content(field))
        for special, escape in _ESCAPES.items():
            if special in data:
                field = replace(field, special, escape)
        return field

    return join(*map(escaped, fields), between=b"\t")


def consist_of(rows: Column, characters: str) -> Any:
    """Say for each row of bytes whether it has nothing but these ASCII characters. No row may be empty."""
    offsets, codes = columns.string_buffers(rows)
    among = np.zeros(256, np.bool_)
    among[list(characters.encode())] = True
    found = among[codes[offsets[:-1]]]
    if found.any():
        trimmed = pc.ascii_ltrim(cast(Any, rows.view(columns.STR)), characters)
        found = pc.binary_length(trimmed).to_numpy() == 0
    return found


class RowRecords(PlacedRecords):
    """Rows of text, each with its line end, at `offsets` in their file. Blank ones have been left out."""

    def __init__(self, path: str, offsets: Rows, rows: Column, encoding: Encoding) -> None:
        self.path = path
        self.offsets = offsets
        self.rows = rows
        self.encoding = encoding

    def __len__(self) -> int:
        return len(self.offsets)

    def decoded(self) -> list[str]:
        return self.encoding.decode_rows(self.rows, self, self.byte)

    def batch(self) -> Batch:
        return Batch(pa.array(self.offsets), columns.from_python(self.pairs()[1]))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.offsets, part.rows = self.offsets[start:stop], self.rows[start:stop]
        return part

    def describe(self, row: int) -> str:
        data: bytes = self.rows[row].as_py()
        return data.rstrip(b"\r\n").decode(self.encoding.name, "backslashreplace")
