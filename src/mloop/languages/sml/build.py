"""Turning a job's source into an executable, once: the result is cached by content."""

import fcntl
import hashlib
import json
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from mloop.base.errors import Refused
from mloop.base.folders import cache_folder
from mloop.languages.sml import compilers, definitions, source
from mloop.languages.sml.compilers import base
from mloop.languages.sml.compilers.base import Compiler, Report
from mloop.shipping.files import appearing_whole

_BUILT_WITH = ("binding/*", "compilers/*.py", "definitions.py", "source.py")
_CONTEXTS = {"mloop_map": "MapContext", "mloop_reduce": "ReduceContext"}


@dataclass(frozen=True)
class Program:
    """A compiled job."""

    source: str
    """The user's file, as they named it."""
    compiler: str
    """As `--sml-compiler` names it."""
    executable: Path
    """Its name is a digest of everything that it was built from."""
    defined: frozenset[str]
    """The names of the API that the job defines."""
    static: bool
    """It needs none of this machine's libraries."""
    warnings: tuple[str, ...]
    uses_key: bool
    """Its mapper may look at a record's key."""
    uses_path: bool
    """It may ask for the input's path."""


def build(path: str, compiler: str | None = None) -> Program:
    """Compile a .sml or .mlb file, unless the cache has it. Raises `Refused` with the compiler's findings."""
    chosen = compilers.choose(compiler)
    sources = chosen.sources(path)
    tokens = [token[0] for content in sources.values() for token in source.tokens(source.decode(content))]
    words = set(tokens)
    executable = cache_folder("sml") / f"sml-{_digest(chosen, sources)}"
    # Put in place last, so that its presence means a finished build.
    summary = executable.with_suffix(".json")
    warnings = []
    with executable.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (summary.exists() and executable.exists()):
            summary.unlink(missing_ok=True)
            report = _compile(chosen, path, sources, words, executable)
            # As with make, the compiler's own warnings show only when it runs.
            warnings += report.warnings
            # The same content may next come under another name.
            places = {name: found.place.removeprefix(path) for name, found in report.defined.items()}
            with appearing_whole(summary) as partial:
                partial.write_text(json.dumps([places, report.static]))
        places, static = json.loads(summary.read_text())
    places = {name: path + place if place.startswith(":") else place for name, place in places.items()}
    warnings += definitions.warnings(path, places, words)
    warnings += [
        f"{places[name]}: the result of {name} is ignored, and the job never uses {context}.emit"
        for name, context in _CONTEXTS.items()
        if name in places and words.isdisjoint([context, f"{context}.emit", "Outputs", "Outputs.emit"])
    ]
    uses = _uses_key(tokens), any("inputPath" in word for word in words)
    return Program(path, chosen.option, executable, frozenset(places), static, tuple(warnings), *uses)


def _uses_key(tokens: list[str]) -> bool:
    """Only a single clause that begins `fun mloop_map (_,` is known not to."""
    places = [at for at, token in enumerate(tokens) if token.endswith("mloop_map")]
    if len(places) != 1 or any("getInputKey" in token for token in tokens):
        return True
    return tokens[places[0] - 1 : places[0] + 4] != ["fun", "mloop_map", "(", "_", ","]


def _digest(compiler: Compiler, sources: dict[str, bytes]) -> str:
    installed = os.stat(compiler.command)
    identity = repr((platform.machine(), compiler.command, installed.st_size, installed.st_mtime_ns))
    package = Path(__file__).parent
    tools = [file for pattern in _BUILT_WITH for file in sorted(package.glob(pattern))]
    digest = hashlib.sha256(identity.encode())
    for content in [*(file.read_bytes() for file in tools), *sources.values()]:
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:24]


def _compile(
    compiler: Compiler, path: str, sources: dict[str, bytes], words: set[str], target: Path
) -> Report:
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
    return report
