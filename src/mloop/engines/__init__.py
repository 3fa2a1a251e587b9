"""Engines start task attempts and move opaque blocks. They know nothing of records or languages."""

import importlib
from typing import TYPE_CHECKING

from mloop.engines.mpi.launcher import refuse_copies

if TYPE_CHECKING:
    from mloop.engines.base import Engine
    from mloop.options import Options

_CLASSES = {"local": "LocalEngine", "hadoop": "HadoopEngine", "mpi": "MpiEngine"}


def engine_for(options: "Options") -> "Engine":
    """Return the chosen engine, or refuse if it cannot run here. It may start its workers meanwhile."""
    if options.engine != "mpi":
        refuse_copies()
    module = importlib.import_module(f"mloop.engines.{options.engine}.engine")
    engine: Engine = getattr(module, _CLASSES[options.engine])(options)
    return engine
