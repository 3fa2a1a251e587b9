"""The command line: chooses the runs, measures them in turn, and writes the results."""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from bench import BenchError, charts, report
from bench.results import Measurement, Results, Run
from bench.runner import Runner, remedies
from bench.suites import SUITES
from bench.workloads import WORKLOADS
from mloop.base.errors import MLoopError
from mloop.base.folders import cache_folder

_SIZES = {"quick": 0.02, "full": 1.0}
_TRIES = 3
# Less data adds little to these.
_FULL_ONLY = ("faults", "thesis-yarn", "spark", "shapes-small", "shapes-large", "plain-small")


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
    add("--missing", action="store_true", help="measure only the inputs whose results lack a run")
    add("--runs", type=int, metavar="N", help="tries of every contender (default: 3, or 1 below full size)")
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
    lacking = {_turn(run) for run in chosen if run not in done}
    return {run: suite for run, suite in chosen.items() if _turn(run) in lacking}


def _turn(run: Run) -> tuple[str, int, bool]:
    """Runs take turns if they share an input, and a cluster is either up or down for them all."""
    return run.workload, run.size, run.is_on_yarn


def _estimate(run: Run, suite: str, scale: float, tries: int) -> float:
    """Guess the seconds that a run takes, with its tries and checks. Starting up does not scale."""
    full = SUITES[suite].seconds[run]
    start = min(full, 40 if run.is_on_yarn else 2)
    return full if WORKLOADS[run.workload].loses_node else tries * (start + (full - start) * scale + 0.5)


def _show_plan(chosen: dict[Run, str], scale: float, tries: int, each_run: bool) -> None:
    total = 0.0
    for name in dict.fromkeys(chosen.values()):
        runs = {run: _estimate(run, name, scale, tries) for run, suite in chosen.items() if suite == name}
        total += sum(runs.values())
        _say(f"{name:12} {len(runs):3} runs, about {sum(runs.values()) / 60:4.1f} minutes")
        for run in runs if each_run else ():
            _say(f"    {report.title(run, scale)}: {run.contender}")
    _say(f"{'in all':12} {len(chosen):3} runs, about {total / 60:4.1f} minutes on two cores")


def _measure(chosen: dict[Run, str], results: Results, file: Path, tries: int) -> None:
    if missing := sorted({remedy for run in chosen for remedy in remedies(run)}):
        lacking = dict.fromkeys(run.contender for run in chosen if remedies(run))
        raise BenchError(f"to run {', '.join(lacking)}, first:\n  " + "\n  ".join(missing))

    def tell(run: Run, row: Measurement) -> None:
        outcome = f"FAILED: {row.error}" if row.error else f"{row.seconds:.2f} s"
        _say(f"{report.title(run, results.scale)}: {report.label(run)}, {outcome}")

    with Runner(results.scale, tries) as runner:
        for turn in dict.fromkeys(map(_turn, chosen)):
            results.measurements |= runner.compare([run for run in chosen if _turn(run) == turn], tell)
            results.save(file)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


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
        tries = options.runs or (_TRIES if options.size >= 1 else 1)
        _show_plan(chosen, results.scale, tries, options.list)
        if options.list:
            return 0
        folder.mkdir(parents=True, exist_ok=True)
        _measure(chosen, results, file, tries)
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
