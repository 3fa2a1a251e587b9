"""Copies between any two file systems."""

import contextlib
import errno
import os
import posixpath
import shutil
import uuid
from collections.abc import Callable, Mapping

from mloop import fs

_CHUNK_BYTES = 4 << 20
_THREADS = 8


def copy(source: str, target: str) -> None:
    """Copy a file or a directory to the new path `target`, which appears whole or not at all."""
    info = fs.stat(source)
    if fs.exists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
    target = fs.qualify(target)
    if target.startswith(fs.qualify(source).rstrip("/") + "/"):
        raise OSError(errno.EINVAL, "Cannot copy a directory into itself", source)
    fs.stat(posixpath.dirname(target))
    # Jobs skip names that start with an underscore, so none reads the copy before it is whole.
    partial = posixpath.join(posixpath.dirname(target), f"_copying-{uuid.uuid4().hex}")
    try:
        _copy_tree(info, partial)
        fs.rename(partial, target)
    except BaseException as error:
        if isinstance(error, OSError) and isinstance(error.filename, str):
            error.filename = error.filename.replace(partial, target)
        with contextlib.suppress(OSError):
            fs.remove(partial, recursive=True)
        raise


def copy_file(source: str, target: str) -> None:
    """Copy one file's bytes, replacing `target`."""
    with fs.open(source, "rb") as reader, fs.open(target, "wb") as writer:
        shutil.copyfileobj(reader, writer, _CHUNK_BYTES)


def _at_once(action: Callable[[str, str], None], targets: Mapping[str, str]) -> None:
    """Act on several files at once, since a small one is mostly waiting."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_THREADS)
    try:
        list(pool.map(action, targets, targets.values()))
    finally:
        pool.shutdown(cancel_futures=True)


def copy_files(targets: Mapping[str, str]) -> None:
    """Copy each file or directory to its target."""
    _at_once(lambda source, target: _copy_tree(fs.stat(source), target), targets)


def move_files(targets: Mapping[str, str]) -> None:
    """Rename each file to its target, within one file system."""
    if any(fs.scheme(source) != "file" for source in targets):
        _at_once(fs.rename, targets)
        return
    for source, target in targets.items():
        fs.rename(source, target)


def _copy_tree(source: fs.FileInfo, target: str) -> None:
    if not source.is_dir:
        copy_file(source.path, target)
        return
    fs.mkdir(target)
    for entry in fs.ls(source.path):
        _copy_tree(entry, posixpath.join(target, posixpath.basename(entry.path)))
