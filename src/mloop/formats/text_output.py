"""The `text` output format: key, separator, value, LF."""

from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import BYTES, Column
from mloop.formats.json_text import json_column, plain, printed, to_json
from mloop.formats.writer import FileWriter


def _object_text(value: Any, separator: bytes) -> bytes:
    if isinstance(value, list | dict | set | frozenset | np.ndarray):
        return to_json(value).encode(errors="backslashreplace")
    if isinstance(value, tuple):
        return separator.join(_object_text(field, separator) for field in value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    return b"" if plain(value) is None else printed(value).encode(errors="surrogateescape")


def join(*parts: "Column | bytes", between: bytes = b"") -> Column:
    """Join columns of bytes, and constants, row by row."""
    operands: list[Any] = [pa.scalar(p, BYTES) if isinstance(p, bytes) else p for p in (*parts, between)]
    return cast(Column, pc.binary_join_element_wise(*operands))


def choose(mask: Any, chosen: "Column | bytes", other: "Column | bytes") -> Column:
    """Return `chosen` where the mask is true, and `other` elsewhere."""
    sides: list[Any] = [pa.scalar(s, BYTES) if isinstance(s, bytes) else s for s in (chosen, other)]
    return cast(Column, pc.if_else(pa.array(mask) if isinstance(mask, np.ndarray) else mask, *sides))


def content(column: Column) -> memoryview:
    """Return a column's bytes, one row after another."""
    return columns.string_buffers(column)[1].data


def to_text(column: Column, separator: bytes = b"\t") -> Column:
    """Return each value as bytes. None is empty."""
    kind = column.type
    if kind in (columns.STR, BYTES):
        return column.view(BYTES)
    if kind == columns.INT:
        return column.cast(columns.STR).view(BYTES)
    if kind == columns.NONE:
        return cast(Column, pa.repeat(pa.scalar(b"", BYTES), len(column)))
    if columns.is_tuple(column):
        return join(*(to_text(field, separator) for field in columns.fields(column)), between=separator)
    if columns.is_mixed(column):
        rows, parts = zip(*columns.variants(column), strict=True)
        texts = columns.concat([to_text(part, separator) for part in parts])
        return texts.take(np.argsort(np.concatenate(rows)))
    values = columns.to_python(column)
    if kind in (columns.FLOAT, columns.BOOL):
        return pa.array(list(map(str, values)), BYTES)
    return objects_to_text(values, separator)


def objects_to_text(values: list[Any], separator: bytes = b"\t") -> Column:
    if set(map(type, values)) <= {list, dict}:
        return json_column(values)
    found: list[bytes] = []
    try:
        for value in values:
            found.append(_object_text(value, separator))
    except Exception as error:
        raise TaskError(f"{keys.show(values[len(found)])} cannot be written as text: {error}") from None
    return pa.array(found, BYTES)


def nones(column: Column) -> Any:
    """Say for each row, or for all at once, whether it is None."""
    if not columns.is_mixed(column):
        return column.type == columns.NONE
    found = np.zeros(len(column), np.bool_)
    for rows, part in columns.variants(column):
        found[rows] = part.type == columns.NONE
    return found


def to_lines(batch: Batch, separator: bytes = b"\t") -> memoryview:
    """Return a batch as lines. None drops its side and the separator."""
    between = choose(nones(batch.keys) | nones(batch.values), b"", separator)
    return content(join(to_text(batch.keys, separator), between, to_text(batch.values, separator), b"\n"))


class TextWriter(FileWriter):
    def __init__(self, codec: str | None = None, separator: str = "\t") -> None:
        super().__init__(codec)
        self._separator = separator.encode(errors="surrogateescape")

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        for batch in batches:
            file.write(to_lines(batch, self._separator))
