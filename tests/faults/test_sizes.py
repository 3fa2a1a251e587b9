"""Ten times the usual sizes, under caps on each process's memory and processor time."""

import json
import os
from pathlib import Path

import pytest

from tests.support import EXAMPLES, Mloop, output_lines, parts

pytestmark = pytest.mark.slow

PEAK = """
import resource, mloop
def note_peak():
    mloop.increment(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}", 0)
"""


def capped(gigabytes, seconds, *more):
    """The caps are far above what a run needs, and far below what growth with the square would."""
    return Mloop(launcher=("prlimit", f"--data={gigabytes << 30}", f"--cpu={seconds}", *more))


def peak_megabytes():
    return max(int(name.split()[1]) for name in json.loads(Path("run.json").read_text())["counters"])


def test_one_line_of_200_mb(write):
    write("in.txt", b"short\n" + b"x" * 200_000_000 + b"\nshort")
    write(
        "job.py",
        PEAK
        + """
def reducer(line, offsets):
    note_peak()
    yield len(line), list(offsets)
job = mloop.Job(lambda offset, line: [(line, offset)], reducer)
""",
    )
    done = capped(6, 120)("run", "job.py", "in.txt", "--split-size", "1M", "--summary", "run.json")
    assert done.stdout == "5\t[0, 200000007]\n200000000\t[6]\n"
    assert peak_megabytes() < 2000


def test_a_line_beyond_the_limit_is_refused():
    with open("in.txt", "wb") as sparse:
        sparse.write(b"short\n")
        sparse.truncate(1200 << 20)
    message = capped(3, 60)("run", EXAMPLES / "wordcount.py", "in.txt", status=1).stderr
    assert "at in.txt, byte 6: the line is longer than the limit of 1,024 MiB" in message


def test_one_key_with_100_million_values(write):
    write(
        "job.py",
        PEAK
        + """
import numpy as np
@mloop.batch
def mapper(batch):
    for start in range(0, 100_000_000, 100_000):
        yield "hot", np.arange(start, start + 100_000)
def reducer(key, values):
    yield key, sum(values)
    note_peak()
job = mloop.Job(mapper, reducer)
""",
    )
    done = capped(3, 300)("run", "job.py", "-", "--memory", "128M", "--summary", "run.json", input="x")
    assert done.stdout == f"hot\t{sum(range(100_000_000))}\n"
    assert peak_megabytes() < 350


def test_100_000_files():
    os.mkdir("in")
    for number in range(100_000):
        Path(f"in/{number}").write_text(f"w{number % 2}")
    assert capped(3, 120)("run", EXAMPLES / "wordcount.py", "in").stdout == "w0\t50000\nw1\t50000\n"


def test_2000_reducers_with_few_open_files(write):
    write("in.txt", "\n".join(f"{n:06}" for n in range(50_000)))
    run = capped(3, 120, "--nofile=256")
    expected = [f"{n:06}\t1" for n in range(50_000)]
    run("run", EXAMPLES / "wordcount.py", "in.txt", "--reducers", 2000, "-o", "out")
    assert len(parts("out")) == 2000
    assert sorted(output_lines("out")) == expected
    assert run("run", EXAMPLES / "wordcount.py", "in.txt", "--reducers", 300).stdout.splitlines() == expected


def test_a_million_splits_are_refused_at_once(write):
    write("in.txt", "x\n" * 600_000)
    assert (
        "over 1,000,000 map tasks"
        in capped(3, 10)("run", EXAMPLES / "wordcount.py", "in.txt", "--split-size", 1, status=2).stderr
    )
