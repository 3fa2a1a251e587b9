"""The command on Spark: in local mode, on standalone executors that are kept apart, and on YARN."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from tests.support import ROOT, Mloop

OPTIONS = ("--engine", "spark")


@pytest.fixture(scope="session")
def on_spark():
    return Mloop(options=OPTIONS)


@pytest.fixture(scope="session")
def on_spark_yarn(shared_cluster):
    return Mloop(options=(*OPTIONS, "--master", "yarn"), env=shared_cluster.environment())


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _wait_for(text, log):
    deadline = time.monotonic() + 120
    while text not in log.read_text():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


@contextlib.contextmanager
def daemon(folder, name, *arguments, prefix=(), ready, address="127.0.0.1"):
    """Run one of Spark's daemons from `folder/spark`, with none of this process's variables."""
    python = Path(sys.executable).resolve().parent
    env = {"PATH": f"{python}:/usr/bin:/bin", "SPARK_HOME": f"{folder}/spark", "SPARK_LOCAL_IP": address}
    env |= {"SPARK_SCALA_VERSION": "2.13", "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1"}
    command = [f"{folder}/spark/bin/spark-class", f"org.apache.spark.deploy.{name}", *map(str, arguments)]
    with open(log := folder / f"{name}-{time.time_ns()}.log", "w") as file:
        process = subprocess.Popen(
            [*prefix, *command], env=env, cwd=folder, stdout=file, stderr=file, start_new_session=True
        )
    try:
        _wait_for(ready, log)
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def standalone(folder, hidden):
    """Yield the URL of a master whose worker finds the `hidden` folders empty."""
    packages = Path(sysconfig.get_path("purelib"))
    shutil.copytree(packages / "pyspark", folder / "spark")
    url = f"spark://127.0.0.1:{(port := _free_port())}"
    empty = [f"mount -t tmpfs none '{path}'" for path in (packages, ROOT, *hidden)]
    apart = ("unshare", "-rm", "sh", "-c", " && ".join([*empty, 'exec "$@"']), "sh")
    common = ("--host", "127.0.0.1", "--webui-port", 0)
    with (
        daemon(folder, "master.Master", *common, "--port", port, ready="ALIVE"),
        daemon(
            folder, "worker.Worker", *common, "-c", 2, "-d", "work", url, prefix=apart, ready="registered"
        ),
    ):
        yield url
