"""What MLoop needs from a Standard ML compiler."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mloop.errors import Refused
from mloop.languages.sml.definitions import Definition

BINDING = Path(__file__).parents[1] / "binding"
NOT_STATIC = (
    "{} could not link statically, so the program needs this machine's libraries wherever it runs. "
    "Install the static C library and GMP to ship it to other machines."
)


@dataclass
class Report:
    """What one run of a compiler found. With no errors and nothing rejected, it left `program` in its folder."""

    errors: list[str] = field(default_factory=list)
    """Mistakes in the user's files, each starting with its file and line."""
    warnings: list[str] = field(default_factory=list)
    defined: dict[str, Definition] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)
    """The names whose glue did not compile, since they are undefined or have the wrong type."""


class Compiler(Protocol):
    name: str
    command: str

    def sources(self, path: str) -> dict[str, bytes]:
        """Return the content of each of the user's files that the job at `path` is built from."""

    def compile(self, path: str, sources: dict[str, bytes], names: list[str], folder: Path) -> Report:
        """Build the job with the glue for `names`, in a `workshop`."""


@contextmanager
def workshop() -> Iterator[Path]:
    """Give a temporary folder that holds a copy of the binding."""
    # MLton cannot take a path variable with a space in it.
    parent = "/tmp" if re.search(r"\s", tempfile.gettempdir()) else None
    with tempfile.TemporaryDirectory(prefix="mloop-sml-", dir=parent) as folder:
        shutil.copytree(BINDING, Path(folder, "binding"))
        yield Path(folder)


def run(command: Sequence[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
    """Run a tool and collect all that it prints."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise Refused(f"cannot run {command[0]}, which compiling Standard ML needs: {error.strerror}") from None


def read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}") from None
