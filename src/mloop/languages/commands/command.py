"""A command's words, the program that they name, and why that could not run."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")


class CannotRun(Exception):
    """The message completes "the command cannot run: ..."."""


def split(command: str) -> list[str]:
    """Split at spaces and quotes as Hadoop does, which is not as a shell does: a quote also ends a word."""
    matches = re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", command)
    return [word for word in map("".join, matches) if word]


def shell_advice(command: str) -> str | None:
    """Return a warning if a command has an unquoted word that only a shell would understand."""
    unquoted = re.sub(r"""("[^"]*"|'[^']*')""", "x", command)
    if found := re.search(r"(?<= )(\|\|?|&&|;|<|\d?>>?(&\d)?)(?= |$)", unquoted):
        return (
            f"`{command}` runs without a shell, as on Hadoop, so {found[0]} is an ordinary argument. "
            f"For a shell, write: bash -c {shlex.quote(command)}"
        )
    return None


def _first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(4096)
    except OSError:
        return b""


def _check_line_ends(name: str, first_line: bytes) -> None:
    if first_line.endswith(b"\r\n"):
        raise CannotRun(f"{name} has Windows (CRLF) line ends. Save it with LF line ends, or use dos2unix")


def _check_interpreter(name: str, first_line: bytes, path: str | None) -> None:
    words = os.fsdecode(first_line[2:]).split() or [""]
    missing = None if os.access(words[0], os.X_OK) else words[0]
    # Options and assignments may come between `env` and the program, and only `env` can read those.
    if not missing and os.path.basename(words[0]) == "env" and len(words) == 2 and words[1][0] != "-":
        missing = None if shutil.which(words[1], path=path) else words[1]
    if missing is not None:
        raise CannotRun(f"the #! line of {name} names the interpreter {missing!r}, which is not installed")


def resolve(words: Sequence[str], folder: str, variables: Mapping[str, str]) -> list[str]:
    """Return the arguments that start a command in `folder`, where programs are looked for before PATH."""
    name, *arguments = words
    path = variables.get("PATH")
    program: str | None = os.path.join(folder, name)
    if not program or not os.path.isfile(program):
        program = None if "/" in name else shutil.which(name, path=path)
    if program is None:
        raise CannotRun(
            f"there is no program {name} in the task's directory or on PATH. "
            "A file that is sent with -file or -files is in that directory under its base name"
        )
    if not os.access(program, os.X_OK):
        raise CannotRun(f"{name} is not executable. Give it the run bit with chmod +x")
    first_line = _first_line(program)
    if first_line.startswith(b"\xef\xbb\xbf#!"):
        raise CannotRun(f"{name} has a byte order mark before its #! line. Save it as UTF-8 without one")
    if first_line.startswith(b"#!"):
        _check_line_ends(name, first_line)
        _check_interpreter(name, first_line, path)
    if os.path.basename(name) in SHELLS and arguments:
        _check_line_ends(arguments[0], _first_line(os.path.join(folder, arguments[0])))
    return [program, *arguments]
