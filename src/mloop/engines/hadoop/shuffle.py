"""Blocks as Hadoop's records. Hadoop sorts records by key, which here brings blocks into input order."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from mloop.engines.hadoop import protocol

# Java holds a few copies of a record, so a block with one huge value travels in pieces.
PIECE_BYTES = 8 << 20

_ROLL_CALL, _BLOCK = b"\0", b"\1"
_MORE, _LAST = b"+", b"."


class BlockSender:
    """A map's `emit`. `order` sorts this task among the others, and is a prefix of no other's."""

    def __init__(self, send: Callable[..., None], order: bytes) -> None:
        self._send = send
        self._prefix = _BLOCK + order
        self._numbers = itertools.count()

    def __call__(self, partition: int, block: memoryview) -> None:
        for start in range(0, len(block), PIECE_BYTES):
            piece = block[start : start + PIECE_BYTES]
            end = _LAST if start + PIECE_BYTES >= len(block) else _MORE
            key = self._prefix + next(self._numbers).to_bytes(6) + end
            self._send(protocol.block_header(partition, key, len(piece)), piece)

    def sign(self, attempt: str) -> None:
        """Tell reducer 0 which attempt this output is from, since two may run to their end."""
        self._send(protocol.block_header(0, _ROLL_CALL + attempt.encode(), 0))


def received(items: Iterable[tuple[bytes, bytes]], attempts: list[str]) -> Iterator[bytes]:
    """Yield a reducer's blocks, and add to `attempts` those that signed."""
    pieces = []
    for key, value in items:
        if key.startswith(_ROLL_CALL):
            attempts.append(key[1:].decode())
            continue
        pieces.append(value)
        if key.endswith(_LAST):
            yield b"".join(pieces)
            pieces = []
