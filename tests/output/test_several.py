"""Partitioned and named outputs."""

import datetime
import json
import os
import random
import resource
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import mloop
from tests.support import output_lines

AWKWARD = [
    "../../x",
    "/etc",
    "a/b",
    "..",
    "a=b",
    "100%",
    "%2F",
    "a b+c",
    "é😀",
    "*?[",
    "\n\0",
    "NULL",
    " ",
    None,
]


def files(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in sorted(Path(folder).rglob("*")) if p.is_file()
    }


def lines(folder):
    return b"".join(files(folder).values()).decode().splitlines()


def rows_job(writer, **more):
    return mloop.Job(lambda _, row: [(None, row)], writer=writer, **more)


@pytest.mark.parametrize("format", [mloop.Parquet, mloop.Csv, mloop.Jsonl])
def test_any_value_names_a_folder_inside_the_output_and_reads_back(format):
    rows = [
        {"n": n, "tag": tag, "day": datetime.date(2024, 1, 1 + n % 2)} for n, tag in enumerate(AWKWARD * 2)
    ]
    rows_job(format(partition_by=["day", "tag"])).run(mloop.items(rows), "out", workers=0, split_records=9)
    assert os.listdir() == ["out"]
    assert {name.count("/") for name in files("out")} == {0, 2}
    found = duckdb.sql(f"select n, tag, day from 'out/*/*/*.{format.name}' order by n").fetchall()
    assert found == [tuple(row.values()) for row in rows]
    if format is mloop.Parquet:
        table = ds.dataset("out", partitioning="hive").to_table().sort_by("n")
        assert table["tag"].to_pylist() == AWKWARD * 2
        again = mloop.Job(reader="parquet").run("out", workers=0)
        assert sorted((row["n"], row["tag"]) for _, row in again) == list(enumerate(AWKWARD * 2))


def test_partitions_keep_the_order_and_share_their_types_at_any_memory():
    rng = random.Random(2)
    rows = [{"p": rng.randrange(9), "n": n, "x": "y" * 50} for n in range(6000)] + [
        {"p": 3, "n": 0.5, "z": 1}
    ]
    for memory in ("64K", "64M"):
        job = rows_job(mloop.Parquet(partition_by=["p"]), reducers=1)
        job.run(mloop.items(rows), memory, workers=0, memory=memory)
    assert files("64K") == files("64M")
    frame = pd.read_parquet("64K")
    assert list(zip(frame.p, frame.n, strict=True)) == sorted(
        ((r["p"], r["n"]) for r in rows), key=lambda r: r[0]
    )
    assert {pq.read_schema(path) for path in Path("64K").glob("*/*")} == {
        pa.schema({"n": pa.float64(), "x": pa.large_string(), "z": pa.int64()})
    }


def test_more_partitions_than_files_may_be_open(on_local, write):
    write(
        "job.py", "import mloop\njob = mloop.Job(lambda _, line: [(int(line) % 1500, line)], writer='jsonl')"
    )
    write("in", "".join(f"{n}\n" for n in range(3000)))
    on_local(
        *("run", "job.py", "in", "-o", "out", "--memory", "64K", "--output-option", "partition_by=key"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    assert len(os.listdir("out")) == 1501
    assert lines("out/key=7") == ['{"value": "7"}', '{"value": "1507"}']


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"n": 1}, "names the column 'p', but the row has n"),
        ({"p": 1}, "leaves none to write"),
        ({"p": [1], "n": 1}, "not a single value"),
        ({"p": "", "n": 1}, "Spark cannot read"),
        ({"p": "é" * 127, "n": 1}, "only 255 bytes"),
        ({"p": "__HIVE_DEFAULT_PARTITION__", "n": 1}, "take it for None"),
    ],
)
def test_a_row_that_has_no_folder_fails_the_job(row, message):
    with pytest.raises(mloop.JobFailed, match=f"at the items, record 1 .*{message}"):
        rows_job(mloop.Csv(partition_by=["p"])).run(mloop.items([{"p": 0, "n": 0}, row]), "out", workers=0)
    assert not os.listdir()


def test_an_empty_partitioned_output_can_be_read():
    rows_job(mloop.Parquet(partition_by=["p"], schema="p:int,n:int8")).run(mloop.items([]), "out", workers=0)
    assert pq.read_table("out") == pa.table({"n": pa.array([], pa.int8())})


JOB = """
import os, signal, mloop

def mapper(offset, line):
    mloop.emit("log", "map", line)
    if line == "crash" and not mloop.task().attempt:
        os.kill(os.getpid(), signal.SIGKILL)
    yield line, 1 / (line != "bad")

def reducer(word, ones):
    mloop.emit("log", "reduce", word)
    yield None, {"length": len(word), "word": word}

writer = mloop.Jsonl(partition_by=["length"])
job = mloop.Job(mapper, reducer, writer=writer, outputs={"log": "text", "unused": "parquet"})
"""


def test_every_engine_commits_all_outputs_of_the_attempts_that_count(on_engine, write):
    words = ["a", "b/c"] * 40 + ["crash", "bad", "z"]
    write("job.py", JOB), write("in", "\n".join(words)), write("out/length=9/part-00000", "old")
    write("out/_SUCCESS", "")
    on_engine("run", "job.py", "in", "-o", "out", "--overwrite", "--split-size", 130, "--skip-bad-records", 1)
    assert sorted(os.listdir("out")) == [
        "_SUCCESS",
        "_log",
        "_skipped",
        "_unused",
        *(f"length={n}" for n in (1, 3, 5)),
    ]
    words.remove("bad")
    assert lines("out/_log") == [f"map\t{w}" for w in words] + [f"reduce\t{w}" for w in sorted(set(words))]
    assert lines("out/length=1") == ['{"word": "a"}', '{"word": "z"}']
    assert len(pq.read_table("out/_unused")) == 0


def sorting(index, number):
    row = {"n": number}
    if number % 3:
        mloop.emit("rest", number % 3, row)
        row["n"] = "changed afterwards"
    else:
        yield None, number


def test_a_named_output_is_a_result_and_is_saved_with_its_job():
    result = mloop.Job(sorting, outputs={"rest": "csv"}).run(mloop.items(range(9000)), "out", workers=2)
    rest = result.outputs["rest"]
    result.save("saved", "jsonl")
    del result
    assert list(rest) == [(n % 3, {"n": n}) for n in range(9000) if n % 3]
    assert len(rest) == 6000
    assert dict(mloop.Job(reducer=mloop.Count).run(rest, workers=0)) == {1: 3000, 2: 3000}
    assert list(files("out/_rest").values()) == list(files("saved/_rest").values())
    assert len(list(mloop.Job().run("out", workers=0))) == 3000


def test_a_batch_mapper_emits_tables():
    @mloop.batch
    def mapper(batch):
        mloop.emit("large", None, batch.filter(pc.greater(batch["n"], 1)))

    pq.write_table(table := pa.table({"n": pa.array(range(4), pa.int8())}), "in")
    mloop.Job(mapper, reader="parquet", outputs={"large": "parquet"}).run("in", "out", workers=0)
    assert pq.read_table("out/_large") == table[2:]


def test_the_sample_for_a_total_order_emits_nothing():
    job = mloop.Job(sorting, total_order=True, reducers=2, outputs={"rest": "text"})
    assert (
        len(job.run(mloop.items(range(90)), "out", workers=0).outputs["rest"])
        == len(lines("out/_rest"))
        == 60
    )


def emitting(*arguments):
    return lambda key, values: mloop.emit(*arguments) or [(key, 1)]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (mloop.Job(emitting("typo", 1, 2), outputs={"a": "text"}), r"no output named 'typo' \(it has 'a'\)"),
        (mloop.Job(emitting("a", [], 2), outputs={"a": "text"}), "as a key the list"),
        (mloop.Job(emitting("a", 1, b"\xff"), outputs={"a": "jsonl"}), "of the output 'a'"),
        (
            mloop.Job(lambda *_: [(0, 1)], mloop.Sum, combiner=emitting("a", 1, 2), outputs={"a": "text"}),
            "combiner",
        ),
        *((mloop.Job(outputs={name: "text"}), "name") for name in ("../a", "a=b", "", "SUCCESS", "skipped")),
        (mloop.Job(outputs=["a"]), "maps each name to a format"),
        (mloop.Job(outputs={"a": "xml"}), "no output format 'xml'"),
    ],
)
def test_mistakes_with_named_outputs(job, message):
    with pytest.raises(mloop.MLoopError, match=message):
        job.run(mloop.items(range(3)), "out", workers=0, split_records=3)
    assert not os.listdir()


@pytest.mark.parametrize("stranger", ["_notes/a.txt", "day=1/a.txt", "day=1/_SUCCESS", "old/part-00000"])
def test_overwrite_spares_folders_that_one_job_did_not_write(write, stranger):
    write(f"out/{stranger}", "mine")
    with pytest.raises(mloop.Refused, match="not overwritten"):
        mloop.Job().run(mloop.items([1]), "out", workers=0, overwrite=True)
    assert files("out") == {stranger: b"mine"}


HALVING = """
import mloop

def mapper(_, number):
    if int(number) % 2:
        mloop.emit("odd", None, number)
    else:
        yield None, int(number) // 2

job = mloop.Job(mapper, outputs={"odd": "text"})
"""


def test_a_chain_keeps_every_round_s_named_outputs_even_when_resumed(on_local, write):
    write("halve.py", HALVING), write("in", "1\n6\n20\n56\n")
    write(
        "last.py", "import os, mloop\njob = mloop.Job(lambda _, n: [(n, os.path.getsize(f'{__file__}.ok'))])"
    )
    command = ["run", "halve.py", "in", "--repeat", 3, "--then", "last.py"]
    on_local(*command, "-o", "out", status=1)
    write("last.py.ok", "")
    on_local(*command, "-o", "out", "--resume", "--summary", "run.json")
    assert (output_lines("out"), lines("out/_odd")) == (["7\t0"], ["1", "3", "5"])
    assert sum(job["reused"] for job in json.loads(Path("run.json").read_text())["jobs"]) == 3
    assert "'odd' are not printed" in on_local(*command).stderr


def test_a_test_can_call_a_mapper_directly():
    def mapper(offset, line):
        mloop.increment("lines")
        mloop.emit("short", mloop.task().input_path, found := [line])
        found.clear()
        yield line, mloop.task().params["mark"]

    with mloop.testing.task(params={"mark": 1}, input_path="a.txt") as task:
        assert list(mapper(0, "x")) == [("x", 1)]
    assert (task.counters, task.counters["never"]) == (Counter(lines=1), 0)
    assert task.outputs == {"short": [("a.txt", ["x"])]}
    with pytest.raises(mloop.MLoopError, match="only inside"):
        list(mapper(0, "x"))


def test_a_schema_applies_to_the_columns_that_name_folders():
    job = rows_job(mloop.Parquet(partition_by=["p"], schema="p:decimal(3,2),n:int8"))
    job.run(mloop.items([{"p": p, "n": 0} for p in ("1.5", "1.50", "")]), "out", workers=0)
    assert sorted(os.listdir("out")) == ["_SUCCESS", "p=1.50", "p=__HIVE_DEFAULT_PARTITION__"]
    with pytest.raises(mloop.JobFailed, match=r"record 0 .*column 'p'"):
        job.run(mloop.items([{"p": "many", "n": 0}]), "bad", workers=0)
