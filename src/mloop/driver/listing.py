"""Finding the files that an input names."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator

from mloop import fs
from mloop.base.errors import JobFailed, Refused
from mloop.base.options import Options
from mloop.core.records import InputFile
from mloop.fs import FileInfo
from mloop.fs.globbing import matches, visible
from mloop.fs.scratch import Scratch


def _walk(info: FileInfo, above: tuple[str, ...] = ()) -> Iterator[FileInfo]:
    if not info.is_dir:
        yield info
        return
    real = os.path.realpath(info.path) if fs.scheme(info.path) == "file" else info.path
    if real in above:
        raise Refused(f"input {info.path} is a link to a directory that contains it")
    for entry in visible(info.path):
        yield from _walk(entry, (*above, real))


def is_stream(path: str) -> bool:
    """Say whether a path is stdin or a pipe, which only the driver can read, and only once."""
    if path in ("-", "/dev/stdin") or path.startswith("/dev/fd/"):
        return True
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def spool(path: str) -> Scratch:
    """Copy a stream to the file `input` in a new scratch folder."""
    scratch = Scratch()
    with open(f"{scratch.path}/input", "wb") as copy:
        if path == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with open(path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
    return scratch


def list_files(path: str) -> list[InputFile]:
    """Return the files of a file, a directory or a glob, in name order. Hidden names are skipped."""
    try:
        found = [info for match in matches(os.path.expanduser(path), "input ") for info in _walk(match)]
    except OSError as error:
        raise Refused(f"cannot read input {path}: {error}") from None
    # A pattern such as **/* matches a directory and also the files in it.
    return [
        InputFile(0, info.path, fs.qualify(info.path), info.size, info.modified)
        for info in dict.fromkeys(found)
    ]


def list_inputs(origins: Iterable[object], options: Options) -> dict[str, list[InputFile]]:
    """Return the files of each input that is a path, unless it is a stream or is left to Hadoop."""
    paths = (origin for origin in origins if isinstance(origin, str))
    return {
        path: list_files(path) for path in paths if not is_stream(path) and not options.hadoop_reads(path)
    }


def locations(origins: Iterable[object], options: Options) -> list[str]:
    return [file.location for files in list_inputs(origins, options).values() for file in files]


def check_unchanged(files: list[InputFile]) -> None:
    """Fail if a listed file is no longer as it was, since tasks may then have read different versions."""
    for file in files:
        try:
            now = fs.stat(file.location)
        except FileNotFoundError:
            raise JobFailed(f"input {file.path} was removed while the job ran") from None
        if (now.size, now.modified) != (file.size, file.modified):
            raise JobFailed(
                f"input {file.path} changed while the job ran; run it on a copy that stays as it is"
            )
