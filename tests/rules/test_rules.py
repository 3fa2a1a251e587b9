"""The rules that hold on every engine. Jobs on a cluster are slow, so each test checks several."""

import bz2
import gzip
import json
import os
import random
import runpy
from pathlib import Path

import pytest

from tests import reference
from tests.support import parts

JOBS = Path(__file__).parent / "jobs"


@pytest.fixture
def records(write):
    """Write inputs with every kind of line end and awkward names, and return their records in order."""
    rng = random.Random(7)

    def content(lines):
        words = [
            " ".join(f"w{int(rng.paretovariate(0.6))}é" for _ in range(rng.randrange(7)))
            for _ in range(lines)
        ]
        return "".join(line + rng.choice(["\n", "\r\n", "\r"]) for line in words).encode() + b"last"

    files = {
        "a b,c#d%20[e]'f\"$(é).txt": b"\xef\xbb\xbf" + content(3000),
        "b/nested.gz": content(200),
        "c.bz2": content(200),
        "empty": b"",
    }
    for name, data in files.items():
        pack = {".gz": gzip.compress, ".bz2": bz2.compress}.get(os.path.splitext(name)[1], bytes)
        write(f"in/{name}", pack(data[:99]) + pack(data[99:]))
    write("in/_ignored", "ignored")
    write("in/.ignored", "ignored")
    return [record for data in files.values() for record in reference.text_records(data)]


def test_keys_values_combining_counters_and_identical_parts(on_engine, on_local, records, write):
    write("data/side file.txt", "from the side")
    run = ["run", JOBS / "everything.py", "in", "--reducers", 2, "--param", "mark=$HOME 'x'"]
    run += ["--file", "data/side file.txt"]
    done = on_engine(
        *run, "-o", "out #1, é", "--split-size", "30K", "--memory", "128K", "--summary", "run.json"
    )
    printed = on_local(*run, "--workers", 0, text=False)
    on_local(*run, "-o", "local", "--workers", 1)

    job = runpy.run_path(str(JOBS / "everything.py"))
    expected = reference.map_reduce(records, job["pairs"], job["described"])
    expected = [(key, (*value, "$HOME 'x'", "from the side")) for key, value in expected]
    assert printed.stdout == reference.text_output(expected)
    assert parts("out #1, é") == parts("local")
    assert sorted(b"".join(parts("local").values()).splitlines()) == sorted(printed.stdout.splitlines())
    assert all(parts("local").values())
    assert done.stdout == ""
    summary = json.loads(Path("run.json").read_text())
    assert summary["counters"] == {"groups": len(expected), "lines": len(records)}
    assert summary["statistics"]["shuffled_records"] < summary["statistics"]["map_output_records"]


def test_a_map_only_job_keeps_input_order_and_replaces_its_output(on_engine, records, write):
    write("out/part-00077", "stale"), write("out/_SUCCESS", "")
    write(
        "job.py",
        "import mloop\njob = mloop.Job(lambda at, line: [(mloop.task().input_path[:4], (at, line))])",
    )
    on_engine("run", "job.py", "in", "-o", "out", "--overwrite", "--split-size", "30K")
    found = b"".join(parts("out").values()).split(b"\n")[:-1]
    assert [line[5:] + b"\n" for line in found] == [reference.text_output([record]) for record in records]
    assert list(dict.fromkeys(line[:4] for line in found)) == [b"in/a", b"in/b", b"in/c"]


def test_a_failure_shows_the_users_traceback_and_leaves_the_old_output(on_engine, write):
    write("in.txt", "1\n0\n")
    write("out/part-00000", "old"), write("out/_SUCCESS", "")
    write(
        "job.py",
        "import mloop\ndef mapper(_, line):\n    yield 1, 1 / int(line)\njob = mloop.Job(mapper, mloop.Sum)",
    )
    message = on_engine("run", "job.py", "in.txt", "-o", "out", "--overwrite", status=1).stderr
    assert "map task 0 failed at in.txt, byte 2" in message
    assert 'job.py", line 3, in mapper\n    yield 1, 1 / int(line)' in message
    assert "ZeroDivisionError" in message
    assert "already exists" in on_engine("run", "job.py", "in.txt", "-o", "out", status=2).stderr
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-00000"]
    assert Path("out/part-00000").read_text() == "old"
    assert sorted(os.listdir()) == ["in.txt", "job.py", "out"]


def test_bad_records_and_crashes_leave_output_and_counters_exact(on_engine, write):
    write("in.txt", b"a\nraise\nb\n\xff\nsegfault\na\n")
    on_engine(
        "run", JOBS / "fragile.py", "in.txt", "-o", "out", "--skip-bad-records", 3, "--summary", "run.json"
    )
    assert parts("out") == {"part-00000": b"a\t2\nb\t1\n"}
    assert json.loads(Path("run.json").read_text())["counters"] == {"lines": 3, "words": 2}
    skipped = [json.loads(line) for line in Path("out/_skipped/records.jsonl").read_text().splitlines()]
    assert [(entry["place"], entry["record"]) for entry in skipped] == [
        ("in.txt, byte 2", "raise"),
        ("in.txt, byte 10", "\\xff"),
        ("in.txt, byte 12", "segfault"),
    ]
    for entry, cause in zip(skipped, ["ValueError", "not valid utf-8", "SIGSEGV"], strict=True):
        assert cause in entry["error"]


def test_a_workflow_passes_typed_pairs_sorts_and_prints(on_engine):
    printed = on_engine("run", JOBS / "workflow.py", "-", input="5\n3\n40\n").stdout
    numbers = sorted([5, 3, 40, *range(100, 130)], reverse=True)
    assert printed == "".join(f"{-n}\tBox(number={n})\n" for n in numbers)
