"""`mloop cluster`, and losing parts of one. These use Hadoop 3.5.0, and the other tests 3.4.2."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from mloop import fs
from mloop.base.options import Options
from mloop.core.history import JobHistory
from mloop.engines.hadoop.monitor import Monitor
from mloop.tools.cluster.processes import MARK
from tests.hadoop.fixtures import pointed_at, running_cluster
from tests.support import Mloop, output_lines

FAULTY = """
    import os
    import signal
    import time
    from pathlib import Path
    import mloop

    def mapper(offset, line):
        mloop.increment("lines")
        if line == "poison" and mloop.task().attempt == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        Path(mloop.task().params["signs"], "mapped-" + Path(os.environ["MLOOP_DAEMON"]).name).touch()
        yield line, 1

    def reducer(word, counts):
        signs = Path(mloop.task().params["signs"])
        (signs / ("reducing-" + Path(os.environ["MLOOP_DAEMON"]).name)).touch()
        while not (signs / "go").exists():
            time.sleep(0.1)
        mloop.increment("words")
        yield word, sum(counts)

    job = mloop.Job(mapper, reducer, reducers=3)
"""


@pytest.fixture(scope="module")
def three_nodes():
    with running_cluster(3, "3.5.0", warm=False) as cluster, pointed_at(cluster):
        yield cluster


def listeners(pid):
    """Return the local addresses, in the kernel's hexadecimal, on which a process listens."""
    own = {os.path.realpath(link).rpartition("/")[2] for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        line.split()
        for name in ("tcp", "tcp6")
        for line in Path(f"/proc/net/{name}").read_text().splitlines()
    ]
    return [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def check_only_the_shuffle_listens_beyond_loopback(cluster):
    for daemon, pid in cluster.status().items():
        addresses = listeners(pid)
        assert len(addresses) - addresses.count("0100007F") == daemon.startswith("nodemanager"), daemon
        assert "0100007F" in addresses


def check_calls_from_any_other_address_are_refused(cluster):
    """The test's own NameNode, through a relay that connects from another loopback address."""
    namenode = ("127.0.0.1", cluster.shape().ports["dfs.namenode.rpc-address"])

    def pump(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def relay(server, source):
        with server.accept()[0] as near, socket.create_connection(namenode, None, (source, 0)) as far:
            threading.Thread(target=pump, args=(near, far), daemon=True).start()
            pump(far, near)

    def list_from(source):
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=relay, args=(server, source), daemon=True).start()
            command = ["hdfs", "dfs", "-ls", f"hdfs://127.0.0.1:{server.getsockname()[1]}/"]
            return subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert list_from("127.0.0.1").returncode == 0
    assert "not authorized" in list_from("127.0.0.2").stderr


@pytest.mark.hadoop
def test_losing_a_worker_and_then_a_node_leaves_output_and_counters_exact(three_nodes, write, tmp_path):
    lines = [f"word{number % 30}" for number in range(600)] + ["poison"]
    write("in", "\n".join(lines))
    signs = tmp_path / "signs"
    signs.mkdir()
    with Mloop(options=("--engine", "hadoop")).start(
        *("run", write("job.py", FAULTY), "in", "-o", "out", "--split-records", 201),
        *("--param", f"signs={signs}", "--summary", "summary.json"),
    ) as client:
        while len(list(signs.glob("reducing-*"))) < 3 and client.poll() is None:
            time.sleep(0.1)
        # A node with a running reduce and, if one has it, a finished map's output; not the job's master's.
        master = next(three_nodes.folder.glob("nodemanager-*/containers/*/container_*_000001")).parts[-4]
        others = [n for n in (1, 2, 3) if f"nodemanager-{n}" != master]
        three_nodes.kill_node(max(others, key=lambda n: (signs / f"mapped-nodemanager-{n}").exists()))
        (signs / "go").touch()
        log = client.stderr.read()
    assert client.returncode == 0, log
    assert "map task 2 failed and is tried again: the worker was killed by SIGKILL" in log, log
    assert sorted(output_lines("out")) == sorted(f"{word}\t{count}" for word, count in Counter(lines).items())
    assert json.loads(Path("summary.json").read_text())["counters"] == {"lines": 601, "words": 31}


@pytest.mark.hadoop
def test_down_ends_only_its_own_processes_and_keeps_the_data(on_local):
    with running_cluster(warm=False, insecure=True) as cluster, pointed_at(cluster):
        check_only_the_shuffle_listens_beyond_loopback(cluster)
        check_calls_from_any_other_address_are_refused(cluster)
        folder = ("--folder", cluster.folder)
        with fs.open("hdfs:///kept", "w") as file:
            file.write("kept")
        pids = cluster.status().values()
        assert cluster.pages()["namenode"] in on_local("cluster", "status", *folder).stdout
        said = []
        monitor = Monitor(JobHistory("job", "hadoop", said.append), Options(), "hdfs:///notices")
        on_local("cluster", "down", *folder)
        monitor.observe(None)
        assert "the cluster does not answer" in said[0]
        assert not any(MARK.encode() in environment(pid) for pid in pids)
        assert "stopped" in on_local("cluster", "status", *folder, status=1).stdout
        assert "mloop cluster up" in on_local("doctor", "hadoop", status=1).stdout

        # As if the system had given a daemon's old number to another process.
        with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
            (cluster.folder / "namenode/pid").write_text(str(stranger.pid))
            on_local("cluster", "down", *folder)
            stranger.communicate(b"\n")
        assert stranger.returncode == 0

        assert "could lose" in on_local("cluster", "up", *folder, "--hadoop", "3.5.0", status=2).stderr
        on_local("cluster", "up", *folder)
        # Without their gateway the daemons are out of reach, so all start again.
        os.kill(cluster.status()["gateway"], signal.SIGKILL)
        on_local("cluster", "up", *folder)
        # The NameNode still counts a DataNode that has just died, so `up` must watch its successor.
        os.kill(cluster.status()["datanode-1"], signal.SIGKILL)
        while cluster.status()["datanode-1"]:
            time.sleep(0.05)
        on_local("cluster", "up", *folder)
        assert "successfully registered with NN" in (cluster.folder / "datanode-1/log").read_text()
        on_local("doctor", "hadoop", "cluster")
        exports = on_local("cluster", "env", *folder).stdout

        script = f"{exports}\nhdfs dfs -cat /kept"
        assert subprocess.check_output(["bash", "-c", script], env={"PATH": os.defpath}) == b"kept"


def environment(pid):
    try:
        return Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return b""


def test_a_folder_with_other_files_is_refused(on_local, write, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    (folder / "thesis.tex").touch()
    assert "holds other files" in on_local("cluster", "up", "--folder", folder, status=2).stderr
    assert os.listdir(folder) == ["thesis.tex"]


def test_doctor_says_how_to_get_what_is_missing(tmp_path):
    bare = Mloop(
        env={"PATH": "", "MLOOP_CLUSTER": "none"}
        | dict.fromkeys(["JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR"], "")
    )
    report = bare("doctor").stdout
    states = dict(line.split()[:2] for line in report.splitlines() if not line.startswith(" "))
    assert [states[name] for name in ("local", "python", "hadoop", "cluster", "sml")] == ["ready"] * 2 + [
        "missing"
    ] * 3
    assert all(
        advice in report for advice in ("mloop cluster up", "apt install openjdk", "apt install polyml")
    )
    bare("doctor", "local")
    bare("doctor", "local", "sml", status=1)
