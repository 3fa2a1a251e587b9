"""Copies as `cp` makes them: of all that a pattern matches, and into a directory if the target is one."""

import errno
import os
import posixpath
from collections.abc import Sequence

from mloop.fs import copying, files
from mloop.fs.base import failure
from mloop.fs.files import PathLike
from mloop.fs.globbing import NoMatch, matches


def expanded(path: str) -> list[str]:
    """Return the paths that a path or a pattern names. A link counts even if it leads nowhere."""
    return [path] if os.path.islink(path) else [found.path for found in matches(path)]


def destinations(sources: Sequence[str], target: str) -> dict[str, str]:
    """Return each source's new path, having checked that all of those are free."""
    if not (files.exists(target) and files.stat(target).is_dir):
        if len(sources) > 1 or (target.endswith("/") and not files.stat(sources[0]).is_dir):
            raise NoMatch(errno.ENOENT, "is no directory; make it with `mloop fs mkdir`", target)
        return {sources[0]: target}
    paths = {source: posixpath.join(target, posixpath.basename(files.qualify(source))) for source in sources}
    taken = set()
    for path in paths.values():
        if path in taken or files.exists(path):
            raise failure(errno.EEXIST, path)
        taken.add(path)
    return paths


def copy_all(sources: Sequence[str], target: str) -> None:
    for source, path in destinations(sources, target).items():
        copying.copy(source, path)


def copy(source: PathLike, target: PathLike) -> None:
    """Copy a file, a directory or a pattern's matches, between any file systems. Nothing is replaced."""
    copy_all(expanded(os.fspath(source)), os.fspath(target))


def put(source: PathLike, target: PathLike) -> None:
    """Copy from this machine, as `copy` does."""
    copy(_local(source, "put copies from this machine; use get or copy for a URL"), target)


def get(source: PathLike, target: PathLike = ".") -> None:
    """Copy to this machine, as `copy` does."""
    copy(source, _local(target, "get copies to this machine; use put or copy for a URL"))


def _local(path: PathLike, otherwise: str) -> PathLike:
    if files.scheme(os.fspath(path)) != "file":
        raise OSError(errno.EINVAL, otherwise, os.fspath(path))
    return path
