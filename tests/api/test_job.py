import dataclasses
import gc
import os
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import mloop
from tests.support import output_lines, parts


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(key, values):
    yield key, sum(values)


def statistics(result):
    return result.outcome.history.statistics


def test_a_combiner_shrinks_the_shuffle(write):
    write("in.txt", "a b a\n" * 5000)
    result = mloop.Job(words, total, combiner=total).run("in.txt")
    assert list(result) == [("a", 10_000), ("b", 5000)]
    assert (statistics(result)["map_output_records"], statistics(result)["shuffled_records"]) == (15_000, 2)


def test_a_value_is_taken_as_it_was_when_yielded():
    def mapper(index, item):
        reused, array = [], np.zeros(1)
        for n in range(3):
            reused.append(n)
            array[0] = n
            yield "list", reused
            yield "nested", (reused, 0)
            yield "array", array

    found = dict(mloop.Job(mapper, lambda key, values: [(key, repr(list(values)))]).run(mloop.items([0])))
    assert found == {
        "array": "[array([0.]), array([1.]), array([2.])]",
        "list": "[[0], [0, 1], [0, 1, 2]]",
        "nested": "[([0], 0), ([0, 1], 0), ([0, 1, 2], 0)]",
    }


def test_one_keys_values_may_exceed_memory_and_be_left_unread():
    def mapper(index, key):
        return ((key, n) for n in range(150_000))

    def reducer(key, values):
        yield key, next(values) if key == "first only" else all(n == v for n, v in enumerate(values))

    result = mloop.Job(mapper, reducer).run(mloop.items(["first only", "in order"]), memory="1M")
    assert list(result) == [("first only", 0), ("in order", True)]
    assert statistics(result)["spilled_bytes"] > 4_000_000


def test_classes_are_made_once_for_each_task_and_closed(write):
    class Lines:
        def __init__(self):
            self.count = 0

        def __call__(self, offset, line):
            self.count += 1

        def close(self):
            yield mloop.task().partition, self.count

    class Grand:
        sum = 0

        def __call__(self, key, values):
            (value,) = values
            self.sum += value
            yield key, value

        def close(self):
            yield "all", self.sum

    write("in.txt", "x\n" * 5)
    assert list(mloop.Job(Lines, Grand).run("in.txt", split_records=2)) == [
        (0, 2),
        (1, 2),
        (2, 1),
        ("all", 5),
    ]
    found = list(mloop.Job(Lines, Grand, reducers=3).run("in.txt", split_records=2))
    assert found[:3] == [(0, 2), (1, 2), (2, 1)]
    assert sum(value for _, value in found[3:]) == 5


@pytest.mark.parametrize("reducers", [1, 4, 40])
def test_a_result_is_in_the_order_of_the_reduced_keys(reducers):
    job = mloop.Job(lambda _, n: [(n, None)], lambda n, _: [(-n, "a"), (None, n)], reducers=reducers)
    assert list(job.run(mloop.items(range(99)))) == [p for n in range(99) for p in [(-n, "a"), (None, n)]]


@pytest.mark.parametrize("workers", [0, 2])
def test_params_files_counters_and_the_task(write, workers):
    def mapper(offset, line):
        task = mloop.task()
        task.set_status("busy")
        mloop.increment("lines")
        mloop.increment("none", np.False_)
        mloop.increment("down", -2)
        with open("side.txt") as side:
            yield task.input_path, (line, side.read(), task.params["x"], task.attempt)

    write("in/a.txt", "one")
    write("in/b.txt", "two")
    write("elsewhere/side.txt", "side")
    result = mloop.Job(mapper).run("in", params={"x": {1}}, files=["elsewhere/side.txt"], workers=workers)
    assert list(result) == [("in/a.txt", ("one", "side", {1}, 0)), ("in/b.txt", ("two", "side", {1}, 0))]
    assert dict(result.counters) == {"down": -4, "lines": 2, "none": 0}


def test_a_mapper_can_be_called_directly():
    mloop.increment("harmless")
    with pytest.raises(mloop.MLoopError, match="no task is running"):
        mloop.task()


def test_few_expensive_records_are_spread_over_the_workers(write):
    def mapper(key, item):
        time.sleep(0.15)
        yield os.getpid(), None

    write("in.txt", "x\n" * 10)
    assert len(dict(mloop.Job(mapper).run("in.txt", split_records=1, workers=2))) == 2
    assert len(dict(mloop.Job(mapper).run(mloop.items(range(4)), workers=2))) == 2


@pytest.mark.parametrize("listed", [False, True])
def test_small_files_share_tasks(write, listed):
    paths = [write(f"in/{n:04}.txt", f"w{n % 3}\n") for n in range(1500)]
    result = mloop.Job(words, mloop.Sum).run(paths if listed else "in", workers=2)
    assert list(result) == [("w0", 500), ("w1", 500), ("w2", 500)]
    assert 2 <= len(result.outcome.history.split_sizes) <= 10


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in", "a1 a2 b c d"),
        ("in/*.txt", "a1 a2 d"),
        ("in/a[!1].txt", "a2"),
        ("in/{d,a1}.txt", "a1 d"),
        ("in/*/b.txt", "b"),
        ("in/**/?.txt", "b c d"),
        ("in/**/*", "a1 a2 b c d"),
        ("{in/b,in/b/c}", "b c"),
        ("in/_hidden.txt", "hidden"),
        ("odd [1]*.txt", "odd"),
    ],
)
def test_directories_and_globs(write, pattern, expected):
    for name in ["a1", "a2", "b/b", "b/c/c", "d", "_hidden", ".dot", "_logs/e"]:
        write(f"in/{name}.txt", os.path.basename(name).strip("_"))
    write("odd [1]*.txt", "odd")
    assert " ".join(line for _, line in mloop.Job().run(pattern)) == expected


def test_an_empty_input_gives_an_empty_output(write):
    os.mkdir("none")
    write("empty.txt", "")
    for number, (job, source) in enumerate([(mloop.Job(), "none"), (mloop.Job(words, total), "empty.txt")]):
        result = job.run(source, f"out{number}")
        assert list(result) == list(job.run(result)) == []
        assert parts(f"out{number}") == {"part-00000": b""}
        assert result.to_arrow().num_rows == 0


def test_a_join_of_inputs_with_their_own_mappers(write):
    write("names.txt", "1 Ada\n2 Alan\n")
    names = mloop.read("names.txt", mapper=lambda _, line: [(int(line[0]), line[2:])])
    ages = mloop.read(mloop.items([36, 41]), mapper=lambda index, age: [(index + 1, age)])
    result = mloop.Job(reducer=lambda key, values: [tuple(values)]).run([names, ages])
    assert list(result) == [("Ada", 36), ("Alan", 41)]


def test_results_pass_typed_pairs_and_local_classes_on():
    @dataclasses.dataclass
    class Box:
        content: object

    first = mloop.Job(lambda index, item: [((index, "a"), Box(item))]).run(mloop.items([1.0, None]))
    assert list(mloop.Job(reducers=2).run(first)) == [((0, "a"), Box(1.0)), ((1, "a"), Box(None))]


def test_scratch_goes_with_the_result():
    result = mloop.Job().run(mloop.items([1]))
    path = result.outcome.parts[0].path
    assert os.stat(os.path.dirname(path)).st_mode & 0o077 == 0
    gc.disable()
    try:
        del result
        assert not os.path.exists(os.path.dirname(path))
    finally:
        gc.enable()


def test_to_arrow():
    table = mloop.Job(lambda index, item: [((item, index), [index])]).run(mloop.items("ab")).to_arrow()
    assert table.to_pylist() == [
        {"key": {"0": "a", "1": 0}, "value": [0]},
        {"key": {"0": "b", "1": 1}, "value": [1]},
    ]


def test_submitted_jobs_overlap_within_one_budget(tmp_path):
    def meet(index, name):
        (tmp_path / name).touch()
        deadline = time.time() + 30
        while len(os.listdir(tmp_path)) < 2 and time.time() < deadline:
            time.sleep(0.01)
        yield os.getpid(), len(os.listdir(tmp_path)) >= 2

    submitted = [mloop.Job(meet).submit(mloop.items([name]), workers=2) for name in "abcd"]
    both = mloop.Job().submit(submitted)
    assert all(met for _, met in both.wait())
    assert len(dict(both)) == 2


@pytest.mark.parametrize("workers", [0, 2])
def test_a_submitted_job_is_the_job_of_that_moment(write, monkeypatch, tmp_path, workers):
    write("in.txt", "here")
    write("other/in.txt", "elsewhere")
    go, settings, item, results = tmp_path / "go", {}, [], []

    def wait(index, item):
        while workers and not go.exists():
            time.sleep(0.01)

    class Mapper:
        def __call__(self, _, value):
            yield (
                value if isinstance(value, str) else len(value),
                (
                    n,
                    mloop.task().params["settings"]["n"],
                    os.environ["ROUND"],
                    os.path.basename(os.getcwd()),
                ),
            )

    slow = mloop.Job(wait).submit(mloop.items([0]), workers=workers)
    for n in range(3):
        settings["n"] = n
        monkeypatch.setenv("ROUND", str(n))
        inputs = [slow, "in.txt", mloop.items([item])]
        results.append(
            mloop.Job(Mapper).submit(inputs, f"out{n}", params={"settings": settings}, workers=workers)
        )
        item.append(n)
    monkeypatch.chdir("other")
    go.touch()
    for index, result in enumerate(results):
        seen = (index, index, str(index), tmp_path.name)
        assert list(result) == [("here", seen), (index, seen)]
        assert parts(tmp_path / f"out{index}")


def test_an_instance_is_copied_and_closed_for_each_task():
    class Largest:
        def __init__(self, count):
            self.count, self.seen = count, []

        def __call__(self, index, item):
            self.seen.append(item)

        def close(self):
            yield None, sorted(self.seen)[-self.count :]

    result = mloop.Job(Largest(2)).run(mloop.items([5, 6, 7, 1, 2, 3]), split_records=3, workers=1)
    assert [value for _, value in result] == [[6, 7], [2, 3]]


def test_a_result_does_not_travel_to_tasks():
    result = mloop.Job().run(mloop.items("a"), workers=0)
    with pytest.raises(mloop.Refused, match=r"use dict\(result\)"):
        mloop.Job().run(mloop.items("a"), params={"earlier": result})


def test_a_submitted_job_raises_when_used():
    result = mloop.Job(lambda index, item: 1 / 0).submit(mloop.items([1]))
    with pytest.raises(mloop.JobFailed, match="ZeroDivisionError"):
        list(mloop.Job().submit(result))


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        (lambda b: (b["line"], b["offset"]), [("b", 0), ("a", 2)]),
        (lambda b: (np.array([1, 2], np.uint8), 0.5), [(1, 0.5), (2, 0.5)]),
        (lambda b: (None, pc.utf8_length(b["line"])), [(None, 1), (None, 1)]),
        (lambda b: (b["line"].dictionary_encode(), pa.array([1, None])), [("b", 1), ("a", None)]),
        (lambda b: ((b["line"], np.arange(2)), pa.array([[1], []])), [(("b", 0), [1]), (("a", 1), [])]),
        (lambda b: (np.array(["x", "y"]), np.array([2**63, 1], np.uint64)), [("x", 2**63), ("y", 1)]),
        (lambda b: (b["line"], np.ma.array([1, -9999], mask=[0, 1])), [("b", 1), ("a", None)]),
        (lambda b: None, []),
    ],
)
def test_batch_mappers(write, returned, expected):
    write("in.txt", "b\na")
    assert repr(list(mloop.Job(mloop.batch(returned)).run("in.txt", workers=0))) == repr(expected)


def test_a_batch_mapper_may_reuse_its_arrays():
    @mloop.batch
    def mapper(batch):
        reused = np.zeros(2, np.int64)
        for n in range(3):
            reused[:] = n
            yield reused, pa.array(reused)

    assert list(mloop.Job(mapper, mloop.Sum).run(mloop.items([0]))) == [(0, 0), (1, 2), (2, 4)]


def test_text_output():
    pairs = [("k", None), (None, "v"), ((1, "a"), (2.0, None, b"b")), (True, [1, "é"]), (1e22, {"a": None})]
    mloop.Job(lambda _, pair: [pair]).run(mloop.items(pairs), "out", split_records=9)
    assert output_lines("out") == ["k", "v", "1\ta\t2.0\t\tb", 'True\t[1, "é"]', '1e+22\t{"a": null}']


def run_python(source):
    """As in a notebook: no file for tasks to import, and no main guard."""
    done = subprocess.run([sys.executable, "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_interactive_code():
    source = """
import collections, functools, mloop
Row = collections.namedtuple("Row", "n square")
@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def scaled(factor):
    return lambda index, n: [(fibonacci(n) * factor, Row(n, n * n))]
first = mloop.Job(scaled(2)).run(mloop.items([10]))
print([(key, value, type(value) is Row) for key, value in mloop.Job().run(first)])
print(list(mloop.Job(lambda _, row: [(row.n, row.square)]).run(mloop.items([Row(1, 2)]))))
def double(n): return 2 * n
print(list(mloop.Job(lambda _, function: [(function(4), None)]).run(mloop.items([double, lambda n: -n]))))
"""
    assert run_python(source) == "[(110, Row(n=10, square=100), True)]\n[(1, 2)]\n[(8, None), (-4, None)]\n"


def test_numpy_integers_do_not_wrap_around():
    pixels = mloop.items([np.uint8(200)] * 3)
    assert list(mloop.Job(lambda _, n: [(0, n)], mloop.Sum).run(pixels)) == [(0, 600)]
    assert list(mloop.Job(lambda _, n: [(0, n)], mloop.Mean).run(pixels)) == [(0, 200.0)]


def test_the_last_tasks_of_many_items_are_small():
    result = mloop.Job().run(mloop.items(range(6400)), workers=2)
    assert list(result) == list(enumerate(range(6400)))
    sizes = [report.statistics["input_records"] for report in result.outcome.history.map_reports]
    assert sizes == sorted(sizes, reverse=True)
    assert (sizes[0], sizes[-1]) == (800, 100)


def test_a_bad_key_is_traced_to_its_file_among_small_ones(write):
    for number in range(50):
        write(f"in/{number:02}", "a\nb\n" + "bad\n" * (number == 40))
    with pytest.raises(mloop.JobFailed, match="in/40, byte 4"):
        mloop.Job(lambda _, line: [([] if line == "bad" else line, 1)]).run("in", workers=0, split_size="1M")


def test_a_copied_instance_keeps_its_inner_ties():
    missing = object()

    class Count:
        def __init__(self):
            self.rows, self.library, self.mark = [], os, missing
            self.add, self.size = self.rows.append, lambda: len(self.rows)

        def __call__(self, index, item):
            self.add(item)

        def close(self):
            yield self.mark is missing, self.size()

    assert list(mloop.Job(Count(), mloop.Sum).run(mloop.items(range(6)), workers=1)) == [(True, 6)]


def test_a_partitioner_class_is_made_once_for_a_task():
    class Partitioner:
        def __init__(self):
            mloop.increment("made")

        def __call__(self, key, n):
            return 0

        def close(self):
            mloop.increment("closed")

    job = mloop.Job(lambda *_: ((n, n) for n in range(100_000)), partitioner=Partitioner, reducers=2)
    assert job.run(mloop.items([0]), workers=0).counters == {"made": 1, "closed": 1}


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2.5, 3], "double"),
        ([None, "a", "b"], "large_string"),
        ([(1, None), None, (2.5, "a")], "struct<0: double, 1: large_string>"),
    ],
)
def test_a_batch_mapper_gets_one_type_for_a_whole_result(values, kind):
    earlier = mloop.Job().run(mloop.items(values), workers=0)
    job = mloop.Job(mloop.batch(lambda batch: (batch["key"], str(batch["value"].type))))
    assert [seen for _, seen in job.run(earlier, workers=0)] == [kind] * 3


def test_a_submitted_jobs_side_file_must_not_change(write):
    go = write("side", "1").with_name("go")

    def wait(index, item):
        while not go.exists():
            time.sleep(0.01)

    result = mloop.Job(wait).submit(mloop.items([0]), files=["side"])
    write("side", "22")
    go.touch()
    with pytest.raises(mloop.JobFailed, match="side changed"):
        result.wait()


def test_an_output_folder_stays_private():
    os.mkdir("out", 0o700)
    for overwrite in (False, True):
        mloop.Job().run(mloop.items("a"), "out", overwrite=overwrite, workers=0)
        assert os.stat("out").st_mode & 0o777 == 0o700


def test_a_status_shows_before_a_long_call():
    result = mloop.Job(lambda *_: mloop.task().set_status("loading")).run(mloop.items([0]))
    assert result.outcome.history.status == "loading"


def test_a_crash_is_skipped_without_a_retry():
    job = mloop.Job(lambda index, n: [(index, n)] if n else os._exit(3))
    assert list(job.run(mloop.items([1, 0, 2]), skip_bad_records=1, attempts=1)) == [(0, 1), (2, 2)]
