"""Standalone Spark across three hosts."""

import contextlib
import json
import sysconfig
from pathlib import Path

import pytest

from tests.hosts.network import ADDRESSES, CLIENT, DISK, NODES
from tests.spark.fixtures import OPTIONS, daemon
from tests.spark.test_engine import wait_until
from tests.support import Mloop, parts

pytestmark = [pytest.mark.spark, pytest.mark.hosts]

JOB = """
    import os, time, mloop

    def mapper(offset, line):
        mloop.increment("lines")
        yield line[:2], line

    def reducer(key, lines):
        mark = mloop.task().params.get("mark")
        if mark and not mloop.task().partition and not os.path.getsize(mark):
            with open(mark, "w") as file:
                file.write(os.uname().nodename)
            time.sleep(300)
        yield key, hash(tuple(lines))

    job = mloop.Job(mapper, reducer, reducers=3)
"""
HASTE = {
    "executor.heartbeatInterval": "1s",
    "network.timeout": "8s",
    "network.timeoutInterval": "1s",
    "shuffle.io.maxRetries": 0,
    "shuffle.io.connectionTimeout": "3s",
    "scheduler.minRegisteredResourcesRatio": 1,
}


def test_a_host_is_cut_off_in_mid_job(hosts, on_local, write, tmp_path):
    (tmp_path / "spark").symlink_to(Path(sysconfig.get_path("purelib"), "pyspark"))
    write("in", "".join(f"{number % 89:02} {'padding ' * 100}\n" for number in range(30_000)))
    run = ("run", write("job.py", JOB), "in", "--split-size", "2M")
    on_local(*run, "-o", "local")
    url, mark = f"spark://{CLIENT}:7077", write("mark", "")
    settings = [word for name, value in HASTE.items() for word in ("-D", f"spark.{name}={value}")]
    spark = Mloop(hosts.on(CLIENT), (*OPTIONS, "--master", url, "--workers", "3", *settings))
    with contextlib.ExitStack() as daemons:

        def start(host, name, *arguments, ready):
            where = {"prefix": hosts.on(host), "address": ADDRESSES[host], "ready": ready}
            daemons.enter_context(daemon(tmp_path, name, "--host", host, *arguments, **where))

        start(CLIENT, "master.Master", ready="ALIVE")
        for node in NODES:
            start(node, "worker.Worker", "-c", 1, "-d", f"{DISK}/work", url, ready="registered")
        with spark.start(*run, "-o", "out", "--param", f"mark={mark}", "--summary", "run.json") as running:
            hosts.cut_off(wait_until(mark.read_text, running))
            assert running.wait(240) == 0, running.stderr.read()
    assert parts("out") == parts("local")
    summary = json.loads(Path("run.json").read_text())
    assert summary["counters"] == {"lines": 30_000}
    # Two thirds of the shuffle cross the network, and Spark compresses them.
    assert 0 < sum(map(hosts.bytes_sent, NODES)) < summary["statistics"]["shuffled_bytes"] / 4
