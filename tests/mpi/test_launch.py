"""Starting wrongly never runs a job several times."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import MARKING, Mloop, output_lines

BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
STEP = BATCH_SCRIPT | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"}


@pytest.fixture(autouse=True)
def _job(write):
    write("job.py", MARKING)


def refusal(command, *args):
    message = command("run", "job.py", *args, status=2).stderr
    # The launcher may interrupt a rank that is slow to start.
    assert message.count("mloop: ") - message.count("mloop: interrupted") == 1
    assert not Path("runs").exists()
    return message


def test_without_a_launcher():
    assert "mpiexec -n N" in refusal(Mloop(), "--engine", "mpi")


@pytest.mark.parametrize("env", [BATCH_SCRIPT, STEP | {"SLURM_PTY_PORT": "1"}], ids=["sbatch", "srun --pty"])
def test_a_local_run_inside_a_slurm_allocation(env):
    Mloop(env=env)("run", "job.py", "-o", "out")
    assert output_lines("out") == ["1\t1"]


def test_srun_without_the_engine():
    assert "srun started 4 copies" in refusal(Mloop(env=STEP))


@pytest.mark.mpi
def test_mpiexec_without_the_engine(on_mpi):
    assert "Add --engine mpi" in refusal(replace(on_mpi, options=()))


@pytest.mark.mpi
def test_ranks_that_are_said_to_be_independent(on_mpich):
    replace(on_mpich, options=(), env={"MLOOP_INDEPENDENT_RANKS": "1"})("run", "job.py", "--workers", 0)
    assert Path("runs").read_text() == "xxx"


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("launcher", "library", "name"),
    [("openmpi", "libmpi.so.12", "MPICH"), ("mpich", "libmpi.so.40", "Open MPI")],
)
def test_a_launcher_that_does_not_match_the_library(request, on_openmpi, on_mpich, launcher, library, name):
    env = on_openmpi.env | on_mpich.env | {"MPI4PY_LIBMPI": library}
    message = refusal(replace(request.getfixturevalue(f"on_{launcher}"), env=env))
    assert f"started 3 ranks, but mpi4py loaded {name}" in message


@pytest.mark.mpi
def test_without_a_library(on_mpi):
    message = refusal(replace(on_mpi, env=on_mpi.env | {"MPI4PY_LIBMPI": "/nowhere/libmpi.so"}))
    assert "mpi4py cannot load MPI" in message


@pytest.mark.mpi
def test_without_mpi4py(on_openmpi, write):
    site = write("site/sitecustomize.py", "import sys; sys.modules['mpi4py'] = None").parent
    message = refusal(replace(on_openmpi, env=on_openmpi.env | {"PYTHONPATH": str(site)}))
    assert "pip install '.[mpi]'" in message


@pytest.mark.mpi
def test_one_rank_is_enough(on_mpi):
    assert replace(on_mpi, launcher=(*on_mpi.launcher[:-1], "1"))("run", "job.py").stdout == "1\t1\n"


@pytest.mark.mpi
def test_diagnosis():
    def doctor(status, **env):
        return Mloop(env=env)("doctor", "mpi", status=status).stdout

    assert "ready    Open MPI" in doctor(0, MPI4PY_LIBMPI="libmpi.so.40")
    assert "missing  mpi4py loads Open MPI" in doctor(1, MPI4PY_LIBMPI="libmpi.so.40", PATH="")
    assert "missing  mpi4py cannot load MPI" in doctor(1, MPI4PY_LIBMPI="/nowhere")
