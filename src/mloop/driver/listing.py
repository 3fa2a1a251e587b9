"""Finding the files that an input names."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress

from mloop import fs
from mloop.base.errors import JobFailed, Refused
from mloop.base.options import Options
from mloop.core.records import InputFile
from mloop.driver import tables
from mloop.fs import FileInfo
from mloop.fs.base import BadPath
from mloop.fs.globbing import matches
from mloop.fs.scratch import Scratch
from mloop.fs.walking import check_regular, descend, is_hidden

# What Hadoop, Spark and MLoop leave beside data. Nobody would miss these.
_BOOKKEEPING = re.compile(r"_SUCCESS|_(common_)?metadata|\..*\.crc|\.mloop-.*|.*_\$folder\$")


class Listing(list[InputFile]):
    """The files of one input."""

    skipped: tuple[str, ...] = ()
    """The hidden files and directories that were passed over."""


def is_stream(path: str) -> bool:
    """Say whether a path is stdin or a pipe, which only the driver can read, and only once."""
    if path in ("-", "/dev/stdin") or path.startswith("/dev/fd/"):
        return True
    if not os.path.exists(path):
        return False
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode) and not status.st_size and os.access(path, os.R_OK):
        # The files in /proc have no size until they are read.
        with open(path, "rb") as file:
            return bool(file.read(1))
    return stat.S_ISFIFO(status.st_mode)


def spool(path: str) -> Scratch:
    """Copy a stream to the file `input` in a new scratch folder."""
    if path == "-" and sys.stdin is None:
        raise Refused("standard input is closed, so the input - cannot be read")
    scratch = Scratch()
    with open(f"{scratch.path}/input", "wb") as copy:
        if path == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with open(path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
    return scratch


def _list(path: str, refuses_tables: bool) -> Listing:
    hidden: list[FileInfo] = []

    def choose(directory: str, entries: list[FileInfo]) -> list[FileInfo]:
        if refuses_tables:
            tables.refuse_table(directory, entries)
        chosen: list[FileInfo] = []
        for entry in entries:
            (hidden if is_hidden(entry) else chosen).append(entry)
        return chosen

    path = os.path.expanduser(path)
    try:
        named = matches(path, hidden.append)
        # A pattern such as **/* matches a directory and also the files in it.
        found = {info: None for match in named for info in descend(match, choose) if not info.is_dir}
        for info in found:
            check_regular(info)
        if refuses_tables:
            for directory in _around(path, named):
                tables.refuse_part_of_table(directory)
    except BadPath as error:
        raise Refused(f"input {error}") from None
    except OSError as error:
        raise Refused(f"cannot read input {error.filename or path}: {error.strerror or error}") from None
    folders: dict[str, str] = {}
    listing = Listing(InputFile(0, f.path, _location(f.path, folders), f.size, f.modified) for f in found)
    listing.skipped = tuple(i.path for i in hidden if not _BOOKKEEPING.fullmatch(os.path.basename(i.path)))
    return listing


def _location(path: str, folders: dict[str, str]) -> str:
    """Return `fs.qualify(path)` for a file. That is slow, so each local folder is qualified only once."""
    folder, _, name = path.rpartition("/")
    if not folder or ":" in folder:
        return fs.qualify(path)
    if folder not in folders:
        folders[folder] = os.path.join(fs.qualify(folder), "")
    return folders[folder] + name


def _around(path: str, named: list[FileInfo]) -> set[str]:
    """Return where to look for a table that the matches are part of. A file named in full is meant."""
    found = set()
    for match in named:
        if match.is_dir or match.path != path:
            directory = match.path.rstrip("/") if match.is_dir else os.path.dirname(match.path)
            found.add(re.sub(r"(/[^/]*=[^/]*)+\Z", "", directory) or ".")
    return found


def list_files(path: str) -> Listing:
    """Return the files of a file, a directory or a glob, in name order. Hidden names are skipped."""
    return _list(path, refuses_tables=False)


def list_inputs(origins: Iterable[object], options: Options) -> dict[str, Listing]:
    """Return the files of each input that is a path, unless it is a stream or is left to Hadoop."""
    paths = (origin for origin in origins if isinstance(origin, str))
    return {
        path: _list(path, refuses_tables=True)
        for path in paths
        if not is_stream(path) and not options.hadoop_reads(path)
    }


def skipped(listings: Collection[Listing]) -> list[str]:
    """Return what was passed over, unless another of the inputs names it."""
    paths = {fs.qualify(path): path for listing in listings for path in listing.skipped}
    for listing in listings if paths else ():
        for file in listing:
            paths.pop(file.location, None)
            paths.pop(os.path.dirname(file.location), None)
    return sorted(paths.values())


def locations(origins: Iterable[object], options: Options) -> list[str]:
    return [file.location for files in list_inputs(origins, options).values() for file in files]


def check_unchanged(files: list[InputFile], origins: Iterable[str] = ()) -> None:
    """Fail if a listed file is no longer as it was, since tasks may then have read different versions.

    `origins` are the paths that were listed. On a server, to list them again saves a request for each file.
    """
    relisted: dict[str, InputFile] = {}
    for origin in origins:
        if fs.scheme(origin) != "file":
            with suppress(Refused):  # The file at fault is found below.
                relisted |= {file.location: file for file in list_files(origin)}
    for file in files:
        try:
            now = relisted.get(file.location) or fs.stat(file.location)
        except FileNotFoundError:
            raise JobFailed(f"input {file.path} was removed while the job ran") from None
        if (now.size, now.modified) != (file.size, file.modified):
            raise JobFailed(
                f"input {file.path} changed while the job ran; run it on a copy that stays as it is"
            )
