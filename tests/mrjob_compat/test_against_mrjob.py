"""The same job files on mrjob 0.7.4 and on MLoop."""

import gzip
import importlib.util
import io
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mrjob_compat.original import need_mrjob
from tests.support import output_lines

need_mrjob()

SOURCE = Path(__file__).with_name("jobs.py").read_text()
CONTEXT = (
    "--scale 3 --mark a --mark=-b --private 9 --table data/inner.txt --list side.txt --list other/side.txt"
)
CONTEXT += " -D my.choice=given --cmdenv GREETING=hello"


@pytest.fixture
def jobs(write, monkeypatch):
    """The module of jobs on mrjob, and on MLoop."""
    rng = random.Random(6)
    words = ["a", "b", "ab", "a!", "A", "the", "é", "😀", 'say"', "back\\", "\x7f", "10", "9", "zz", "\x01"]
    lines = [" ".join(rng.choices(words, k=rng.randrange(6))) for _ in range(300)]
    write("text.txt", "\n".join([*lines, "only\tonce", "tab\t", " padded "]).encode())
    write("more/a.txt", b"the cat\r\nthe dog\r\n")
    write("more/b.txt.gz", gzip.compress(b"a cat\na bat\na zz\nno\n"))
    for name in ("side.txt", "data/inner.txt", "other/side.txt"):
        write(name, name)
    write("helper_of_context.py", "VALUE = 42")
    modules = []
    for name, source in [
        ("theirs", SOURCE),
        ("ours", re.sub(r"(?m)^from mrjob", "from mloop.mrjob", SOURCE)),
    ]:
        spec = importlib.util.spec_from_file_location(name, write(f"{name}.py", source))
        modules.append(importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, name, modules[-1])
        spec.loader.exec_module(modules[-1])
    return modules


def outcome(job_class, arguments, stdin=None, parse=True):
    job = job_class(["--no-conf", *arguments]).sandbox(stdin=stdin and io.BytesIO(stdin))
    with job.make_runner() as runner:
        runner.run()
        pairs = parse and list(job.parse_output(runner.cat_output()))
        return b"".join(runner.cat_output()), pairs, runner.counters()


@pytest.fixture(autouse=True)
def _few_tasks(monkeypatch):
    # One map for each file and one reduce. mrjob's own numbers follow the machine, and hooks reveal them.
    for name in ("_num_mappers", "_num_reducers"):
        monkeypatch.setattr(f"mrjob.sim.SimMRJobRunner.{name}", lambda *_: 0.001)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "WordCount",
            "MostCommon",
            "Types",
            "EqualKeys",
            "Reuse",
            "Hooks",
            "OnlyHooks",
            "ReshapingCombiner",
        ),
        *("SortedValues", "FirstValue", "OwnProtocol", "PickedProtocols"),
    ],
)
def test_same_bytes_pairs_and_counters(jobs, name):
    theirs, ours = (
        outcome(getattr(module, name), ["text.txt", "more/a.txt", "more/b.txt.gz"]) for module in jobs
    )
    assert ours == theirs
    assert ours[0]


@pytest.mark.parametrize("name", ["WordCount", "Hooks", "OwnProtocol", "SortedValues", "MostCommon"])
def test_several_reducers_print_in_the_order_of_one(jobs, name):
    theirs = outcome(getattr(jobs[0], name), ["text.txt"])[0].splitlines()
    ours = outcome(getattr(jobs[1], name), ["text.txt", "--reducers", "3"])[0].splitlines()
    if name == "Hooks":
        assert ours[:3] == theirs[:1] * 3
        ours, theirs = ours[3:-3], theirs[1:-1]
    assert ours == theirs


@pytest.mark.parametrize(
    "name", ["WordCount", "EqualKeys", "Reuse", "FirstValue", "SortedValues", "OwnProtocol"]
)
def test_groups_that_span_batches_and_spills(jobs, name, monkeypatch):
    monkeypatch.setattr("mloop.core.batch.BATCH_ROWS", 7)
    theirs = outcome(getattr(jobs[0], name), ["text.txt"])
    assert outcome(getattr(jobs[1], name), ["text.txt", "--memory", "64K"]) == theirs


@pytest.mark.parametrize("compiles", ["always", ""])
def test_values_of_every_kind(jobs, compiles, monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", compiles)
    theirs = outcome(jobs[0].Values, ["text.txt"], parse=False)
    assert outcome(jobs[1].Values, ["text.txt", "-r", "local", "--num-cores", "1"], parse=False) == theirs


def test_map_only_job_keeps_the_order_of_its_input(jobs):
    theirs, ours = (outcome(module.MapOnly, ["text.txt"]) for module in jobs)
    assert ours == theirs


def test_combiner_without_reducer(jobs):
    theirs, ours = (outcome(module.NoReducer, ["more"])[1] for module in jobs)
    assert sorted(ours) == sorted(theirs)
    assert ("THE CAT", 1) in ours


@pytest.mark.parametrize("name", ["Hooks", "MapOnly", "MostCommon"])
def test_empty_input(jobs, name, write):
    write("empty", b"")
    theirs, ours = (outcome(getattr(module, name), ["empty"]) for module in jobs)
    assert ours == theirs


@pytest.mark.parametrize(
    ("names", "data"),
    [
        ("Raw Raw Raw", "b\t1\nc\n\né\t\na\tx\ty\na\tw\n"),
        ("Bytes Bytes Bytes", "b\t1\nc\n\né\t\na\tx\ty\na\tw\n"),
        ("Bytes Pickle Repr", "b\t1\na\né\t\\\n"),
        ("BytesValue ReprValue BytesValue", "b\t1\na\né\t\\\n"),
        ("Text Repr Pickle", "b\t1\na\né\t\\\n"),
        ("TextValue PickleValue PickleValue", "b\t1\na\né\t\\\n"),
        ("JSON JSON JSONValue", '[1,  2]\t{"a":"é"}\nnull\t1e3\n[1,2]\t[]\n'),
        ("JSONValue JSONValue ReprValue", '{"b":1}\n"é"\n3\n'),
        ("Repr Repr Repr", "(1, 'a')\t{2}\nb'x'\tset()\n(1,'a')\tNone\n"),
        ("ReprValue Pickle StandardJSON", "(1, 'a')\n{'k': -1.5}\n"),
    ],
)
def test_protocols(jobs, names, data):
    theirs, ours = (outcome(module.with_protocols(*names.split()), [], data.encode()) for module in jobs)
    assert ours == theirs
    assert len(ours[1]) == data.count("\n")


def test_mapper_raw(jobs):
    inputs = [os.path.abspath(name) for name in ("text.txt", "more/a.txt")]
    theirs, ours = (outcome(module.Raw, inputs) for module in jobs)
    assert ours == theirs
    assert ours[1][0] == ("a.txt", [[18, True]])


def test_options_files_and_properties(jobs):
    before = dict(os.environ), sys.path.copy(), os.getcwd()
    found = []
    for module in jobs:
        found.append(outcome(module.Context, ["more", "-r", "inline", *CONTEXT.split()]))
        sys.modules.pop("helper_of_context", None)
    assert found[1] == found[0]
    assert (dict(os.environ), sys.path, os.getcwd()) == before


def script(name, job, *arguments, launcher=(), env=None, **how):
    env = {**os.environ, **(env or {}), "JOB": job}
    command = [*launcher, sys.executable, f"{name}.py", "--no-conf", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, **how)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def test_commands_and_filters(jobs, monkeypatch):
    monkeypatch.setenv("JOB", "Commands")
    local = ["-r", "local", "--num-cores", "1", "--no-bootstrap-mrjob", "--python-bin", sys.executable]
    ours = outcome(jobs[1].Commands, ["more/b.txt.gz"], parse=False)
    assert ours == outcome(jobs[0].Commands, ["more/b.txt.gz", *local], parse=False)
    assert ours[0] == b'"A" = 2\n"CAT" = 1\n'


@pytest.mark.parametrize("part", ["--mapper", "--combiner", "--reducer"])
def test_one_part_by_itself(jobs, part):
    found = []
    for module in jobs:
        job = module.MostCommon([part]).sandbox(stdin=io.BytesIO(b'"a"\t1\n"a"\t2\n"b"\t3\n'))
        job.execute()
        found.append((job.stdout.getvalue(), job.stderr.getvalue()))
    assert found[1] == found[0]
    assert found[1][0]


def test_script_reads_stdin_and_prints(jobs):
    expected = outcome(jobs[0].MostCommon, ["text.txt"])[0]
    assert script("ours", "MostCommon", input=Path("text.txt").read_bytes()) == expected


def test_on_every_engine(jobs, on_engine):
    runner = on_engine.options[on_engine.options.index("--engine") + 1] if on_engine.options else "local"
    arguments = ["more/a.txt", *CONTEXT.split()]
    expected = outcome(jobs[0].Context, [*arguments, "-r", "inline"])[0].decode().replace("inline", runner)
    del sys.modules["helper_of_context"]
    how = {"launcher": on_engine.launcher, "env": on_engine.env, "stdin": subprocess.DEVNULL}
    assert script("ours", "Context", *arguments, "-r", runner, "-o", "out", **how) == b""
    assert output_lines("out") == expected.splitlines()
