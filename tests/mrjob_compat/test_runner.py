"""Where MLoop's rules add to mrjob's: errors, refusals, safety and Hadoop's properties."""

import gzip
import io
import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from mloop import Refused
from mloop.compat.mrjob import json_columns, plain
from mloop.compat.mrjob.encoders import Encoder, ToShuffle
from mloop.core import columns
from mloop.mrjob import (
    JarStep,
    JSONProtocol,
    JSONValueProtocol,
    MRJob,
    MRStep,
    PickleProtocol,
    RawProtocol,
    RawValueProtocol,
    StepFailedException,
)
from tests.support import output_lines, parts


def words(self, _, line):
    for word in line.split():
        yield word, 1


def total(self, word, counts):
    yield word, sum(counts)


def job_class(**parts):
    return type("Example", (MRJob,), {"mapper": words, "reducer": total, **parts})


def run(*arguments, **parts):
    """Run a job on `in` as its command line would, and return what it prints."""
    job = job_class(**parts)(["in", "-q", *arguments]).sandbox()
    job.execute()
    return job.stdout.getvalue().decode()


def failure(*arguments, **parts):
    with pytest.raises(StepFailedException) as caught:
        run(*arguments, "-o", "out", **parts)
    assert not os.path.exists("out")
    return str(caught.value)


@pytest.fixture(autouse=True)
def _input(write):
    write("in", "a b\nc a\nd\n")


def test_json_columns_have_the_bytes_of_json_dumps():
    rng = random.Random(6)
    texts = ["".join(map(chr, rng.choices(range(130), k=rng.randrange(4)))) for _ in range(500)]
    others = [1, 1.0, True, None, -0.0, 0, 2**64, (1, "é"), {"a": [None]}, "\udc80", "1", float("inf")]
    for values in (
        texts,
        [*texts, "😀"],
        ["plain", "text"],
        [-5, 0, 7],
        [1, 2**70],
        [1, True, 1],
        others,
        [()] * 3,
    ):
        column = json_columns.encode(list(map(json_columns.freeze, values)), b"\t")
        assert columns.to_python(column) == [b"\t" + json.dumps(value).encode() for value in values]
        assert repr(json_columns.decode(column)) == repr(json.loads(json.dumps(values)))


def fails_on_c(self, _, line):
    self.increment_counter("lines", "seen")
    yield line, 1
    if "c" in line:
        raise KeyError("no such user")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"mapper": fails_on_c}, ["in, byte 4", 'raise KeyError("no such user")', "test_runner.py"]),
        ({"reducer": lambda self, key, _: [(key, 1 / (key != "c"))]}, ["key 'c'", "ZeroDivisionError"]),
        (
            {"combiner": lambda self, key, _: [(key, {1} if key == "b" else 1)]},
            ["key 'b'", "not JSON serial", "yielded ('b', {1}), which JSONProtocol"],
        ),
        ({"mapper_final": lambda self: [(1, {2})]}, ["mapper_final()", "(1, {2})", "JSONProtocol"]),
        ({"OUTPUT_PROTOCOL": RawProtocol}, ["total() (", "yielded ('a', 2), which TextProtocol"]),
        ({"mapper": lambda self, _, line: [(1, 2, 3)]}, ["in, byte 0", "too many values"]),
        ({"mapper_init": lambda self: sys.exit(0)}, ["mapper_init()", "SystemExit"]),
        ({"reducer_final": lambda self: self.missing}, ["reducer_final()", "AttributeError"]),
        ({"INPUT_PROTOCOL": JSONValueProtocol}, ["in, byte 0", "JSONDecodeError"]),
        ({"OUTPUT_PROTOCOL": RawValueProtocol}, ["key 'a'", "'int' object has no attribute 'encode'"]),
        ({"mapper": lambda self, _, line: self.stdout.write(b"x")}, ["self.stdout"]),
        ({"mapper_pre_filter": lambda self: "no-such-filter"}, ["mapper_pre_filter", "status 127"]),
        # These would otherwise end a loop over the calls, and lose the rest of the records.
        ({"mapper": lambda self, _, line: [(next(iter(line.split()[1:])), 1)]}, ["byte 8", "StopIteration"]),
        ({"reducer": lambda self, key, v: [(key, next(v) + next(v))]}, ["key 'b'", "StopIteration"]),
    ],
)
def test_failure_names_its_cause_and_place(parts, expected):
    message = failure(**parts)
    assert all(text in message for text in expected), message
    assert "encoder.py" not in message


def test_inline_runner_raises_the_jobs_own_exception_and_others_a_failed_step():
    for runner, expected in [("inline", KeyError), ("local", StepFailedException)]:
        with (
            job_class(mapper=fails_on_c)(["in", "-r", runner]).make_runner() as made,
            pytest.raises(expected),
        ):
            made.run()


def test_skipped_record_contributes_nothing():
    job = job_class(mapper=fails_on_c)(["in", "--skip-bad-records", "1", "-o", "out"])
    with job.make_runner() as runner:
        runner.run()
        assert runner.counters() == [{"lines": {"seen": 2}}]
    assert output_lines("out") == ['"a b"\t1', '"d"\t1']
    assert json.loads(Path("out/_skipped/records.jsonl").read_text())["record"] == "c a"


@pytest.mark.parametrize("protocol", [RawValueProtocol, RawProtocol])
def test_text_is_decoded_in_the_named_encoding_or_as_mrjob_does(write, protocol):
    parts = {"INPUT_PROTOCOL": protocol, "mapper": lambda self, key, value: [(key or value, 1)]}
    write("in", "ok\r\ncafé\r\n".encode("cp1252"))
    expected = '"caf\\u00e9"\t1\n"ok"\t1\n'
    assert run(**parts) == expected
    assert "byte 7" in failure("--encoding", "ascii", **parts)
    assert run("--encoding", "cp1252", **parts) == expected
    write("in", "ok\r\ncafé\r\n".encode("utf-8-sig"))
    assert run(**parts) == expected


@pytest.mark.parametrize(
    ("arguments", "parts", "named"),
    [
        ("-r emr", {}, "EMR"),
        ("-r dataproc", {}, "Dataproc"),
        ("--setup make", {}, "--setup"),
        ("-c my.conf", {}, "mrjob.conf"),
        ("", {"spark": lambda self, source, target: None}, "SparkStep"),
        ("", {"steps": lambda self: [MRStep(mapper=self.mapper), JarStep("a.jar")]}, "step 2 .* JarStep"),
        ("", {"mapper": None, "reducer": None}, "no steps"),
        ("", {"INPUT_PROTOCOL": PickleProtocol}, "PickleProtocol cannot read"),
        ("", {"FILES": ["missing.txt"]}, "missing.txt"),
        ("", {"map_pairs": lambda self, pairs, step_num=0: pairs}, "map_pairs"),
        ("-D mapreduce.job.reduces=0", {}, "0 reduce tasks"),
        ("-D mapred.linerecordreader.maxlength=9", {}, "line.maxlength"),
    ],
)
def test_refusals(arguments, parts, named):
    with pytest.raises(Refused, match=named):
        run(*arguments.split(), **parts)


def test_existing_output_is_refused_before_the_first_step(write):
    write("out/notes.txt", "mine")
    seen = []
    with pytest.raises(Refused, match="out"):
        run("-o", "out", steps=lambda self: [MRStep(mapper=lambda _, line: seen.append(line))] * 2)
    assert (seen, os.listdir("out")) == ([], ["notes.txt"])


def test_inline_job_shares_the_process_and_need_not_be_picklable():
    lock, seen = threading.Lock(), []
    assert run(mapper=lambda self, _, line: seen.append((line, lock.locked()))) == ""
    assert len(seen) == 3


def test_output_directory_and_printing():
    assert run("-o", "out", "-D", "mapred.reduce.tasks=2") == ""
    assert len(parts("out")) == 2
    compress = {"mapred.output.compress": True, "mapred.output.compression.codec": "GzipCodec"}
    printed = run("-o", "out", "--overwrite", "--cat-output", JOBCONF=compress)
    assert printed == gzip.decompress(parts("out")["part-00000.gz"]).decode() == run()
    with job_class()([]).sandbox(stdin=io.BytesIO(b"x x")).make_runner() as runner:
        runner.run()
        assert output_lines(folder := runner.get_output_dir()) == ['"x"\t2']
    assert not os.path.exists(folder)


def test_comparator_holds_without_hadoop(write):
    write("in", "a 9\nb 1\na 10\na 200\n")
    jobconf = {
        "mapreduce.job.output.key.comparator.class": "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
        "mapreduce.partition.keycomparator.options": "-k1,1r -k2,2nr",
        "mapreduce.job.reduces": 3,
    }
    printed = run(
        JOBCONF=jobconf,
        SORT_VALUES=True,
        mapper=lambda self, _, line: [(line[0], int(line[2:]))],
        reducer=lambda self, key, values: [(key, list(values))],
    )
    assert printed == '"b"\t[1]\n"a"\t[200, 10, 9]\n'


def test_script_exit_statuses_and_messages(write):
    write(
        "job.py",
        """
        from mloop.mrjob import MRJob

        class Job(MRJob):
            def mapper(self, _, line):
                print("looking at", line)
                yield line, 1 // (len(line) - 1)

        if __name__ == "__main__":
            Job.run()
        """,
    )
    for arguments, status, expected in [
        (["-r", "local"], 1, "yield line, 1 // (len(line) - 1)"),
        (["--cluster-id", "j-1"], 2, "--cluster-id"),
    ]:
        done = subprocess.run([sys.executable, "job.py", "in", *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (status, "")
        assert expected in done.stderr
        assert "/mloop/" not in done.stderr


def test_a_record_delimiter_ends_lines_too(write):
    write("in", "a;b\nc;d")
    lengths = run(
        "-D", "textinputformat.record.delimiter=;", mapper=lambda self, _, line: [(line, len(line))]
    )
    assert lengths == "".join(f'"{letter}"\t1\n' for letter in "abcd")


def test_the_interpreter_sends_a_dict_display_as_compiled_code_would(monkeypatch):
    def mapper(word):
        yield word, {"count": 1, "size": len(word)}

    def stripes(word):
        yield word, dict.fromkeys(word, 1)

    def sent(method):
        encoder = Encoder(JSONProtocol().write, ToShuffle(takes_values=True))
        (batch,) = encoder.batches(method("ab"), method)
        return columns.to_python(batch.values)

    monkeypatch.setattr(plain, "RECORDS", set())
    assert sent(mapper) == [{"count": 1, "size": 2}]
    assert sent(stripes) == [b'\t{"a": 1, "b": 1}']
