"""Nodes that share folders but not their locks, as on NFS and Lustre. Two mounts of a folder do the same."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from mloop.fs import claims
from mloop.fs.claims import Claim, Holder
from tests.support import Mloop, output_lines

pytestmark = pytest.mark.bindfs

FLOW = """
    import os, time
    import mloop

    def first(index, n):
        with open("first", "a") as file:
            file.write("x")
        yield n % 2, n

    def main(inputs, params):
        totals = mloop.Job(first, mloop.Sum).run(mloop.items(range(4)), workers=0)
        while "WAIT" in os.environ and not os.path.exists("go"):
            open("waiting", "w").close()
            time.sleep(0.02)
        assert not os.path.exists("fail")
        return mloop.Job(lambda key, total: [(key, -total)]).run(totals, workers=0)
"""
RESULT = ["0\t-2", "1\t-4"]


@pytest.fixture
def mounts(tmp_path):
    """Two mounts of the folder `server`."""
    for name in ("server/tmp", "a", "b"):
        os.makedirs(name)
    for name in "ab":
        uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
        subprocess.run(["bindfs", "-o", uncached, tmp_path / "server", tmp_path / name], check=True)
    yield [tmp_path / name for name in "ab"]
    subprocess.run(["umount", "--lazy", tmp_path / "a", tmp_path / "b"], check=True)


@pytest.fixture
def nodes(mounts, write):
    write("flow.py", FLOW)
    return [Mloop(env={"TMPDIR": f"{mount}/tmp", "MLOOP_CACHE": f"{mount}/cache"}) for mount in mounts]


@pytest.fixture
def waiting(nodes):
    """A workflow on the first node, between its two steps."""
    with Mloop(launcher=("env", "WAIT=1"), env=nodes[0].env).start("run", "flow.py", "-o", "out") as run:
        while not os.path.exists("waiting"):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        yield run
        run.kill()


def left():
    return sorted(path for folder in ("tmp", "cache/resume") for path in Path("server", folder).rglob("*"))


def holder(folder):
    with claims.inspected(str(folder)) as found:
        return found


@pytest.mark.parametrize(("here", "there"), [("a", "b"), ("a", "server"), ("server", "a")])
def test_a_free_lock_is_proof_only_where_it_was_taken(mounts, here, there):
    name = os.path.basename((claim := Claim(here, "x")).path)
    assert (holder(f"{here}/{name}"), holder(f"{there}/{name}")) == (Holder.RUNNING, Holder.UNKNOWN)
    claim.release()
    assert holder(f"{there}/{name}") is Holder.GONE


@pytest.mark.parametrize("output", ["other", "out"], ids=["another command", "the same command"])
def test_a_run_leaves_another_nodes_live_files(nodes, waiting, write, output):
    before = left()
    nodes[1]("run", "flow.py", "-o", output)
    assert left() == before
    os.rename(output, "finished")
    write("go", "")
    assert waiting.wait() == 0, waiting.stderr.read()
    assert output_lines("out") == output_lines("finished") == RESULT
    assert left() == []


def test_a_killed_run_is_resumed_anywhere_and_cleared_on_its_own_node(nodes, waiting):
    waiting.send_signal(signal.SIGKILL)
    waiting.wait()
    before = left()
    nodes[1]("run", "flow.py", "-o", "out", "--resume")
    assert (output_lines("out"), Path("first").read_text()) == (RESULT, "xxxx")
    assert left() == before
    nodes[0]("run", "flow.py", "-o", "out", "--overwrite")
    assert left() == []


def test_a_failed_run_is_resumed_and_cleared_anywhere(nodes, write):
    write("fail", "")
    nodes[0]("run", "flow.py", "-o", "out", status=1)
    os.remove("fail")
    nodes[1]("run", "flow.py", "-o", "out", "--resume")
    assert (output_lines("out"), Path("first").read_text()) == (RESULT, "xxxx")
    assert left() == []
