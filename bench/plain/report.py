"""The table of times, and the verdict on each target."""

from collections.abc import Iterator
from statistics import geometric_mean

from bench.data import MB
from bench.plain.jobs import CONTENDERS, Run

SMALL = MB

Times = dict[Run, float]


def _speedups(times: Times, size: int, ours: str, peer: str) -> dict[str, float]:
    return {
        run.job: times[other] / seconds
        for run, seconds in times.items()
        if (run.size, run.contender) == (size, ours) and (other := Run(run.job, size, peer)) in times
    }


def _table(times: Times, size: int) -> Iterator[str]:
    runs = [run for run in times if run.size == size]
    contenders = [name for name in CONTENDERS if any(run.contender == name for run in runs)]
    yield f"| seconds at {size / MB:g} MB | {' | '.join(contenders)} |"
    yield "| --- " * (len(contenders) + 1) + "|"
    for job in dict.fromkeys(run.job for run in runs):
        cells = (times.get(Run(job, size, name)) for name in contenders)
        yield f"| {job} | {' | '.join('failed' if cell is None else f'{cell:.2f}' for cell in cells)} |"
    yield ""


def _targets(times: Times, size: int) -> Iterator[tuple[str, float, float]]:
    """Yield the goal, the speed-up that it needs and the one measured, for each target that has figures."""
    if words := _speedups(times, size, "mloop", "duckdb").get("word_count"):
        yield "word_count: mloop against duckdb", 1.5, words
    for ours, peer, factor in [
        ("mloop", "release", 4),
        ("mloop", "duckdb", 1),
        ("mloop-mrjob", "mrjob", 30),
        ("no-compile", "release", 1.3),
    ]:
        if found := _speedups(times, size, ours, peer):
            goal = f"geometric mean of {len(found)}: {ours} against {peer}"
            yield goal, factor, geometric_mean(found.values())
    if found := _speedups(times, SMALL, "mloop", "release"):
        yield (
            f"geometric mean of {len(found)} at 1 MB: mloop against release",
            1 / 1.05,
            geometric_mean(found.values()),
        )


def markdown(times: Times, size: int) -> str:
    lines = [line for each in dict.fromkeys(run.size for run in times) for line in _table(times, each)]
    lines += ["| target | speed-up needed | measured | |", "| --- " * 4 + "|"]
    for goal, needed, measured in _targets(times, size):
        lines.append(
            f"| {goal} | {needed:.3g}x | {measured:.2f}x | {'met' if measured >= needed else 'missed'} |"
        )
    return "\n".join(lines)
