"""Tuples and dicts whose length only the running code knows, between its lists and `core.columns`.

Dicts whose keys vary have no layout but pickles. Those from texts or integers to numbers are pickled here in
one regular form, without Python objects, and `operations.tables` reads that form in native code.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.compiler.values import MOST_FIELDS
from mloop.core import columns
from mloop.core.columns import BYTES, FLOAT, INT, STR, Column, Rows
from mloop.core.taking import join

_MOST_SHAPES, _SAMPLE = 4, 64
_MAKERS: dict[Any, Any] = {tuple: tuple, dict: dict, Counter: lambda pairs: Counter(dict(pairs))}


class Table(NamedTuple):
    """A kind of dict. Each of its entries is a key and a value, as `_pickled` writes them."""

    python: Any
    key: Any
    value: Any

    @property
    def head(self) -> bytes:
        """It starts by pushing the kind's number and popping it."""
        maker = b"ccollections\nCounter\n" if self.python is Counter else b""
        return b"\x80\x05K%c0%b}(" % (_TABLES.index(self), maker)

    @property
    def tail(self) -> bytes:
        return b"u\x85R." if self.python is Counter else b"u."


_TABLES = [
    Table(python, key, value) for python in (dict, Counter) for key in (str, int) for value in (int, float)
]
_CLASSES = {STR: str, INT: int, FLOAT: float}


def _after(code: bytes, numbers: Any, layout: str) -> Column:
    rows = np.empty(len(numbers), [("code", f"S{len(code)}"), ("number", layout)])
    rows["code"], rows["number"] = code, numbers
    return columns.from_buffers(BYTES, np.arange(len(rows) + 1) * rows.itemsize, rows.view(np.uint8))


def _pickled(items: Column) -> list[Column]:
    if items.type == STR:
        return [_after(b"\x8d", np.diff(columns.string_buffers(items)[0]), "<i8"), items.view(BYTES)]
    code, layout = (b"\x8a\x08", "<i8") if items.type == INT else (b"G", ">f8")
    return [_after(code, items.to_numpy(), layout)]


def _table_of(python: Any, pairs: Column) -> Table | None:
    kinds = [_CLASSES.get(part.type) for part in columns.fields(pairs)] if columns.is_tuple(pairs) else []
    return next((table for table in _TABLES if table == (python, *kinds)), None)


def _pickles(table: Table, offsets: Rows, pairs: Column) -> Column:
    ends, data = columns.string_buffers(join(*(p for part in columns.fields(pairs) for p in _pickled(part))))
    return join(table.head, columns.from_buffers(BYTES, ends[offsets], data), table.tail)


def _tuples(offsets: Rows, items: Column, lengths: Iterable[int]) -> Column:
    def field(rows: Rows) -> Column:
        taken = items.take(rows)
        return columns.assemble(columns.variants(taken), len(rows)) if columns.is_mixed(taken) else taken

    sizes, pieces = np.diff(offsets), []
    for length in lengths:
        rows = np.flatnonzero(sizes == length)
        pieces.append((rows, columns.tuple_of([field(offsets[rows] + index) for index in range(length)])))
    return pieces[0][1] if len(pieces) == 1 else columns.assemble(pieces, len(sizes))


def _are_plain(keys: Column, values: Column) -> bool:
    return keys.type == STR and columns.is_atom(values)


def column(python: Any, offsets: Rows, items: Column) -> Column:
    """Return the tuples, dicts or Counters that have these items or pairs."""
    lists = columns.list_of(offsets, items)
    if python is tuple:
        lengths = np.flatnonzero(np.bincount(np.diff(offsets))).tolist()
        if 0 < len(lengths) <= _MOST_SHAPES and lengths[0] > 0 and lengths[-1] <= MOST_FIELDS:
            return _tuples(offsets, items, lengths)
    elif table := _table_of(python, items):
        shapes = {tuple(dict(pairs)) for pairs in columns.to_python(lists[:_SAMPLE])}
        if python is Counter or len(shapes) > _MOST_SHAPES:
            return columns.pickled_of(_pickles(table, offsets, items))
    elif python is dict and columns.is_tuple(items) and _are_plain(*columns.fields(items)):
        # Nobody else has these dicts, so they need no snapshots.
        pairs = zip(*map(columns.to_python, columns.fields(items)), strict=True)
        return columns.from_frozen([dict(islice(pairs, size)) for size in np.diff(offsets).tolist()])
    return columns.from_python(map(_MAKERS[python], columns.to_python(lists)))


def _regular(pickles: Column) -> tuple[Table | None, Rows]:
    """Return the kind of the first pickle in the regular form, and the rows that are not of that kind."""
    offsets, data = columns.string_buffers(pickles)
    # An empty one only fills a row that belongs to another variant.
    is_filler = offsets[1:] == offsets[:-1]
    if is_filler.all():
        return None, offsets[:0]
    starts = np.minimum(offsets[:-1, None] + np.arange(2, 5), len(data) - 1)
    code, number, then = data[starts].T
    is_regular = (code == ord("K")) & (then == ord("0")) & (number < len(_TABLES)) & ~is_filler
    first = int(number[is_regular.argmax()])
    others = np.flatnonzero(~(is_regular & (number == first) | is_filler))
    return _TABLES[first] if is_regular.any() else None, others


def _is_flat_dict(given: Column) -> bool:
    return columns.is_dict(given) and all(map(columns.is_atom, columns.fields(given)))


def tables(given: Column) -> tuple[Table, Column] | None:
    """Return a column's dicts in the regular form, if compiled code made some and the rest are like them."""
    pieces = columns.variants(given) if len(given) else []
    rows, part = next((piece for piece in pieces if piece[1].type == columns.PICKLED), (None, given))
    if rows is None or not all(each is part or _is_flat_dict(each) for _, each in pieces):
        return None
    table, others = _regular(pickles := columns.fields(part)[0])
    if table is None or (not len(others) and len(rows) == len(given)):
        return table and (table, pickles)
    is_kept = np.zeros(len(given), np.bool_)
    is_kept[np.delete(rows, others)] = True
    dicts = columns.to_python(given.take(left := np.flatnonzero(~is_kept)))
    if any(type(each) is not table.python or getattr(each, "__dict__", None) for each in dicts):
        return None
    pairs = columns.from_python(pair for each in dicts for pair in each.items())
    if not len(pairs):
        again = columns.repeat(pa.array([table.head + table.tail], BYTES), len(dicts))
    elif _table_of(table.python, pairs) == table:
        again = _pickles(table, np.cumsum([0, *map(len, dicts)]), pairs)
    else:
        return None
    kept = np.flatnonzero(is_kept), pickles.filter(is_kept[rows])
    return table, columns.assemble([kept, (left, again)], len(given))
