"""The `text` output format: key, separator, value, LF."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import BYTES, Column
from mloop.errors import TaskError
from mloop.formats.writer import FileWriter

_NOTHING = pa.scalar(b"", BYTES)
_LINE_FEED = pa.scalar(b"\n", BYTES)


def _plain(value: Any) -> Any:
    """Return what stands in JSON for a value that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda member: keys.comparable(keys.normalize(member)))
    return value.decode() if isinstance(value, bytes) else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, default=_plain).encode


def _object_text(value: Any, separator: bytes) -> bytes:
    if isinstance(value, list | dict | set | frozenset | np.ndarray):
        return to_json(value).encode(errors="backslashreplace")
    if isinstance(value, tuple):
        return separator.join(_object_text(field, separator) for field in value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    return b"" if value is None else str(value).encode(errors="surrogateescape")


def _join(*parts: Any) -> Column:
    return cast(Column, pc.binary_join_element_wise(*parts))


def to_text(column: Column, separator: bytes = b"\t") -> Column:
    """Return each value as bytes. None is empty."""
    kind = column.type
    if kind in (columns.STR, BYTES):
        return column.view(BYTES)
    if kind == columns.INT:
        return column.cast(columns.STR).view(BYTES)
    if kind == columns.NONE:
        return cast(Column, pa.repeat(_NOTHING, len(column)))
    if columns.is_tuple(column):
        return _join(*(to_text(f, separator) for f in columns.fields(column)), pa.scalar(separator, BYTES))
    if columns.is_mixed(column):
        rows, parts = zip(*columns.variants(column), strict=True)
        texts = columns.concat([to_text(part, separator) for part in parts])
        return texts.take(np.argsort(np.concatenate(rows)))
    values = columns.to_python(column)
    if kind != columns.PICKLED:
        return pa.array(list(map(str, values)), BYTES)
    found: list[bytes] = []
    try:
        for value in values:
            found.append(_object_text(value, separator))
    except Exception as error:
        raise TaskError(f"{keys.show(values[len(found)])} cannot be written as text: {error}") from None
    return pa.array(found, BYTES)


def _nones(column: Column) -> Any:
    """Say for each row, or for all at once, whether it is None."""
    if not columns.is_mixed(column):
        return column.type == columns.NONE
    nones = np.zeros(len(column), np.bool_)
    for rows, part in columns.variants(column):
        nones[rows] = part.type == columns.NONE
    return nones


def to_lines(batch: Batch, separator: bytes = b"\t") -> memoryview:
    """Return a batch as lines. None drops its side and the separator."""
    bare = _nones(batch.keys) | _nones(batch.values)
    between = pc.if_else(pa.array(bare) if np.ndim(bare) else bare, _NOTHING, pa.scalar(separator, BYTES))
    lines = _join(
        to_text(batch.keys, separator), between, to_text(batch.values, separator), _LINE_FEED, _NOTHING
    )
    return columns.string_buffers(lines)[1].data


class TextWriter(FileWriter):
    def __init__(self, codec: str | None = None, separator: str = "\t") -> None:
        super().__init__(codec)
        self._separator = separator.encode(errors="surrogateescape")

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        for batch in batches:
            file.write(to_lines(batch, self._separator))
