"""The bytes that pass between a task and its Standard ML process. Knows nothing of processes.

Words are unsigned, little-endian and 32 bits wide, and arithmetic on them wraps.

    frame    three words: the body's size, the sum of the body's words, and NOT (size + sum); then the body
    body     fields, of which the first is a verb
    field    a word giving its size, its bytes, and zeros up to a multiple of four
    number   a field in decimal
    column   a field of n + 1 offsets, as words from 0, and a field of the bytes that they index;
             or, for n equal strings, an empty field and the string

So the pairs ("to", "1") and ("be", "1") are the fields `pairs`, `2`, words 0 2 4, `tobe`, an empty one, `1`,
and another empty one, where a reducer has a word for each pair: the number of the group that it came from.
The header checks itself, so that a damaged size is not waited for. binding/frame.sml is the other side.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows

Field = bytes | memoryview

_HEADER = struct.Struct("<III")
_WORD = struct.Struct("<I")
_SIZE_LIMIT = 0x7FFF0000


class DamagedFrame(TaskError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the Standard ML program sent a damaged frame: {reason}")


class Frame(NamedTuple):
    verb: str
    fields: list[memoryview]


def _checksum(body: Field) -> int:
    return int(np.frombuffer(body, "<u4").sum(dtype=np.uint32))


def _seal(size: int, checksum: int) -> int:
    return ~(size + checksum) & 0xFFFFFFFF


def encode(verb: str, fields: Sequence[Field]) -> tuple[bytes, bytes]:
    """Return a frame's header and body."""
    if sum(len(field) + 8 for field in fields) > _SIZE_LIMIT:
        raise TaskError("a record for a Standard ML job may hold at most 2 GB")
    parts: list[Field] = []
    for field in (verb.encode(), *fields):
        parts += [_WORD.pack(len(field)), field, bytes(-len(field) % 4)]
    body = b"".join(parts)
    checksum = _checksum(body)
    return _HEADER.pack(len(body), checksum, _seal(len(body), checksum)), body


def decode(read: Callable[[int], bytes]) -> Frame:
    """Read one frame. `read(n)` gives n bytes, or fewer at the end, for which this raises `EOFError`."""
    header = read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise EOFError
    size, checksum, seal = _HEADER.unpack(header)
    if seal != _seal(size, checksum) or size % 4 or not 0 < size <= _SIZE_LIMIT:
        raise DamagedFrame("its header is wrong")
    body = memoryview(read(size))
    if len(body) < size:
        raise EOFError
    if _checksum(body) != checksum:
        raise DamagedFrame("its checksum is wrong")
    fields = []
    position = 0
    while position < size:
        start = position + _WORD.size
        stop = start + _WORD.unpack_from(body, position)[0]
        if stop > size:
            raise DamagedFrame("a field runs past its end")
        fields.append(body[start:stop])
        position = stop + -stop % 4
    return Frame(text(fields[0]), fields[1:])


def text(field: Field) -> str:
    """Return a field for a message or a name."""
    return str(field, "utf-8", "backslashreplace")


def show(string: bytes) -> str:
    """Quote the start of a key or value for a message."""
    return keys.show(text(string[:1000]))


def from_number(number: int) -> bytes:
    return b"%d" % number


def to_number(field: Field) -> int:
    try:
        return int(bytes(field))
    except ValueError:
        raise DamagedFrame("a number is not in decimal") from None


def from_words(numbers: Rows) -> Field:
    return numbers.astype("<u4").view(np.uint8).data


def to_words(field: Field, count: int) -> Rows:
    if len(field) != 4 * count:
        raise DamagedFrame(f"{len(field)} bytes stand for {count} words")
    return np.frombuffer(field, "<u4").astype(np.int64)


def from_column(column: Column) -> tuple[Field, Field]:
    """Return the fields of a column of str or bytes."""
    if len(column) > 1 and columns.is_constant(column):
        return b"", column[0].as_buffer().to_pybytes()
    offsets, data = columns.string_buffers(column)
    return from_words(offsets), data.data


def to_column(offset_field: Field, data: Field, rows: int) -> Column:
    """Return a column of bytes, which shares the memory of `data` unless it is constant."""
    if not 0 <= rows <= _SIZE_LIMIT // 8:
        raise DamagedFrame(f"it claims {rows} rows")
    if not len(offset_field):
        if rows * len(data) > _SIZE_LIMIT:
            raise DamagedFrame(f"it claims {rows} rows of {len(data)} bytes")
        return columns.repeat(pa.array([bytes(data)], columns.BYTES), rows)
    offsets = to_words(offset_field, rows + 1)
    if offsets[0] != 0 or offsets[-1] != len(data) or (offsets[1:] < offsets[:-1]).any():
        raise DamagedFrame("a column's offsets do not fit its bytes")
    return columns.from_buffers(pa.large_binary(), offsets, data)


def to_batch(fields: Sequence[Field], group_keys: Column | None = None) -> Batch:
    """Return the records of a `pairs` frame. A reducer's has origins among the request's `group_keys`."""
    if len(fields) != 6:
        raise DamagedFrame(f"its pairs have {len(fields)} fields")
    count, key_offsets, key_bytes, value_offsets, value_bytes, groups = fields
    rows = to_number(count)
    origins = None
    if group_keys is not None:
        numbers = to_words(groups, rows)
        if (numbers >= len(group_keys)).any():
            raise DamagedFrame("a pair comes from no group")
        origins = group_keys.take(numbers)
    return Batch(
        to_column(key_offsets, key_bytes, rows), to_column(value_offsets, value_bytes, rows), origins
    )
