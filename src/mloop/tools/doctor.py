"""What each engine and language has on this machine."""

import importlib.metadata
import platform
import shutil
from collections.abc import Callable

from mloop.base.options import Options


def _local() -> str:
    from mloop.fs.scratch import Scratch

    scratch = Scratch()
    free = shutil.disk_usage(scratch.path).free
    scratch.remove()
    return f"{free / 1e9:.0f} GB free for scratch files"


def _hadoop() -> str:
    from mloop.engines.hadoop.readiness import readiness

    return readiness(Options(engine="hadoop"))


def _cluster() -> str:
    from mloop.tools.cluster.java import readiness

    return readiness()


def _spark() -> str:
    from mloop.engines.spark.readiness import readiness

    return readiness()


def _mpi() -> str:
    from mloop.engines.mpi.library import readiness

    return readiness()


def _python() -> str:
    libraries = (f"{name} {importlib.metadata.version(name)}" for name in ("pyarrow", "numpy"))
    return ", ".join([f"Python {platform.python_version()}", *libraries])


def _sml() -> str:
    from mloop.languages.sml import compilers

    compilers.choose(None)
    return ", ".join(f"{compiler.name} at {compiler.command}" for compiler in compilers.installed().values())


# Each returns what it found, or refuses with what is missing.
CHECKS: dict[str, Callable[[], str]] = {
    "local": _local,
    "hadoop": _hadoop,
    "cluster": _cluster,
    "spark": _spark,
    "mpi": _mpi,
    "python": _python,
    "sml": _sml,
}
