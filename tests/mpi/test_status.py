"""The launcher's exit status is the run's under MPICH 5, which needs each rank to take leave."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

pytestmark = pytest.mark.mpi


@pytest.fixture(params=[2, 3])
def on_ranks(request, on_mpich5):
    return replace(on_mpich5, launcher=(*on_mpich5.launcher[:2], str(request.param)))


@pytest.mark.parametrize(
    ("mapper", "given", "status", "message"),
    [("[]", "job.py", 0, ""), ("1 / 0", "job.py", 1, "ZeroDivisionError"), ("[]", "absent", 2, "not exist")],
)
def test_the_commands_status(on_ranks, write, mapper, given, status, message):
    write("job.py", f"import mloop\njob = mloop.Job(lambda *_: {mapper})")
    done = on_ranks("run", "job.py", given, "-q", status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_script_that_fails_after_its_job(on_ranks, write):
    write(
        "script.py",
        """
        import atexit, sys, time, mloop
        atexit.register(time.sleep, 0.3)
        mloop.Job().run(mloop.items([1]), "out", engine="mpi")
        sys.exit(3)
        """,
    )
    done = subprocess.run([*on_ranks.launcher, sys.executable, "script.py"], env=os.environ | on_ranks.env)
    assert os.path.exists("out/_SUCCESS")
    assert done.returncode == 3
