import gzip
import random
from pathlib import Path

import pytest

from tests.support import EXAMPLES

READINGS = """
import mloop

def mapper(offset, line):
    station, reading = line.split()
    yield station, int(reading)

def total(key, values):
    yield key, sum(values)

def mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)
"""


@pytest.fixture
def check(on_local, write):
    rng = random.Random(0)
    write("in.txt", "".join(f"{rng.choice('abc')} {rng.randrange(100)}\n" for _ in range(200)))

    def check(code, *arguments, status):
        write("job.py", READINGS + write("job.py", code).read_text())
        return on_local("check", "job.py", *(arguments or ["in.txt"]), "--workers", 1, status=status)

    return check


def last_trial(done):
    return " ".join(done.stdout.split("\n\n")[0].splitlines()[-1].split())


def test_a_correct_job_passes_every_trial(check):
    lines = check("job = mloop.Job(mapper, mloop.Mean)", status=0).stdout.splitlines()
    assert lines[0].startswith("job: 200 records, the whole input")
    trials = [line.removeprefix("  same").strip() for line in lines[1:-1]]
    assert trials[:6] == [
        "a second run",
        "files read in pieces",
        "2 splits",
        "5 splits",
        "12 splits",
        "3 reducers",
    ]
    assert {"1 split, combined once", "12 splits, combined twice", "12 splits, combined in some"} < set(
        trials
    )


def test_a_combiner_that_averages(check):
    done = check("job = mloop.Job(mapper, mean, combiner=mean)", status=1)
    readings = [int(line[2:]) for line in Path("in.txt").read_text().splitlines() if line[0] == "a"]
    assert last_trial(done) == "differs 2 splits, combined once"
    assert "difference is at key 'a'" in done.stdout
    assert f" {sum(readings) / len(readings)}\n" in done.stdout
    assert "The combiner changes the result" in done.stdout


FAULTS = {
    "combiner that is wrong only for a single value": (
        """
        def unique(offset, line):
            yield offset, 5
        def doubling(key, values):
            yield key, 2 * sum(values)
        job = mloop.Job(unique, total, combiner=doubling)
        """,
        "differs 1 split, combined once",
    ),
    "combiner that is wrong only the second time": (
        """
        def counting(key, values):
            yield key, len(list(values))
        job = mloop.Job(lambda offset, line: [(line[0], 1)], total, combiner=counting)
        """,
        "differs 1 split, combined twice",
    ),
    "combiner whose output the reducer cannot take": (
        "job = mloop.Job(mapper, total, combiner=lambda key, values: [(key, str(sum(values)))])",
        "fails 1 split, combined once",
    ),
    "global variable": (
        """
        number = 0
        def numbering(offset, line):
            global number
            number += 1
            yield number, line
        job = mloop.Job(numbering)
        """,
        "differs 2 splits",
    ),
    "class that remembers the previous record": (
        """
        class Pairs:
            previous = None
            def __call__(self, offset, line):
                yield (self.previous, line[0]), 1
                self.previous = line[0]
        job = mloop.Job(Pairs, mloop.Sum)
        """,
        "differs 2 splits",
    ),
    "reducer that remembers the previous key": (
        """
        class Running:
            total = 0
            def __call__(self, key, values):
                self.total += sum(values)
                yield key, self.total
        job = mloop.Job(lambda offset, line: [(offset, 1)], Running)
        """,
        "differs 3 reducers",
    ),
    "random numbers": (
        """
        import random
        job = mloop.Job(lambda offset, line: [(line[0], random.random())], total)
        """,
        "differs a second run",
    ),
    "the time, which differs less than rounding could": (
        """
        import time
        job = mloop.Job(mapper, lambda key, values: [(key, time.time())])
        """,
        "differs a second run",
    ),
    "reader that ignores record bounds": (
        """
        def reader(file, start, end):
            file.seek(start)
            for word in file.read(-1 if end is None else end - start).split(b"\\n"):
                yield word, 1
        reader.splittable = True
        job = mloop.Job(None, total, reader=reader)
        """,
        "differs files read in pieces",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught_by_its_own_trial(check, fault):
    code, trial = FAULTS[fault]
    assert last_trial(check(code, status=1)) == trial


def test_combining_in_the_mapper_and_float_sums_pass_with_what_was_seen(check):
    code = """
        from collections import defaultdict
        class Sums:
            def __init__(self):
                self.sums = defaultdict(float)
                mloop.increment("tasks")
            def __call__(self, offset, line):
                self.sums[line[0]] += int(line[2:]) / 7
            def close(self):
                yield from self.sums.items()
        job = mloop.Job(Sums, total, combiner=total)
        """
    said = " ".join(check(code, status=0).stdout.split())
    assert "Floats differ by rounding only" in said
    assert "With 2 splits, counter 'tasks' is 2, not 1." in said


def test_a_job_with_one_reducer_may_keep_state_between_keys(check):
    code = FAULTS["reducer that remembers the previous key"][0].replace("Running)", "Running, reducers=1)")
    assert "reducers" not in check(code, status=0).stdout


def test_large_inputs_are_sampled(check, write):
    text = Path("in.txt").read_bytes() * 100 + b"this line would fail\n"
    write("big/a.txt", text)
    write("big/b.txt.gz", gzip.compress(b"".join(b"c %d\n" % (n**3) for n in range(9000)) + text))
    assert (
        "job: a sample of "
        in check("job = mloop.Job(mapper, total)", "big", "--sample", "2K", status=0).stdout
    )


def test_each_job_of_a_workflow_is_checked_and_nothing_is_written(check):
    code = """
        def again(key, text):
            yield "all", int(text)
        def main(inputs, params):
            mloop.Job(mapper, total).run(inputs, "sums").save("copy")
            for _ in range(4):
                mloop.Job(name="loop").run("sums")
            try:
                return mloop.Job(again, mean, combiner=mean, reader="keyvalue").run("copy/")
            except Exception:
                pass
        """
    done = check(code, status=1)
    headings = [line.split(":")[0] for line in done.stdout.splitlines() if "compared with" in line]
    assert headings == ["mapper/total", "loop", "loop", "again/mean"]
    assert "key 'all'" in done.stdout
    assert not Path("sums").exists()
    assert not Path("copy").exists()


def test_a_job_that_needs_its_combiner(check):
    code = "job = mloop.Job(lambda _, line: [(0, line)], total, combiner=lambda key, lines: [(key, 1)])"
    error = check(code, status=1).stderr
    assert "without its combiner" in error
    assert "TypeError" in error


def test_an_empty_input_is_no_pass(check, write):
    write("empty.txt", "")
    assert "nothing was checked" in check("job = mloop.Job(mapper)", "empty.txt", status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        "wordcount_batch.py data/texts",
        "graph.py data/graph.txt",
        "join.py data/customers.csv data/orders.jsonl",
    ],
)
def test_examples_pass(on_local, words):
    assert "differs" not in on_local("check", *words.split(), cwd=EXAMPLES).stdout


@pytest.mark.sml
def test_standard_ml(on_local, write):
    write("in.txt", "".join(f"{n * n % 97}\n" for n in range(100)))
    code = """
        fun mloop_map (_, line) = MapContext.emit ("mean", line)
        fun mloop_reduce key =
          let val values = List.mapPartial Real.fromString (ReduceContext.getValueSet ())
          in ReduceContext.emit (key, Real.toString (foldl op+ 0.0 values / real (length values)))
          end
        val mloop_combine = mloop_reduce
        val useCombiner = isSome (Task.param "combine")
        """
    write("mean.sml", code)
    on_local("check", "mean.sml", "in.txt", "--sml-compiler", "polyml")
    done = on_local(
        "check", "mean.sml", "in.txt", "--sml-compiler", "polyml", "--param", "combine=1", status=1
    )
    assert last_trial(done) == "differs 2 splits, combined once"
    assert "key 'mean'" in done.stdout


@pytest.mark.parametrize(("combiner", "status"), [("cat", 0), ("uniq", 1)])
def test_streaming(on_local, write, combiner, status):
    write("in.txt", "b\na\nb\nb\n")
    words = ["-input", "in.txt", "-mapper", "cat", "-combiner", combiner, "-reducer", "uniq -c"]
    done = on_local("check", "--streaming", *words, status=status)
    assert ("differs  1 split, combined once" in done.stdout) == bool(status)
    assert [path.name for path in Path().iterdir()] == ["in.txt"]


@pytest.mark.parametrize(("function", "status"), [("max", 0), ("len", 1)])
def test_mrjob(on_local, write, function, status):
    write("in.txt", "5\n7\n6\n")
    code = f"""
        from mloop.mrjob import MRJob
        class Most(MRJob):
            def mapper(self, _, line):
                yield "most", int(line)
            def combiner(self, key, values):
                yield key, {function}(list(values))
            def reducer(self, key, values):
                yield key, max(values)
        if __name__ == "__main__":
            Most.run()
        """
    done = on_local("check", "--mrjob", write("most.py", code), "in.txt", "-r", "inline", status=status)
    assert ("differs  1 split, combined once" in done.stdout) == bool(status)
    assert "combined once" in done.stdout
