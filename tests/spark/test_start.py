"""The settings of a Spark that MLoop starts, and what it keeps to start sooner."""

import os
import subprocess
import sys
import time
import zipfile

import pytest

from mloop.base.options import Options
from mloop.engines.spark import settings, warmup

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
        return archive.use, loaded

    assert run_java()[0] == ""
    deadline = time.monotonic() + 120
    while not any(spark_home.glob("a cache/spark/*/plain.jsa")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    flags, loaded = run_java()
    assert "plain.jsa" in flags
    assert "java.lang.Object source: shared objects file" in loaded
