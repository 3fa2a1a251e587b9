"""Jobs that write tables, beside their peers, in CPU time: `python -m bench.writing`."""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import CORES, ROOT, BenchError

_SET_CHILD_SUBREAPER = 36
_CHUNK_ROWS = 1 << 17


def _table(path: Path, size: int) -> None:
    random = np.random.default_rng(1)
    words = pa.array([random.bytes(length).hex() for length in random.integers(4, 40, 50_000)])

    def rows(count: int) -> pa.Table:
        vectors = pa.array(random.random(4 * count, np.float32))
        found: dict[str, Any] = {
            "id": random.integers(1 << 60, size=count),
            "score": random.random(count),
            "kind": pa.array(
                random.integers(100, size=count, dtype=np.int8), mask=random.random(count) < 0.1
            ),
            "day": pa.array(random.integers(19_000, 20_000, count, np.int32)).cast(pa.date32()),
            "price": pa.array(random.integers(10_000, size=count, dtype=np.int32)).cast(pa.decimal128(12, 2)),
            "text": words.take(random.integers(len(words), size=count)),
            "vector": pa.FixedSizeListArray.from_arrays(vectors, 4).cast(pa.list_(pa.float32())),
        }
        return pa.table(found)

    with pq.ParquetWriter(path, rows(0).schema) as writer:
        while path.stat().st_size < size:
            writer.write_table(rows(min(_CHUNK_ROWS, size // 64)))


def _log(path: Path, size: int) -> None:
    random = np.random.default_rng(2)
    with path.open("w") as file:
        for number in range(30):
            day, count = f"{date(2025, 3, 1) + timedelta(number):%d/%b/%Y}", size // 30 // 84
            clients, pages = (random.zipf(1.2, count) % most for most in (1 << 16, 500))
            statuses = random.choice([200, 304, 404, 500], count, p=[0.85, 0.08, 0.05, 0.02])
            file.writelines(
                f"10.0.{client >> 8}.{client & 255} - - [{day}:12:00:{client % 60:02} +0000] "
                f'"GET /page/{page} HTTP/1.1" {status} {"-" if status == 304 else length}\n'
                for client, page, status, length in zip(
                    clients, pages, statuses, random.integers(100, 50_000, count), strict=True
                )
            )


class Work(NamedTuple):
    make: Callable[[Path, int], None]
    job: str
    peers: dict[str, list[str]]
    """Each peer's script in `baselines`, and its arguments before the input and the output."""
    most: float
    """The target: MLoop's CPU time as a multiple of the quickest peer's."""


WORK = {
    "filter_parquet": Work(
        _table, "bench/jobs/filter_parquet.py", {"pyarrow": ["pyarrow/filter_parquet.py"]}, 1.3
    ),
    "daily_stats": Work(
        _log,
        "examples/daily_stats.py",
        {"dask, pattern": ["dask/daily_stats.py", "pattern"], "dask, csv": ["dask/daily_stats.py", "csv"]},
        0.5,
    ),
}


def _cpu_seconds(command: Sequence[Any]) -> float:
    """Run a command, and return the CPU time of all its processes, even those that it did not wait for."""
    before = os.times()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    with suppress(ChildProcessError):
        while os.waitpid(-1, 0):
            pass
    if done.returncode:
        raise BenchError(done.stderr)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def _digest(output: Path) -> Any:
    """Return what DuckDB sees in an output, whatever the order of its rows."""
    files = [str(path) for path in output.rglob("*.parquet")]
    rows: Any = duckdb.read_parquet(files, hive_partitioning=True)
    return rows.columns, rows.query("t", "select count(*), sum(hash(t)) from t").fetchall()


def _compare(work: Work, size: int, runs: int, folder: Path) -> dict[str, float]:
    work.make(source := folder / "input", size)
    mloop = [sys.executable, "-m", "mloop", "run", ROOT / work.job, source, "--workers", CORES, "-q", "-o"]
    commands = {"mloop": mloop} | {
        peer: [sys.executable, ROOT / "bench/baselines" / script, *arguments, source]
        for peer, (script, *arguments) in work.peers.items()
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    expected = None
    for _ in range(runs):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory(dir=folder) as parent:
                times[name].append(_cpu_seconds([*command, output := Path(parent, "output")]))
                found = _digest(output)
            if found != (expected := expected or found):
                raise BenchError(f"the output of {name} differs from that of mloop: {found}, {expected}")
    return {name: min(seconds) for name, seconds in times.items()}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.writing", description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000, help="each input's size (default: 1000)")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--runs", type=int, default=3, help="tries of each; the best counts (default: 3)")
    options = parser.parse_args(arguments)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)
    print("| work | MLoop, CPU s | peer | peer, CPU s | ratio | target |\n" + "| --- " * 6 + "|")
    for name in options.work:
        with tempfile.TemporaryDirectory(prefix="mloop-bench-") as folder:
            times = _compare(WORK[name], round(options.megabytes * 1e6), options.runs, Path(folder))
        own = times.pop("mloop")
        for peer, seconds in times.items():
            print(
                f"| {name} | {own:.2f} | {peer} | {seconds:.2f} | {own / seconds:.2f} | {WORK[name].most} |"
            )


if __name__ == "__main__":
    main()
