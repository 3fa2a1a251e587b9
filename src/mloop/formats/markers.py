"""Files whose blocks follow a random marker, so that a reader can start anywhere: Avro and SequenceFiles."""

from typing import BinaryIO

_STEP = 64 << 10


def find(stream: BinaryIO, marker: bytes, start: int, end: int | None) -> int | None:
    """Return the first place, from `start` and before `end`, at which the marker is. Moves the stream."""
    while end is None or start < end:
        stream.seek(start)
        data = stream.read(_STEP + len(marker))
        if (found := data.find(marker)) >= 0:
            return start + found if end is None or start + found < end else None
        if len(data) <= len(marker):
            break
        start += _STEP
    return None
