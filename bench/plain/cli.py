"""The command line: times each job's contenders in turn, round after round, and checks their outputs."""

import argparse
import compileall
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench import CORES, ROOT, BenchError, data, outputs
from bench.data import MB
from bench.measure import measure
from bench.plain import agreement, report
from bench.plain.jobs import CONTENDERS, JOBS, Run
from bench.programs import Setup
from mloop.base.folders import cache_folder


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m bench.plain",
        description="Times everyday jobs in plain Python, with an empty code cache, beside SQL and mrjob.",
    )
    add = parser.add_argument
    add("--megabytes", type=float, default=300, metavar="N", help="the size of each input (default: 300)")
    add("--job", nargs="+", choices=JOBS, default=list(JOBS), metavar="NAME", help=", ".join(JOBS))
    add("--contender", nargs="+", choices=CONTENDERS, metavar="NAME", help=", ".join(CONTENDERS))
    add(
        "--runs",
        type=int,
        default=3,
        metavar="N",
        help="tries of each contender; the best counts (default: 3)",
    )
    add("--release", type=Path, metavar="PROGRAM", help="the `mloop` of an earlier release, to compare with")
    add("--small", action="store_true", help="also compare MLoop with that release on inputs of 1 MB")
    return parser


class _Checker:
    """Holds one job's first output, which all its others must agree with."""

    def __init__(self) -> None:
        self._first: tuple[str, list[agreement.Row]] | None = None
        self._checked: set[str] = set()

    def check(self, contender: str, output: Path) -> None:
        digest = outputs.digest(outputs.read_lines(output.glob("part-*")))
        if digest in self._checked:
            return
        rows = agreement.read_rows(output, all_json=contender.endswith("mrjob"))
        if not rows:
            raise BenchError("it wrote no output")
        self._first = self._first or (contender, rows)
        if found := agreement.difference(rows, self._first[1]):
            raise BenchError(f"its output differs from that of {self._first[0]}: {found}")
        self._checked.add(digest)


def _time(run: Run, release: Path | None, checker: _Checker) -> float:
    source = data.prepare(JOBS[run.job], run.size)
    with tempfile.TemporaryDirectory(dir=cache_folder("bench")) as name:
        folder = Path(name)
        setup = Setup("local", str(source), run.size, str(folder / "output"), run.size, CORES, folder)
        command = run.command(setup, release)
        source.read_bytes()  # Into the page cache.
        os.sync()
        usage = measure(command, folder, os.environ | {"MLOOP_CACHE": str(folder / "cache")})
        if usage.status:
            ending = "\n".join((folder / "log").read_text(errors="replace").splitlines()[-15:])
            raise BenchError(f"it ended with status {usage.status}\n{ending}")
        checker.check(run.contender, folder / "output")
    return usage.seconds


def _compare(runs: list[Run], rounds: int, release: Path | None) -> report.Times:
    """Return the best time of each of one job's runs, leaving out those that failed."""
    tries: dict[Run, list[float]] = {run: [] for run in runs}
    checker = _Checker()
    for _ in range(rounds):
        for run in list(tries):
            try:
                tries[run].append(_time(run, release, checker))
                outcome = f"{tries[run][-1]:.2f} s"
            except BenchError as error:
                del tries[run]
                outcome = f"FAILED: {error}"
            print(f"{run.job}, {run.size / MB:g} MB, {run.contender}: {outcome}", file=sys.stderr, flush=True)
    return {run: min(seconds) for run, seconds in tries.items()}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    release = options.release and options.release.absolute()
    contenders = options.contender or [name for name in CONTENDERS if release or name != "release"]
    if not release and (options.small or "release" in contenders):
        parser.error("name the release's program with --release")
    # Installing a package does this, and an editable one may have been left without.
    compileall.compile_dir(ROOT / "src", quiet=1)
    size = round(options.megabytes * MB)
    plans = [[Run(job, size, name) for name in contenders] for job in options.job]
    if options.small:
        plans += [[Run(job, report.SMALL, name) for name in ("mloop", "release")] for job in options.job]
    times: report.Times = {}
    for runs in plans:
        times |= _compare(runs, options.runs, release)
    print(report.markdown(times, size))
    return 0 if all(run in times for runs in plans for run in runs) else 1
