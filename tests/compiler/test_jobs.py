"""Whole jobs, through worker processes."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from mloop.native.cache import cached

JOB = """
import mloop

def mapper(offset, row):
    if int(row["n"]) == 13:
        print("unlucky")
    yield (row["city"], int(row["n"]) % 3), {"total": int(row["n"]) ** 3, "rows": 1}

def reducer(key, values):
    totals = {"total": 0, "rows": 0}
    for value in values:
        for name in totals:
            totals[name] += value[name]
    yield key, totals

job = mloop.Job(mapper, reducer, combiner=reducer)
"""

MRJOB = """
from mloop.mrjob import MRJob, MRStep
from mloop.mrjob.compat import jobconf_from_env

class Job(MRJob):
    def cubes(self, _, line):
        city, n = line.split(",")
        if n != "n":
            self.increment_counter("rows", city)
            yield (jobconf_from_env("map.input.file")[-8:], 0), len(jobconf_from_env("no.such", ""))
            yield (city, int(n) % 3), int(n) ** 3

    def add(self, key, values):
        yield key, sum(values)

    def halves(self, key, total):
        yield key[1] / 2 if key[1] else 1, [key[0], total]
        yield 1.0, [key[0], 0]

    def gather(self, key, values):
        yield key, sorted(values)

    def steps(self):
        return [
            MRStep(mapper=self.cubes, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.halves, reducer=self.gather),
        ]

if __name__ == "__main__":
    Job.run()
"""


def mloop(*words, forced=True, program=("-m", "mloop")):
    environment = os.environ | {"MLOOP_COMPILE": "always" if forced else ""}
    done = subprocess.run([sys.executable, *program, *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(1)
    numbers = [*range(500), 10**9]
    rows = [
        {"city": chance.choice(["Oslo", "Århus", "東京", "a name of more than 15 bytes"]), "n": n}
        for n in numbers
    ]
    Path("job.py").write_text(JOB)
    Path("rows.csv").write_text("city,n\r\n" + "".join(f"{row['city']},{row['n']}\r\n" for row in rows))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), "rows.parquet")


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_rows_give_the_same_output_compiled(kind):
    run = (
        "run",
        "job.py",
        f"rows.{kind}",
        "--input-format",
        kind,
        "--workers",
        "1",
        "--summary",
        "summary.json",
    )
    compiled = mloop(*run)
    statistics = json.loads(Path("summary.json").read_text())["statistics"]
    assert (statistics["mapper_calls"], statistics["mapper_compiled_calls"]) == (501, 499)
    assert "mapper 99.6%" in compiled.stderr
    interpreted = mloop(*run, "--no-compile", forced=False)
    assert compiled.stdout == interpreted.stdout
    assert "compiled" not in interpreted.stderr


def test_classes_that_were_sent_to_a_worker_are_compiled():
    Path("job.py").write_text(
        "import collections, dataclasses, functools, typing, mloop\n"
        "Row = collections.namedtuple('Row', 'city n')\n"
        "class Size(typing.NamedTuple):\n    n: int\n"
        "@dataclasses.dataclass(frozen=True)\nclass Town:\n    name: str\n    size: Size = None\n"
        "@functools.cache\ndef short(name):\n    return name[:2]\n"
        "class Count:\n"
        "    def __init__(self):\n        self.counts = collections.Counter()\n"
        "    def __call__(self, offset, line):\n"
        "        row = Row(*line.split(','))\n"
        "        town = Town(short(row.city), Size(len(row.n)))\n"
        "        self.counts[town.name] += town.size.n\n"
        "    def close(self):\n        yield from self.counts.items()\n"
        "job = mloop.Job(Count, mloop.Sum)"
    )
    run = "run", "job.py", "rows.csv", "--workers", "1"
    compiled = mloop(*run)
    assert "mapper 100%" in compiled.stderr
    assert compiled.stdout == mloop(*run, "--no-compile", forced=False).stdout


def test_a_small_job_compiles_nothing():
    assert "compiled" not in mloop("run", "job.py", "rows.csv", "--input-format", "csv", forced=False).stderr


def test_a_long_computation_is_compiled_however_small_its_input():
    Path("job.py").write_text(
        "import mloop\n"
        "def mapper(offset, line):\n    yield 0, sum(i * offset % 7 for i in range(50_000))\n"
        "job = mloop.Job(mapper, mloop.Sum)"
    )
    done = mloop("run", "job.py", "rows.csv", "--workers", "1", forced=False)
    assert "compiled  mapper 9" in done.stderr


def test_an_mrjob_class_gives_the_same_output_compiled():
    Path("mr.py").write_text(MRJOB)
    run = "mr.py", "rows.csv", "-r", "local"
    assert mloop(*run, program=()).stdout == mloop(*run, program=(), forced=False).stdout
    explained = mloop("explain", "--mrjob", "mr.py", "rows.csv").stdout
    assert "the mapper of step 1 is compiled for 501 of 502 calls" in explained
    assert "the reducer of step 2 is interpreted" in explained


def test_explain_names_the_line_and_the_construct():
    shown = mloop("explain", "job.py", "rows.csv", "--input-format", "csv", forced=False).stdout
    assert "the mapper (job.py, line 4) is compiled for 499 of 501 calls" in shown
    assert 'job.py, line 6: print() (1 call)\n      print("unlucky")' in shown
    assert "job.py, line 7: an exception, a very large number or another rare case (1 call)" in shown


def test_the_cache_is_used_unless_it_is_damaged_or_open_to_others(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path / "cache"))
    assert [cached("a", lambda: b"first"), cached("a", lambda: b"second")] == [b"first", b"first"]
    (file,) = (tmp_path / "cache" / "native").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cached("a", lambda: b"third") == b"third"
    file.parent.chmod(0o777)
    assert cached("a", lambda: b"fourth") == b"fourth"
