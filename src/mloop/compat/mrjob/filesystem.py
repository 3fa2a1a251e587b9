"""`runner.fs`: mrjob's names for what `mloop.fs` does."""

import hashlib
import posixpath
from collections.abc import Iterator

from mloop import fs

_CHUNK = 1 << 20


def _files(pattern: str) -> Iterator[fs.FileInfo]:
    return (entry for path in fs.glob(pattern) for entry in fs.walk(path) if not entry.is_dir)


class Filesystem:
    """A `path_glob` is a path or a pattern. It stands for all the files below a directory."""

    def ls(self, path_glob: str) -> Iterator[str]:
        return (file.path for file in _files(path_glob))

    def cat(self, path_glob: str) -> Iterator[bytes]:
        """Yield the files' content in chunks, decompressed, with an empty chunk between two files."""
        from mloop.core.records import InputFile
        from mloop.formats.codecs import open_input

        for number, file in enumerate(_files(path_glob)):
            if number:
                yield b""
            with open_input(InputFile(0, file.path, fs.qualify(file.path), file.size)) as (stream, _):
                while chunk := stream.read(_CHUNK):
                    yield chunk

    def du(self, path_glob: str) -> int:
        return sum(file.size for file in _files(path_glob))

    def exists(self, path_glob: str) -> bool:
        return bool(fs.glob(path_glob))

    def join(self, path: str, *paths: str) -> str:
        return posixpath.join(path, *paths)

    def md5sum(self, path: str) -> str:
        digest = hashlib.md5(usedforsecurity=False)
        with fs.open(path, "rb") as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
        return digest.hexdigest()

    def mkdir(self, path: str) -> None:
        fs.mkdir(path)

    def put(self, src: str, path: str) -> None:
        """Unlike mrjob's local one, this replaces no file."""
        fs.put(src, path)

    def rm(self, path_glob: str) -> None:
        for path in fs.glob(path_glob):
            fs.remove(path, recursive=True)

    def touchz(self, path: str) -> None:
        if not fs.exists(path):
            fs.open(path, "xb").close()
        elif fs.stat(path).size:
            raise FileExistsError(f"{path} exists and is not empty")
