"""`csv.reader` over lines that a function has at hand."""

import _csv
import io
import operator
from typing import Any

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.operations import lists
from mloop.compiler.operations.iterators import mapped
from mloop.compiler.operations.string_methods import only_text
from mloop.compiler.operations.strings import narrow
from mloop.compiler.table import Str, operation
from mloop.compiler.text import csv as csv_text
from mloop.compiler.text import splitting
from mloop.compiler.values import NONE, Value, tuple_of
from mloop.native.primitives import i64
from mloop.native.routines import native


@native
def _row(line: int, size: int, is_narrow: bool, delimiter: int) -> int:
    found, count = csv_text.fields(line, size, delimiter)
    items = item = splitting.begin(count)
    for field in range(found, found + 16 * count, 16):
        item = splitting.add(item, i64[field], i64[field] + i64[field + 8], is_narrow)
    return splitting.finish(items, item)


@operation(io.StringIO)
def one_line_file(c: Coder, text: Str) -> Value:
    """People wrap a line like this for `csv.reader`. Text of several lines falls back."""
    c.fail_if(c.apply(operator.contains, text, c.constant("\n")).word)
    c.require(text.words[1])
    return c.iterator(tuple_of([text]))


@operation(_csv.reader, keywords=["delimiter", "quotechar"])
def rows(c: Coder, lines: Value, *, delimiter: Str = NONE, quotechar: Str = NONE) -> Any:
    if quotechar.known not in (None, '"'):
        return NotImplemented
    mark = "," if delimiter is NONE else delimiter.known
    if type(mark) is not str or len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        return NotImplemented
    c.require(c.outside.read(_csv.field_size_limit, lambda: _csv.field_size_limit() >= csv_text.FIELD_LIMIT))

    def row(item: Value) -> Value:
        line = only_text(c, item, types.STR)
        return lists.adopted(c, c.run(_row, *line.span, narrow(line), ord(mark)), types.STR)

    return mapped(c, c.iterator(lines), row)
