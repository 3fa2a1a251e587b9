"""The results as Markdown, which is also what the terminal shows."""

import math
from collections.abc import Iterable

from bench import model
from bench.data import MB
from bench.results import Measurement, Results, Run
from bench.suites import MODELLED, SCALING_SIZES, SUITES
from bench.workloads import WORKLOADS


def title(run: Run, scale: float) -> str:
    workload = WORKLOADS[run.workload]
    return workload.describe(workload.scaled(run.size, scale))


def is_mloop(run: Run) -> bool:
    return WORKLOADS[run.workload].programs[run.program].is_mloop


def label(run: Run) -> str:
    return f"MLoop {run.contender.removeprefix('mloop-')}" if is_mloop(run) else run.contender


def _seconds(row: Measurement) -> float:
    return math.inf if row.error else row.seconds


def cases(results: Results) -> list[list[Run]]:
    """Group the measured runs by input, in the order of the workloads and with the fastest first."""
    groups: dict[tuple[int, int], list[Run]] = {}
    for run in sorted(results.measurements, key=lambda run: _seconds(results.measurements[run])):
        groups.setdefault((list(WORKLOADS).index(run.workload), run.size), []).append(run)
    return [groups[case] for case in sorted(groups)]


def scaling(results: Results) -> dict[str, list[float]]:
    """Return the seconds at each of the scaling sizes, for the contenders that were measured at all."""
    series = {}
    for run in results.measurements:
        rows = results.finished(Run("wordcount", size, run.contender) for size in SCALING_SIZES)
        if len(rows) == len(SCALING_SIZES):
            series[label(next(iter(rows)))] = [row.seconds for row in rows.values()]
    return series


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _megabytes(size: int | None) -> str:
    return "" if size is None else f"{size / MB:.{0 if size >= 10 * MB else 1}f}"


def _case(results: Results, runs: list[Run]) -> str:
    rows = results.finished(runs)

    def against_java(run: Run, row: Measurement) -> str:
        java = rows.get(run._replace(contender="java/hadoop" if run.is_on_yarn else "java"))
        return f"{java.seconds / row.seconds:.2f}x" if java and row.survived is None else ""

    times = ["seconds", "spread", "runs", "CPU seconds", "vs Java"]
    table = [["contender", *times, "all MB", "largest MB", "shuffled MB", "lines", "note"]]
    for run, row in rows.items():
        note = {True: "survived", False: "did not survive", None: ""}[row.survived]
        sizes = map(_megabytes, (row.tree_bytes, row.process_bytes, row.shuffled_bytes))
        spread = f"{min(row.times):.2f}-{max(row.times):.2f}" if len(row.times) > 1 else ""
        # A cluster's work, and a session's start, cannot be told from the command's.
        cpu = "" if run.is_on_yarn or run.is_warm else f"{row.cpu_seconds:.2f}"
        times = [f"{row.seconds:.2f}", spread, str(len(row.times)), cpu, against_java(run, row)]
        table.append([label(run), *times, *sizes, str(row.lines or ""), note])
    table += [[label(run), *[""] * 9, "FAILED"] for run in runs if run not in rows]
    return f"### {title(runs[0], results.scale)}\n\n{_table(table)}"


def _targets(results: Results) -> Iterable[str]:
    table = [["suite", "work", "contender", "target", "measured", "verdict"]]
    unjudged = 0
    for name, suite in SUITES.items():
        for target in suite.targets:
            if verdict := target.judge(results):
                run, word = target.runs[0], "met" if verdict.met else "MISSED"
                work = target.work or title(run, results.scale)
                table.append([name, work, label(run), target.goal, verdict.figure, word])
            else:
                unjudged += 1
    met = sum(row[-1] == "met" for row in table)
    yield "## Targets"
    yield _table(table)
    yield f"{met} met, {len(table) - 1 - met} missed, {unjudged} not measured."
    if results.scale != 1:
        yield "The targets are set for the full size. At this one they are only a hint."


def problems(results: Results) -> list[str]:
    """Return the failures and the outputs that differ."""
    found = [
        f"{title(run, results.scale)}: {label(run)} failed: {row.error}"
        for run, row in results.measurements.items()
        if row.error
    ]
    for case, digests in results.disagreements().items():
        sides = "; ".join(f"{', '.join(names)} wrote {digest}" for digest, names in digests.items())
        found.append(f"{title(Run(*case, ''), results.scale)}: outputs differ: {sides}")
    return found


def markdown(results: Results) -> str:
    parts = [
        "# Benchmark",
        f"On {results.machine}, at {results.scale:g} of the full size. Times are of whole processes, and the "
        "median of their runs. The spread is from the fastest run to the slowest. "
        '"vs Java" is the speed against Java Hadoop: on YARN for contenders on Hadoop, '
        'and on LocalJobRunner for the rest. "all MB" and "largest MB" are the peak resident memory of '
        'all the processes together and of the largest one. "lines" counts the user\'s code.',
        "## Measurements",
        *(_case(results, runs) for runs in cases(results)),
    ]
    if series := scaling(results):
        table = [["contender", "1x, s", "2x, s", "4x, s", "ratio per unit at 2x", "at 4x"]]
        for name, seconds in series.items():
            ratios = [seconds[1] / seconds[0] / 2, seconds[2] / seconds[0] / 4]
            table.append([name, *(f"{figure:.2f}" for figure in [*seconds, *ratios])])
        parts += ["## Scaling with data", _table(table)]
    if modelled := model.cluster_model(results, MODELLED):
        parts += ["## A model of a large cluster", modelled[0], _table(modelled[1])]
    parts += _targets(results)
    if found := problems(results):
        parts += ["## Problems", *(f"```text\n{problem}\n```" for problem in found)]
    return "\n\n".join(parts) + "\n"
