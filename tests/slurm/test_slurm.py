"""Jobs under sbatch, salloc and srun."""

import os
import pty
from contextlib import suppress
from pathlib import Path

import pytest

from tests.slurm.fixtures import until
from tests.support import EXAMPLES, MARKING, output_lines, parts, two_steps

pytestmark = pytest.mark.slurm

SRUN = "srun --mpi=pmix --kill-on-bad-exit"


def typed(slurm, command, lines):
    """Type lines into the shell that a command opens on a terminal, and return what the terminal shows."""
    ours, theirs = pty.openpty()
    shown = b""
    with slurm.start(
        "env", "SHELL=/bin/sh", "setsid", "-wc", *command, stdin=theirs, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        with suppress(OSError):  # The terminal has closed.
            while b"# " not in shown:
                shown += os.read(ours, 4096)
            Path("typed").write_text("\n".join(lines))
            os.write(ours, b". ./typed; exit\n")
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


def test_a_workflow_resumes_after_its_time_limit(slurm, write, tmp_path):
    interruption = """
        open("second", "w").close()
        while not os.path.exists("more time"):
            time.sleep(0.1)
        """
    write("flow.py", two_steps(interruption))
    os.mkdir("tmp")
    run = f"TMPDIR={tmp_path}/tmp MLOOP_CACHE=cache {SRUN} mloop run flow.py -o out --engine mpi"
    job = slurm.submit(run, "-n2", "--time=5")
    until(lambda: os.path.exists("second"))
    # A limit is in whole minutes, but an end time is not. Slurm looks at it every 30 seconds.
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    assert slurm.finish(job)[0] == "TIMEOUT"
    assert not os.path.exists("out")
    write("more time", "")
    # The new allocation's node has an empty temporary directory.
    os.rename("tmp", "old")
    os.mkdir("tmp")
    state, printed = slurm.finish(slurm.submit(f"{run} --resume", "-n3"))
    assert state == "COMPLETED", printed
    assert output_lines("out") == ["0\t-3", "1\t-5", "2\t-7"]
    assert Path("first").read_text() == "x" * 6


def test_a_batch_job_gives_the_local_engines_bytes(slurm, on_local, write):
    write("in.txt", "".join(f"w{n % 97} w{n % 11}\n" for n in range(5000)))
    run = f"mloop run {EXAMPLES}/wordcount.py in.txt --reducers 3 --split-size 9K"
    state, printed = slurm.finish(slurm.submit(f"{SRUN} {run} -o mpi --engine mpi && {run} -o alone", "-n3"))
    assert state == "COMPLETED", printed
    on_local(*run.split()[1:], "-o", "local")
    assert parts("mpi") == parts("alone") == parts("local")


def test_a_failure_fails_the_batch_job(slurm, write):
    write("job.py", "import mloop\njob = mloop.Job(lambda *_: 1 / 0)")
    state, printed = slurm.finish(slurm.submit(f"{SRUN} mloop run job.py job.py --engine mpi", "-n2"))
    assert (state, printed.count("ZeroDivisionError")) == ("FAILED", 1)


def test_the_defaults_fit_in_the_allocation(slurm, write):
    write(
        "defaults.py",
        """
        import sys
        from mloop.base.options import Options
        from mloop.engines.registry import engine_for

        engine = engine_for(Options(engine=sys.argv[1]))
        print(engine.slots, engine.options.memory >> 20)
        """,
    )
    local = slurm.submit("python defaults.py local", "-c1", "--mem=556")
    ranks = slurm.submit(f"{SRUN} python defaults.py mpi", "-n2", "--mem-per-cpu=406")
    assert [slurm.finish(job) for job in (local, ranks)] == [
        ("COMPLETED", "1 200\n"),
        ("COMPLETED", "2 100\n"),
    ]


@pytest.mark.parametrize(
    ("command", "step"),
    [(["salloc", "-n2"], SRUN), (["srun", "-n2", "--pty", "sh"], f"{SRUN} --overlap")],
    ids=["salloc", "srun --pty"],
)
def test_in_an_interactive_shell_a_job_runs_once_or_is_refused(slurm, write, command, step):
    write("job.py", MARKING)
    shown = typed(
        slurm,
        command,
        [
            "test $SLURM_PTY_PORT || exit",
            "mloop run job.py -o alone",
            f"{step} -n2 mloop run job.py -o mpi --engine mpi",
            # Or the slower copy may be killed, and srun would report its status.
            f"{step} --kill-on-bad-exit=0 -n2 mloop run job.py -o copies; echo status $?",
        ],
    )
    assert shown.count("srun started 2 copies") == 1, shown
    assert "status 2" in shown
    assert output_lines("alone") == output_lines("mpi") == ["1\t1"]
    assert Path("runs").read_text() == "xx"
