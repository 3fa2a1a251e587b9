"""The `jsonl` output format: `{"key": ..., "value": ...}` on each line, or the value alone without a key."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, cast

import numpy as np

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.formats.encodings import Encoding
from mloop.formats.json_text import json_column, to_json
from mloop.formats.text_output import (
    by_variant,
    choose,
    content,
    floats_to_text,
    join,
    nones,
    python_values,
    to_text,
)
from mloop.formats.writer import LineWriter


def _needs_no_escapes(column: Column) -> bool:
    codes = columns.string_buffers(column)[1]
    special = (codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))
    return not special.any() and Encoding().is_utf8(codes)


def _parts(column: Column) -> Iterator[Column | bytes]:
    """Yield the columns and constants that make each value's JSON when they are joined."""
    column = columns.unwrapped(column)
    if column.type == columns.INT:
        yield to_text(column)
    elif column.type == columns.FLOAT:
        yield floats_to_text(column, json_column)
    elif column.type in (columns.STR, columns.BYTES) and _needs_no_escapes(column):
        yield from (b'"', to_text(column), b'"')
    elif columns.is_tuple(column) or columns.is_dict(column):
        is_dict = columns.is_dict(column)
        yield b"{" if is_dict else b"["
        for at, field in enumerate(columns.fields(column)):
            yield b", " * bool(at) + (to_json(columns.names(column)[at]) + b": " if is_dict else b"")
            yield from _parts(field)
        yield b"}" if is_dict else b"]"
    elif columns.is_mixed(column):
        yield by_variant(column, lambda variant: _joined(*_parts(variant)))
    else:
        yield json_column(python_values(column))


def _joined(*parts: Column | bytes) -> Column:
    """A join costs by its operands, so neighbouring constants become one."""
    operands: list[Any] = []
    for is_constant, run in groupby(parts, lambda part: isinstance(part, bytes)):
        operands += [b"".join(cast(Any, run))] if is_constant else run  # noqa: B031
    return join(*operands) if len(operands) > 1 else operands[0]


class JsonlWriter(LineWriter):
    suffix = ".jsonl"

    def lines(self, batch: Batch) -> memoryview:
        batch = self.naming.apply(batch)
        values, keyless = list(_parts(batch.values)), nones(batch.keys)
        if np.all(keyless):
            return content(_joined(*values, b"\n"))
        lines = _joined(b'{"key": ', *_parts(batch.keys), b', "value": ', *values, b"}\n")
        return content(choose(keyless, _joined(*values, b"\n"), lines) if np.any(keyless) else lines)
