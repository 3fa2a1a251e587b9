"""Turning a job's source into an executable, once: the result is cached by content."""

import fcntl
import hashlib
import json
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from mloop.errors import Refused
from mloop.folders import cache_folder
from mloop.languages.sml import compilers, definitions, source
from mloop.languages.sml.compilers import base
from mloop.languages.sml.compilers.base import Compiler


@dataclass(frozen=True)
class Program:
    """A compiled job."""

    source: str
    """The user's file, as they named it."""
    executable: Path
    """Its name is a digest of everything that it was built from."""
    defined: frozenset[str]
    """The names of the API that the job defines."""
    warnings: tuple[str, ...]


def build(path: str, compiler: str | None = None) -> Program:
    """Compile a .sml or .mlb file, unless the cache has it. Raises `Refused` with the compiler's findings."""
    chosen = compilers.choose(compiler)
    sources = chosen.sources(path)
    executable = cache_folder("sml") / f"sml-{_digest(chosen, sources)}"
    # Written last, so that its presence means a finished build.
    summary = executable.with_suffix(".json")
    with executable.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (summary.exists() and executable.exists()):
            summary.unlink(missing_ok=True)
            partial = summary.with_suffix(".partial")
            partial.write_text(json.dumps(_compile(chosen, path, sources, executable)))
            partial.replace(summary)
        defined, warnings = json.loads(summary.read_text())
    return Program(path, executable, frozenset(defined), tuple(w.replace("\0", path) for w in warnings))


def _digest(compiler: Compiler, sources: dict[str, bytes]) -> str:
    installed = os.stat(compiler.command)
    tools = [*base.BINDING.iterdir(), *base.BINDING.parent.glob("compilers/*.py"), Path(definitions.__file__)]
    digest = hashlib.sha256(
        repr((platform.machine(), compiler.command, installed.st_size, installed.st_mtime_ns)).encode()
    )
    for content in [*(file.read_bytes() for file in sorted(tools)), *sources.values()]:
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:24]


def _compile(compiler: Compiler, path: str, sources: dict[str, bytes], target: Path) -> tuple[list[str], list[str]]:
    """Build `target`. Returns the names defined, and warnings with NUL for `path`, which is not in the digest."""
    words = {token[0] for content in sources.values() for token in source.tokens(source.decode(content))}
    with base.workshop() as folder:
        # Nearly always, the names that a job mentions are those that it defines, and one run is enough.
        report = compiler.compile(path, sources, [name for name in definitions.API if name in words], folder)
        if report.errors:
            raise Refused("\n".join([f"{compiler.name} could not compile {path}:", *report.errors]))
        definitions.check(path, report.defined, report.rejected)
        if report.rejected:
            report = compiler.compile(path, sources, list(report.defined), folder)
        target.unlink(missing_ok=True)
        shutil.copy(folder / "program", target)
    warnings = [*report.warnings, *definitions.warnings(path, report.defined, words)]
    return list(report.defined), [warning.replace(f"{path}:", "\0:") for warning in warnings]
