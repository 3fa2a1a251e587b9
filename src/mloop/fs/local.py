"""This machine's files."""

import errno
import os
import re
import shutil
import stat
from contextlib import suppress
from typing import BinaryIO, cast

from mloop.base.errors import Refused
from mloop.fs.base import FileInfo

_CUT_URL = re.compile(r"(hdfs|viewfs|s3a?|gs|https?):/[^/]")


def local_form(path: str) -> str:
    """Return `file:/a` and `file:///a` as `/a`, and any other path as it is."""
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:/") else path


def _plain(path: str) -> str:
    if _CUT_URL.match(path):
        raise Refused(
            f"{path} lacks a slash or two: write a URL as text, such as hdfs:///path or s3://bucket/path, "
            "and not as a pathlib.Path. For a local folder of this name, put ./ before it"
        )
    return local_form(path)


class LocalFileSystem:
    def qualify(self, path: str) -> str:
        return os.path.abspath(os.path.expanduser(_plain(path)))

    def open(self, path: str, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(_plain(path), mode))

    def stat(self, path: str) -> FileInfo:
        status = os.stat(_plain(path))
        return FileInfo(path, status.st_size, stat.S_ISDIR(status.st_mode), status.st_mtime)

    def ls(self, path: str) -> list[FileInfo]:
        entries = []
        for name in os.listdir(_plain(path)):
            entry = os.path.join(path, name)
            try:
                entries.append(self.stat(entry))
            except FileNotFoundError:
                # A dangling link is still an entry; whoever opens it gets the error.
                if os.path.islink(_plain(entry)):
                    entries.append(FileInfo(entry, 0, False, 0.0))
        return entries

    def mkdir(self, path: str, private: bool) -> None:
        os.makedirs(_plain(path), mode=0o700 if private else 0o777, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        source, target = _plain(source), _plain(target)
        try:
            if not os.path.lexists(target):
                os.rename(source, target)
                return
        except OSError as error:
            # Another process may have made the target since the check.
            if error.errno != errno.ENOTEMPTY:
                raise
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)

    def copy_mode(self, source: str, target: str) -> None:
        # Only a member of a group may give a file to it, and some file systems have no modes.
        with suppress(PermissionError):
            os.chown(_plain(target), -1, os.stat(_plain(source)).st_gid)
        with suppress(PermissionError):
            shutil.copymode(_plain(source), _plain(target))

    def remove(self, path: str, recursive: bool) -> None:
        path = _plain(path)
        if os.path.islink(path) or not os.path.isdir(path):
            os.remove(path)
        elif recursive:
            shutil.rmtree(path)
        else:
            os.rmdir(path)
