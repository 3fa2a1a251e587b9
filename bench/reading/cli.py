"""The command line: times each contender in turn, round after round, and checks that outputs agree."""

import argparse
import bz2
import ctypes
import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import ROOT, BenchError, data

_COLUMNS = 151
_GROUP_ROWS = 250_000
_SET_CHILD_SUBREAPER = 36
_MLOOP = [sys.executable, "-m", "mloop"]

Command = Sequence[str | Path]


def wide_table(path: Path, rows: int) -> None:
    """Row groups repeat, since neither reader gains by that and a table of 151 columns is slow to make."""
    generator = np.random.default_rng(0)
    # One summed column has a dictionary, and the other too many values for one. The rest are kept small.
    highs = {f"c{n}": 4 for n in range(_COLUMNS)} | {"c7": 1000, "c90": 10_000_000}
    group = pa.table({n: generator.integers(high, size=min(rows, _GROUP_ROWS)) for n, high in highs.items()})
    with pq.ParquetWriter(path, group.schema) as writer:
        for start in range(0, rows, _GROUP_ROWS):
            writer.write_table(group[: rows - start])


def bzip2_text(path: Path, size: int) -> None:
    path.mkdir()
    (path / "text.bz2").write_bytes(bz2.compress(data.prepare(data.text, size).read_bytes()))


class Time(NamedTuple):
    wall: float
    cpu: float


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: Command) -> tuple[Time, bytes]:
    cpu, start = _cpu_seconds(), time.perf_counter()
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    wall = time.perf_counter() - start
    # Workers that outlive the command have become children of this process, so their time counts too.
    with suppress(ChildProcessError):
        while True:
            os.wait()
    if done.returncode:
        raise BenchError(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
    return Time(wall, _cpu_seconds() - cpu), done.stdout


def _best(commands: Mapping[str, Command], rounds: int) -> dict[str, Time]:
    runs = [{name: _run(command) for name, command in commands.items()} for _ in range(rounds)]
    outputs = {output for run in runs for _, output in run.values()}
    if len(outputs) > 1 or not outputs.pop():
        raise BenchError(f"the outputs of {' and '.join(commands)} differ or are empty")
    return {
        name: Time(min(run[name][0].wall for run in runs), min(run[name][0].cpu for run in runs))
        for name in commands
    }


def _parquet(rows: int, rounds: int) -> str:
    def times(size: int) -> dict[str, Time]:
        source = data.prepare(wide_table, size)
        ours: Command = [*_MLOOP, "run", ROOT / "bench/jobs/sum_columns.py", source, "-q"]
        theirs: Command = [sys.executable, ROOT / "bench/baselines/pyarrow/sum_columns.py", source]
        return _best({"MLoop": ours, "pyarrow": theirs}, rounds)

    whole, start_up = times(rows), times(1)
    work = {name: whole[name].cpu - start_up[name].cpu for name in whole}
    figures = ", ".join(f"{name} {work[name]:.2f} s + {start_up[name].cpu:.2f} s to start" for name in work)
    ratio = work["MLoop"] / max(work["pyarrow"], 0.001)
    return f"| summing 2 of {_COLUMNS} columns, {rows:,} rows | CPU: {figures} | {ratio:.2f}x | within 1.5x |"


def _bzip2(megabytes: float, rounds: int, release: Path | None) -> str:
    job: Command = [
        "run",
        ROOT / "bench/jobs/line_lengths.py",
        data.prepare(bzip2_text, round(megabytes * data.MB)),
        "-q",
    ]
    # Without a release, one task on one core reads the file as a release did.
    before = (
        [release, *job] if release else ["taskset", "-c", str(min(os.sched_getaffinity(0))), *_MLOOP, *job]
    )
    name = "the release" if release else "one core"
    times = _best({"MLoop": [*_MLOOP, *job], name: before}, rounds)
    figures = ", ".join(f"{name} {taken.wall:.2f} s" for name, taken in times.items())
    ratio = times[name].wall / times["MLoop"].wall
    return f"| one bzip2 file, {megabytes:g} MB of text | wall: {figures} | {ratio:.2f}x | 1.7x as fast |"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m bench.reading", description="Times reading Parquet and bzip2."
    )
    add = parser.add_argument
    add(
        "--rows", type=int, default=10_000_000, metavar="N", help="of Parquet; 0 for none (default: 10000000)"
    )
    add(
        "--megabytes",
        type=float,
        default=200,
        metavar="N",
        help="of text in bzip2; 0 for none (default: 200)",
    )
    add("--runs", type=int, default=3, metavar="N", help="tries of each; the best counts (default: 3)")
    add("--release", type=Path, metavar="PROGRAM", help="the `mloop` of an earlier release, for bzip2")
    options = parser.parse_args(arguments)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    print("| work | times | ratio | target |\n| --- | --- | --- | --- |")
    try:
        if options.rows:
            print(_parquet(options.rows, options.runs), flush=True)
        if options.megabytes:
            print(_bzip2(options.megabytes, options.runs, options.release))
    except BenchError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
