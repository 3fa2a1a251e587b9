"""Loading the MPI library that goes with the launcher, and saying what is wrong if there is none."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
import warnings
from collections import Counter
from typing import TYPE_CHECKING

from mloop.base import resources
from mloop.base.errors import Refused
from mloop.engines.mpi.launcher import MPICH_LIBRARY, Seat, refuse

if TYPE_CHECKING:
    from mpi4py import MPI

_CHOICE = "MPI4PY_LIBMPI"
_INSTALL = "load your cluster's MPI module, or on Debian and Ubuntu run `apt install openmpi-bin`"
_DEBIAN_MPICH = "libmpich.so.12"


def _renaming_advice() -> str:
    from ctypes.util import find_library

    if find_library("mpich") != _DEBIAN_MPICH:
        return ""
    return (
        f".\nThis system names MPICH's library {_DEBIAN_MPICH}, and mpi4py looks for libmpi.so.12. Run:\n"
        f"  mkdir -p ~/.local/lib && ln -s /usr/lib/*/{_DEBIAN_MPICH} ~/.local/lib/libmpi.so.12\n"
        "  export LD_LIBRARY_PATH=~/.local/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    )


def _load(preferred: str | None) -> str:
    """Import `mpi4py.MPI` without starting MPI, and return the library's name and version."""
    if importlib.util.find_spec("mpi4py") is None:
        raise Refused("--engine mpi needs mpi4py: in MLoop's source folder, pip install '.[mpi]'")
    import mpi4py

    if "mpi4py.MPI" not in sys.modules:
        mpi4py.rc(initialize=False, finalize=False)
    if choose := preferred and _CHOICE not in os.environ:
        # The last two entries are mpi4py's own search: this environment, then the system.
        os.environ[_CHOICE] = f"{sys.prefix}/lib/{preferred}:{preferred}:{sys.prefix}/lib:"
    try:
        with warnings.catch_warnings():
            # Its guess at a mismatch would be printed by every rank; `start` tests for one.
            warnings.simplefilter("ignore", RuntimeWarning)
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[-1]
        raise Refused(f"mpi4py cannot load MPI ({cause}): {_INSTALL}{_renaming_advice()}") from None
    finally:
        if choose:
            del os.environ[_CHOICE]
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


def readiness() -> str:
    """Describe the library and the launcher, or refuse with what is missing and how to get it."""
    library = _load(None)
    if launcher := shutil.which("mpiexec") or shutil.which("srun"):
        return f"{library}, started by {launcher}"
    raise Refused(f"mpi4py loads {library}, but neither mpiexec nor srun is on PATH: {_INSTALL}")


def _mismatch(seat: Seat, library: str) -> str:
    advice = (
        "Give srun the --mpi option that the library needs (see `srun --mpi=list`), or use its mpiexec"
        if seat.launcher == "srun"
        else f"Use the mpiexec of {library}, or name the launcher's own library in {_CHOICE}"
    )
    if seat.library == MPICH_LIBRARY:
        advice += _renaming_advice()
    return (
        f"{seat.launcher} started {seat.size or 'several'} ranks, but mpi4py loaded {library}, which "
        f"does not work with it: each rank would run the whole job alone. {advice}"
    )


def start(seat: Seat) -> MPI.Intracomm:
    """Start MPI and return a communicator of all ranks, or refuse if they cannot find each other."""
    try:
        library = _load(seat.library)
    except Refused as refusal:
        # Each node has its own software, so each speaks for itself.
        refuse(str(refusal), speaks=seat.local_rank == 0)
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_SERIALIZED)
    world = MPI.COMM_WORLD
    problem = None
    if world.rank != seat.rank or seat.size not in (None, world.size):
        problem = _mismatch(seat, library)
    elif MPI.Query_thread() < MPI.THREAD_SERIALIZED:
        problem = f"{library} was built or started without threads; MLoop needs MPI_THREAD_SERIALIZED"
    if problem:
        MPI.Finalize()
        refuse(problem, speaks=seat.rank == 0)
    return world.Dup()


def survey(comm: MPI.Intracomm) -> tuple[list[str], int]:
    """Return each rank's node, and the least share that any has of its node's memory. All ranks call this."""
    found = comm.allgather((os.uname().nodename, resources.memory()))
    nodes = [node for node, _ in found]
    ranks = Counter(nodes)
    return nodes, min(memory // ranks[node] for node, memory in found)
