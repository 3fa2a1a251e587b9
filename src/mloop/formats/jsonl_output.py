"""The `jsonl` output format: `{"key": ..., "value": ...}` on each line, or the value alone without a key."""

import numpy as np

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.formats.encodings import Encoding
from mloop.formats.json_text import json_column, to_json
from mloop.formats.text_output import by_variant, choose, content, join, nones, python_values, to_text
from mloop.formats.writer import LineWriter


def _needs_no_escapes(column: Column) -> bool:
    codes = columns.string_buffers(column)[1]
    special = (codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))
    return not special.any() and Encoding().is_utf8(codes)


def _json(column: Column) -> Column:
    column = columns.unwrapped(column)
    if column.type == columns.INT:
        return to_text(column)
    if column.type in (columns.STR, columns.BYTES) and _needs_no_escapes(column):
        return join(b'"', to_text(column), b'"')
    if columns.is_tuple(column):
        return join(b"[", join(*map(_json, columns.fields(column)), between=b", "), b"]")
    if columns.is_dict(column):
        named = zip(columns.names(column), columns.fields(column), strict=True)
        return join(b"{", join(*(join(to_json(n) + b": ", _json(f)) for n, f in named), between=b", "), b"}")
    if columns.is_mixed(column):
        return by_variant(column, _json)
    return json_column(python_values(column))


class JsonlWriter(LineWriter):
    suffix = ".jsonl"

    def lines(self, batch: Batch) -> memoryview:
        batch = self.naming.apply(batch)
        lines, keyless = _json(batch.values), nones(batch.keys)
        if not np.all(keyless):
            lines = choose(keyless, lines, join(b'{"key": ', _json(batch.keys), b', "value": ', lines, b"}"))
        return content(join(lines, b"\n"))
