"""A batch as bytes: the unit that engines move and that scratch files hold.

A block is an 8-byte XXH3 checksum, then an Arrow IPC stream of one record batch. In a file, each block
follows its length as 8 little-endian bytes. Blocks never outlive a run, so the format has no version.
"""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import xxhash

from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.core.batch import Batch

_CHECKSUM = 8
_LENGTH = 8
_PLAIN = pa.ipc.IpcWriteOptions(use_threads=False, allow_64bit=True)
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False, allow_64bit=True)
_READ = pa.ipc.IpcReadOptions(use_threads=False)

Block = bytes | memoryview


def encode(batch: Batch, compress: bool = False) -> memoryview:
    named = {"key": batch.keys, "value": batch.values}
    if batch.origins is not None and batch.origins.equals(batch.keys):
        # Nearly every reducer keeps its key. A column of nulls says so, and takes no room.
        named["same"] = pa.nulls(len(batch))
    elif batch.origins is not None:
        named["origin"] = batch.origins
    table = pa.RecordBatch.from_arrays(list(named.values()), list(named))
    sink = pa.BufferOutputStream()
    sink.write(bytes(_CHECKSUM))
    with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED if compress else _PLAIN) as writer:
        writer.write_batch(table)
    block = memoryview(sink.getvalue()).cast("B")
    block[:_CHECKSUM] = xxhash.xxh3_64_digest(block[_CHECKSUM:])
    return block


def decode(block: Block, source: str) -> Batch:
    """Return a block's batch, without copying it. `source` names the block if it is damaged."""
    view = memoryview(block).cast("B")
    if view[:_CHECKSUM] != xxhash.xxh3_64_digest(view[_CHECKSUM:]):
        raise TaskError(f"{source} is corrupt: a block does not match its checksum")
    table = pa.ipc.open_stream(pa.py_buffer(view[_CHECKSUM:]), options=_READ).read_next_batch()
    keys, values, *rest = table.columns
    origins = None if not rest else keys if table.schema.names[-1] == "same" else rest[0]
    return Batch(keys, values, origins)


def write(file: BinaryIO, block: Block) -> int:
    """Append a block to a file and return the number of bytes that it took."""
    file.write(len(block).to_bytes(_LENGTH, "little"))
    file.write(block)
    return _LENGTH + len(block)


def read(file: BinaryIO, size: int, source: str) -> Iterator[bytes]:
    """Yield the blocks in the next `size` bytes of a file. Knowing the size exposes a file cut short."""
    while size:
        length = int.from_bytes(file.read(_LENGTH), "little")
        size -= _LENGTH + length
        if size < 0 or not 0 < length < 8 * limits.RECORD_BYTES or len(block := file.read(length)) < length:
            raise TaskError(f"{source} is corrupt: a block is cut short")
        yield block
