"""One map task: read, map, combine, partition."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby

from mloop.core import blocks, context, small_files
from mloop.core.batch import Batch
from mloop.core.combine import combine
from mloop.core.context import Attempt, Task
from mloop.core.partition import partitioned
from mloop.core.plan import Plan, Source
from mloop.core.records import Range, Records, Split
from mloop.core.report import Skipped, TaskReport
from mloop.core.skipping import map_skipping
from mloop.core.streams import counted, measured
from mloop.core.task_output import TaskOutput
from mloop.core.workload import workload

Emit = Callable[[int, memoryview], None]


def _mapped(plan: Plan, split: Split, task: Task, skipped: list[Skipped]) -> Generator[Batch]:
    total = max(1, sum(span.size for span in split))
    work = workload()
    work.compiles, work.memory, work.input_size = plan.compiles, plan.memory, plan.input_size / plan.slots
    done = 0.0

    def read_each(source: Source, spans: Iterable[Range]) -> Generator[Records]:
        nonlocal done
        for span in spans:
            task.input_path, task.input_range = span.file.path, span
            for records in source.reader.read(span, source.mapper.chunk_size):
                done = task.statistics["input_bytes"] + records.progress * span.size
                yield records
            task.statistics["input_bytes"] += span.size

    def read(source: Source, chunks: Iterator[Records]) -> Iterator[Records]:
        if not plan.skip_bad_records:
            chunks = small_files.joined(chunks, source.mapper, task)
        for records in counted(chunks, task.statistics, "input_records"):
            work.records_left = task.statistics["input_records"] * max(total, work.input_size) / max(1, done)
            yield records
            task.advance(done / total)

    for index, spans in groupby(split, lambda span: span.file.source):
        source = plan.sources[index]
        # A mapper's traceback would keep the reader open until long after its scratch folder has gone.
        if plan.skip_bad_records:
            for span in spans:
                with closing(read_each(source, [span])) as chunks:
                    yield from map_skipping(source.mapper, read(source, chunks), plan, task, skipped)
        else:
            with closing(read_each(source, spans)) as chunks:
                yield from source.mapper.map(read(source, chunks))


def run_map(plan: Plan, split: Split, attempt: Attempt, emit: Emit) -> TaskReport:
    """Run an attempt, calling `emit(partition, block)` for each block in order.

    A map-only task emits nothing and writes its part. `failures.describe` explains whatever this raises.
    """
    skipped: list[Skipped] = []
    with (
        context.running(Task(attempt, plan.params)) as task,
        closing(_mapped(plan, split, task, skipped)) as mapped,
    ):
        statistics, output = task.statistics, TaskOutput(plan, attempt, task, split)
        batches = measured(output.noting_blanks(mapped), statistics, "map_output")
        if plan.reducers:
            batches = map(plan.reducer.prepare, batches)
            if plan.combiner:
                batches = combine(batches, plan.combiner, plan.value_order, plan.memory * 3 // 4)
            for partition, batch in partitioned(batches, plan.partitioner, plan.reducers, plan.memory // 4):
                block = blocks.encode(batch, plan.compress_blocks)
                statistics["shuffled_records"] += len(batch)
                statistics["shuffled_bytes"] += len(block)
                emit(partition, block)
        else:
            output.write(batches)
        output.finish()
    return output.report(skipped=skipped)
