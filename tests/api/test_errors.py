"""Each mistake gets one message that names its cause and place, and nothing is written."""

import os
import threading
from pathlib import Path

import pytest

import mloop
from tests.support import parts


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(key, values):
    yield key, sum(values)


@pytest.fixture(autouse=True)
def text(write):
    write("in.txt", "ab cd\nab ef\n")


class NotCallable:
    pass


class NeedsArgument:
    def __init__(self, size): ...
    def __call__(self, key, value): ...


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("job", "more", "message"),
    [
        (mloop.Job(), {"inputs": "missing.txt"}, "input missing.txt does not exist"),
        (mloop.Job(), {"inputs": "*.csv"}, r"input \*.csv matches no file"),
        (mloop.Job(), {"inputs": [1, 2]}, r"mloop.items"),
        (mloop.Job(), {"output": "in.txt"}, "output in.txt is a file"),
        (mloop.Job(), {"output": "in.txt/out"}, "in.txt"),
        (mloop.Job(), {"files": ["missing"]}, "--file missing does not exist"),
        (mloop.Job(), {"worker": 2}, "did you mean 'workers'"),
        (mloop.Job(), {"memory": 256}, "write megabytes as in 256M"),
        (mloop.Job(), {"reducers": 10**6}, "the limit is 20,000"),
        (mloop.Job(), {"encoding": "klingon"}, "unknown encoding"),
        (mloop.Job(), {"params": {"lock": LOCK}}, "cannot be sent to its tasks: cannot pickle"),
        (
            mloop.Job(lambda line: None),
            {},
            r"test_errors.py, line \d+\) must take \(key, value\), but takes \(line\)",
        ),
        (mloop.Job(words, lambda a, b, c: None), {}, r"the reducer <lambda> .* must take \(key, values\)"),
        (mloop.Job(mloop.batch(lambda a, b: None)), {}, r"must take \(batch\)"),
        (mloop.Job(NotCallable), {}, "a class without __call__"),
        (mloop.Job(NeedsArgument), {}, "must take no arguments when it is made"),
        (mloop.Job("words"), {}, "must be a function or a class"),
        (mloop.Job(words, sum), {}, "use mloop.Sum for sum"),
        (mloop.Job(mloop.Sum), {}, "Sum is a reducer"),
        (mloop.Job(words, combiner=total), {}, "has combiner but no shuffle"),
        (mloop.Job(words, total, combiner=mloop.Count), {}, "bring their own combiner"),
        (mloop.Job(words, mloop.Count, combiner=total), {}, "bring their own combiner"),
    ],
)
def test_refusals(job, more, message):
    with pytest.raises(mloop.Refused, match=message):
        job.run(**{"inputs": "in.txt", "output": "new/out", **more})
    assert os.listdir() == ["in.txt"]


def divides(offset, line):
    yield line, 1 / ("ef" not in line)


def stops(key, values):
    return [(key, next(values) + next(values))]


class FailsAtClose:
    def __call__(self, key, value): ...
    def close(self):
        raise ValueError("late")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (
            mloop.Job(divides),
            r"task 0 failed at in.txt, byte 6:\nTraceback.*\n  File .*test_errors.py.*\n    yield line, 1 /",
        ),
        (
            mloop.Job(lambda _, line: line.split()),
            "at in.txt, byte 0: the mapper .* yielded 'ab', which is not a",
        ),
        (mloop.Job(lambda _, line: [(1, 2, 3)]), r"yielded \(1, 2, 3\), which is not a \(key, value\) pair"),
        (mloop.Job(lambda _, line: (line, 1)), r"returned \('ab cd', 1\), not pairs"),
        (mloop.Job(lambda _, line: 0), "returned 0, not pairs"),
        (
            mloop.Job(lambda at, line: [([at] if at else 0, 1)]),
            r"byte 6: the mapper .* as a key the list \[6\]",
        ),
        (mloop.Job(lambda _, line: [(1, threading.Lock())]), "yielded a lock that cannot be pickled"),
        (mloop.Job(lambda _, line: exit(3)), "SystemExit: 3"),
        (mloop.Job(words, lambda key, values: [(key, values)]), "yielded an iterator as a value"),
        (mloop.Job(words, lambda key, values: len(values)), r"list\(values\) gives a list"),
        (mloop.Job(lambda _, line: [(1, line)], mloop.Mean), r"int\(\) or float\(\) makes a number"),
        (mloop.Job(lambda _, line: [(1, line)], total), r"int\(\) or float\(\) makes a number"),
        (mloop.Job(lambda _, row: [(row["name"], 1)]), "--input-format csv"),
        (mloop.Job(FailsAtClose), r"(?s)failed at close\(\):.*ValueError: late"),
        (mloop.Job(words, stops), "(?s)reduce task 0 failed at key 'cd':.*StopIteration"),
        (mloop.Job(words, lambda key, _: [(float("nan"), 1)]), "at key 'ab': the reducer .* NaN"),
        (mloop.Job(words, total, combiner=lambda k, v: [(k + "!", 1)]), "at key 'ab': the combiner .* 'ab!'"),
        (mloop.Job(words, reducers=2, partitioner=lambda key, n: n), "returned 2, not one of 0 to 1"),
        (mloop.Job(lambda _, line: [(1, [])], total, sort_values=True), r"sort_values .* the list \[\]"),
        (mloop.Job(lambda _, line: [(1, line)], mloop.Sum), r"at key 1:\smloop.Sum cannot take these values"),
        (mloop.Job(mloop.batch(lambda b: (b["line"], b["line"][1:]))), "2 keys but 1 values"),
        (mloop.Job(mloop.batch(lambda b: b["line"])), r"not \(keys, values\)"),
        (
            mloop.Job(lambda _, line: [mloop.increment(str(n)) for n in range(10**9)]),
            "limit of 10,000 counters",
        ),
    ],
)
def test_failures(job, message):
    with pytest.raises(mloop.JobFailed, match=message) as failure:
        job.run("in.txt", "new/out")
    assert "src/mloop" not in str(failure.value)
    assert os.listdir() == ["in.txt"]


def test_a_reducer_cannot_swallow_a_failure_to_read_its_values(monkeypatch):
    from mloop.core import reduce_task

    def failing(*args, real=reduce_task.external_sort, **more):
        batches = real(*args, **more)
        yield next(batches)
        yield next(batches)
        raise OSError("the disk broke")

    def careless(key, values):
        try:
            yield key, sum(values)
        except Exception:
            yield key, 0

    monkeypatch.setattr(reduce_task, "external_sort", failing)
    job = mloop.Job(lambda *_: (("k", n) for n in range(200_000)), careless)
    with pytest.raises(mloop.JobFailed, match="the disk broke"):
        job.run(mloop.items([0]), workers=0)


def test_an_existing_output_is_refused_unless_empty():
    os.mkdir("out")
    mloop.Job(words).run("in.txt", "out")
    before = parts("out")
    with pytest.raises(mloop.Refused, match="already exists"):
        mloop.Job().run("in.txt", "out")
    assert parts("out") == before


@pytest.mark.parametrize("inside", [False, True])
def test_overwrite_replaces_only_job_output_and_only_after_success(write, inside, tmp_path):
    source, out = tmp_path / "in.txt", tmp_path / "out"
    mloop.Job(words, reducers=3).run(source, out)
    before = parts(out)
    os.symlink("out", "link")
    if inside:
        os.chdir(out)
    with pytest.raises(mloop.JobFailed):
        mloop.Job(divides).run(source, out, overwrite=True)
    for read in (out, tmp_path / "link/part-00000"):
        with pytest.raises(mloop.Refused, match="holds the input"):
            mloop.Job().run(read, out, overwrite=True)
    notes = write("out/part-00000.notes", "mine")
    with pytest.raises(mloop.Refused, match="holds part-00000.notes, which no job wrote"):
        mloop.Job().run(source, out, overwrite=True)
    notes.unlink()
    assert parts(out) == before
    mloop.Job().run(source, tmp_path / "link", overwrite=True)
    assert sorted(os.listdir("." if inside else out)) == ["_SUCCESS", "part-00000"]
    assert sorted(os.listdir(tmp_path)) == ["in.txt", "link", "out"]


def test_a_link_that_loops_is_refused():
    os.mkdir("in")
    os.symlink(".", "in/again")
    with pytest.raises(mloop.Refused, match="in/again is a link to a directory that contains it"):
        mloop.Job().run("in")


def test_a_url_that_lost_its_slashes_is_not_a_local_folder():
    with pytest.raises(mloop.Refused, match="lacks a slash"):
        mloop.Job().run(mloop.items("a"), Path("hdfs:///out"))
    assert not os.path.exists("hdfs:")
