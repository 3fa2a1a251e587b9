"""Say what each engine and language needs on this machine, and how to get it.

Without names it checks everything and exits 0. With names it exits 1 unless those are ready.

examples:
  mloop doctor
  mloop doctor hadoop sml
"""

import argparse
import importlib.metadata
import platform
import shutil
import textwrap
from collections.abc import Callable

from mloop.errors import MLoopError, Refused
from mloop.options import Options


def _local() -> str:
    from mloop.scratch import Scratch

    scratch = Scratch()
    free = shutil.disk_usage(scratch.path).free
    scratch.remove()
    return f"{free / 1e9:.0f} GB free for scratch files"


def _hadoop() -> str:
    from mloop.engines.hadoop.diagnosis import diagnose

    return diagnose(Options(engine="hadoop"))


def _cluster() -> str:
    from mloop.engines.hadoop.cluster.java import diagnose

    return diagnose()


def _mpi() -> str:
    from mloop.engines.mpi.library import diagnose

    ready, text = diagnose()
    if not ready:
        raise Refused(text)
    return text


def _python() -> str:
    libraries = (f"{name} {importlib.metadata.version(name)}" for name in ("pyarrow", "numpy"))
    return ", ".join([f"Python {platform.python_version()}", *libraries])


def _sml() -> str:
    from mloop.languages.sml import compilers

    compilers.choose(None)
    return ", ".join(f"{compiler.name} at {compiler.command}" for compiler in compilers.installed().values())


# Each returns what it found, or refuses with what is missing.
_CHECKS: dict[str, Callable[[], str]] = {
    "local": _local,
    "hadoop": _hadoop,
    "cluster": _cluster,
    "mpi": _mpi,
    "python": _python,
    "sml": _sml,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(_CHECKS))


def run(args: argparse.Namespace) -> int:
    for name in args.names:
        if name not in _CHECKS:
            raise Refused(f"there is no check {name!r}; choose from {', '.join(_CHECKS)}")
    all_ready = True
    for name in args.names or _CHECKS:
        try:
            state, text = "ready", _CHECKS[name]()
        except MLoopError as error:
            state, text, all_ready = "missing", str(error), False
        print(f"{name:<9}{state:<9}{textwrap.indent(text, ' ' * 18).lstrip()}", flush=True)
    return 0 if all_ready or not args.names else 1
