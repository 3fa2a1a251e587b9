"""Paths with Hadoop's wildcards, `*`, `?`, `[a-c]` and `{a,b}`, and also `**`."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from mloop.fs import files
from mloop.fs.base import BadPath, FileInfo
from mloop.fs.files import PathLike
from mloop.fs.walking import descend, is_hidden

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

Skip = Callable[[FileInfo], object]
"""Is told of each entry that a pattern passes over only because it is hidden."""


class NoMatch(BadPath, FileNotFoundError):
    pass


def _alternatives(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [found for choice in braces[1].split(",") for found in _alternatives(head + choice + tail)]


def _named(path: str) -> list[FileInfo]:
    try:
        return [files.stat(path)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _matching(entries: list[FileInfo], name: str, last: bool, skip: Skip) -> list[FileInfo]:
    """Return the entries that one name of a pattern selects. As in a shell, `.*` asks for hidden ones."""
    entries = [entry for entry in entries if last or entry.is_dir]
    if exact := [entry for entry in entries if os.path.basename(entry.path) == name]:
        return exact
    found, pattern = [], name.replace("[^", "[!")
    for entry in entries:
        if fnmatchcase(os.path.basename(entry.path), pattern):
            if is_hidden(entry) and not name.startswith(("_", ".")):
                skip(entry)
            else:
                found.append(entry)
    return found


def _glob(directory: str, pattern: str, skip: Skip) -> Iterator[FileInfo]:
    """Yield what matches a pattern below a directory, whose path is not empty."""
    name, slash, rest = pattern.partition("/")
    if not _WILDCARD.search(name):
        # All the plain names at once, since the user may have no right to look at those on the way.
        plain = re.match(r"[^*?\[]*(?:/|\Z)", pattern)
        assert plain
        found, slash, rest = _named(os.path.join(directory, plain[0])), "", pattern[plain.end() :]
    elif name == "**" and rest:
        found = list(descend(files.stat(directory), lambda _, all: _matching(all, "*", False, skip)))
    else:
        found = _matching(files.ls(directory), name, not slash, skip)
    for match in found:
        if not rest:
            yield match
        elif match.is_dir:
            yield from _glob(match.path, rest.lstrip("/"), skip)


def _expand(pattern: str, skip: Skip) -> list[FileInfo]:
    if not _WILDCARD.search(pattern):
        return _named(pattern)
    if start := re.match(r"[a-z][a-z0-9+]+://[^/]*/|/", pattern):
        return list(_glob(start[0], pattern[start.end() :].lstrip("/"), skip))

    def relative(entry: FileInfo) -> FileInfo:
        return entry._replace(path=entry.path.removeprefix("./"))

    # `file:/a` is not below the working directory.
    if pattern.startswith("file:/"):
        return _expand(files.qualify(pattern), skip)
    return [relative(found) for found in _glob(".", pattern, lambda entry: skip(relative(entry)))]


def _by_alternative(path: str, skip: Skip) -> dict[str, list[FileInfo]]:
    # A name that exists is never a pattern, whatever characters it has.
    if (found := _named(path)) or not re.search(r"[*?\[{]", path):
        return {path: found}
    return {pattern: _expand(pattern, skip) for pattern in _alternatives(path)}


def _in_order(found: dict[str, list[FileInfo]]) -> list[FileInfo]:
    return sorted({info for some in found.values() for info in some}, key=lambda info: info.path.split("/"))


def glob(pattern: PathLike) -> list[str]:
    """Return the paths that match a pattern, in name order. There may be none."""
    return [info.path for info in _in_order(_by_alternative(os.fspath(pattern), lambda _: None))]


def matches(path: str, skip: Skip = lambda _: None) -> list[FileInfo]:
    """Return what a path or a pattern names, in name order. Each choice in braces must name something."""
    found = _by_alternative(path, skip)
    for pattern, some in found.items():
        if not some:
            if not any(found.values()):
                pattern = path
            problem = "matches no file" if re.search(r"[*?\[{]", pattern) else "does not exist"
            origin = "" if pattern == path else f", though {path} asks for it"
            raise NoMatch(errno.ENOENT, problem + origin, pattern)
    return _in_order(found)
