"""Layers: zip files named by their content, so that each is built, uploaded and unpacked once."""

import contextlib
import hashlib
import importlib.util
import marshal
import os
import sys
import time
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from mloop.base.folders import cache_folder
from mloop.shipping.files import appearing_whole, sha256

DAY = 24 * 3600
KEEP_SECONDS = 30 * DAY
"""How long a cache keeps a layer that no job uses."""

_UNCHECKED_HASH = (1).to_bytes(4, "little")


class Layer(NamedTuple):
    role: str
    """The name of the folder in which tasks find it."""
    digest: str
    build: Callable[[Path], Path]
    """Returns the zip file, given a scratch folder. Not called if the cluster has the layer already."""
    suffix: str = ".zip"

    @property
    def name(self) -> str:
        return f"{self.role}-{self.digest}{self.suffix}"


def digest(*parts: str) -> str:
    return hashlib.sha256(repr((sys.implementation.cache_tag, parts)).encode()).hexdigest()[:32]


def files_layer(role: str, files: Mapping[str, Path]) -> Layer:
    """Return a layer of local files, given by their paths in it."""
    name = digest(*(f"{name} {sha256(path).hex()}" for name, path in sorted(files.items())))
    return Layer(role, name, lambda scratch: write_zip(files, scratch / f"{role}.zip"))


def array_layer(path: str) -> Layer:
    """Each array has a layer of its own, so that a change to one does not send the others again."""

    def build(scratch: Path) -> Path:
        with zipfile.ZipFile(scratch / "array.zip", "w") as layer:
            layer.write(path, os.path.basename(path))
        return scratch / "array.zip"

    return Layer(f"array-{os.path.basename(path)}", "stored", build)


def kept_layer(role: str, name: str, files: Callable[[Path], Mapping[str, Path]]) -> Layer:
    """Return a layer that is slow to build, and so stays in the user's cache for other clusters."""

    def build(scratch: Path) -> Path:
        kept = cache_folder("layers") / f"{role}-{name}.zip"
        if not kept.exists():
            with appearing_whole(kept) as partial:
                write_zip(files(scratch), partial)
        kept.touch()
        for other in kept.parent.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if time.time() - other.stat().st_mtime > KEEP_SECONDS:
                    other.unlink()
        return kept

    return Layer(role, name, build)


def write_zip(files: Mapping[str, Path], target: Path) -> Path:
    """Zip files with their bytecode, since tasks cannot write it and would each compile everything again."""
    with zipfile.ZipFile(
        target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as layer:
        for name, path in sorted(files.items()):
            layer.write(path, name)
            if name.endswith(".py") and (code := bytecode(path.read_bytes(), name)):
                cached = (
                    Path(name).parent / f"__pycache__/{Path(name).stem}.{sys.implementation.cache_tag}.pyc"
                )
                layer.writestr(str(cached), code)
    return target


def bytecode(source: bytes, name: str) -> bytes | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(source, name, "exec", dont_inherit=True, optimize=0)
    except (SyntaxError, ValueError):
        return None
    # Unpacking changes a file's time, so the usual check against it would fail.
    header = importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(source)
    return header + marshal.dumps(code)
