"""Going through a directory's tree, and which names in it a job passes over."""

import errno
import os
import stat
from collections.abc import Callable, Iterator

from mloop.fs import files
from mloop.fs.base import BadPath, FileInfo
from mloop.fs.files import PathLike
from mloop.fs.local import local_form

Choose = Callable[[str, list[FileInfo]], list[FileInfo]]
"""Given a directory and its entries, returns those to go on with."""

_SPECIAL = {
    stat.S_IFIFO: "a named pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


def is_hidden(entry: FileInfo) -> bool:
    """Say whether jobs pass over an entry. As in Spark, `_day=1` is a partition and is read."""
    name = os.path.basename(entry.path)
    if name.startswith(".") or (name.startswith("_") and "=" not in name):
        return True
    # What `hadoop fs -put` has not finished, and the mark of a directory that was copied from S3.
    return name.endswith("._COPYING_") or (name.endswith("_$folder$") and not entry.size)


def visible(directory: str, entries: list[FileInfo]) -> list[FileInfo]:
    return [entry for entry in entries if not is_hidden(entry)]


def descend(top: FileInfo, choose: Choose = lambda _, entries: entries) -> Iterator[FileInfo]:
    """Yield `top` and what is chosen below it, in name order, each directory before its entries."""
    yield top
    if top.is_dir:
        yield from _below(top.path, files.lister(top.path), choose, ())


def _below(
    directory: str, ls: Callable[[str], list[FileInfo]], choose: Choose, above: tuple[str, ...]
) -> Iterator[FileInfo]:
    real = os.path.realpath(directory) if files.scheme(directory) == "file" else directory
    if real in above:
        raise BadPath(errno.ELOOP, "is a link to a directory that contains it", directory)
    for entry in choose(directory, ls(directory)):
        yield entry
        if entry.is_dir:
            yield from _below(entry.path, ls, choose, (*above, real))


def walk(path: PathLike) -> Iterator[FileInfo]:
    """Yield all files and directories below a directory, each before its entries. A file yields itself."""
    top = files.stat(path)
    return (entry for entry in descend(top) if entry is not top or not top.is_dir)


def check_regular(file: FileInfo) -> None:
    """Raise for a pipe, a socket or a device, since reading one may wait or go on for ever."""
    if file.size or files.scheme(file.path) != "file":
        return
    status = os.stat(local_form(file.path))
    kind = _SPECIAL.get(stat.S_IFMT(status.st_mode))
    if kind and not os.path.samestat(status, os.stat(os.devnull)):
        raise BadPath(errno.EINVAL, f"is {kind}, not a file", file.path)
