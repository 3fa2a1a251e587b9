"""What the contenders need installed, and the building of the Java and C++ baselines."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from bench import ROOT, BenchError
from bench.data import DICTIONARY
from mloop.base.folders import cache_folder
from mloop.tools.cluster.jars import lib_folder

BASELINES = ROOT / "bench/baselines"
RELEASE = "9d192a3"
"""The commit of MLoop 0.1.0."""

_FILES = {"dictionary": (DICTIONARY, "dict-gcide"), "gmp": (Path("/usr/include/gmpxx.h"), "libgmp-dev")}
_COMMANDS = {
    "javac": "apt install default-jdk-headless",
    "mvn": "apt install maven",
    "mpiexec": "apt install openmpi-bin",
    "mpicxx": "apt install g++ libopenmpi-dev",
    "mlton": "install MLton (on Debian, .ci/install-mlton does it)",
}
_PACKAGES = {
    "dask": "'dask[bag]'",
    "mrjob": "mrjob setuptools (on Python 3.12 or older)",
    "hdfs_native": "hdfs-native",
}


def remedy(need: str) -> str | None:
    """Return how to get a file, a command or a Python module, or None if it is there."""
    if need in _FILES:
        return None if _FILES[need][0].exists() else f"apt install {_FILES[need][1]}"
    if need in _COMMANDS:
        return None if shutil.which(need) else _COMMANDS[need]
    return None if find_spec(need) else f"pip install {_PACKAGES.get(need, need)}"


def call(*command: str | Path, env: dict[str, str] | None = None, cwd: Path | None = None) -> None:
    """Run a step that is not measured."""
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def _built(name: str, sources: Iterable[Path], flags: Sequence[str], build: Callable[[Path], None]) -> Path:
    content = b"".join(path.read_bytes() for path in sources) + " ".join(flags).encode()
    target = cache_folder("bench") / "programs" / f"{hashlib.sha256(content).hexdigest()[:12]}-{name}"
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        partial = target.with_name(f"partial-{os.getpid()}-{name}")
        build(partial)
        partial.rename(target)
    return target


def java_jar() -> Path:
    """Return one jar of all the Java baselines."""
    sources = sorted((BASELINES / "java").glob("*.java"))

    def build(jar: Path) -> None:
        classes = jar.with_suffix("")
        call("javac", "-proc:none", "-cp", f"{lib_folder()}/*", "-d", classes, *sources)
        call("jar", "cf", jar, "-C", classes, ".")
        shutil.rmtree(classes)

    return _built("baselines.jar", sources, [], build)


def mpi_program(source: Path, flags: Sequence[str]) -> Path:
    def build(program: Path) -> None:
        call("mpicxx", "-std=c++20", "-O3", "-DOMPI_SKIP_MPICXX", source, *flags, "-o", program)

    return _built(source.stem, [source, source.with_name("world.hpp")], flags, build)


def release() -> Path:
    """Return the `mloop` command of the last release, which is installed from this repository's history."""
    folder = cache_folder("bench") / f"release-{RELEASE}"
    if not (folder / "bin/mloop").exists():
        call(sys.executable, "-m", "venv", folder)
        call(folder / "bin/pip", "install", f"git+{ROOT.as_uri()}@{RELEASE}")
    return folder / "bin/mloop"
