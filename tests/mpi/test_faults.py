"""Exceptions, crashes, signals and lost ranks."""

import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import output_lines, parts, two_steps

pytestmark = pytest.mark.mpi

# Each of three tasks notes its worker and its rank, and all but one then wait for ever.
STUCK = """
    import os, time
    import mloop

    def mapper(index, _):
        open(f"pids/{index} {os.getpid()} {os.getppid()}", "w").close()
        while index != 2 or len(os.listdir("pids")) < 3 or not mloop.task().params:
            time.sleep(0.01)
        raise KeyError("no such user")

    def main(inputs, params):
        mloop.Job(mapper).run(mloop.items(range(3)), "out", overwrite=True)
"""


@pytest.fixture
def command(on_mpi, tmp_path):
    """Its ranks keep their scratch in `tmp`."""
    for name in ("tmp", "pids"):
        os.mkdir(name)
    return replace(on_mpi, launcher=(*on_mpi.launcher, "env", f"TMPDIR={tmp_path}/tmp"))


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def noted():
    """Return each task's worker and rank."""
    return [tuple(map(int, name.split()[1:])) for name in sorted(os.listdir("pids"))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def all_end():
    until(lambda: not any(is_running(pid) for pair in noted() for pid in pair))


def litter():
    return os.listdir("tmp") + [name for name in os.listdir() if name.startswith(".")]


def test_an_exception_ends_every_rank(command, write):
    write("flow.py", STUCK)
    message = command("run", "flow.py", "--param", "fail=1", status=1).stderr
    assert message.count('raise KeyError("no such user")') == 1
    assert "map task 2 failed" in message
    all_end()
    assert not Path("out").exists()
    assert not litter()


@pytest.mark.parametrize("on_mpi", ["mpich"], indirect=True)
def test_tasks_that_crash_are_retried_on_every_rank(command, write):
    write(
        "flow.py",
        """
        import ctypes, os, signal
        import mloop

        def mapper(_, n):
            mloop.increment("mapped")
            if mloop.task().attempt == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            yield from ((key, n) for key in range(3))

        def reducer(key, values):
            if mloop.task().attempt == 0 and key == 1:
                ctypes.string_at(0)
            yield key, list(values)

        def main(inputs, params):
            job = mloop.Job(mapper, reducer, reducers=3, partitioner=lambda key, _: key)
            return job.run(mloop.items([5, 6, 7]))
        """,
    )
    command("run", "flow.py", "-o", "out", "--summary", "summary.json")
    assert output_lines("out") == [f"{key}\t[5, 6, 7]" for key in range(3)]
    assert json.loads(Path("summary.json").read_text())["counters"] == {"mapped": 3}
    assert not litter()


@pytest.mark.parametrize(
    ("on_mpi", "damage", "complaint"),
    [
        ("openmpi", "os.truncate(path, 20)", "cannot fetch from rank"),
        ("mpich", "os.pwrite(os.open(path, os.O_WRONLY), b'damage', 40)", "does not match its checksum"),
    ],
    indirect=["on_mpi"],
)
def test_damaged_map_output_on_another_rank_is_detected(command, write, damage, complaint):
    write(
        "flow.py",
        f"""
        import glob, os, time
        import mloop

        def mapper(index, _):
            # Rank 0 has the first map, and then the reduce.
            if index == 0:
                while not (written := list(filter(os.path.getsize, glob.glob("tmp/*/*/map-1-0")))):
                    time.sleep(0.01)
                [path] = written
                {damage}
            yield index, "value"

        def main(inputs, params):
            return mloop.Job(mapper, reducers=1).run(mloop.items(range(2)))
        """,
    )
    assert complaint in command("run", "flow.py", "-o", "out", status=1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("target", "number"),
    [("launcher", signal.SIGINT), ("launcher", signal.SIGKILL), ("rank", signal.SIGTERM)],
    ids=["Ctrl-C", "launcher killed", "rank terminated"],
)
def test_a_signal_leaves_no_process_and_the_old_output(command, write, target, number):
    write("flow.py", STUCK)
    write("out/part-00000", "old")
    write("out/_SUCCESS", "")
    # Open MPI's usual second between SIGTERM and SIGKILL.
    command = replace(command, env=command.env | {"OMPI_MCA_odls_base_sigkill_timeout": "1"})
    with command.start("run", "flow.py") as run:
        until(lambda: len(noted()) == 3)
        os.kill(run.pid if target == "launcher" else noted()[1][1], number)
        _, message = run.communicate()
    all_end()
    assert run.returncode != 0
    assert parts("out") == {"part-00000": b"old"}
    if target == "rank":
        assert "rank 1 was told to stop" in message
        assert not litter()


def test_a_workflow_resumes_after_a_lost_rank(command, write):
    interruption = """
        if key == 1 and not os.path.exists("healthy"):
            open(f"pids/1 {os.getpid()} {os.getppid()}", "w").close()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
        """
    write("flow.py", two_steps(interruption))
    command = replace(command, env=command.env | {"MLOOP_CACHE": os.path.abspath("cache")})
    with command.start("run", "flow.py", "-o", "out") as run:
        run.communicate()
    assert run.returncode != 0
    all_end()
    assert not Path("out").exists()
    write("healthy", "")
    command("run", "flow.py", "-o", "out", "--resume")
    assert output_lines("out") == ["0\t-3", "1\t-5", "2\t-7"]
    assert Path("first").read_text() == "x" * 6
    assert not litter()


def test_an_interrupted_run_fails(on_mpi, write):
    write("job.py", "import mloop, time\njob = mloop.Job(lambda *_: (open('busy', 'w'), time.sleep(99)))")
    with replace(on_mpi, launcher=(*on_mpi.launcher[:2], "2")).start("run", "job.py", "job.py") as run:
        until(lambda: os.path.exists("busy"))
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert run.returncode != 0
