"""Engines by name. Each is imported when it is asked for."""

from mloop.base.errors import Refused
from mloop.base.options import Options, flag
from mloop.engines.base import Capabilities, Engine
from mloop.engines.mpi.launcher import refuse_copies


def _named(name: str) -> type[Engine]:
    match name:
        case "hadoop":
            from mloop.engines.hadoop.engine import HadoopEngine

            return HadoopEngine
        case "spark":
            from mloop.engines.spark.engine import SparkEngine

            return SparkEngine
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


def unused(options: Options) -> list[str]:
    """Return the flags of those options for clusters that are set and that the engine would not look at."""
    can = capabilities(options.engine)
    heeded = dict.fromkeys(options.only("hadoop"), can.ships_files) | {
        "properties": can.properties or bool(can.own_properties),
        "master": bool(can.own_properties),
        "node_environment": can.java_formats,
        "java_reader": can.java_formats,
        "java_writer": can.java_formats,
    }
    return [
        flag(name) for name, heeds in heeded.items() if getattr(options, name) not in (None, {}) and not heeds
    ]


def refuse_unused(options: Options) -> None:
    if flags := unused(options):
        raise Refused(
            f"{flags[0]} does not apply to the {options.engine} engine; leave it out, or see --engine"
        )
