"""Engines by name. Each is imported when it is asked for."""

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine
from mloop.engines.mpi.launcher import refuse_copies


def _named(name: str) -> type[Engine]:
    match name:
        case "hadoop":
            from mloop.engines.hadoop.engine import HadoopEngine

            return HadoopEngine
        case "mpi":
            from mloop.engines.mpi.engine import MpiEngine

            return MpiEngine
        case "local":
            from mloop.engines.local.engine import LocalEngine

            return LocalEngine
    raise Refused(f"there is no engine {name!r}")


def capabilities(name: str) -> Capabilities:
    return _named(name).capabilities


def engine_for(options: Options) -> Engine:
    """Return the chosen engine, or refuse if it cannot run here. It may start its workers meanwhile."""
    can = capabilities(options.engine)
    if not can.joins_ranks:
        refuse_copies()
    engine = _named(options.engine)(options)
    # Only now, so that one MPI rank refuses for all.
    if (options.java_reader or options.java_writer) and not can.java_formats:
        raise Refused("--java-reader and --java-writer need --engine hadoop")
    return engine
