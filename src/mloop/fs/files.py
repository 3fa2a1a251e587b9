"""Operations on one file or directory, each passed to the file system that its path names."""

import io
import os
import re
import sys
from collections.abc import Callable
from typing import BinaryIO, Literal, TextIO, overload

from mloop.fs.base import FileInfo, FileSystem
from mloop.fs.local import LocalFileSystem

PathLike = str | os.PathLike[str]

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://")
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "abfss", "az", "oss", "oci"}
_LOCAL = LocalFileSystem()


def scheme(path: str) -> str:
    """Return a URL's scheme, or "file" for a local path."""
    match = _SCHEME.match(path)
    return match[1] if match else "file"


def is_object_store(path: str) -> bool:
    """Say whether a path is on a store such as S3, where a directory is only the start of objects' names."""
    return scheme(path) in _OBJECT_STORES


def _system(path: PathLike) -> FileSystem:
    name = scheme(os.fspath(path))
    if name == "file":
        return _LOCAL
    if name in ("hdfs", "viewfs"):
        from mloop.fs.hdfs import HadoopFileSystem

        return HadoopFileSystem()
    from mloop.fs.object_store import ObjectStore
    from mloop.fs.remote import RemoteFileSystem

    return ObjectStore(name) if name in _OBJECT_STORES else RemoteFileSystem(name)


def qualify(path: PathLike) -> str:
    """Return the absolute form of a path, which means the same file in any process."""
    return _system(path).qualify(os.fspath(path))


@overload
def open(path: PathLike, mode: Literal["rb", "wb", "xb", "ab"]) -> BinaryIO: ...
@overload
def open(path: PathLike, mode: Literal["r", "w", "x", "a"] = "r", encoding: str = "utf-8") -> TextIO: ...
def open(path: PathLike, mode: str = "r", encoding: str = "utf-8") -> BinaryIO | TextIO:
    """Open a file as the built-in `open` does, with UTF-8 as the default encoding."""
    if mode.rstrip("bt") not in ("r", "w", "x", "a"):
        raise ValueError(f"invalid mode {mode!r}: use r, w, x or a, with b for bytes")
    sys.audit("mloop.fs.open", os.fspath(path), mode)
    file = _system(path).open(os.fspath(path), mode[0] + "b")
    return file if "b" in mode else io.TextIOWrapper(file, encoding)


def stat(path: PathLike) -> FileInfo:
    """Return the `path`, `size`, `is_dir` and `modified` time of a file or directory."""
    return _system(path).stat(os.fspath(path))


def exists(path: PathLike) -> bool:
    try:
        stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def ls(path: PathLike) -> list[FileInfo]:
    """Return a directory's entries in name order. A file lists itself."""
    sys.audit("mloop.fs.ls", os.fspath(path))
    info = stat(path)
    return sorted(_system(path).ls(os.fspath(path))) if info.is_dir else [info]


def lister(top: str) -> Callable[[str], list[FileInfo]]:
    """Return `ls` for the directories from `top` down. An object store lists them all at once."""
    tree = None
    if is_object_store(top):
        from mloop.fs.object_store import ObjectStore

        tree = ObjectStore(scheme(top)).tree(top)

    def entries(path: str) -> list[FileInfo]:
        sys.audit("mloop.fs.ls", path)
        return sorted(tree[path.rstrip("/")] if tree else _system(path).ls(path))

    return entries


def mkdir(path: PathLike, *, private: bool = False) -> None:
    """Create a directory and its parents, unless it exists. Only its owner may enter a private one."""
    _system(path).mkdir(os.fspath(path), private)


def rename(source: PathLike, target: PathLike) -> None:
    """Move a file or directory within one file system. An existing target is an error."""
    source, target = os.fspath(source), os.fspath(target)
    if scheme(source) != scheme(target):
        raise OSError(f"cannot rename {source} to {target}: they are on different file systems")
    _system(source).rename(source, target)


def copy_mode(source: str, target: str) -> None:
    """Give a file or directory the permissions of another on its file system."""
    _system(source).copy_mode(source, target)


def remove(path: PathLike, *, recursive: bool = False) -> None:
    """Remove a file or an empty directory; with `recursive`, a directory and all that it holds."""
    _system(path).remove(os.fspath(path), recursive)
