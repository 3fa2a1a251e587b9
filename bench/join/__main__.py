"""Prints the CPU time of each program, with its start-up and all its processes, if their outputs agree."""

import argparse
import ctypes
import os
import resource
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from bench import CORES, BenchError
from bench.measure import measure
from mloop.core import decimals

_PR_SET_CHILD_SUBREAPER = 36
_BENCH = Path(__file__).parent.parent
_MLOOP = [sys.executable, "-m", "mloop", "run", "-q", "--workers", str(CORES)]
_TABLES = ["customers.parquet", "orders.parquet"]
COMMANDS = {
    "duckdb": [sys.executable, f"{_BENCH}/baselines/duckdb/revenue.py", *_TABLES, "output", str(CORES)],
    "mloop": [*_MLOOP, f"{_BENCH}/jobs/revenue.py", *_TABLES, "-o", "output"],
    "mloop-batch": [*_MLOOP, f"{_BENCH}/jobs/revenue_batch.py", *_TABLES, "-o", "output"],
    "pyspark": [sys.executable, f"{_BENCH}/baselines/spark/revenue.py", *_TABLES, "output", str(CORES)],
}


def write_tables(folder: Path, rows: int) -> None:
    """Write `rows` orders, by a tenth as many customers."""
    random, people = np.random.default_rng(1), max(1, rows // 10)

    def days(count: int) -> "pa.Array[pa.Date32Scalar]":
        return pa.array(np.datetime64("2022-01-01") + random.integers(1000, size=count), pa.date32())

    countries = np.array([f"country {number}" for number in range(25)])
    customers = {"id": np.arange(people), "country": random.choice(countries, people), "joined": days(people)}
    amounts = decimals.from_coefficients(random.integers(1, 100_000, rows), 2).cast(pa.decimal128(12, 2))
    orders = {"customer": random.integers(people, size=rows), "day": days(rows), "amount": amounts}
    for name, table in zip(_TABLES, (customers, orders), strict=True):
        pq.write_table(pa.table(table), folder / name, row_group_size=1 << 17)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(name: str, tables: Path) -> tuple[float, list[tuple[str, str, Decimal]]]:
    with tempfile.TemporaryDirectory(dir=tables) as made:
        folder = Path(made)
        for table in _TABLES:
            (folder / table).symlink_to(tables / table)
        before = _cpu_seconds()
        settings = {"MLOOP_CACHE": str(folder / "cache"), "PYSPARK_PYTHON": sys.executable}
        status = measure(COMMANDS[name], folder, os.environ | settings).status
        # Spark's JVM and workers outlive their parent, and count only once they are reaped here.
        while left := psutil.Process().children():
            if psutil.wait_procs(left, timeout=30)[1]:
                raise BenchError(f"{name} left processes running")
        seconds = _cpu_seconds() - before
        if status:
            raise BenchError(f"{name} ended with status {status}\n{(folder / 'log').read_text()[-2000:]}")
        lines = [line for part in folder.glob("output/part-*") for line in part.read_text().splitlines()]
    fields = (line.split("\t") for line in lines)
    return seconds, sorted((country, month, Decimal(total)) for country, month, total in fields)


def _adopt_orphans() -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise BenchError("cannot adopt the processes that a program leaves behind")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.join", description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="the number of orders")
    parser.add_argument("--runs", type=int, default=3, help="tries of each program; the best counts")
    parser.add_argument("--contender", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    _adopt_orphans()
    best: dict[str, float] = {}
    expected = None
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder), options.rows)
        for name in options.contender * options.runs:
            seconds, output = _run(name, Path(folder))
            expected = expected or output
            if not output or output != expected:
                raise BenchError(f"the output of {name} differs from that of {options.contender[0]}")
            best[name] = min(seconds, best.get(name, seconds))
    first = options.contender[0]
    print(f"| program | CPU seconds | times {first}'s |\n| --- | --- | --- |")
    for name, seconds in best.items():
        print(f"| {name} | {seconds:.2f} | {seconds / best[first]:.1f} |")


if __name__ == "__main__":
    main()
