"""What `mpiexec` or `srun` told this process. Every run asks, so this module loads no MPI."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, NoReturn

from mloop.base.errors import Refused
from mloop.base.processes import lacks_terminal

MPICH_LIBRARY = "libmpi.so.12"
_INDEPENDENT = "MLOOP_INDEPENDENT_RANKS"

# The variables by which a process takes itself for a rank.
_IDENTITY = (
    *("OMPI_", "PMIX_", "PMI_", "HYDI_", "MPI_LOCAL", "MV2_COMM_WORLD_", "PALS_"),
    *("SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP"),
)
_NOT_IDENTITY = "OMPI_ALLOW_"


class Seat(NamedTuple):
    launcher: str
    library: str | None
    """The file name of the MPI library that this launcher goes with, if there is only one."""
    rank: int
    size: int | None
    local_rank: int
    """Its number among the ranks of its node."""


def _number(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def _is_under_terminal_step() -> bool:
    """Say whether the shell of `srun --pty` or `salloc` started this. Only one copy of it runs commands.

    The steps that this shell starts inherit its SLURM_PTY_PORT, but their tasks have no terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    task = _number("SLURM_TASK_PID")
    return task is None or not (task == os.getpid() or lacks_terminal(task))


def current() -> Seat | None:
    """Return this process's place among the ranks, if a launcher started it."""
    # Slurm comes last, because mpiexec may have started its own daemons with srun.
    if (rank := _number("OMPI_COMM_WORLD_RANK")) is not None:
        size, local = _number("OMPI_COMM_WORLD_SIZE"), _number("OMPI_COMM_WORLD_LOCAL_RANK")
        return Seat("Open MPI's mpiexec", "libmpi.so.40", rank, size, local or 0)
    if (local := _number("MPI_LOCALRANKID")) is not None:
        rank = _number("PMI_RANK", "PMI_ID") or 0
        return Seat("MPICH's mpiexec", MPICH_LIBRARY, rank, _number("PMI_SIZE"), local)
    if _is_under_terminal_step():
        return None
    # A batch script is in no step.
    if size := _number("SLURM_STEP_NUM_TASKS"):
        return Seat("srun", None, _number("SLURM_PROCID") or 0, size, _number("SLURM_LOCALID") or 0)
    if (rank := _number("PMI_RANK", "PMIX_RANK")) is not None:
        return Seat("the launcher", None, rank, _number("PMI_SIZE"), rank)
    return None


def leave(status: int) -> NoReturn:
    """End this rank without unwinding, so that what follows in the user's script runs on one rank only."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    if status == 0 and "mpi4py.MPI" in sys.modules:
        import ctypes

        # MPICH 5 takes leave of its launcher in an exit handler of C's, which `os._exit` would skip. The
        # launcher would then kill the other ranks, and lose the coordinator's status.
        ctypes.PyDLL(None).exit(0)
    os._exit(status)


def refuse(message: str, speaks: bool) -> NoReturn:
    """Refuse on one rank for several. The others succeed, or the launcher might kill it before it speaks."""
    if not speaks:
        leave(0)
    raise Refused(message)


def refuse_copies() -> None:
    """Refuse to run on another engine than MPI if a launcher has started this command several times."""
    seat = current()
    if seat and (seat.rank or (seat.size or 1) > 1) and not os.environ.get(_INDEPENDENT):
        refuse(
            f"{seat.launcher} started {seat.size or 'several'} copies of this command, and each would "
            'run the whole job. Add --engine mpi (in Python, engine="mpi"; for an mrjob file, -r mpi) '
            f"to share one job among them, or set {_INDEPENDENT}=1 if each has a job of its own",
            speaks=seat.rank == 0,
        )


def drop_identity() -> dict[str, str]:
    """Remove and return the variables that would make a child process take itself for this rank."""
    names = [name for name in os.environ if name.startswith(_IDENTITY) and not name.startswith(_NOT_IDENTITY)]
    return {name: os.environ.pop(name) for name in names}


@contextmanager
def anonymous() -> Iterator[None]:
    identity = drop_identity()
    try:
        yield
    finally:
        os.environ.update(identity)
