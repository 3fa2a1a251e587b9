"""What is particular to jobs on YARN. tests/rules has what every engine must do."""

import json
import re
import shlex
import signal
import sys
import sysconfig
import time
from pathlib import Path

import pytest

import mloop
from mloop import fs
from mloop.engines.hadoop.capacity import get_json
from tests.support import EXAMPLES, output_lines

pytestmark = pytest.mark.hadoop


def read(path):
    with fs.open(path, "rb") as file:
        return file.read()


def ended_application(cluster, log):
    """Return what the ResourceManager knows of the job that a client's log names, once it has ended."""
    name = re.search(r"tracking at \S+/(application_\w+)", log)[1]
    while True:
        application = get_json(f"{cluster.pages()['resourcemanager']}/ws/v1/cluster/apps/{name}", 30)["app"]
        if application["finalStatus"] != "UNDEFINED":
            return application
        time.sleep(0.2)


@pytest.mark.unshare
def test_nodes_that_see_neither_the_job_nor_the_clients_packages(on_hadoop, hdfs, write, tmp_path):
    write("project/helper.py", "from tools.text import shout")
    write("project/tools/__init__.py", "")
    write("project/tools/mark.txt", "!")
    write(
        "project/tools/text.py",
        """
        from importlib.resources import files

        def shout(word):
            return word.upper() + (files("tools") / "mark.txt").read_text()
        """,
    )
    write(
        "project/job.py",
        """
        import os
        import helper
        import mloop

        def mapper(offset, line):
            from rich.cells import cell_len

            params = mloop.task().params
            mloop.increment("visible", sum(len(os.listdir(path)) for path in params["hidden"].split(":")))
            with open("stop, #1 é.txt") as side, mloop.fs.open(params["shared"]) as shared:
                skipped = side.read().split() + shared.read().split()
            for word in set(line.split()) - set(skipped):
                yield helper.shout(word), (cell_len(word), os.path.basename(mloop.task().input_path))

        job = mloop.Job(mapper, lambda word, values: ((word, value) for value in values))
        """,
    )
    write("project/stop, #1 é.txt", "the")
    with fs.open(f"{hdfs}/shared", "w") as file:
        file.write("a")
    names = ["a b, #1 %41 [é]: 'x'.txt", "z.txt"]
    write(f"project/in/{names[0]}", "the 中 a\n")
    write(f"project/in/{names[1]}", "the cat\n")
    hidden = [str(tmp_path / "project"), str(Path(mloop.__file__).parent), sysconfig.get_path("purelib")]
    mounts = "".join(f"mount -t tmpfs none {shlex.quote(path)} && " for path in hidden)
    inner = shlex.quote(f'{mounts}exec {shlex.quote(str(Path(sys.executable).resolve()))} "$@"')
    python = write("node python", f'#!/bin/bash\nexec unshare -rm bash -c {inner} - "$@"\n')
    python.chmod(0o700)

    on_hadoop(
        *("run", "project/job.py", "project/in", "-o", f"{hdfs}/out, #é", "--node-python", python),
        *("--file", "project/stop, #1 é.txt", "--summary", "summary.json"),
        *("--param", f"hidden={':'.join(hidden)}", "--param", f"shared={hdfs}/shared"),
    )

    assert [Path(entry.path).name for entry in fs.ls(f"{hdfs}/out, #é")] == ["_SUCCESS", "part-00000"]
    assert read(f"{hdfs}/out, #é/part-00000").decode() == f"CAT!\t3\tz.txt\n中!\t2\t{names[0]}\n"
    assert json.loads(Path("summary.json").read_text())["counters"] == {"visible": 0}


def test_a_quiet_task_that_holds_the_interpreter_outlives_the_timeout(on_hadoop, cluster, write):
    job = write(
        "quiet.py",
        """
        import ctypes
        import mloop

        def mapper(offset, line):
            ctypes.PyDLL(None).sleep(14)  # Keeps the interpreter's lock, as compiled kernels do.
            yield line, "x" * (9 << 20)

        job = mloop.Job(mapper, lambda line, values: [(line, len(next(values)))])
        """,
    )
    timeout = ("-D", "mapreduce.task.timeout=10000", "-D", "mapreduce.task.timeout.check-interval-ms=500")
    done = on_hadoop("run", job, write("in", "a\n"), *timeout, "--queue", "default")
    assert done.stdout == f"a\t{9 << 20}\n"
    name = re.search(r"application(_\w+)", done.stderr)[1]
    counters = f"{cluster.pages()['historyserver']}/ws/v1/history/mapreduce/jobs/job{name}/counters"
    groups = get_json(counters, 60)["jobCounters"]["counterGroup"]
    totals = {
        counter["name"]: counter["totalCounterValue"] for group in groups for counter in group["counter"]
    }
    assert totals["DATA_LOCAL_MAPS"] == 1
    assert totals["MAP_OUTPUT_RECORDS"] == 3  # A block in two pieces, and the attempt's signature.


def test_a_missing_interpreter_is_named_and_the_job_killed(on_hadoop, cluster, write):
    words = ("run", EXAMPLES / "wordcount.py", write("in", "a\n"), "-o", "out")
    done = on_hadoop(*words, "--node-python", "/opt/no such/python", status=1)
    assert "Tried /opt/no such/python (not found)" in done.stderr
    assert ended_application(cluster, done.stderr)["finalStatus"] == "KILLED"
    assert not Path("out").exists()


def test_an_import_error_on_a_node_shows_its_traceback(on_hadoop, write):
    write("unseen.py", "")
    write("helper.py", "import importlib\nimportlib.import_module('neesnu'[::-1])\ndef mapper(*_): ...")
    job = write("job.py", "import helper, mloop\njob = mloop.Job(helper.mapper)")
    done = on_hadoop("run", job, write("in", "a\n"), status=1)
    assert re.search(r"helper\.py\", line 2.*No module named 'unseen'", done.stderr, re.DOTALL)


def test_a_worker_that_just_exits_is_named(on_hadoop, write):
    job = write("job.py", "import os, mloop\njob = mloop.Job(lambda *_: os._exit(0))")
    done = on_hadoop("run", job, write("in", "a\n"), "--attempts", 1, status=1)
    assert "the worker ended with status 0" in done.stderr


def test_an_unknown_queue_is_refused(on_hadoop, write):
    done = on_hadoop("run", EXAMPLES / "wordcount.py", write("in", "a\n"), "--queue", "nowhere", status=2)
    assert "unknown queue: nowhere" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
def test_the_job_ends_with_its_client(on_hadoop, cluster, hdfs, write, how):
    job = write(
        "endless.py",
        """
        import time
        import mloop

        def mapper(offset, line):
            time.sleep(500)

        job = mloop.Job(mapper)
        """,
    )
    with on_hadoop.start("run", job, write("in", "a\n"), "-o", f"{hdfs}/out") as client:
        line = next(line for line in client.stderr if "tracking at" in line)
        client.send_signal(how)
    assert ended_application(cluster, line)["finalStatus"] == "KILLED"
    assert not fs.exists(f"{hdfs}/out")


def test_hadoops_own_formats_and_file_systems(on_hadoop, cluster, hdfs, write):
    web = cluster.pages()["namenode"].replace("http", "webhdfs") + hdfs.removeprefix("hdfs://")
    with fs.open(f"{hdfs}/lines", "wb") as file:
        file.write("\ufeffé one\r\ntwo\n".encode())
    to_sequence = write(
        "first.py",
        """
        import mloop
        job = mloop.Job(lambda offset, line: [(line, f"at\\t{offset}\\n")])
        """,
    )
    formats = ("--java-reader", "TextInputFormat", "--java-writer", "SequenceFileOutputFormat")
    on_hadoop("run", to_sequence, f"{web}/lines", "-o", f"{web}/a", *formats, "-D", "mapreduce.job.maps=1")
    assert [Path(entry.path).name for entry in fs.ls(f"{hdfs}/a")] == ["_SUCCESS", "part-00000"]
    assert read(f"{hdfs}/a/part-00000").startswith(b"SEQ")

    fs.rename(f"{hdfs}/a", f"{hdfs}/a, [b]{{c}}")
    show = write("second.py", "import mloop\njob = mloop.Job(lambda *pair: [(repr(pair), None)], reducers=1)")
    on_hadoop("run", show, f"{hdfs}/a, [b]{{c}}", "-o", "out", "--java-reader", "SequenceFileInputFormat")
    assert output_lines("out") == [repr(("two", "at\t11\n")), repr(("é one", "at\t0\n"))]
