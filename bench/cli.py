"""The command line: chooses the runs, measures them in turn, and writes the results."""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from bench import BenchError, charts, report
from bench.results import Results, Run
from bench.runner import REPEAT_SECONDS, Runner, remedies
from bench.suites import SUITES
from bench.workloads import WORKLOADS
from mloop.base.errors import MLoopError
from mloop.base.folders import cache_folder

_SIZES = {"quick": 0.02, "full": 1.0}
_MOST_RUNS = 5
_FULL_ONLY = (
    "faults",
    "thesis-yarn",
    "spark",
    "shapes-small",
    "shapes-large",
)  # Less data adds little to these.


def size(text: str) -> float:
    scale = _SIZES.get(text) or float(text)
    if not 0 < scale <= 10:
        raise ValueError(text)
    return scale


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="Runs MLoop and its peers on the same inputs, checks their outputs and compares them.",
        epilog="suites:\n"
        + "\n".join(f"  {name:12} {suite.about}" for name, suite in SUITES.items())
        + f"\n\nBelow the full size, {', '.join(_FULL_ONLY)} run only when named.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--size", type=size, default="quick", help="quick (the default), full, or a multiple of full up to 10"
    )
    add("--suite", nargs="+", choices=SUITES, metavar="NAME", help="see below")
    add("--workload", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    add("--contender", nargs="+", default=["*"], metavar="PATTERN", help="such as java, 'sml*' or '*/mpi'")
    add("--only", choices=["mloop", "peers"], help="measure one side")
    add("--missing", action="store_true", help="measure only what the results lack, or what failed")
    add("--runs", type=int, metavar="N", help="most tries of a short run (default: 5, or 1 below full size)")
    add("--repeat", type=int, default=1, metavar="N", help="least tries of every run, however long it takes")
    add("--list", action="store_true", help="show the chosen runs and their length, and stop")
    add("--merge", nargs="*", type=Path, metavar="JSON", help="measure nothing: add these files, and report")
    add("-o", "--output", type=Path, metavar="DIR", help="where results add up (default: in MLoop's cache)")
    return parser


def _choose(options: argparse.Namespace, results: Results) -> dict[Run, str]:
    """Return the runs to measure, each with the first suite that lists it."""
    chosen: dict[Run, str] = {}
    for name in options.suite or [name for name in SUITES if options.size >= 1 or name not in _FULL_ONLY]:
        for run in SUITES[name].seconds:
            if (
                run.workload in (options.workload or WORKLOADS)
                and any(fnmatchcase(run.contender, pattern) for pattern in options.contender)
                and options.only != ("peers" if report.is_mloop(run) else "mloop")
            ):
                chosen.setdefault(run, name)
    if not chosen:
        raise BenchError("no run matches all of those choices: --list shows the runs")
    done = results.finished(chosen) if options.missing else {}
    return {run: suite for run, suite in chosen.items() if run not in done}


def _estimate(run: Run, suite: str, scale: float, most_runs: int) -> float:
    """Guess the seconds that a run takes, with its repeats and checks. Starting up does not scale."""
    full = SUITES[suite].seconds[run]
    start = min(full, 40 if run.is_on_yarn else 2)
    seconds = full if WORKLOADS[run.workload].loses_node else start + (full - start) * scale
    return max(seconds, min(REPEAT_SECONDS + seconds / 2, most_runs * seconds)) + 1


def _show_plan(chosen: dict[Run, str], scale: float, most_runs: int, each_run: bool) -> None:
    total = 0.0
    for name in dict.fromkeys(chosen.values()):
        runs = {run: _estimate(run, name, scale, most_runs) for run, suite in chosen.items() if suite == name}
        total += sum(runs.values())
        _say(f"{name:12} {len(runs):3} runs, about {sum(runs.values()) / 60:4.1f} minutes")
        for run in runs if each_run else ():
            _say(f"    {report.title(run, scale)}: {run.contender}")
    _say(f"{'in all':12} {len(chosen):3} runs, about {total / 60:4.1f} minutes on two cores")


def _measure(chosen: dict[Run, str], results: Results, file: Path, least_runs: int, most_runs: int) -> None:
    if missing := sorted({remedy for run in chosen for remedy in remedies(run)}):
        lacking = dict.fromkeys(run.contender for run in chosen if remedies(run))
        raise BenchError(f"to run {', '.join(lacking)}, first:\n  " + "\n  ".join(missing))
    with Runner(results.scale, least_runs, most_runs) as runner:
        for number, run in enumerate(chosen, 1):
            _say(
                f"[{number}/{len(chosen)}] {report.title(run, results.scale)}: {report.label(run)} ... ",
                end="",
            )
            row = results.measurements[run] = runner.measure(run)
            _say(f"FAILED: {row.error}" if row.error else f"{row.seconds:.2f} s")
            results.save(file)


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _run(options: argparse.Namespace) -> int:
    folder = options.output or cache_folder("bench") / f"results-{options.size:g}"
    file = folder / "results.json"
    results = Results(options.size)
    if options.merge is not None:
        files = [*([file] if file.exists() or not options.merge else []), *options.merge]
        results = Results.load(files[0])
        for other in files[1:]:
            results.merge(other)
        folder.mkdir(parents=True, exist_ok=True)
    else:
        if file.exists():
            results.merge(file)
        chosen = _choose(options, results)
        most_runs = max(options.repeat, options.runs or (_MOST_RUNS if options.size >= 1 else 1))
        _show_plan(chosen, results.scale, most_runs, options.list)
        if options.list:
            return 0
        folder.mkdir(parents=True, exist_ok=True)
        _measure(chosen, results, file, options.repeat, most_runs)
    results.save(file)
    text = report.markdown(results)
    (folder / "results.md").write_text(text)
    print(text)
    charts.draw(results, folder)
    _say(f"The table, the JSON and the charts are in {folder}")
    return 1 if report.problems(results) else 0


def main(arguments: list[str] | None = None) -> int:
    """Return 1 if a contender failed or outputs differ, and 2 if the benchmark could not go on."""
    try:
        return _run(_parser().parse_args(arguments))
    except (BenchError, MLoopError) as error:
        _say(f"bench: {error}")
        return 2
    except KeyboardInterrupt:
        _say("\nbench: interrupted; --missing carries on from here")
        return 130
