"""Paths with Hadoop's wildcards, `*`, `?`, `[a-c]` and `{a,b}`, and also `**`."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from mloop import fs
from mloop.base.errors import Refused
from mloop.fs import FileInfo

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def visible(directory: str) -> list[FileInfo]:
    """Return a directory's entries, but for those whose names start with `_` or `.`."""
    entries = fs.ls(directory or ".")
    named = ((os.path.basename(entry.path), entry) for entry in entries)
    return [e._replace(path=os.path.join(directory, name)) for name, e in named if name[0] not in "_."]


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
        found = [fs.stat(literal)._replace(path=literal)] if fs.exists(literal) else []
    elif name == "**" and rest:
        yield from _glob(directory, rest)
        found, rest = visible(directory), pattern
    else:
        name = name.replace("[^", "[!")
        found = [entry for entry in visible(directory) if fnmatchcase(os.path.basename(entry.path), name)]
    for match in found:
        if match.is_dir and rest:
            yield from _glob(match.path, rest)
        elif match.is_dir or not slash:
            yield match


def matches(path: str, what: str = "") -> list[FileInfo]:
    """Return what a path or a pattern names, in name order, or refuse. `what` starts the refusal."""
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
            f"{what}{path} " + ("matches no file" if re.search(r"[*?\[{]", path) else "does not exist")
        )
    return sorted(found, key=lambda info: info.path.split("/"))
