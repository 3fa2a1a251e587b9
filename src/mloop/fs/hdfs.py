"""HDFS through hdfs-native, with no JVM."""

import contextlib
import errno
import io
import os
import posixpath
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, BinaryIO, TypeVar, cast

from mloop.base.errors import Refused
from mloop.fs import hdfs_settings
from mloop.fs.base import FileInfo, failure
from mloop.fs.hadoop_site import KEY_SERVER
from mloop.fs.hdfs_files import Reader, Writer
from mloop.fs.hdfs_settings import Creation, client_settings, configure
from mloop.fs.namenodes import NameService, Unreachable, reason
from mloop.fs.streams import Download, Upload
from mloop.fs.viewfs import MountTable

if TYPE_CHECKING:
    from hdfs_native import Client, FileStatus

__all__ = ["HadoopFileSystem", "client_settings", "configure", "create_as", "is_zone", "locate", "on_hdfs"]

T = TypeVar("T")

_BUFFER_BYTES = 1 << 20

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

_services: dict[tuple[int, int, str, str | None], NameService] = {}
_creations: dict[tuple[str, str], Creation] = {}


def _service(root: str) -> NameService:
    settings = client_settings()
    # A client's threads do not survive a fork, and to drop the parent's would wait for them.
    key = (os.getpid(), id(settings), root, os.environ.get("HADOOP_USER_NAME"))
    if key not in _services:
        _services[key] = NameService(root, settings, hdfs_settings.in_task())
    return _services[key]


def on_hdfs(path: str) -> bool:
    return path.startswith(("hdfs://", "viewfs://"))


def _split(url: str) -> tuple[str, str]:
    """A URL parser would cut names at `#` and `?`."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    root = f"{scheme}://{authority}"
    if not authority:
        default = client_settings(required=True).get("fs.defaultFS", "file:///")
        if default.startswith((f"{scheme}://", "viewfs://")):
            root = "/".join(default.split("/")[:3])
        elif scheme == "hdfs":
            raise Refused(f"{url} names no NameNode, and Hadoop's fs.defaultFS is not HDFS")
    return root, posixpath.normpath("/" + path.lstrip("/"))


def _table(root: str) -> MountTable | None:
    if not root.startswith("viewfs://"):
        return None
    return MountTable(root.removeprefix("viewfs://"), client_settings(required=True))


def locate(url: str) -> tuple[str, str]:
    """Return the file system's root and the path in it, having followed a mount table's link, if any."""
    root, path = _split(url)
    if not (table := _table(root)) or not (target := table.target(path)):
        return root, path
    if not target.startswith("hdfs://") or target.startswith("hdfs:///"):
        raise Refused(f"{url} is mounted from {target}, which names no NameNode: use that file system's URL")
    return _split(target)


def _mounted_below(url: str) -> list[str]:
    root, path = _split(url)
    return table.children(path) if (table := _table(root)) else []


def create_as(folder: str, properties: Mapping[str, str]) -> None:
    """Apply a job's properties to a new folder, and to what this process goes on to create in it."""
    creation = _creations[locate(folder)] = Creation.of({**client_settings(), **properties})
    _call(folder, lambda client, name, _: client.set_permission(name, 0o777 & ~creation.umask))


def _creation(url: str) -> Creation:
    root, path = locate(url)
    for (other_root, folder), creation in list(_creations.items()):
        if other_root == root and path.startswith(f"{folder}/"):
            return creation
    return Creation.of(client_settings())


@contextlib.contextmanager
def _errors(url: str) -> Iterator[None]:
    """Turn the library's errors into those that `os` raises."""
    try:
        yield
    except Unreachable as error:
        raise Unreachable(error.errno, error.strerror, url) from None
    except (OSError, RuntimeError) as error:
        text = f"{type(error).__name__} {error}"
        for name, code in _ERRORS.items():
            if name in text:
                raise failure(code, url) from None
        raise OSError(errno.EIO, f"HDFS at {locate(url)[0]}: {reason(error)}", url) from None


@contextlib.contextmanager
def _at(url: str, creating: bool = False) -> Iterator[tuple[NameService, str]]:
    root, path = locate(url)
    if root.startswith("viewfs://"):
        if creating:
            raise OSError(errno.EROFS, "No file system is mounted there", url)
        raise failure(errno.EISDIR if _mounted_below(url) else errno.ENOENT, url)
    if creating and ":" in path:
        raise OSError(errno.EINVAL, "HDFS does not allow a colon in a name", url)
    with _errors(url):
        yield _service(root), path


def _call(url: str, action: "Callable[[Client, str, bool], T]", creating: bool = False) -> T:
    with _at(url, creating) as (service, name):
        return service.call(lambda client, in_doubt: action(client, name, in_doubt))


def _status(client: "Client", name: str) -> "FileStatus | None":
    try:
        return client.get_file_info(name)
    except FileNotFoundError:
        return None


def _info(url: str, status: "FileStatus") -> FileInfo:
    return FileInfo(url, status.length, status.isdir, status.modification_time / 1000)


def is_zone(url: str) -> bool:
    """Say whether a directory may be the top of an encryption zone, which its replacement would not be."""
    if KEY_SERVER not in client_settings() or not _call(url, lambda client, name, _: _status(client, name)):
        return False
    # The library cannot ask, but HDFS lets nothing be moved out of a zone.
    system, probe = HadoopFileSystem(), f".mloop-{secrets.token_hex(6)}"
    inside, outside = f"{url}/{probe}", f"{posixpath.dirname(url)}/{probe}"
    system.mkdir(inside, private=True)
    try:
        system.rename(inside, outside)
    except OSError as error:
        system.remove(inside, recursive=False)
        if isinstance(error, PermissionError) or "encryption zone" in str(error):
            return True
        raise
    system.remove(outside, recursive=False)
    return False


def _refuse_mount_point(url: str) -> None:
    root, path = _split(url)
    if (table := _table(root)) and (path in table.links or table.children(path)):
        raise OSError(errno.EBUSY, "Part of the mount table", url)


class HadoopFileSystem:
    def qualify(self, path: str) -> str:
        return "".join(_split(path) if _mounted_below(path) else locate(path))

    def open(self, path: str, mode: str) -> BinaryIO:
        with _at(path, creating=mode != "rb") as (service, name):
            old = service.call(lambda client, _: _status(client, name))
            if old and old.isdir:
                raise IsADirectoryError
            if mode == "rb":
                reader = Reader(service, name)
                download = Download(reader.fetch, reader.size, path, _errors)
                return cast(BinaryIO, io.BufferedReader(download, 1 << 16))
            if old and mode == "xb":
                raise FileExistsError
            from hdfs_native import WriteOptions

            umask, replication, block_size = _creation(path)
            options = WriteOptions(block_size, replication, 0o666 & ~umask, mode == "wb", create_parent=False)
            size = old.length if old and mode == "ab" else None
            upload = Upload(Writer(service, name, options, size), size or 0, path, _errors)
            return cast(BinaryIO, io.BufferedWriter(upload, _BUFFER_BYTES))

    def stat(self, path: str) -> FileInfo:
        if _mounted_below(path):
            return FileInfo(path, 0, True, 0)
        return _info(path, _call(path, lambda client, name, _: client.get_file_info(name)))

    def ls(self, path: str) -> list[FileInfo]:
        folder = path if path.endswith("/") else path + "/"
        entries = {}
        mounted = _mounted_below(path)
        # A directory that only leads to links need not exist anywhere.
        with contextlib.suppress(*(FileNotFoundError, IsADirectoryError) if mounted else ()):
            for status in _call(path, lambda client, name, _: list(client.list_status(name))):
                name = posixpath.basename(status.path)
                entries[name] = _info(folder + name, status)
        for name in mounted:
            try:
                entries[name] = self.stat(folder + name)
            except (Refused, FileNotFoundError):  # Whoever follows the link is told why it leads nowhere.
                entries[name] = FileInfo(folder + name, 0, True, 0)
        return list(entries.values())

    def mkdir(self, path: str, private: bool) -> None:
        if _mounted_below(path):
            return
        mode = 0o777 & ~_creation(path).umask

        def make(client: "Client", name: str, _: bool) -> None:
            if private:  # HDFS would give the mode to the missing parents too.
                client.mkdirs(posixpath.dirname(name), mode, create_parent=True)
            client.mkdirs(name, 0o700 if private else mode, create_parent=True)

        _call(path, make, creating=True)

    def rename(self, source: str, target: str) -> None:
        _refuse_mount_point(source)
        self.stat(source)
        root, old = locate(source)
        if root != locate(target)[0]:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV), source, None, target)

        def move(client: "Client", new: str, in_doubt: bool) -> None:
            if not (in_doubt and not _status(client, old) and _status(client, new)):
                client.rename(old, new, overwrite=False)

        _call(target, move, creating=True)

    def copy_mode(self, source: str, target: str) -> None:
        mode = _call(source, lambda client, name, _: client.get_file_info(name).permission)
        _call(target, lambda client, name, _: client.set_permission(name, mode))

    def remove(self, path: str, recursive: bool) -> None:
        _refuse_mount_point(path)
        if locate(path)[1] == "/":
            raise failure(errno.EBUSY, path)
        if not _call(path, lambda client, name, in_doubt: client.delete(name, recursive) or in_doubt):
            raise failure(errno.ENOENT, path)
