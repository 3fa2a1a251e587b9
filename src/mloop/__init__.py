"""MapReduce in Python or Standard ML, on your own cores, Hadoop, Spark or MPI."""

import importlib

# Importing `typing` would delay every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mloop import fs
    from mloop.api.inputs import items, read
    from mloop.api.job import Job, batch
    from mloop.api.loading import load
    from mloop.api.result import Result
    from mloop.base.errors import JobFailed, MLoopError, Refused
    from mloop.core.context import emit, increment, task
    from mloop.formats.options import Avro, Csv, Jsonl, KeyValue, Parquet, SequenceFile, Text, Whole
    from mloop.languages.python.aggregates import Count, CountDistinct, Max, Mean, Min, Quantile, Sum, Top

__all__ = [
    "Avro",
    "Count",
    "CountDistinct",
    "Csv",
    "Job",
    "JobFailed",
    "Jsonl",
    "KeyValue",
    "MLoopError",
    "Max",
    "Mean",
    "Min",
    "Parquet",
    "Quantile",
    "Refused",
    "Result",
    "SequenceFile",
    "Sum",
    "Text",
    "Top",
    "Whole",
    "batch",
    "emit",
    "fs",
    "increment",
    "items",
    "load",
    "read",
    "task",
]

# Names are imported on first use, so that a command or a worker loads only what it needs.
_HOMES = {
    "api.inputs": ("items", "read"),
    "api.job": ("Job", "batch"),
    "api.loading": ("load",),
    "api.result": ("Result",),
    "core.context": ("emit", "increment", "task"),
    "formats.options": ("Avro", "Csv", "Jsonl", "KeyValue", "Parquet", "SequenceFile", "Text", "Whole"),
    "base.errors": ("JobFailed", "MLoopError", "Refused"),
    "languages.python.aggregates": ("Count", "CountDistinct", "Max", "Mean", "Min", "Quantile", "Sum", "Top"),
}


def _import(name: str) -> object:
    if name in ("fs", "testing"):
        return importlib.import_module(f"mloop.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(f"mloop.{home}"), name))
    raise AttributeError(f"module 'mloop' has no attribute {name!r}")


if not TYPE_CHECKING:
    __getattr__ = _import


def __dir__() -> list[str]:
    return __all__
