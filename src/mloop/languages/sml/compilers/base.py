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

from mloop.base.errors import Refused
from mloop.languages.sml.definitions import Definition

BINDING = Path(__file__).parents[1] / "binding"


@dataclass
class Report:
    """What one run of a compiler found. If it had no complaint, it left `program` in its folder."""

    errors: list[str] = field(default_factory=list)
    """Mistakes in the user's files, each starting with its file and line."""
    warnings: list[str] = field(default_factory=list)
    defined: dict[str, Definition] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)
    """The names whose glue did not compile, since they are undefined or have the wrong type."""
    static: bool = True
    """The program needs none of this machine's libraries."""


class Compiler(Protocol):
    name: str
    option: str
    """The value of `--sml-compiler` that chooses it."""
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
        raise Refused(
            f"cannot run {command[0]}, which compiling Standard ML needs: {error.strerror}"
        ) from None


def read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}") from None


def place(path: str, content: bytes, line: str) -> str:
    """Name a line of a job's file. Compilers put the end of the file beyond its last line."""
    return f"{path}:{min(int(line), len(content.splitlines()))}"
