"""The pieces of a task's output: a part's name, its typed pairs, and a record that cannot be written."""

from collections.abc import Iterable, Iterator

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import blocks, columns
from mloop.core.batch import Batch
from mloop.core.report import BlockEntry, PairsFile


class Unwritable(TaskError):
    """A writer cannot write a record, which `place` shows."""


def part_name(index: int) -> str:
    return f"part-{index:05d}"


def _text_size(batch: Batch) -> int:
    if batch.keys.type != columns.BYTES or batch.values.type != columns.BYTES:
        return 0
    return sum(len(columns.string_buffers(column)[1]) + len(batch) for column in (batch.keys, batch.values))


def keep_pairs(batches: Iterable[Batch], pairs: PairsFile) -> Iterator[Batch]:
    """Yield the batches, having written each to the file and entered it in its index."""
    with fs.open(pairs.path, "wb") as file:
        for batch in batches:
            size = blocks.write(file, blocks.encode(batch))
            pairs.blocks.append(BlockEntry(size, len(batch), _text_size(batch)))
            pairs.types.add((batch.keys.type, batch.values.type))
            yield batch
