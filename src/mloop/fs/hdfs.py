"""HDFS through hdfs-native, with no JVM."""

import contextlib
import errno
import functools
import getpass
import io
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from mloop.base.errors import Refused
from mloop.fs import hadoop_site
from mloop.fs.base import FileInfo, failure
from mloop.fs.streams import Download, Upload

if TYPE_CHECKING:
    from hdfs_native import Client, FileReader, FileStatus

_BUFFER_BYTES = 1 << 20
_CLIENT_SETTINGS = ("fs.", "dfs.", "hadoop.security.", "hadoop.rpc.", "ipc.")

# hdfs-native passes on most of the NameNode's refusals as text that names the Java exception.
_ERRORS = {
    "FileNotFoundError": errno.ENOENT,
    "FileExistsError": errno.EEXIST,
    "IsADirectoryError": errno.EISDIR,
    "is not a directory": errno.ENOTDIR,
    "must both be directories": errno.EEXIST,
    "AccessControlException": errno.EACCES,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "PathIsNotEmptyDirectoryException": errno.ENOTEMPTY,
    "FileAlreadyExistsException": errno.EEXIST,
    "FileNotFoundException": errno.ENOENT,
    "QuotaExceededException": errno.EDQUOT,
}

_task_settings: dict[str, str] | None = None


def configure(job_conf: Mapping[str, str]) -> None:
    """In a task, use the job's configuration and act as the job's owner, as Hadoop's own tasks do."""
    global _task_settings
    _task_settings = _for_client(hadoop_site.expand(job_conf))
    if "HADOOP_TOKEN_FILE_LOCATION" not in os.environ or not _is_secure(_task_settings):
        os.environ["HADOOP_USER_NAME"] = job_conf.get("mapreduce.job.user.name") or getpass.getuser()


def _is_secure(settings: Mapping[str, str]) -> bool:
    return settings.get("hadoop.security.authentication", "simple").lower() != "simple"


def _for_client(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if name.startswith(_CLIENT_SETTINGS)}


@functools.cache
def _site_settings(folder: Path, _modified: float) -> dict[str, str]:
    return _for_client(hadoop_site.read_site(folder))


def _settings(required: bool) -> dict[str, str]:
    if _task_settings is not None:
        return _task_settings
    try:
        folder = hadoop_site.conf_folder()
    except Refused:
        if required:
            raise
        return {}
    return _site_settings(folder, (folder / "core-site.xml").stat().st_mtime)


def client_settings() -> dict[str, str]:
    """Return the settings that a client here uses. There are none if no Hadoop is configured."""
    return _settings(required=False)


_clients: dict[tuple[int, str, str | None], "Client"] = {}


def _client(root: str) -> "Client":
    # A client's threads do not survive a fork, and to drop the parent's would wait for them.
    key = (os.getpid(), root, os.environ.get("HADOOP_USER_NAME"))
    if key not in _clients:
        try:
            from hdfs_native import Client
        except ImportError:
            raise Refused(
                "HDFS needs MLoop's `hadoop` extra: in its source folder, pip install '.[hadoop]'"
            ) from None
        settings = _settings(required=False)
        service = root.partition("://")[2]
        is_service = root.startswith("viewfs") or f"dfs.ha.namenodes.{service}" in settings
        url = root if is_service or re.search(r":\d+$", root) else f"{root}:8020"
        if _task_settings is None:
            # The default tries a stopped NameNode for three minutes, deaf to Ctrl-C.
            settings = {"dfs.client.failover.max.attempts": "4" if is_service else "1"} | settings
        # The settings are passed expanded, so the library must not read the files again.
        _clients[key] = Client(url, settings, config_dir=os.devnull)
    return _clients[key]


def on_hdfs(path: str) -> bool:
    return path.startswith(("hdfs://", "viewfs://"))


def locate(url: str) -> tuple[str, str]:
    """Return the file system's root and the path in it. A URL parser would cut names at `#` and `?`."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    root = f"{scheme}://{authority}"
    if not authority:
        root = _settings(required=True).get("fs.defaultFS", "file:///").rstrip("/")
        if not on_hdfs(root):
            raise Refused(f"{url} names no NameNode, and Hadoop's fs.defaultFS is not HDFS")
    return root, posixpath.normpath("/" + path.lstrip("/"))


@contextlib.contextmanager
def _errors(url: str) -> Iterator[None]:
    """Turn the library's errors into those that `os` raises."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        text = f"{type(error).__name__} {error}"
        for name, code in _ERRORS.items():
            if name in text:
                raise failure(code, url) from None
        reason = re.split(r"\n|\\n", str(error))[0].rpartition('", "')[2]
        raise OSError(errno.EIO, f"HDFS at {locate(url)[0]}: {reason}", url) from None


def _download(file: "FileReader", url: str) -> Download:
    def fetch(start: int, end: int) -> Iterator[tuple[int, bytes]]:
        for piece in file.read_range_stream(start, end - start):
            yield start, piece
            start += len(piece)

    return Download(fetch, len(file), url, _errors)


def _info(url: str, status: "FileStatus") -> FileInfo:
    return FileInfo(url, status.length, status.isdir, status.modification_time / 1000)


class HadoopFileSystem:
    @contextlib.contextmanager
    def _at(self, url: str, creating: bool = False) -> Iterator[tuple["Client", str]]:
        root, path = locate(url)
        if creating and ":" in path:
            raise OSError(errno.EINVAL, "HDFS does not allow a colon in a name", url)
        with _errors(url):
            yield _client(root), path

    def qualify(self, path: str) -> str:
        return "".join(locate(path))

    def open(self, path: str, mode: str) -> BinaryIO:
        with self._at(path, creating=mode != "rb") as (client, name):
            if mode == "rb":
                if client.get_file_info(name).isdir:
                    raise IsADirectoryError
                return cast(BinaryIO, io.BufferedReader(_download(client.read(name), path), 1 << 16))
            old = None
            with contextlib.suppress(FileNotFoundError):
                old = client.get_file_info(name)
            if old and old.isdir:
                raise IsADirectoryError
            if old and mode == "ab":
                writer = Upload(client.append(name), old.length, path, _errors)
            else:
                from hdfs_native import WriteOptions

                options = WriteOptions(overwrite=mode == "wb", create_parent=False)
                writer = Upload(client.create(name, options), 0, path, _errors)
            return cast(BinaryIO, io.BufferedWriter(writer, _BUFFER_BYTES))

    def stat(self, path: str) -> FileInfo:
        with self._at(path) as (client, name):
            return _info(path, client.get_file_info(name))

    def ls(self, path: str) -> list[FileInfo]:
        with self._at(path) as (client, name):
            folder = path if path.endswith("/") else path + "/"
            return [_info(folder + posixpath.basename(s.path), s) for s in client.list_status(name)]

    def mkdir(self, path: str, private: bool) -> None:
        with self._at(path, creating=True) as (client, name):
            if private:  # HDFS would give the mode to the missing parents too.
                client.mkdirs(posixpath.dirname(name), 0o755, create_parent=True)
            client.mkdirs(name, 0o700 if private else 0o755, create_parent=True)

    def rename(self, source: str, target: str) -> None:
        root, old = locate(source)
        if root != locate(target)[0]:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV), source, None, target)
        self.stat(source)
        with self._at(target, creating=True) as (client, new):
            client.rename(old, new, overwrite=False)

    def copy_mode(self, source: str, target: str) -> None:
        with self._at(source) as (client, name):
            client.set_permission(locate(target)[1], client.get_file_info(name).permission)

    def remove(self, path: str, recursive: bool) -> None:
        with self._at(path) as (client, name):
            if not client.delete(name, recursive):
                raise failure(errno.EBUSY if name == "/" else errno.ENOENT, path)
