"""The settings of a Spark that MLoop starts, and what it keeps to start sooner."""

import os
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.spark import application, settings, warmup

DYNAMIC = "spark.dynamicAllocation."


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({"spark.master": "local[4]"}, {}),
        ({"spark.master": "spark://localhost:7077", "spark.cores.max": "99"}, {"spark.cores.max": "5"}),
        ({"spark.master": "yarn", "spark.executor.instances": "99"}, {"spark.executor.instances": "3"}),
        ({"spark.master": "yarn", "spark.executor.cores": "4"}, {"spark.executor.instances": "2"}),
        (
            {"spark.master": "yarn", f"{DYNAMIC}enabled": "true", f"{DYNAMIC}minExecutors": "10"},
            {"spark.executor.instances": "3", f"{DYNAMIC}minExecutors": "3", f"{DYNAMIC}maxExecutors": "3"},
        ),
    ],
)
def test_options_beat_the_users_files(own, expected):
    assert settings.demanded(own, Options()) == {}
    demanded = settings.demanded(own, Options(workers=5, backup_tasks=True))
    assert demanded == {"spark.speculation": "true", **expected}


@pytest.mark.parametrize(
    ("host", "is_here"),
    [("localhost", True), ("127.0.0.1", True), ("localhost-2", False), ("127.0.0.1.example.org", False)],
)
def test_a_host_whose_name_only_starts_like_this_machines_is_another(host, is_here):
    assert settings.is_on_this_machine(f"spark://{host}:7077", {}) == is_here
    assert settings.is_on_this_machine("yarn", {"yarn.resourcemanager.address": host}) == is_here


def test_a_refusal_shows_no_secret():
    name = "spark.hadoop.fs.s3a.secret.key"
    running = SimpleNamespace(conf={name: "hush-1"}, context=SimpleNamespace(pythonExec="python3"))
    with pytest.raises(Refused, match=name) as refusal:
        application._refuse_other_settings(running, Options(properties={name: "hush-2"}))
    assert "hush" not in str(refusal.value)


def test_no_secret_is_on_the_command_line_of_sparks_jvm(spark_home, monkeypatch):
    (script := spark_home / "bin/spark-submit").parent.mkdir()
    script.write_text('#!/bin/sh\necho "$@" > "$SPARK_HOME/words"\nexit 1\n')
    script.chmod(0o700)
    monkeypatch.setenv("SPARK_HOME", str(spark_home))
    properties = {"spark.driver.memory": "2g", "spark.authenticate.secret": "hush"}
    run = f"_start(Options(master='local', properties={properties}))"
    code = f"from mloop.engines.spark.application import Options, _start; {run}"
    subprocess.run([sys.executable, "-c", code], capture_output=True)
    words = (spark_home / "words").read_text()
    assert "spark.driver.memory=2g" in words and "hush" not in words


@pytest.fixture
def spark_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path / "a cache"))
    for folder in ("jars", "python/lib"):
        (tmp_path / folder).mkdir(parents=True)
    return tmp_path


def test_executors_import_pyspark_without_compiling_it(spark_home):
    with zipfile.ZipFile(spark_home / "python/lib/pyspark.zip", "w") as archive:
        archive.writestr("daemon.py", "print(__file__)")
    warmup.python_archives(str(spark_home))
    (kept,) = spark_home.glob("a cache/spark/*/pyspark.zip")
    env = os.environ | {"PYTHONPATH": str(kept)}
    assert subprocess.check_output([sys.executable, "-c", "import daemon"], env=env).endswith(b".pyc\n")


@pytest.mark.spark
def test_a_later_jvm_maps_the_classes_that_the_first_loaded(spark_home):
    zipfile.ZipFile(jar := spark_home / "jars/spark.jar", "w").close()

    def run_java():
        archive = warmup.ClassArchive(str(spark_home), str(spark_home), "plain")
        archive.fit(f"conf:{jar}")
        command = f"java {archive.driver_flags} -Xlog:class+load -cp {jar} -version"
        loaded = subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
        archive.write()
        archive.wait()
        return archive.use, loaded

    assert run_java()[0] == ""
    assert {path.name for path in spark_home.glob("a cache/spark/*/*")} == {"plain.classes", "plain.jsa"}
    flags, loaded = run_java()
    assert "plain.jsa" in flags
    assert "java.lang.Object source: shared objects file" in loaded
