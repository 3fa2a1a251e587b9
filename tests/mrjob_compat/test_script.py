"""What a task of a job's file finds around it: a fresh top level, and a directory of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mloop.compat.mrjob.script import Script
from mloop.shipping import pickling
from mloop.shipping.imports import Imports
from tests.support import output_lines

JOB = """
import os
import sqlite3
from collections import namedtuple

import helper
from mloop.mrjob import MRJob, PickleProtocol, jobconf_from_env

TAG = os.path.basename(jobconf_from_env("mapreduce.map.input.file", "none"))
DB = sqlite3.connect(":memory:")
SEEN = []
SIDE = open(os.path.join(os.path.dirname(__file__), "side.txt")).read()
Found = namedtuple("Found", "tag helper seen side scratch scale")
SCALE = {"by": 1}


class Job(MRJob):
    FILES = ["side.txt"]
    INTERNAL_PROTOCOL = PickleProtocol
    OFFSET = 0

    def mapper(self, _, line):
        SEEN.append(DB.execute("select ?", [line]).fetchone()[0])
        for name in ("side.txt", "tmp.txt"):
            with open(name, "a") as file:
                file.write(line)

    def mapper_final(self):
        yield TAG, Found(TAG, helper.FILE[-1], SEEN, SIDE, open("tmp.txt").read(), SCALE["by"] + self.OFFSET)

    def combiner(self, key, values):
        assert not os.path.exists("tmp.txt") and not SEEN
        yield key, next(values)

    def reducer(self, key, values):
        assert jobconf_from_env("mapreduce.task.ismap") == "false"
        yield UNIT, next(values)


if __name__ == "__main__":
    print("started")
    os.environ["UNUSED"] = "1"
    UNIT = "u"
    SCALE["by"] = 2
    Job.OFFSET = 10
    Job.run()
"""


def python(*arguments, launcher=(), env=None):
    done = subprocess.run(
        [*launcher, sys.executable, *arguments],
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_each_task_runs_the_top_level_in_its_own_directory(on_engine, write):
    write("job.py", JOB)
    write("helper.py", "import os\nFILE = os.environ.get('map_input_file', '-')")
    for name, text in {"in/a": "1\n2\n", "in/b": "3\n", "side.txt": "side", "tmp.txt": "mine"}.items():
        write(name, text)
    runner = on_engine.options[on_engine.options.index("--engine") + 1] if on_engine.options else "local"
    one_worker = ["--num-cores", "1"] if runner == "local" else []
    done = python(
        "job.py", "in", "-r", runner, "-o", "out", *one_worker, launcher=on_engine.launcher, env=on_engine.env
    )
    assert [json.loads(line.removeprefix('"u"\t')) for line in output_lines("out")] == [
        ["a", "a", ["1", "2"], "side", "12", 12],
        ["b", "b", ["3"], "side", "3", 12],
    ]
    assert (Path("side.txt").read_text(), Path("tmp.txt").read_text()) == ("side", "mine")
    assert "started" not in done.stderr


TAGGED = """
from mloop.mrjob import MRJob, jobconf_from_env
IS_MAP = jobconf_from_env("mapreduce.task.ismap")
class Job(MRJob):
    def mapper(self, _, line):
        yield line, IS_MAP
"""


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        (TAGGED + "Job.run()\nafterwards = 1", '"true"'),
        (TAGGED + "def main():\n    global IS_MAP\n    IS_MAP = 5\n    Job.run()\nmain()", "5"),
        ("from package.job import Job\nJob.run()", '"true"'),
        ("if __name__ == '__main__':" + TAGGED.replace("\n", "\n    ") + "Job.run()", "null"),
    ],
    ids=["no guard", "main function", "package", "class in the main block"],
)
def test_ways_to_start_a_job(write, main, expected):
    write("in", "x\n")
    write("package/__init__.py", "")
    write("package/other.py", "")
    write("package/job.py", "from . import other" + TAGGED)
    write("main.py", main)
    assert python("main.py", "in", "-r", "local").stdout == f'"x"\t{expected}\n'


def test_imports_of_a_job_in_a_package_are_shipped(write, monkeypatch):
    write("outside.py", "")
    write("shipped/__init__.py", "")
    write("shipped/other.py", "import outside")
    write("shipped/job.py", "from . import other" + TAGGED)
    monkeypatch.syspath_prepend(os.getcwd())
    _, needs = pickling.Snapshot(script := Script.of(__import__("shipped.job").job.Job)).dumps(script)
    assert {"outside.py", "shipped/other.py"} <= Imports(needs.modules, needs.codes).files.keys()
