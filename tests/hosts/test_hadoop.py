"""Jobs and files on a secure, highly available cluster across three hosts."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.hosts.network import ADDRESSES, CLIENT, NODES
from tests.hosts.secure_cluster import running_secure_cluster
from tests.support import parts

pytestmark = [pytest.mark.hadoop, pytest.mark.hosts, pytest.mark.kerberos, pytest.mark.xdist_group("secure")]

DATA = "viewfs:///shelf/data"

# Reducers wait for the test, having written some of their output.
PAUSING = """
    import os
    import socket
    import time
    from pathlib import Path
    import mloop

    def mapper(offset, line):
        mloop.increment("lines")
        Path(mloop.task().params["signs"], "mapped-" + socket.gethostname()).touch()
        yield line, 1

    def reducer(word, counts):
        yield word, (sum(counts), word * 100_000)
        signs = Path(mloop.task().params["signs"])
        if word >= "word5":
            (signs / f"reducing-{os.getpid()}").touch()
            while not (signs / "go").exists():
                time.sleep(0.1)
        mloop.increment("words")

    job = mloop.Job(mapper, reducer, reducers=3)
"""


@pytest.fixture(scope="module")
def secure():
    with running_secure_cluster() as cluster:
        yield cluster


@pytest.fixture
def folder(secure):
    path = f"{DATA}/{random.SystemRandom().randrange(10**9)}"
    secure.mloop("fs", "mkdir", path)
    return path


def python(secure, script, *arguments):
    """Start a program of the user's on the client. It has a pipe to wait on, and one to give signs by."""
    command = [*secure.hosts.on(CLIENT), "env", *map("=".join, secure.environment.items()), sys.executable]
    return subprocess.Popen(
        [*command, "-uc", script, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def test_a_job_gives_the_same_bytes_and_heeds_the_clusters_settings(secure, folder, on_local, write):
    write("in", "".join(f"{number % 97} {'padding ' * 20}\n" for number in range(20_000)))
    job = write(
        "job.py", "import mloop\njob = mloop.Job(lambda _, line: [(line.split()[0], line)], reducers=2)"
    )
    on_local("run", job, "in", "-o", "local", "--summary", "local.json")
    secure.encrypt(folder.replace(DATA, "/volumes/data"))
    secure.mloop("fs", "put", "in", folder)
    # Tasks have one token for the name service, and another, named by its address, for this NameNode.
    by_name = folder.replace(DATA, f"hdfs://{secure.active}:8020/volumes/data")
    creating = ["-Ddfs.replication=3", "-Ddfs.blocksize=1m", "-Dfs.permissions.umask-mode=u=rwx,g=,o="]
    done = secure.mloop(
        "run",
        job,
        f"{by_name}/in",
        "-o",
        f"{folder}/out",
        "--engine",
        "hadoop",
        "--summary",
        "hadoop.json",
        *creating,
    )
    assert "cannot tell how many tasks" not in done.stderr
    secure.mloop("fs", "get", f"{folder}/out", "hadoop")
    assert parts("hadoop") == parts("local")
    small, large = (
        json.loads(Path(f"{name}.json").read_text())["statistics"] for name in ("hadoop", "local")
    )
    assert small["shuffled_bytes"] < large["shuffled_bytes"] / 3
    paths = [folder, f"{folder}/in", f"{folder}/out", f"{folder}/out/*"]
    assert secure.hadoop("hdfs", "dfs", "-stat", "%a %r %o", *paths).splitlines() == [
        "750 0 0",
        f"640 2 {128 << 20}",
        "700 0 0",
        *[f"600 3 {1 << 20}"] * 3,
    ]


def test_an_encryption_zone_stays_one_as_a_jobs_output(secure, folder, write):
    zone = folder.replace(DATA, "/volumes/data")
    secure.encrypt(zone)
    secure.mloop("fs", "rm", "-r", f"{folder}/.Trash")
    job = write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [(line, None)])")
    for how in ((), ("--overwrite",)):
        secure.mloop("run", job, write("in", "secret\n"), "-o", folder, *how)
        assert secure.mloop("fs", "cat", folder).stdout == "secret\n"
    stored = secure.hadoop(
        "hdfs", "dfs", "-cat", f"hdfs://pair/.reserved/raw{zone}/part-00000", errors="replace"
    )
    assert stored and stored != "secret\n"


def test_the_mount_table_is_a_tree_that_cannot_be_changed(secure, folder, write):
    def names(path):
        return [
            line.split()[-1].removeprefix(path) for line in secure.mloop("fs", "ls", path).stdout.splitlines()
        ]

    assert names("viewfs:///") == ["shelf/", "tmp/", "user/"]
    assert names("hdfs:///shelf/") == ["data/"]
    secure.mloop("fs", "put", write("a", "text"), folder)
    assert secure.mloop("fs", "cat", folder.replace("shelf/data", "*/d*") + "/a").stdout == "text"
    assert "No file system is mounted" in secure.mloop("fs", "mkdir", "viewfs:///new", status=1).stderr
    assert "does not exist" in secure.mloop("fs", "ls", "viewfs:///volumes", status=2).stderr
    for path in (DATA, "viewfs:///shelf"):
        assert "mount table" in secure.mloop("fs", "rm", "-r", path, status=1).stderr
    assert names(f"{folder}/") == ["a"]


def test_without_a_ticket_the_user_is_told_to_get_one(secure, write):
    assert "ready" in secure.mloop("doctor", "hadoop").stdout
    stranger = type(secure.mloop)(secure.mloop.launcher, env=secure.environment | {"KRB5CCNAME": "FILE:none"})
    assert "kinit" in stranger("fs", "ls", DATA, status=1).stderr
    job = write("job.py", "import mloop\njob = mloop.Job()")
    assert "kinit" in stranger("run", job, write("in", "a"), "--engine", "hadoop", status=2).stderr


class PausedJob:
    """A job whose maps have ended, with a reducer waiting on each node."""

    def __init__(self, secure, folder, write, on_local):
        self._secure, self._output = secure, f"{folder}/out"
        self.signs = Path("signs").absolute()
        self.signs.mkdir()
        self._lines = [f"word{number % 60}" for number in range(600)]
        words = ("run", write("job.py", PAUSING), write("in", "\n".join(self._lines)), "--split-records", 200)
        write("free/go", "")
        on_local(*words, "-o", "local", "--param", f"signs={Path('free').absolute()}")
        self._client = secure.mloop.start(
            *words,
            "-o",
            self._output,
            "--engine",
            "hadoop",
            "--param",
            f"signs={self.signs}",
            "--summary",
            "summary.json",
        )
        while len(list(self.signs.glob("reducing-*"))) < len(NODES):
            assert self._client.poll() is None, self._client.stderr.read()
            time.sleep(0.1)

    def let_reducers_end(self):
        (self.signs / "go").touch()
        workers = [
            Path("/proc", sign.name.removeprefix("reducing-")) for sign in self.signs.glob("reducing-*")
        ]
        while any(map(Path.exists, workers)):
            time.sleep(0.1)

    def finish_exactly(self):
        (self.signs / "go").touch()
        log = self._client.communicate()[1]
        assert self._client.returncode == 0, log
        self._secure.mloop("fs", "get", self._output, "hadoop")
        assert parts("hadoop") == parts("local")
        counters = json.loads(Path("summary.json").read_text())["counters"]
        assert counters == {"lines": len(self._lines), "words": len(Counter(self._lines))}
        return log


def test_a_resourcemanager_dies_and_a_namenode_freezes_while_tasks_write(secure, folder, write, on_local):
    job = PausedJob(secure, folder, write, on_local)
    secure.lose_first_manager()
    secure.freeze_active()
    secure.fail_over()
    try:
        job.let_reducers_end()
    finally:
        # Not later, since each of Hadoop's own clients would first wait for it.
        secure.restart_standby()
    assert "tried again" not in job.finish_exactly()


COMMITTING = """
import random, sys, mloop
from mloop import fs

folder = sys.argv[1]
data = random.Random(0).randbytes(9 << 20)
files = {size: fs.open(f"{folder}/{size}", "wb") for size in (1 << 19, len(data))}
for size, file in files.items():
    file.write(data[: size - 1000])
    file.flush()
reader = fs.open(f"{folder}/old", "rb")

def rename(source, target, rename=fs.rename):
    if target.endswith("/out"):
        print("publishing")
        input()
    rename(source, target)

fs.rename = rename
mloop.Job().run(mloop.items("ab"), f"{folder}/out", workers=0)
for size, file in files.items():
    with file:
        file.write(data[size - 1000 : size])
    print(fs.open(f"{folder}/{size}", "rb").read() == data[:size])
print(reader.read())
"""


def test_the_namenode_dies_as_output_is_published_and_open_files_go_on(secure, folder, write):
    secure.mloop("fs", "put", write("old", "old"), folder)
    with python(secure, COMMITTING, folder) as program:
        assert program.stdout.readline() == "publishing\n"
        secure.kill_active()
        try:
            print(file=program.stdin, flush=True)
            time.sleep(5)
            secure.fail_over()
            assert program.communicate()[0] == "True\nTrue\nb'old'\n"
        finally:
            secure.restart_standby()
    assert secure.mloop("fs", "cat", f"{folder}/out").stdout == "0\ta\n1\tb\n"


UNANSWERED = """
import sys
from mloop import fs
from mloop.fs.hdfs import HadoopFileSystem

def stat(self, path, stat=HadoopFileSystem.stat):
    found = stat(self, path)
    print("renaming")
    input()
    return found

HadoopFileSystem.stat = stat
fs.rename(sys.argv[1] + "/a", sys.argv[1] + "/b")
"""


def test_a_rename_whose_answer_is_lost_succeeds(secure, folder, write):
    secure.mloop("fs", "put", write("a", "text"), folder)
    host, route = secure.active, ("blackhole", ADDRESSES[CLIENT])
    with python(secure, UNANSWERED, folder) as program:
        assert program.stdout.readline() == "renaming\n"
        secure.hosts.run(host, "ip", "route", "add", *route)
        try:
            print(file=program.stdin, flush=True)
            (edits,) = secure.folder.glob("edits/current/edits_inprogress*")
            deadline = time.monotonic() + 60
            while f"{folder.removeprefix(DATA)}/b".encode() not in edits.read_bytes():
                assert time.monotonic() < deadline
                time.sleep(0.1)
            secure.kill_active()
        finally:
            secure.hosts.run(host, "ip", "route", "delete", *route)
        secure.fail_over()
        secure.restart_standby()
    assert program.returncode == 0
    assert secure.mloop("fs", "cat", f"{folder}/b").stdout == "text"


def test_a_host_is_cut_off_in_the_middle_of_a_job(secure, folder, write, on_local):
    job = PausedJob(secure, folder, write, on_local)
    hosts = secure.hosts

    def runs_master(host):
        return (
            b"MRAppMaster"
            in subprocess.run(
                ["ps", "-o", "args", *map(str, hosts.processes(host))], capture_output=True
            ).stdout
        )

    spare = [host for host in NODES if host != secure.active and not runs_master(host)]
    # Best is one with a map's output, and without the standby, which new JVMs may wait for.
    victim = max(spare, key=lambda host: ((job.signs / f"mapped-{host}").exists(), host != secure.standby))
    hosts.cut_off(victim)
    try:
        job.finish_exactly()
    finally:
        hosts.reconnect(victim)
    assert len(list(job.signs.glob("reducing-*"))) > len(NODES)
