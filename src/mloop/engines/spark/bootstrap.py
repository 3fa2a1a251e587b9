"""What Spark's Python process calls. It travels by value, and needs only the standard library and PySpark."""

import fcntl
import importlib
import importlib.util
import os
import shutil
import sys
import zipfile
import zipimport
from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def unpack(file: str, folder: str) -> None:
    """Make a folder of a layer's file. It appears only when it is whole."""
    shutil.rmtree(partial := f"{folder}.partial", ignore_errors=True)
    os.mkdir(partial, 0o700)
    with zipfile.ZipFile(file) as layer:
        for entry in layer.infolist():
            # Later jobs use the same copy, so no task may change it. YARN does likewise.
            os.chmod(layer.extract(entry, partial), 0o700 if entry.is_dir() else 0o500)
    os.rename(partial, folder)


def _unpacked(name: str) -> str:
    """Return a layer's folder. YARN has unpacked some; the others are unpacked once for each executor."""
    if os.path.isdir(name):
        return os.path.abspath(name)
    from pyspark import SparkFiles

    folder = f"{SparkFiles.get(name)}.unpacked"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.isdir(folder):
            unpack(SparkFiles.get(name), folder)
    return folder


def call(
    layers: Mapping[str, str], path: Sequence[str], name: str, order: bytes, index: int, items: Iterator[Any]
) -> Iterator[Any]:
    """Run a function of `relay`, with MLoop imported from the layers or else from the driver's `path`."""
    folders = {role: _unpacked(layer) for role, layer in layers.items()}
    # The process may go on to run the user's own Spark code, which must find its own packages.
    own = sys.path.copy()
    sys.path[:0] = [folders[role] for role in ("mloop", "runtime") if role in folders] or path
    try:
        relay = importlib.import_module("mloop.engines.spark.relay")
        yield from getattr(relay, name)(order, folders, own, index, items)
    finally:
        sys.path[:] = own
        # Before each task, PySpark has every one of these read its archive again: 0.1 s in all.
        for entry, finder in sys.path_importer_cache.copy().items():
            if isinstance(finder, zipimport.zipimporter):
                del sys.path_importer_cache[entry]


def compiler_version(_: object = None) -> str | None:
    """Return the version of the compiler's library that this Python has, without any layer."""
    return importlib.import_module("llvmlite").__version__ if importlib.util.find_spec("llvmlite") else None


def look(paths: Sequence[str]) -> tuple[str, list[tuple[int, int] | None]]:
    """Return what this executor sees at some paths, as `sharing.sight` does, if it may read them."""
    found = (os.stat(path) if os.access(path, os.R_OK) else None for path in paths)
    return f"the executor on {os.uname().nodename}", [f and (f.st_size, f.st_mtime_ns) for f in found]
