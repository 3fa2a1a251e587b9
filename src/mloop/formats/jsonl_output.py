"""The `jsonl` output format: `{"key": ..., "value": ...}` on each line, or the value alone without a key."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.formats.encodings import Encoding
from mloop.formats.json_text import json_column
from mloop.formats.text_output import choose, content, join, nones, to_text
from mloop.formats.writer import FileWriter


def _needs_no_escapes(column: Column) -> bool:
    codes = columns.string_buffers(column)[1]
    special = (codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))
    return not special.any() and Encoding().is_utf8(codes)


def _json(column: Column) -> Column:
    if column.type == columns.INT:
        return to_text(column)
    if column.type in (columns.STR, columns.BYTES) and _needs_no_escapes(column):
        return join(b'"', to_text(column), b'"')
    if columns.is_tuple(column):
        return join(b"[", join(*map(_json, columns.fields(column)), between=b", "), b"]")
    return json_column(columns.to_python(column))


class JsonlWriter(FileWriter):
    suffix = ".jsonl"

    def write_file(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        for batch in batches:
            lines, keyless = _json(batch.values), nones(batch.keys)
            if not np.all(keyless):
                pairs = join(b'{"key": ', _json(batch.keys), b', "value": ', lines, b"}")
                lines = choose(keyless, lines, pairs)
            file.write(content(join(lines, b"\n")))
