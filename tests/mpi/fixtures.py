"""The command under each MPI implementation, on three ranks."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.support import Mloop

OPTIONS = ("--engine", "mpi")


@pytest.fixture(scope="session")
def on_openmpi():
    env = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        # These two save a search for fast networks at each start, and a pause after each failure.
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
    }
    return Mloop(("mpiexec.openmpi", "-n", "3"), OPTIONS, env)


@pytest.fixture(scope="session")
def on_mpich(tmp_path_factory):
    # Debian's name for the library is not the one that mpi4py's wheel asks for.
    folder = tmp_path_factory.mktemp("mpich")
    library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libmpich.so.12")
    (folder / "libmpi.so.12").symlink_to(library)
    return Mloop(("mpiexec.mpich", "-n", "3"), OPTIONS, {"LD_LIBRARY_PATH": str(folder)})


@pytest.fixture(params=["openmpi", "mpich"])
def on_mpi(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(scope="session")
def on_mpich5():
    launcher = Path(shutil.which("mpiexec.mpich5")).resolve()
    return Mloop(
        (str(launcher), "-n", "3"), OPTIONS, {"LD_LIBRARY_PATH": str(launcher.parent.parent / "lib")}
    )
