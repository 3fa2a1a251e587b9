"""Programs that still import mrjob, run by `python` on mrjob itself and by `mloop mrjob`."""

import contextlib
import importlib
import io
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from datetime import timedelta

import pytest

from mloop.mrjob import MRJob
from tests.mrjob_compat.original import need_mrjob

SHARED = """
    import mrjob.protocol
    from mrjob.conf import combine_dicts
    from mrjob.job import MRJob
    from mrjob.py2 import string_types
    from mrjob.util import file_ext

    class Counting(MRJob):
        OUTPUT_PROTOCOL = mrjob.protocol.ReprProtocol

        def jobconf(self):
            return combine_dicts(super().jobconf(), {"unit": file_ext("menu.tar.gz")})

        def combiner(self, dish, ones):
            yield dish, -1

        def reducer(self, dish, ones):
            yield dish, sum(ones) if isinstance(dish, string_types) else None
"""
DISHES = """
    import os
    from mrjob.compat import jobconf_from_env
    from mrjob.job import MRJob
    from shared import Counting

    class Dishes(Counting):
        FILES = ["shared.py"]
        combiner = MRJob.combiner

        def mapper(self, _, line):
            yield line + jobconf_from_env("unit"), 1
            yield os.environ["map_input_file"], 1
            yield "has the script", os.path.isfile("dishes.py")
            yield "has a folder for output", jobconf_from_env("mapred.work.output.dir") is not None
            for entry in jobconf_from_env("mapreduce.job.cache.files").split(","):
                if entry.endswith(".py"):
                    yield entry.rpartition("#")[2], 1
            yield "finds the copies", all(
                map(os.path.exists, jobconf_from_env("mapreduce.job.cache.local.files").split(","))
            )

    if __name__ == "__main__":
        Dishes.run()
"""


@pytest.fixture
def dishes(write):
    """What mrjob prints for a menu that is partly Latin-1."""
    write("shared.py", SHARED)
    write("dishes.py", DISHES)
    write("menu", "crêpe\nsoufflé\n".encode() + "crêpe\nthé\n".encode("latin-1"))
    need_mrjob()
    printed = subprocess.check_output([sys.executable, "dishes.py", "menu", "--no-conf", "-q"], text=True)
    assert "'crêpe.tar.gz'\t2\n" in printed
    return sorted(printed.splitlines())


def test_on_every_engine(dishes, on_engine):
    runner = on_engine.options[on_engine.options.index("--engine") + 1] if on_engine.options else "local"
    done = replace(on_engine, options=())("mrjob", "dishes.py", "menu", "-r", runner, "--cleanup", "ALL")
    assert sorted(done.stdout.splitlines()) == dishes


@pytest.mark.parametrize("job", [["dishes.py"], ["-m", "dishes"]])
def test_inline_without_mrjob(dishes, on_local, write, job):
    write("broken/mrjob/__init__.py", "raise ImportError('the real mrjob was imported')")
    done = replace(on_local, env={"PYTHONPATH": "broken"})("mrjob", *job, "menu")
    assert sorted(done.stdout.splitlines()) == dishes


@pytest.mark.parametrize("module", ["mrjob.emr", "mloop.mrjob.emr", "mrjob.fs.local"])
def test_a_missing_module_is_explained(on_local, write, module):
    said = on_local("mrjob", write("job.py", f"import {module}"), status=1).stderr
    assert f"MLoop does not have {module.removesuffix('.local')}. Of mrjob's modules it has" in said


class Echo(MRJob):
    def mapper(self, _, line):
        yield line, None


@pytest.mark.parametrize(
    "java", [{"LIBJARS": ["a.jar"]}, {"HADOOP_INPUT_FORMAT": "a.In"}, {"HADOOP_OUTPUT_FORMAT": "a.Out"}]
)
def test_a_local_run_leaves_java_out_and_prints_in_a_notebook(write, capsys, java):
    job = type("WithJava", (Echo,), java)([str(write("in", "é\n")), "--no-conf", "-q"])
    with contextlib.redirect_stdout(io.StringIO()) as notebook:
        job.run_job()
    assert notebook.getvalue() == '"\\u00e9"\tnull\n'
    assert f"warning: {next(iter(java))}" in capsys.readouterr().err


STDERR = b"reporter:counter:g,n,2\nreporter:counter:g,n,-5\r\nreporter:status:\xe9\nreporter:counter:x\nend"
CALLS = {
    "util.cmd_line": [(["a b", 1, "", "it's"],)],
    "util.expand_path": [(None,), ("~/$HOME",)],
    "util.file_ext": [("a.tar.gz",), (".rc",), ("..a.b",), ("a.",)],
    "util.safeeval": [("{1: (None, -2.5)}",), (b"set()",), ("x + 1", {"x": 1})],
    "util.shlex_split": [("a 'b c'",)],
    "util.strip_microseconds": [(timedelta(seconds=-1.5),)],
    "util.to_lines": [([b"a", b"b\nc\n\nd", b"", b"", b"e"],), ([],)],
    "util.unique": [([3, 1, 3, 1.0],)],
    "util.which": [("sh",), ("absent",)],
    "py2.to_unicode": [(b"\xe9",), (b"\xc3\xa9",), ("é",)],
    "parse.is_uri": [("a://b",), ("c:/d",), ("://",)],
    "parse.is_s3_uri": [("s3://b/k",), ("s3://b",), ("gs://b/k",)],
    "parse.parse_s3_uri": [("s3n://b/k/l",), ("s3://b/",)],
    "parse.to_uri": [("a b",), ("s3://b/k",)],
    "parse.parse_mr_job_stderr": [(STDERR,)],
    "conf.combine_dicts": [({1: 2, 3: 4}, None, {1: None})],
    "conf.combine_lists": [([1], None, "ab", (2,), 3)],
    "compat.jobconf_from_dict": [({"mapred.job.name": "x"}, "mapreduce.job.name"), ({}, "a", 1)],
}


@pytest.mark.parametrize(("name", "calls"), CALLS.items(), ids=list(CALLS))
def test_helpers_answer_as_mrjobs_do(name, calls):
    need_mrjob()

    def answers(package):
        module, function = name.split(".")
        function = getattr(importlib.import_module(f"{package}.{module}"), function)
        found = (function(*arguments) for arguments in calls)
        return [list(answer) if hasattr(answer, "__next__") else answer for answer in found]

    assert answers("mloop.mrjob") == answers("mrjob")


def test_archives_go_both_ways(write, tmp_path):
    from mloop.mrjob import util

    write("tree/a/keep.txt", "kept")
    write("tree/drop.bin", "")
    util.zip_dir("tree", "packed", lambda name: name.endswith(".txt"), "top")
    assert zipfile.ZipFile("packed").namelist() == ["top/a/keep.txt"]
    with tarfile.open("tarred", "w:gz") as tar:
        tar.add("tree/a", "also")
    for archive in ("packed", "tarred"):
        util.unarchive(archive, "out")
    assert [path.read_text() for path in (tmp_path / "out").rglob("keep.txt")] == ["kept", "kept"]
