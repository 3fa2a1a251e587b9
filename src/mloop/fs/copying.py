"""Copies between any two file systems."""

import contextlib
import errno
import os
import posixpath
import shutil
from collections.abc import Callable, Mapping

from mloop.fs import files
from mloop.fs.base import FileInfo, failure
from mloop.fs.walking import check_regular, descend

_CHUNK_BYTES = 4 << 20
_THREADS = 8


def copy(source: str, target: str) -> None:
    """Copy a file or a directory to the new path `target`, which appears whole or not at all."""
    info = files.stat(source)
    if files.exists(target):
        raise failure(errno.EEXIST, target)
    target = files.qualify(target)
    if target.startswith(files.qualify(source).rstrip("/") + "/"):
        raise OSError(errno.EINVAL, "Cannot copy a directory into itself", source)
    if not files.is_object_store(target):
        files.stat(posixpath.dirname(target))
    # Jobs skip names that start with an underscore, so none reads the copy before it is whole.
    partial = posixpath.join(posixpath.dirname(target), f"_copying-{os.urandom(16).hex()}")
    try:
        _copy_tree(info, partial)
        files.rename(partial, target)
    except BaseException as error:
        if isinstance(error, OSError) and isinstance(error.filename, str):
            error.filename = error.filename.replace(partial, target)
        with contextlib.suppress(OSError):
            files.remove(partial, recursive=True)
        raise


def copy_file(source: str, target: str) -> None:
    """Copy one file's bytes, replacing `target`."""
    with files.open(source, "rb") as reader, files.open(target, "wb") as writer:
        shutil.copyfileobj(reader, writer, _CHUNK_BYTES)


def _at_once(action: Callable[[str, str], None], targets: Mapping[str, str]) -> None:
    """Act on several files at once, since a small one is mostly waiting."""
    if len(targets) == 1:
        action(*next(iter(targets.items())))
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_THREADS)
    try:
        list(pool.map(action, targets, targets.values()))
    finally:
        pool.shutdown(cancel_futures=True)


def copy_files(targets: Mapping[str, str]) -> None:
    """Copy each file or directory to its target."""
    _at_once(lambda source, target: _copy_tree(files.stat(source), target), targets)


def move_files(targets: Mapping[str, str]) -> None:
    """Rename each file to its target, within one file system."""
    if any(files.scheme(source) != "file" for source in targets):
        _at_once(files.rename, targets)
        return
    for source, target in targets.items():
        files.rename(source, target)


def _copy_tree(source: FileInfo, target: str) -> None:
    targets: dict[str, str] = {}
    taken = set()
    for entry in descend(source):
        # On S3, `a//b` and `a/b` are two objects.
        path = posixpath.join(target, *filter(None, entry.path[len(source.path) :].split("/")))
        if path in taken:
            raise failure(errno.EEXIST, path)
        taken.add(path)
        if entry.is_dir:
            files.mkdir(path)
        else:
            targets[entry.path] = path
            if source.is_dir:
                check_regular(entry)
    _at_once(copy_file, targets)
