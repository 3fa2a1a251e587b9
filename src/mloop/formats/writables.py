"""Hadoop's Writables as records. Any that is not known here reaches the job as its own serialization."""

import copy
import struct
from collections.abc import Callable, Sequence
from typing import Any, Self

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.records import BadRecord
from mloop.formats.encodings import Encoding
from mloop.formats.text import DecodedRecords
from mloop.formats.text_output import to_text

TEXT = "org.apache.hadoop.io.Text"
BYTES = "org.apache.hadoop.io.BytesWritable"


def varying_size(first: int) -> int:
    """Return how many bytes a variable-length integer has, given its first."""
    return 1 if not 0x80 <= first < 0x90 else 0x91 - first if first >= 0x88 else 0x89 - first


def varying(data: bytes) -> int:
    """Return the variable-length integer that is all of `data`."""
    if len(data) == 1:
        return int.from_bytes(data, signed=True)
    return int.from_bytes(data[1:]) if data[0] >= 0x88 else ~int.from_bytes(data[1:])


def _number(code: str) -> Callable[[bytes], Any]:
    unpack = struct.Struct(">" + code).unpack
    return lambda payload: unpack(payload)[0]


_DECODERS: dict[str, Callable[[bytes], Any]] = {
    f"org.apache.hadoop.io.{name}Writable": decode
    for name, decode in {
        "Boolean": _number("?"),
        "Byte": _number("b"),
        "Short": _number("h"),
        "Int": _number("i"),
        "Long": _number("q"),
        "Float": _number("f"),
        "Double": _number("d"),
        "VInt": varying,
        "VLong": varying,
        "Null": lambda _: None,
    }.items()
}


class WritableRecords(DecodedRecords):
    """Keys and values of the two Java `types`. `Text` and `BytesWritable` come without their lengths."""

    names = ("key", "value")

    def __init__(
        self,
        path: str,
        types: Sequence[str],
        items: list[tuple[bytes, bytes]],
        encoding: Encoding,
        first: int = 0,
    ) -> None:
        self.path = path
        self.items = items
        self.first = first
        """The number of the first among those that `place` counts."""
        self._types = types
        self._encoding = encoding

    def __len__(self) -> int:
        return len(self.items)

    def text_start(self, row: int) -> int:
        """Return the offset from which an error counts the bytes of a record's text."""
        return 0

    def _side(self, side: int, decode_text: bool) -> list[Any]:
        kind, payloads = self._types[side], [item[side] for item in self.items]
        if kind not in _DECODERS and (kind != TEXT or not decode_text):
            return payloads
        name, errors = self._encoding
        decode: Callable[[bytes], Any] = _DECODERS.get(kind) or (lambda payload: payload.decode(name, errors))
        found: list[Any] = []
        try:
            for payload in payloads:
                found.append(decode(payload))
        except UnicodeDecodeError as error:
            start = self.text_start(len(found)) + error.start
            raise BadRecord(self._encoding.explain(error, start), self, len(found)) from None
        except (struct.error, IndexError):
            raise BadRecord(f"the record has no valid {kind}", self, len(found)) from None
        return found

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self._side(0, True), self._side(1, True)

    def raw(self) -> Batch:
        return Batch(*(to_text(columns.from_frozen(self._side(side, False))) for side in (0, 1)))

    def slice(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.items, part.first = self.items[start:stop], self.first + start
        return part
