"""Programs from `mloop build`, run by stock `mapred pipes`."""

import io
import platform
import random
import subprocess
import zipfile
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from mloop import fs
from mloop.core.records import InputFile
from mloop.engines.hadoop.attempts import ranges_in
from mloop.engines.hadoop.protocol import FileSplit
from mloop.formats.encodings import Encoding
from mloop.formats.text import TextReader
from mloop.fs.copying import copy
from tests.support import EXAMPLES

JAVA_IO = ("-D", "hadoop.pipes.java.recordreader=true", "-D", "hadoop.pipes.java.recordwriter=true")


def pipes(hdfs, output, *options, reducers):
    paths = ("-input", f"{hdfs}/in", "-output", f"{hdfs}/{output}", "-program", f"{hdfs}/program")
    command = ["mapred", "pipes", *options, *paths, "-reduces", str(reducers)]
    return subprocess.run(command, capture_output=True, text=True)


def parts(folder):
    found = {}
    for entry in fs.ls(folder):
        with fs.open(entry.path) as file:
            found[entry.path.rpartition("/")[2]] = file.read()
    return found


@pytest.mark.hadoop
def test_one_program_with_hadoops_reader_and_writer_or_its_own(on_local, hdfs, write):
    job = write(
        "job.py",
        """
        import mloop

        def mapper(offset, line):
            for word in line.split():
                yield mloop.task().params["prefix"] + word, 1

        def reducer(word, counts):
            mloop.increment("distinct")
            yield word, sum(counts)

        job = mloop.Job(mapper, reducer, partitioner=lambda word, count: 0)
        """,
    )
    on_local("build", job, "-o", "program", "--param", "prefix=a-")
    words = random.Random(1).choices(["x", "é", "zebra"], k=3000)
    copy("program", f"{hdfs}/program")
    copy(str(write("in", "\n".join(words))), f"{hdfs}/in")

    def expected(prefix):
        counts = "".join(f"{prefix}{word}\t{count}\n" for word, count in sorted(Counter(words).items()))
        return {"_SUCCESS": "", "part-00000": counts, "part-00001": ""}

    done = pipes(hdfs, "java", *JAVA_IO, reducers=2)
    assert "distinct=3" in done.stderr
    assert parts(f"{hdfs}/java") == expected("a-")

    done = pipes(hdfs, "own", "-D", "mloop.param.prefix=b-", reducers=2)
    assert "distinct=3" in done.stderr
    assert parts(f"{hdfs}/own") == expected("b-")

    done = pipes(hdfs, "own", "-D", "mapreduce.map.maxattempts=2", "-D", "mapreduce.job.maps=1", reducers=0)
    assert done.returncode == 1
    assert "already holds files" in done.stderr
    assert parts(f"{hdfs}/own") == expected("b-")


@pytest.mark.hadoop
def test_a_program_for_another_processor_holds_that_ones_libraries(on_local):
    other, code = ("x86_64", 62) if platform.machine() == "aarch64" else ("aarch64", 183)
    on_local("build", EXAMPLES / "wordcount.py", "-o", "program", "--platform", other)
    machines = {}
    with zipfile.ZipFile("program") as program:
        for layer in (name for name in program.namelist() if name.endswith(".zip")):
            with zipfile.ZipFile(io.BytesIO(program.read(layer))) as files:
                for name in files.namelist():
                    with files.open(name) as file:
                        if (head := file.read(20)).startswith(b"\x7fELF"):
                            machines[name] = head[18]
    assert set(machines.values()) == {code}
    assert {"pyarrow", "numpy", "hdfs_native"} <= {name.partition("/")[0] for name in machines}


def test_build_does_not_write_over_another_file(on_local, write):
    job = write("job.py", "import mloop\njob = mloop.Job()")
    assert "is not a program" in on_local("build", job, "-o", job, status=2).stderr
    assert job.read_text().startswith("import mloop")


def test_a_secret_that_a_module_read_at_import_stays_out_of_a_program(on_local, write):
    write("client.py", "import os\nHEADER = 'Bearer ' + os.environ['API_TOKEN']")
    job = write("job.py", "import client, mloop\njob = mloop.Job(lambda *_: [(0, len(client.HEADER))])")
    run = replace(on_local, env=on_local.env | {"API_TOKEN": "hunter2hunter2"})
    assert "the value of API_TOKEN" in run("build", job, "-o", "program", status=2).stderr


@pytest.mark.parametrize("seed", range(20))
def test_hadoops_splits_own_each_line_once(write, seed):
    chance = random.Random(seed)
    lines = ["x" * chance.randrange(9) for _ in range(chance.randrange(1, 60))]
    path = str(write("in", "".join(f"{line}\n" for line in lines).encode()))
    file, reader = InputFile(0, path, path, fs.stat(path).size), TextReader(Encoding())
    cuts = sorted({0, file.size, *(chance.randrange(file.size) for _ in range(chance.randrange(6)))})
    splits = [FileSplit(path, start, end - start) for start, end in pairwise(cuts)]
    spans = [span for split in splits for span in ranges_in(split, file, reader, len(splits))]
    assert [line for span in spans for chunk in reader.read(span, 16) for line in chunk.lines()] == lines
