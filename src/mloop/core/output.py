"""Writing a task's output: the part file, the typed pairs, or both."""

import posixpath
import secrets
from collections import deque
from collections.abc import Iterable, Iterator

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core import blocks, columns
from mloop.core.batch import Batch
from mloop.core.context import Attempt, Task
from mloop.core.plan import Plan
from mloop.core.report import BlockEntry, Manifest, PairsFile
from mloop.core.streams import lent, measured
from mloop.fs import transient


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
    with transient.create(pairs.path) as file:
        for batch in batches:
            size = blocks.write(file, blocks.encode(batch))
            pairs.blocks.append(BlockEntry(size, len(batch), _text_size(batch)))
            pairs.types.add((batch.keys.type, batch.values.type))
            yield batch


def _files_below(folder: str, prefix: str = "") -> Iterator[str]:
    for entry in fs.ls(folder):
        name = prefix + posixpath.basename(entry.path)
        yield from _files_below(entry.path, f"{name}/") if entry.is_dir else [name]


def write_output(
    batches: Iterable[Batch], plan: Plan, attempt: Attempt, task: Task
) -> tuple[PairsFile | None, Manifest]:
    stream = measured(batches, task.statistics, "output")
    pairs, manifest = None, Manifest()
    if plan.pairs_folder:
        # Each attempt has a file of its own, and only a successful one reports it.
        pairs = PairsFile(f"{plan.pairs_folder}/{part_name(attempt.index)}-{secrets.token_hex(4)}", [], set())
        stream = keep_pairs(stream, pairs)
    if plan.writer:
        fs.mkdir(attempt.directory)
        try:
            with lent(stream) as borrowed:
                plan.writer.write(borrowed, f"{attempt.directory}/{part_name(attempt.index)}")
        except OSError as error:
            error.filename = error.filename or f"{attempt.directory} or {attempt.scratch}"
            raise
        manifest = Manifest(attempt.directory, tuple(_files_below(attempt.directory)))
    # A user's writer may stop early, and counters and pairs must be whole all the same.
    deque(stream, maxlen=0)
    return pairs, manifest
