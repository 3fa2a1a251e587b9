"""Ranks on three hosts that have their own addresses and disks."""

import os
import random
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.hosts.network import NODES, SUBNET
from tests.support import output_lines, parts, two_steps

pytestmark = [pytest.mark.mpi, pytest.mark.hosts]


# Over TCP, MPICH 4.0 can hang at the end of any program.
@pytest.fixture(params=["openmpi", "mpich5"])
def spread(request, hosts):
    on_mpi = request.getfixturevalue(f"on_{request.param}")
    if request.param == "openmpi":
        where = ("--mca", "plm_rsh_agent", str(hosts.ssh), "--host", ",".join(NODES), "--bind-to", "none")
        env = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": SUBNET}
    else:
        where = ("-launcher", "ssh", "-launcher-exec", str(hosts.ssh), "-hosts", ",".join(NODES))
        env = {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "eth0"}
    return replace(on_mpi, launcher=(*hosts.on(NODES[0]), *on_mpi.launcher, *where), env=on_mpi.env | env)


def test_a_shuffle_between_hosts_gives_the_local_engines_bytes(spread, hosts, on_local, write):
    rng = random.Random(3)
    write("in.txt", "".join(f"{rng.randrange(999)} {rng.randbytes(100).hex()}\n" for _ in range(20_000)))
    write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [line.split()], reducers=3)")
    spread("run", "job.py", "in.txt", "-o", "mpi")
    on_local("run", "job.py", "in.txt", "-o", "local")
    assert parts("mpi") == parts("local")
    assert all(hosts.bytes_sent(node) > 50_000 for node in NODES)


def test_a_host_that_is_cut_off_ends_the_run_which_then_resumes(spread, hosts, write):
    interruption = """
        open(f"busy/{socket.gethostname()}", "w").close()
        while not os.path.exists("cut"):
            time.sleep(0.05)
        """
    write("flow.py", two_steps(interruption))
    os.mkdir("busy")
    spread = replace(spread, env=spread.env | {"MLOOP_CACHE": os.path.abspath("cache")})
    impatient = replace(spread, env=spread.env | {"MLOOP_RANK_TIMEOUT": "12"})
    with impatient.start("run", "flow.py", "-o", "out") as run:
        while len(os.listdir("busy")) < 3:
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.05)
        hosts.cut_off("node3")
        write("cut", "")
        while "rank 2 on node3 has not answered" not in (line := run.stderr.readline()):
            assert line
        # Open MPI's launcher waits for every host's daemon to take leave.
        hosts.reconnect("node3")
        run.communicate(timeout=60)
    assert run.returncode != 0
    assert not os.path.exists("out")
    for node in NODES:
        hosts.kill_all(node)
    spread("run", "flow.py", "-o", "out", "--resume")
    assert output_lines("out") == ["0\t-3", "1\t-5", "2\t-7"]
    assert Path("first").read_text() == "x" * 6
