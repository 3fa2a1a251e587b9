"""Finding the files that an input names."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase

from mloop import fs
from mloop.core.records import InputFile
from mloop.errors import JobFailed, Refused
from mloop.fs import FileInfo
from mloop.scratch import Scratch

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def _visible(directory: str) -> list[FileInfo]:
    entries = fs.ls(directory or ".")
    named = ((os.path.basename(entry.path), entry) for entry in entries)
    return [e._replace(path=os.path.join(directory, name)) for name, e in named if name[0] not in "_."]


def _walk(info: FileInfo, above: tuple[str, ...] = ()) -> Iterator[FileInfo]:
    if not info.is_dir:
        yield info
        return
    real = os.path.realpath(info.path) if fs.scheme(info.path) == "file" else info.path
    if real in above:
        raise Refused(f"input {info.path} is a link to a directory that contains it")
    for entry in _visible(info.path):
        yield from _walk(entry, (*above, real))


def _alternatives(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [found for choice in braces[1].split(",") for found in _alternatives(head + choice + tail)]


def _glob(directory: str, pattern: str) -> Iterator[FileInfo]:
    """Yield what matches a pattern below a directory."""
    name, slash, rest = pattern.partition("/")
    literal = os.path.join(directory, name)
    if not _WILDCARD.search(name) or fs.exists(literal):
        matches = [fs.stat(literal)._replace(path=literal)] if fs.exists(literal) else []
    elif name == "**" and rest:
        yield from _glob(directory, rest)
        matches, rest = _visible(directory), pattern
    else:
        name = name.replace("[^", "[!")
        matches = [entry for entry in _visible(directory) if fnmatchcase(os.path.basename(entry.path), name)]
    for match in matches:
        if match.is_dir and rest:
            yield from _glob(match.path, rest)
        elif match.is_dir or not slash:
            yield match


def _matches(path: str) -> list[FileInfo]:
    # A name that exists is never a pattern, whatever characters it has.
    if fs.exists(path):
        return [fs.stat(path)._replace(path=path)]
    found = set()
    for pattern in _alternatives(path):
        start = re.match(r"[a-z][a-z0-9+]+://[^/]*/|/?", pattern)
        assert start
        found |= set(_glob(start[0], pattern[start.end() :].lstrip("/")) if pattern else ())
    if not found:
        raise Refused(
            f"input {path} " + ("matches no file" if re.search(r"[*?\[{]", path) else "does not exist")
        )
    return sorted(found, key=lambda info: info.path.split("/"))


def is_stream(path: str) -> bool:
    """Say whether a path is stdin or a pipe, which only the driver can read, and only once."""
    if path in ("-", "/dev/stdin") or path.startswith("/dev/fd/"):
        return True
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def spool(path: str) -> Scratch:
    """Copy a stream to the file `input` in a new scratch folder."""
    scratch = Scratch()
    with open(f"{scratch.path}/input", "wb") as copy:
        if path == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with open(path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
    return scratch


def list_files(path: str, source: int) -> list[InputFile]:
    """Return the files of a file, a directory or a glob, in name order. Hidden names are skipped."""
    try:
        found = [info for match in _matches(os.path.expanduser(path)) for info in _walk(match)]
    except OSError as error:
        raise Refused(f"cannot read input {path}: {error}") from None
    return [InputFile(source, info.path, fs.qualify(info.path), info.size, info.modified) for info in found]


def check_unchanged(files: list[InputFile]) -> None:
    """Fail if a listed file is no longer as it was, since tasks may then have read different versions."""
    for file in files:
        try:
            now = fs.stat(file.location)
        except FileNotFoundError:
            raise JobFailed(f"input {file.path} was removed while the job ran") from None
        if (now.size, now.modified) != (file.size, file.modified):
            raise JobFailed(
                f"input {file.path} changed while the job ran; run it on a copy that stays as it is"
            )
