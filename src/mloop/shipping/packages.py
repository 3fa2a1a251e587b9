"""Layers of installed packages: the client's own files, or the same versions' wheels for other nodes."""

import base64
import csv
import functools
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mloop.base.errors import Refused
from mloop.shipping.files import remembered_sha256
from mloop.shipping.layers import Layer, digest, kept_layer

# Only the client shows progress, and its own packing needs these.
_CLIENT_ONLY = {"rich", "packaging", "pip"}
_COMPILER = "llvmlite"
# YARN sets each unpacked file's mode with a process of its own unless Hadoop's native library is there.
_UNUSED = re.compile(
    r"(numpy|pyarrow|llvmlite)/(.*/)?(tests|include|includes|src)/|.*\.(pyi|pyc|pxd|pxi|pyx)$|\.\./"
)
_OLDEST_GLIBC = 5


class Platform(NamedTuple):
    """The nodes' processor, and the wheels to fetch for them if the client's own files will not do."""

    machine: str
    tags: tuple[str, ...]
    is_local: bool

    @staticmethod
    def named(name: str | None) -> "Platform":
        """Take a processor (`aarch64`) or a wheel tag (`manylinux_2_17_x86_64`). None is the client's own."""
        is_local = name is None and sys.platform == "linux"
        name = name or (platform.machine() if is_local else "x86_64")
        match = re.fullmatch(r"(?:manylinux_2_(\d\d)_)?(x86_64|aarch64|ppc64le|s390x)", name)
        if not match:
            raise Refused(
                f"unknown platform {name!r}: use x86_64, aarch64 or a tag like manylinux_2_28_x86_64"
            )
        glibc, machine = int(match[1] or 28), match[2]
        tags = [f"manylinux_2_{minor}_{machine}" for minor in range(glibc, _OLDEST_GLIBC - 1, -1)]
        return Platform(machine, (*tags, f"manylinux2014_{machine}"), is_local)


def package_layers(
    modules: Iterable[str], nodes: Platform, extra: str, compiler: bool, present: frozenset[str]
) -> list[Layer]:
    """Return a layer of what MLoop needs, one for its `compiler`, and one if these modules need more.

    The distributions that are `present` on the nodes are left out.
    """
    packages: dict[str, Distribution] = {}
    if modules := set(modules) - _runtime_modules(extra):
        owners = _owners(tuple(sys.path), frozenset(modules))
        packages = _closure(map(Requirement, owners))
    layers = [_own_layer("runtime", extra, nodes, present)]
    if compiler or _COMPILER in packages:
        layers.append(_own_layer("compiler", extra, nodes, present))
    elsewhere = {*_runtime(extra), _COMPILER, "mloop-mapreduce", *present}
    if missing := {name: found for name, found in packages.items() if name not in elsewhere}:
        layers.append(_layer("packages", missing, nodes))
    return [layer for layer in layers if layer]


@functools.cache
def _own_layer(role: str, extra: str, nodes: Platform, present: frozenset[str]) -> Layer | None:
    """Return the layer of MLoop's own libraries, which stay the same while the process has them imported."""
    group = _runtime(extra) if role == "runtime" else _closure([Requirement(_COMPILER)])
    missing = {name: found for name, found in group.items() if name not in present}
    return _layer(role, missing, nodes) if missing else None


@functools.cache
def _owners(path: tuple[str, ...], modules: frozenset[str]) -> list[str]:
    """Return the distributions that hold some modules. `path` only tells when to look again."""
    owners = importlib.metadata.packages_distributions()
    return [name for module in modules for name in owners.get(module, ())]


@functools.cache
def _runtime_modules(extra: str) -> set[str]:
    return {Path(file).parts[0].removesuffix(".py") for file in _records(_runtime(extra).values())}


@functools.cache
def _runtime(extra: str) -> dict[str, Distribution]:
    return _closure(
        [Requirement(f"mloop-mapreduce[{extra}]")], {*_CLIENT_ONLY, _COMPILER}, but="mloop-mapreduce"
    )


def _closure(
    requirements: Iterable[Requirement], skip: Iterable[str] = (), but: str = ""
) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    seen: set[tuple[str, str]] = set()
    pending = list(requirements)
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if name in skip:
            continue
        try:
            found[name] = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            continue  # The job runs here without it.
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, found[name].requires or ())
                pending += [
                    need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})
                ]
    found.pop(but, None)
    return dict(sorted(found.items()))


def _records(distributions: Iterable[Distribution]) -> list[str]:
    """Return the lines that list each installed file with its hash."""
    return [line for found in distributions for line in (found.read_text("RECORD") or "").splitlines()]


def _is_portable(found: Distribution) -> bool:
    """Conda and system packages link to libraries outside their own files, and wheels do not."""
    installer = (found.read_text("INSTALLER") or "").strip()
    return found.read_text("RECORD") is not None and installer not in ("conda", "debian", "rpm")


def _is_pure(found: Distribution) -> bool:
    return bool(re.search(r"^Tag: .*-none-any$", found.read_text("WHEEL") or "", re.MULTILINE))


def _edited(found: Distribution) -> dict[str, str]:
    """Return the digest of each file that was changed in place, and so is not what its record says."""
    root = str(found.locate_file(""))
    rows = [row for row in csv.reader(_records([found])) if row and not _UNUSED.match(row[0])]
    record = next((f"{root}/{row[0]}" for row in rows if row[0].endswith(".dist-info/RECORD")), "")
    installed = os.stat(record).st_mtime_ns if os.path.exists(record) else 0
    edited = {}
    for name, recorded, size in (row for row in rows if len(row) == 3 and row[1]):
        if not os.path.isfile(path := f"{root}/{name}"):
            continue
        status = os.stat(path)
        # Hashing every file would take longer than the rest of the submission.
        if status.st_mtime_ns > installed or str(status.st_size) != size:
            content = base64.urlsafe_b64encode(remembered_sha256(path)).rstrip(b"=").decode()
            if recorded != f"sha256={content}":
                edited[name] = content
    return edited


def _layer(role: str, group: dict[str, Distribution], nodes: Platform) -> Layer:
    copied = [
        found for found in group.values() if _is_portable(found) and (nodes.is_local or _is_pure(found))
    ]
    fetched = [f"{name}=={found.version}" for name, found in group.items() if found not in copied]
    # A wheel that is fetched takes the edits to its Python files.
    edited = {
        name: (content, Path(str(found.locate_file(name))))
        for found in group.values()
        for name, content in _edited(found).items()
        if found in copied or name.endswith(".py")
    }

    def files(scratch: Path) -> dict[str, Path]:
        paths = {str(file): Path(str(file.locate())) for found in copied for file in found.files or ()}
        if fetched:
            folder = _install(fetched, nodes, scratch / role)
            paths |= {str(path.relative_to(folder)): path for path in folder.rglob("*")}
        paths |= {name: path for name, (_, path) in edited.items()}
        return {name: path for name, path in paths.items() if not _UNUSED.match(name) and path.is_file()}

    # Scripts are left out, and their hashes differ from one environment to the next.
    records = [line for line in _records(copied) if not _UNUSED.match(line.partition(",")[0])]
    records += (f"{name} {content}" for name, (content, _) in edited.items())
    return kept_layer(role, digest(*records, *fetched, *(nodes.tags if fetched else ())), files)


def _install(requirements: list[str], nodes: Platform, folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    command += ["--only-binary=:all:", f"--target={folder}", *(f"--platform={tag}" for tag in nodes.tags)]
    pip = subprocess.run([*command, *requirements], capture_output=True, text=True)
    if pip.returncode:
        raise Refused(f"pip could not fetch the job's packages for {nodes.tags[0]}:\n{pip.stderr.strip()}")
    return folder
