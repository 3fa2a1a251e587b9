"""Hadoop's partitioners, so that each record lands in the part where Hadoop would put it.

Those for text use Java's hash, `h = 31 * h + code` in 32 bits, on different codes.
"""

import functools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.columns import Rows
from mloop.core.stages import Partitioner
from mloop.formats.fields import Lines, as_lines
from mloop.languages.commands.keyfields import KeyField, plain_keys

Hashes = NDArray[np.uint32]

_WINDOW = 1 << 16


@functools.cache
def _powers(base: int) -> Hashes:
    """Return `base` to the powers from 0 to `_WINDOW`, in 32 bits."""
    factors = np.full(_WINDOW + 1, base, np.uint32)
    factors[0] = 1
    return np.cumprod(factors, dtype=np.uint32)


def _extend(hashes: Hashes, codes: NDArray[Any], starts: Rows, ends: Rows) -> None:
    """Carry each hash on over its range of codes. The ranges are in order and do not overlap.

    Since 31 has an inverse in 32 bits, a range's share is the difference of two running sums.
    """
    up, down = _powers(31), _powers(pow(31, -1, 1 << 32))
    for first in range(0, len(codes), _WINDOW):
        window = codes[first : first + _WINDOW].astype(np.uint32)
        sums = np.zeros(len(window) + 1, np.uint32)
        np.cumsum(window * down[1 : len(window) + 1], dtype=np.uint32, out=sums[1:])
        rows = slice(ends.searchsorted(first), starts.searchsorted(first + len(window)))
        low, high = ((bounds[rows] - first).clip(0, len(window)) for bounds in (starts, ends))
        hashes[rows] = hashes[rows] * up[high - low] + (sums[high] - sums[low]) * up[high]


def _partitions(hashes: Hashes, count: int) -> Rows:
    return cast(Rows, ((hashes & np.uint32(0x7FFFFFFF)) % np.uint32(count)).astype(np.int64))


def _key_text(batch: Batch) -> str:
    """Return the keys, one on each line, as Java decodes them."""
    return str(as_lines(plain_keys(batch.keys)), "utf-8", "replace")


class TextPartitioner(Partitioner):
    """The default: the hash of the key's signed bytes."""

    def partition(self, batch: Batch, count: int) -> Rows:
        offsets, data = columns.string_buffers(plain_keys(batch.keys))
        hashes = np.ones(len(batch), np.uint32)
        _extend(hashes, data.view(np.int8), offsets[:-1], offsets[1:])
        return _partitions(hashes, count)


class OffsetPartitioner(Partitioner):
    """The default for the offsets that IdentityMapper passes on, which Hadoop holds as numbers."""

    def partition(self, batch: Batch, count: int) -> Rows:
        offsets = plain_keys(batch.keys).view(columns.STR).cast(columns.INT)
        return _partitions(offsets.to_numpy().astype(np.uint32), count)


class KeyFieldPartitioner(Partitioner):
    def __init__(self, fields: Sequence[KeyField]) -> None:
        self._fields = fields

    def partition(self, batch: Batch, count: int) -> Rows:
        data = _key_text(batch).encode()
        keys = Lines(data)
        hashes = np.zeros(len(batch), np.uint32)
        for field in self._fields:
            starts, ends, _ = field.locate(keys)
            _extend(hashes, np.frombuffer(data, np.int8), starts, ends)
        return _partitions(hashes, count)


class StringPartitioner(Partitioner):
    """KeyFieldBasedPartitioner without options: the hash of the key's UTF-16 units."""

    def partition(self, batch: Batch, count: int) -> Rows:
        units = np.frombuffer(_key_text(batch).encode("utf-16-le"), "<u2")
        ends = np.flatnonzero(units == ord("\n"))
        hashes = np.zeros(len(batch), np.uint32)
        _extend(hashes, units, np.concatenate([[0], ends[:-1] + 1]), ends)
        return _partitions(hashes, count)
