"""Naming what probably made a run slow, from its history. Each finding estimates the time that it cost."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from mloop.core.history import AttemptRecord, JobHistory, Phase
from mloop.engines.registry import capabilities
from mloop.watching.markup import shortened
from mloop.watching.units import duration, plural, size

# Below these, any imbalance is noise.
_LEAST_RECORDS = 1000
_LEAST_SECONDS = 1.0
_IMBALANCE = 3
_REPEATS = 10
_LEAST_SHARE = 0.03
_SHORT_RUN = 10.0


class Finding(NamedTuple):
    title: str
    evidence: str
    advice: str
    seconds: float
    jobs: tuple[JobHistory, ...] = ()
    """Those that it applies to, from the one that it cost most, which the evidence describes."""


def seconds_of(attempt: AttemptRecord) -> float:
    return max(0.0, (attempt.ended or attempt.started) - attempt.started)


def busy_seconds(attempts: Iterable[AttemptRecord]) -> float:
    """Return for how long at least one of the attempts was running."""
    total = reached = 0.0
    for attempt in sorted(attempts, key=lambda attempt: attempt.started):
        end = attempt.started + seconds_of(attempt)
        total += max(0.0, end - max(reached, attempt.started))
        reached = max(reached, end)
    return total


def partition_sizes(job: JobHistory) -> list[int]:
    """Return the records of each partition, once all of them are known."""
    reports = job.reduce_reports if len(job.reduce_reports) == job.reducers else []
    return [report.statistics.get("reduce_input_records", 0) for report in reports]


def heaviest_keys(job: JobHistory, count: int) -> list[tuple[int, str]]:
    return heapq.nlargest(count, (key for report in job.reduce_reports for key in report.heaviest_keys))


class _Times:
    """The successful attempts of one phase."""

    def __init__(self, job: JobHistory, phase: Phase) -> None:
        self.attempts = [a for a in job.attempts if a.phase == phase and a.outcome == "succeeded"]
        self.elapsed = busy_seconds(self.attempts)
        self.work = sum(map(seconds_of, self.attempts))
        self.idle = max(0.0, self.elapsed - self.work / max(1, job.slots))
        """What spreading the work evenly over all workers would have saved."""


def _map_balance(job: JobHistory, maps: _Times) -> Iterator[Finding]:
    tasks = len(job.split_sizes)
    if job.unsplittable and job.slots > 1:
        more = f", like {plural(len(job.unsplittable) - 1, 'other file')}" if job.unsplittable[1:] else ""
        yield Finding(
            "An unsplittable file",
            f"{shortened(job.unsplittable[0], 200)} had to be read whole by one task{more}.",
            "Decompress it, or store it as several files. A reader of your own can set splittable = True.",
            maps.idle,
        )
    elif tasks < job.slots and maps.elapsed >= _LEAST_SECONDS:
        yield Finding(
            "Too few splits",
            f"{size(sum(job.split_sizes))} of input made {plural(tasks, 'map task')} for "
            f"{plural(job.slots, 'worker')}, and mapping took {duration(maps.elapsed)}.",
            "Cut the input finer with --split-size, or with --split-records if each record is much work.",
            maps.idle,
        )
    elif maps.idle >= max(_LEAST_SECONDS / 2, maps.elapsed / 4):
        slowest = max(maps.attempts, key=seconds_of)
        typical = median([seconds_of(a) for a in maps.attempts if a is not slowest] or [maps.elapsed])
        if seconds_of(slowest) >= _IMBALANCE * typical:
            yield Finding(
                "A slow map task",
                f"Map task {slowest.index} took {duration(seconds_of(slowest))} on {slowest.worker}, and a "
                f"typical one {duration(typical)}.",
                "If some records are much more work than others, smaller splits spread them better.",
                maps.idle,
            )


def _reduce_balance(job: JobHistory, reduces: _Times) -> Iterator[Finding]:
    sizes = partition_sizes(job)
    total, largest = sum(sizes), max(sizes, default=0)
    if (
        largest >= _LEAST_RECORDS
        and sizes[1:]
        and largest * (len(sizes) - 1) >= _IMBALANCE * (total - largest)
    ):
        partition = sizes.index(largest)
        count, key = max(job.reduce_reports[partition].heaviest_keys, default=(0, ""))
        evidence = (
            f"Partition {partition} of {len(sizes):,} got {largest / total:.0%} of the shuffled records."
        )
        advice = "Its keys are many, so a partitioner that spreads them evenly would help."
        if 3 * count >= largest:
            evidence += f" The key {key} alone has {count / total:.0%}."
            advice = "A key goes to one reducer. Combine its values, or split the key and merge afterwards."
        yield Finding("Skew", evidence, advice, reduces.idle)
    elif 0 < len(sizes) < job.slots and reduces.elapsed >= _LEAST_SECONDS:
        yield Finding(
            "Too few reducers",
            f"{plural(len(sizes), 'reduce task')} ran for {duration(reduces.elapsed)}, with "
            f"{plural(job.slots, 'worker')} at hand.",
            f"Try --reducers {job.slots}.",
            reduces.idle,
        )


def _shuffle(job: JobHistory, reduces: _Times) -> Iterator[Finding]:
    total = defaultdict(int, job.statistics)
    records, groups = total["reduce_input_records"], total["groups"]
    # At best, each map task sends each key once. A reducer that keeps most records has nothing to combine.
    least = max(groups * len(job.split_sizes), total["output_records"])
    if not job.has_combiner and records >= _REPEATS * max(_LEAST_RECORDS, groups) and records >= 2 * least:
        yield Finding(
            "No combiner",
            f"{plural(records, 'record')} went through the shuffle for only {plural(groups, 'key')}.",
            "If the reducer can work on partial results, as a sum can, give the job a combiner. "
            "mloop check tests that it keeps the result.",
            reduces.work / max(1, job.slots) * (1 - least / records),
        )
    if total["spilled_bytes"]:
        yield Finding(
            "Spilling to disk",
            f"Reduce tasks wrote {size(total['spilled_bytes'])} to disk in order to sort their partitions.",
            "More --memory, or more --reducers, lets them sort in memory.",
            # Writing and merging runs is roughly a quarter of such a task.
            reduces.elapsed / 4,
        )


def _findings(job: JobHistory) -> Iterator[Finding]:
    maps, reduces = _Times(job, "map"), _Times(job, "reduce")
    yield from _map_balance(job, maps)
    yield from _reduce_balance(job, reduces)
    yield from _shuffle(job, reduces)
    if failed := [attempt for attempt in job.attempts if attempt.outcome in ("failed", "crashed")]:
        lost = sum(map(seconds_of, failed))
        yield Finding(
            "Retries",
            f"{plural(len(failed), 'attempt')} failed, after {duration(lost)} of work.",
            "Their errors are under Failures.",
            lost / max(1, job.slots),
        )
    waiting = job.seconds - busy_seconds(job.attempts)
    if job.attempts and waiting >= max(2 * _LEAST_SECONDS, job.seconds / 2):
        yield Finding(
            "Waiting for tasks to start",
            f"No task ran for {duration(waiting)} of the job's {duration(job.seconds)}.",
            "That time goes to listing and copying files, queueing and starting processes."
            + (
                " A job this small is faster on the local engine."
                if capabilities(job.engine).slow_start
                else ""
            ),
            waiting,
        )


def diagnose(jobs: Sequence[JobHistory]) -> list[Finding]:
    """Return the findings from the costliest down. The rounds of a loop share theirs."""
    alike: dict[tuple[str, str], list[tuple[Finding, JobHistory]]] = defaultdict(list)
    for job in jobs:
        if not job.reused and not job.failure:
            for finding in _findings(job):
                alike[finding.title, job.name].append((finding, job))
    findings = []
    for found in alike.values():
        found.sort(key=lambda pair: -pair[0].seconds)
        seconds = sum(finding.seconds for finding, _ in found)
        findings.append(found[0][0]._replace(seconds=seconds, jobs=tuple(job for _, job in found)))
    # A short run is usually a trial for a long one, so all that would grow with the input is worth saying.
    total = sum(job.seconds for job in jobs)
    least = _LEAST_SHARE * total if total >= _SHORT_RUN else 0
    return sorted((f for f in findings if f.seconds >= least), key=lambda finding: -finding.seconds)
