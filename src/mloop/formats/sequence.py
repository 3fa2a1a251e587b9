"""The `sequencefile` input format, read without Hadoop.

After the header come records, or compressed blocks of them, with a sync marker now and then. A range has
what follows the markers that start in it, and the first range also has what precedes them all.
"""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np

from mloop import fs
from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core import taking
from mloop.core.batch import Batch
from mloop.core.columns import Column, Rows
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Reader
from mloop.formats import markers
from mloop.formats.codecs import JAVA_CODECS, blamed
from mloop.formats.decompression import TooLarge, decompress_bytes
from mloop.formats.encodings import Encoding
from mloop.formats.text import even_bounds, progress
from mloop.formats.writables import BYTES, NULL, TEXT, WritableRecords, varying, varying_size, varying_sizes

_ESCAPE = b"\xff" * 4
_MARKER_BYTES, _HEAD_BYTES = 20, 8
_INTEGER = struct.Struct(">i").unpack_from
_LENGTH = re.compile(rb"[\0-\x7f]|\x8f.|\x8e..|\x8d...|\x8c....", re.DOTALL)


def _exactly(stream: BinaryIO, count: int) -> bytes:
    if not 0 <= count <= limits.RECORD_BYTES:
        raise ValueError(f"it has a length of {count}")
    if len(data := stream.read(count)) < count:
        raise EOFError("it ends too soon")
    return data


def _varying(stream: BinaryIO) -> int:
    first = _exactly(stream, 1)
    return first[0] if first[0] < 0x80 else varying(first + _exactly(stream, varying_size(first[0]) - 1))


def _field(stream: BinaryIO) -> bytes:
    return _exactly(stream, _varying(stream))


class _Header(NamedTuple):
    types: tuple[str, str]
    codec: str | None
    by_block: bool
    sync: bytes
    size: int


def _header(stream: BinaryIO) -> _Header:
    if _exactly(stream, 4) != b"SEQ\6":
        raise ValueError("it does not start as one of version 6")
    types = _field(stream).decode(), _field(stream).decode()
    is_compressed, by_block = _exactly(stream, 2)
    codec = _field(stream).decode() if is_compressed else None
    for _ in range(2 * _INTEGER(_exactly(stream, 4))[0]):
        _field(stream)  # Metadata.
    return _Header(types, codec, bool(by_block), _exactly(stream, 16), stream.tell())


class _Side(NamedTuple):
    """Where the keys or the values of some records are."""

    data: bytes
    starts: Rows
    stops: Rows

    @staticmethod
    def joined(data: bytes, lengths: Sequence[int] | Rows) -> "_Side":
        stops = np.cumsum(lengths, dtype=np.int64)
        return _Side(data, stops - lengths, stops)

    def payloads(self, kind: str, place: Callable[[int], str]) -> Column:
        """Drop the lengths that `Text` and `BytesWritable` start with, once they agree with the record's."""
        data, starts, stops = self
        if kind in (TEXT, BYTES, NULL):
            sizes = varying_sizes(data, starts) if kind == TEXT else np.full(len(starts), 4 * (kind == BYTES))
            starts = starts + sizes
            # The first of a Text's several bytes only counts the others.
            digits = sizes - ((sizes > 1) & (kind == TEXT))
            if (wrong := starts > stops).any() or (
                wrong := _ending_at(data, starts, digits) != stops - starts
            ).any():
                raise ValueError(f"at {place(int(wrong.argmax()))}, a {kind} has a wrong length")
        return taking.pieces(data, starts, stops)


def _ending_at(data: bytes, ends: Rows, sizes: Rows) -> Rows:
    """Return the big-endian numbers of these many bytes."""
    codes, numbers = np.frombuffer(data, np.uint8), np.zeros(len(ends), np.int64)
    for back in range(sizes.max(initial=0), 0, -1):
        numbers = numbers << 8 | codes[ends - back] * (back <= sizes)
    return numbers


class _Run(NamedTuple):
    keys: _Side
    values: _Side
    place: Callable[[int], str]


def _is_past(marker: bytes, position: int, header: _Header, end: int | None) -> bool:
    """Check a marker, and say whether what follows it belongs to the next range."""
    if marker != _ESCAPE + header.sync:
        raise ValueError(f"the marker at byte {position} is damaged or missing")
    return end is not None and position >= end


def _block_side(stream: BinaryIO, codec: str, count: int, position: int) -> _Side:
    stored, data = (decompress_bytes(_field(stream), codec, position) for _ in range(2))
    lengths = np.frombuffer(stored, np.uint8).astype(np.int64)
    if not stored.isascii():
        if sum(map(len, found := _LENGTH.findall(stored))) != len(stored):
            raise ValueError(f"the block at byte {position} has a damaged length")
        lengths = np.fromiter(map(cache(varying), found), np.int64)
    if len(lengths) != count or lengths.sum() != len(data):
        raise ValueError(f"the lengths in the block at byte {position} do not fit its data")
    return _Side.joined(data, lengths)


def _block(stream: BinaryIO, codec: str, position: int) -> _Run:
    count = _varying(stream)
    keys, values = (_block_side(stream, codec, count, position) for _ in range(2))
    return _Run(keys, values, lambda row: f"record {row} of the block at byte {position}")


def _blocks(stream: BinaryIO, header: _Header, codec: str, end: int | None) -> Iterator[_Run]:
    while marker := stream.read(_MARKER_BYTES):
        if _is_past(marker, position := stream.tell() - len(marker), header, end):
            return
        yield _block(stream, codec, position)


def _records(stream: BinaryIO, header: _Header, end: int | None, size: int) -> Iterator[tuple[int, _Side]]:
    """Yield stretches of the file, each after its position, with where its records are."""
    position, data, lacking, is_over = stream.tell(), b"", 0, False
    while not is_over and (more := stream.read(max(size, lacking))):
        data += more
        starts, at, last = [], 0, len(data) - _HEAD_BYTES
        while at <= last:
            if (length := _INTEGER(data, at)[0]) >= 0:
                starts.append(at)
                at += _HEAD_BYTES + length
            elif len(marker := data[at : at + _MARKER_BYTES]) < _MARKER_BYTES or (
                is_over := _is_past(marker, position + at, header, end)
            ):
                break
            else:
                at += _MARKER_BYTES
        if (lacking := at - len(data)) > 0:
            at = starts.pop()
            if length > limits.RECORD_BYTES:
                raise TooLarge(position + at)
        if starts:
            heads = np.array(starts, np.int64)
            yield position, _Side(data, heads, heads + _HEAD_BYTES + _integers(data, heads))
        position, data = position + at, data[at:]
    if data and not is_over:
        raise EOFError("it ends too soon")


def _integers(data: bytes, starts: Rows) -> Rows:
    return np.ndarray(len(data) - 3, ">i4", data, strides=(1,))[starts].astype(np.int64)


def _runs(position: int, records: _Side, codec: str | None, size: int) -> Iterator[_Run]:
    """Part records into keys and values, in runs whose values expand to about `size` bytes."""
    data, heads, stops = records
    starts, offsets = heads + _HEAD_BYTES, position + heads
    middles = starts + _integers(data, heads + 4)
    if (wrong := (middles < starts) | (middles > stops)).any():
        raise ValueError(f"the record at byte {offsets[wrong.argmax()]} has a key of an impossible length")

    def run(first: int, values: _Side) -> _Run:
        rows = slice(first, first + len(values.starts))
        return _Run(
            _Side(data, starts[rows], middles[rows]), values, lambda row: f"byte {offsets[first + row]}"
        )

    if not codec:
        yield run(0, _Side(data, middles, stops))
        return
    first, spans = 0, zip(offsets.tolist(), middles.tolist(), stops.tolist(), strict=True)
    while first < len(heads):
        values, room = [], size
        for offset, start, stop in spans:
            values.append(value := decompress_bytes(data[start:stop], codec, offset))
            if (room := room - len(value)) < 0:
                break
        yield run(first, _Side.joined(b"".join(values), list(map(len, values))))
        first += len(values)


class SequenceRecords(WritableRecords):
    place_in_file: Callable[[int], str]

    def place(self, row: int) -> str:
        return f"{self.path}, {self.place_in_file(self.first + row)}"


class SequenceReader(Reader):
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding

    def split(self, file: InputFile, pieces: int) -> Sequence[int] | None:
        return even_bounds(file.size, pieces)

    def _read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        file, start, end, _ = span
        with fs.open(file.location, "rb") as stream:
            header = _header(stream)
            codec = header.codec and JAVA_CODECS.get(header.codec.rpartition(".")[2])
            if header.codec and not codec:
                raise TaskError(
                    f"MLoop cannot read {header.codec}; use --engine hadoop with --java-reader",
                    place=file.path,
                )
            if start:
                if (
                    found := markers.find(stream, _ESCAPE + header.sync, max(start, header.size), end)
                ) is None:
                    return
                stream.seek(found)
            if header.by_block and codec:
                runs = _blocks(stream, header, codec, end)
            else:
                stretches = _records(stream, header, end, chunk_size)
                runs = (run for stretch in stretches for run in _runs(*stretch, codec, chunk_size))
            for keys, values, place in runs:
                stored = Batch(keys.payloads(header.types[0], place), values.payloads(header.types[1], place))
                if records := SequenceRecords(file.path, header.types, stored, self._encoding):
                    records.place_in_file, records.progress = place, progress(span, stream.tell(), stream)
                    yield records

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        return blamed(self._read(span, chunk_size), "sequence", span.file)
