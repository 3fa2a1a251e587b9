"""What is particular to Spark. tests/rules has what every engine must do."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from mloop import fs
from mloop.engines.spark.settings import QUICK_JVM
from tests.spark.fixtures import standalone
from tests.support import EXAMPLES, ROOT, Mloop, output_lines, parts

pytestmark = pytest.mark.spark

SLEEPER = """
    import os, time, mloop

    def mapper(offset, line):
        mloop.task().set_status("dozing")
        with open(mloop.task().params["pid"], "w") as file:
            file.write(str(os.getpid()))
        time.sleep(300)
        yield offset, line

    job = mloop.Job(mapper, mloop.Count)
"""


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def test_its_own_spark_is_private_and_ends_with_ctrl_c(on_spark, write, tmp_path):
    pid = write("pid", "")
    arguments = ("run", write("job.py", SLEEPER), write("in", "a\n"), "-o", "out", "--param", f"pid={pid}")
    (temporary := tmp_path / "tmp").mkdir()
    on_spark = replace(on_spark, env={"TMPDIR": str(temporary)})
    # Spark adds to this setting, which must still count as the one that was given.
    with on_spark.start(*arguments, "-D", "spark.driver.extraJavaOptions=-Dmark=1") as run:
        wait_until(pid.read_text, run)
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        listening = [c.laddr for p in family for c in p.net_connections("tcp") if c.status == "LISTEN"]
        assert len(listening) >= 3
        assert {address.ip.removeprefix("::ffff:") for address in listening} <= {"127.0.0.1", "::1"}
        assert any(temporary.rglob("blockmgr-*"))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    _, alive = psutil.wait_procs(family, 20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert sorted(os.listdir(tmp_path)) == ["in", "job.py", "pid", "tmp"]
    assert os.listdir(temporary) == []


NOTEBOOK = """
    import os
    import mloop
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()

    def mapper(index, number):
        if number == 7 and not mloop.task().attempt:
            os._exit(1)
        mloop.increment("numbers")
        yield number % 3, number

    job = mloop.Job(mapper, mloop.Sum, reducers=2)
    results = [job.submit(mloop.items(range(count)), engine="spark") for count in (10, 100)]
    print([(dict(result), result.counters["numbers"]) for result in results])
    try:
        mloop.Job(lambda index, number: [(1 / number, 1)]).run(mloop.items([0]), engine="spark")
    except mloop.JobFailed as failure:
        print(str(failure).splitlines()[-1])
    for late in ({"properties": {"spark.executor.memory": "3g"}}, {"queue": "q"}, {"node_python": "py"}):
        try:
            job.run(mloop.items([1]), engine="spark", **late)
        except mloop.Refused as refusal:
            print(str(refusal).partition(" with")[0])
    print(spark.version[0], spark.sparkContext.parallelize(range(5)).sum())
"""


@pytest.fixture(params=["4", "3"])
def python_with_spark(request, tmp_path):
    """This Python with the newest Spark, and with Spark 3.5 before it on the path."""
    env = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    if request.param == "3":
        kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mloop-ci/pyspark-3.5")
        if not kept.exists():
            install = [
                "pip",
                "install",
                "--quiet",
                "--target",
                f"{kept}.partial",
                "--upgrade",
                "pyspark==3.5.*",
            ]
            subprocess.run([sys.executable, "-m", *install], check=True)
            os.rename(f"{kept}.partial", kept)
        env["PYTHONPATH"] = str(kept)
    return request.param, os.environ | env


def test_the_active_session_is_used_and_left_running(write, python_with_spark):
    version, env = python_with_spark
    done = subprocess.run(
        [sys.executable, write("cells.py", NOTEBOOK)], env=env, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        str([({0: 18, 1: 12, 2: 15}, 10), ({0: 1683, 1: 1617, 2: 1650}, 100)]),
        "ZeroDivisionError: division by zero",
        *["Spark is already running"] * 3,
        f"{version} 10",
    ], done.stderr


FAR_AWAY = """
    import os, signal
    import mloop
    import helper

    def first(offset, line):
        from rich.cells import cell_len

        mloop.increment("visible", sum(map(os.path.exists, mloop.task().params["hidden"].split(":"))))
        with open("side.txt") as side:
            yield helper.shout(line), cell_len(line) * int(side.read()) * int(os.environ["FACTOR"])

    def executor():
        pid = os.getpid()
        while b"ExecutorBackend" not in open(f"/proc/{pid}/cmdline", "rb").read():
            pid = int(open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[1])
        return pid

    def second(word, numbers):
        # Once, in the reduce, so that the maps' output goes with the executor.
        if not mloop.fs.exists(mark := mloop.task().params["mark"]):
            mloop.fs.open(mark, "w").close()
            os.kill(executor(), signal.SIGKILL)
        mloop.increment("words")
        yield word, sum(numbers)

    def main(inputs, params):
        widths = mloop.Job(first, mloop.Sum).run(inputs)
        return mloop.Job(None, second, reducers=2).run(widths)
"""


def run_far_away(mloop, write, mark, source, output, hidden=()):
    write("project/helper.py", "def shout(word):\n    return word.upper()")
    write("project/side.txt", "10")
    mloop = replace(mloop, env={**mloop.env, "FACTOR": "2"})
    params = ("--param", f"mark={mark}", "--param", f"hidden={':'.join(map(str, hidden))}")
    job = write("project/job.py", FAR_AWAY)
    mloop("run", job, source, "-o", output, "--file", "project/side.txt", *params, "--summary", "run.json")
    assert fs.exists(mark)
    assert json.loads(Path("run.json").read_text())["counters"] == {"visible": 0, "words": 2}


@pytest.mark.unshare
def test_standalone_executors_see_nothing_of_the_client_and_one_is_killed(write, tmp_path):
    source = write("project/in", "ab\n中\nab\n")
    with tempfile.TemporaryDirectory() as shared, standalone(Path(shared), [tmp_path]) as url:
        mloop = Mloop(options=("--engine", "spark", "--master", url), env={"MLOOP_SHARED": shared})
        run_far_away(mloop, write, f"{shared}/mark", source, "out", [source, ROOT / "src", pytest.__file__])
    assert sorted(output_lines("out")) == ["AB\t80", "中\t40"]


@pytest.mark.hadoop
def test_on_yarn_and_hdfs_an_executor_is_killed(on_spark_yarn, hdfs, write):
    with fs.open(f"{hdfs}/in", "w") as file:
        file.write("ab\n中\nab\n")
    at_home = replace(on_spark_yarn, options=(*on_spark_yarn.options, "-D", f"mloop.home={hdfs}/home"))
    run_far_away(at_home, write, f"{hdfs}/mark", f"{hdfs}/in", f"{hdfs}/out")
    assert [os.path.basename(entry.path) for entry in fs.ls(f"{hdfs}/home")] == ["layers"]
    fs.get(f"{hdfs}/out", "out")
    assert sorted(output_lines("out")) == ["AB\t80", "中\t40"]


@pytest.mark.hadoop
@pytest.mark.sml
def test_a_loop_in_sml_on_yarn_gives_the_local_bytes(on_spark_yarn, on_local):
    run = ("run", EXAMPLES / "sml/graph.sml", EXAMPLES / "data/graph.txt", "--until-zero", "gray")
    on_spark_yarn(*run, "-o", "spark", "--reducers", 2)
    on_local(*run, "-o", "local", "--reducers", 2)
    assert parts("spark") == parts("local")


SUBMITTED = """
    import sys
    import numpy, mloop
    from pyspark import SparkContext

    def mapper(offset, line):
        yield line, int(mloop.task().params["weights"][-1])

    for weight in (2, 3):
        params = {"weights": numpy.full(1 << 20, weight)}
        job = mloop.Job(mapper, mloop.Sum)
        job.run(f"{sys.argv[1]}/in", f"{sys.argv[1]}/out-{weight}", params=params, engine="spark")

    # The first stage is the first job's maps.
    counts = SparkContext.getOrCreate()._jsc.sc().statusStore().localitySummary(0, 0)
    assert counts.keySet().mkString(",") == "NODE_LOCAL", counts.toString()
"""


@pytest.mark.hadoop
def test_cluster_mode_with_large_arrays_and_maps_near_their_blocks(shared_cluster, hdfs, write):
    with fs.open(f"{hdfs}/in", "w") as file:
        file.write("word\n" * 500_000)
    home = Path(sysconfig.get_path("purelib"), "pyspark")
    settings = {
        "yarn.jars": f"local:{home}/jars/*",
        "yarn.maxAppAttempts": 1,
        "yarn.report.interval": "200ms",
        "driver.defaultJavaOptions": QUICK_JVM,
        "executor.instances": 1,
    }
    command = [home / "bin/spark-submit", "--master", "yarn", "--deploy-mode", "cluster"]
    command += [f"--conf=spark.{name}={value}" for name, value in settings.items()]
    env = (
        os.environ
        | shared_cluster.environment()
        | {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": str(home)}
    )
    subprocess.run([*command, write("flow.py", SUBMITTED), hdfs], env=env, check=True)
    for weight in (2, 3):
        fs.get(f"{hdfs}/out-{weight}", f"out-{weight}")
        assert output_lines(f"out-{weight}") == [f"word\t{weight * 500_000}"]


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (("-D", "dfs.replication=1"), {}, "spark.hadoop.NAME"),
        (("--workers", 0), {}, "local engine"),
        ((), {"SPARK_REMOTE": "sc://127.0.0.1"}, "Spark Connect"),
        (("--master", "nowhere"), {}, "Spark did not start"),
    ],
)
def test_refusals(on_spark, write, arguments, env, said):
    run = ("run", EXAMPLES / "wordcount.py", write("in", "a"), *arguments)
    assert said in replace(on_spark, env=env)(*run, status=2).stderr


def test_doctor(on_local):
    assert "ready    PySpark" in on_local("doctor", "spark").stdout
    assert "holds no bin/java" in Mloop(env={"JAVA_HOME": "/nowhere"})("doctor", "spark", status=1).stdout
