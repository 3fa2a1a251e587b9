"""One reduce task: sort a partition's blocks, group, reduce, write."""

import heapq
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

import numpy as np

from mloop.core import blocks, columns, context, grouping, keys
from mloop.core.batch import Batch, Groups
from mloop.core.context import Attempt, Task
from mloop.core.plan import Plan
from mloop.core.report import TaskReport
from mloop.core.secondary import secondary_sort
from mloop.core.spill import external_sort
from mloop.core.streams import counted, lent
from mloop.core.tally import Tally, pool_for
from mloop.core.task_output import TaskOutput
from mloop.core.workload import workload

_HEAVIEST = 5
_FAIR_TRIAL = 1 << 15
_ALL_DISTINCT = 0.99


def _sorted(batches: Iterable[Batch], plan: Plan, task: Task) -> Iterator[Batch]:
    sort = partial(external_sort, folder=task.scratch, statistics=task.statistics)
    memory = plan.memory * 3 // 4
    return (
        secondary_sort(batches, plan.value_order, sort, memory) if plan.value_order else sort(batches, memory)
    )


def _grouped(batches: Iterator[Batch], plan: Plan, task: Task) -> Iterator[Groups]:
    """Keys that repeat are tallied, so that each is sorted only once. The rest go to the general sort."""
    first = list(islice(batches, 1))
    batches = chain(first, batches)
    if first and not plan.value_order and isinstance(tally := pool_for(first[0]), Tally):
        # What one map's combiner has passed on has each key once, however common it is.
        trial = _FAIR_TRIAL * (8 if plan.combiner else 1)
        for batch in batches:
            are_distinct = tally.rows > trial and tally.distinct > _ALL_DISTINCT * tally.rows
            if are_distinct or tally.cost > plan.memory // 2 or not tally.takes(batch):
                batches = chain(tally.grouped(by_key=False).records(), [batch], batches)
                break
            tally.add(batch)
        else:
            yield from tally.grouped(by_key=True).groups()
            return
    yield from grouping.from_sorted(_sorted(batches, plan, task))


def _observed(
    stream: Iterable[Groups], task: Task, heaviest: list[tuple[int, str]], rounds: float
) -> Iterator[Groups]:
    """Pass the groups on, keeping the progress, their number and a heap of the largest."""
    statistics = task.statistics
    done = earlier_pieces = 0
    work = workload()
    for groups in stream:
        work.records_left = statistics["reduce_input_records"] * rounds - done
        if groups.unfinished:
            earlier_pieces += len(groups.values)
        else:
            sizes, earlier_pieces = groups.sizes + earlier_pieces, 0
            statistics["groups"] += len(groups)
            for _ in range(min(_HEAVIEST, len(sizes))):
                row = int(np.argmax(sizes))
                if len(heaviest) == _HEAVIEST and sizes[row] <= heaviest[0][0]:
                    break
                push = heapq.heappush if len(heaviest) < _HEAVIEST else heapq.heappushpop
                push(heaviest, (int(sizes[row]), keys.show(columns.item(groups.keys, row))))
                sizes[row] = 0
        yield groups
        done += len(groups.values)
        task.advance(done / statistics["reduce_input_records"])


def _reduced(groups: Iterator[Groups], plan: Plan) -> Generator[Batch]:
    with lent(groups) as borrowed:
        yield from plan.reducer.reduce(borrowed)


def run_reduce(plan: Plan, shuffled: Iterable[blocks.Block], attempt: Attempt) -> TaskReport:
    """Run an attempt on a partition's blocks, which come in the order of the splits and then as emitted.

    The blocks' memory must not be reused. `failures.describe` explains whatever this raises.
    """
    heaviest: list[tuple[int, str]] = []
    with context.running(Task(attempt, plan.params)) as task:
        output = TaskOutput(plan, attempt, task)
        source = f"the map output for partition {attempt.index}"
        received = counted(shuffled, task.statistics, "reduce_input_bytes")
        decoded = (blocks.decode(block, source) for block in received)
        batches = counted(decoded, task.statistics, "reduce_input_records")
        work = workload()
        work.compiles, work.memory, work.input_size = plan.compiles, plan.memory, plan.input_size / plan.slots
        rounds = max(1, (plan.reducers - attempt.index) / plan.slots)
        groups = _observed(_grouped(batches, plan, task), task, heaviest, rounds)
        with closing(_reduced(groups, plan)) as reduced:
            output.write(reduced)
        output.finish()
    return output.report(heaviest_keys=sorted(heaviest, reverse=True))
