"""The `text` output format: key, separator, value, LF."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from mloop.base import compute as pc
from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import BYTES, Column
from mloop.core.taking import join as join
from mloop.formats.json_text import is_collection, json_column, plain, printed, to_json
from mloop.formats.writer import LineWriter

_LINE_ENDS = (b"\n", b"\r")


def _specials(separator: bytes) -> tuple[bytes, ...]:
    return (*_LINE_ENDS, separator) if separator else _LINE_ENDS


def _as_json(text: bytes) -> bytes:
    return to_json(text.decode(errors="surrogateescape"))


def _object_text(value: Any, separator: bytes, quotes: bool) -> bytes:
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, tuple):
        texts = [_object_text(field, separator, quotes) for field in value]
        if quotes:
            specials = _specials(separator)
            texts = [
                _as_json(text) if not isinstance(field, tuple) and any(s in text for s in specials) else text
                for field, text in zip(value, texts, strict=True)
            ]
        return separator.join(texts)
    if is_collection(value):
        return to_json(value)
    return b"" if plain(value) is None else printed(value).encode(errors="surrogateescape")


def choose(mask: Any, chosen: "Column | bytes", other: "Column | bytes") -> Column:
    """Return `chosen` where the mask is true, and `other` elsewhere."""
    sides: list[Any] = [pa.scalar(s, BYTES) if isinstance(s, bytes) else s for s in (chosen, other)]
    return cast(Column, pc.if_else(pa.array(mask) if isinstance(mask, np.ndarray) else mask, *sides))


def content(column: Column) -> memoryview:
    """Return a column's bytes, one row after another."""
    return columns.string_buffers(column)[1].data


def _quoted(texts: Column, specials: tuple[bytes, ...]) -> Column:
    """Write as JSON strings the texts that hold one of `specials`. If none does, return the same object."""
    data = bytes(content(texts))
    if not (present := [special for special in specials if special in data]):
        return texts
    found: list[Any] = [pc.match_substring(cast(Any, texts), cast(Any, special)) for special in present]
    mask = np.any([one.to_numpy(zero_copy_only=False) for one in found], axis=0)
    chosen = [text.decode(errors="surrogateescape") for text in columns.to_python(texts.filter(mask))]
    return cast(Column, pc.replace_with_mask(texts, pa.array(mask), json_column(chosen))) if chosen else texts


def _is(column: Column, kinds: type | tuple[type, ...]) -> Any:
    """Say for each row, or for all at once, whether it is an instance of `kinds`."""
    if columns.is_mixed(column):
        found = np.zeros(len(column), np.bool_)
        for rows, part in columns.variants(column):
            found[rows] = _is(part, kinds)
        return found
    if column.type == columns.PICKLED or columns.is_arrow(column):
        return np.array([isinstance(value, kinds) for value in columns.to_python(column)], np.bool_)
    return bool(len(column)) and isinstance(columns.item(column, 0), kinds)


def _field_text(column: Column, separator: bytes) -> Column:
    texts = to_text(column, separator, True)
    if columns.is_tuple(column) or (quoted := _quoted(texts, _specials(separator))) is texts:
        return texts
    return choose(_is(column, tuple), texts, quoted)


def floats_to_text(column: Column, unusual: Callable[[list[float]], Column]) -> Column:
    """Return each float as Python writes it. `unusual` gets those that may need an exponent or a name."""
    numbers = column.to_numpy()
    # Arrow finds the same shortest digits, but changes to an exponent at other sizes, and omits ".0".
    texts = column.cast(columns.STR).view(BYTES)
    with np.errstate(invalid="ignore"):
        sizes, is_whole = np.abs(numbers), np.trunc(numbers) == numbers
        others = ~(((sizes >= 1e-4) & (sizes < 1e10)) | (sizes == 0))
    if is_whole.any():
        texts = join(texts, choose(is_whole, b".0", b""))
    if others.any():
        texts = pc.replace_with_mask(texts, pa.array(others), unusual(numbers[others].tolist()))
    return texts


def to_text(column: Column, separator: bytes = b"\t", quotes: bool = False) -> Column:
    """Return each value as bytes. None is empty.

    With `quotes`, a tuple's field that holds the separator or a line end is a JSON string.
    """
    kind = column.type
    if kind in (columns.STR, BYTES):
        return column.view(BYTES)
    if kind in (columns.INT, pa.date32()):
        return column.cast(columns.STR).view(BYTES)
    if kind == columns.FLOAT:
        return floats_to_text(column, lambda values: pa.array(list(map(str, values)), BYTES))
    if kind == pa.timestamp("us"):
        return pc.replace_substring(column.cast(columns.STR).view(BYTES), b".000000", b"")
    if isinstance(kind, pa.Decimal128Type) and kind.scale <= 6:
        return column.cast(columns.STR).view(BYTES)
    if kind == columns.NONE:
        return cast(Column, pa.repeat(pa.scalar(b"", BYTES), len(column)))
    if columns.is_tuple(column):
        text = _field_text if quotes else to_text
        return join(*(text(field, separator) for field in columns.fields(column)), between=separator)
    if columns.is_mixed(column):
        return by_variant(column, lambda part: to_text(part, separator, quotes))
    values = python_values(column)
    if columns.is_atom(column):
        return pa.array(list(map(str, values)), BYTES)
    return objects_to_text(values, separator, quotes)


def python_values(column: Column) -> list[Any]:
    try:
        return columns.to_python(column)
    except (ValueError, OverflowError) as error:
        raise TaskError(f"Python cannot hold a value ({error}); cast its column to string") from None


def by_variant(column: Column, convert: Callable[[Column], Column]) -> Column:
    """Convert each type in a mixed column to bytes on its own."""
    if not len(column):
        return pa.array([], BYTES)
    rows, parts = zip(*columns.variants(column), strict=True)
    places = np.empty(len(column), np.int64)
    places[np.concatenate(rows)] = np.arange(len(column))
    return pa.concat_arrays(list(map(convert, parts))).take(places)


def objects_to_text(values: list[Any], separator: bytes = b"\t", quotes: bool = False) -> Column:
    if set(map(type, values)) <= {list, dict}:
        return json_column(values)
    found: list[bytes] = []
    try:
        for value in values:
            found.append(_object_text(value, separator, quotes))
    except Exception as error:
        raise TaskError(f"{keys.show(values[len(found)])} cannot be written as text: {error}") from None
    return pa.array(found, BYTES)


def nones(column: Column) -> Any:
    """Say for each row, or for all at once, whether it is None."""
    if columns.is_arrow(column):
        return columns.fields(column)[0].is_null().to_numpy(zero_copy_only=False)
    if not columns.is_mixed(column):
        return column.type == columns.NONE
    found = np.zeros(len(column), np.bool_)
    for rows, part in columns.variants(column):
        found[rows] = nones(part)
    return found


def to_lines(batch: Batch, separator: bytes = b"\t", quotes: bool = False) -> memoryview:
    """Return a batch as lines. None drops its side and the separator.

    With `quotes`, only a str or bytes that is the whole record can take more than one line.
    """
    sides = batch.keys, batch.values
    texts, absent = [to_text(side, separator, quotes) for side in sides], list(map(nones, sides))
    for this, side in enumerate(sides if quotes else ()):
        is_alone = absent[1 - this]
        if side.type == columns.INT or (is_alone is True and side.type in (columns.STR, BYTES)):
            continue
        if (quoted := _quoted(texts[this], _LINE_ENDS)) is not texts[this]:
            # A tuple's line ends can only be those of the separator.
            stays = _is(side, tuple) | (is_alone & _is(side, (str, bytes, bytearray)))
            texts[this] = choose(stays, texts[this], quoted)
    return content(join(texts[0], choose(absent[0] | absent[1], b"", separator), texts[1], b"\n"))


class TextWriter(LineWriter):
    def __init__(self, codec: str | None = None, separator: str = "\t") -> None:
        super().__init__(codec)
        self._separator = separator.encode(errors="surrogateescape")

    def lines(self, batch: Batch) -> memoryview:
        return to_lines(batch, self._separator, not self.known.textual)
