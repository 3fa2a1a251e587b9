"""The helpers that jobs import from `mrjob.util`."""

import ast
import contextlib
import datetime
import logging
import os
import secrets
import shlex
import shutil
import sys
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from logging import NullHandler as NullHandler
from pathlib import Path
from typing import Any, TypeVar

from mloop.compat.mrjob.base import log_to_stream as log_to_stream
from mloop.compat.mrjob.protocol import to_lines as to_lines
from mloop.compat.streaming.files import unpack

H = TypeVar("H", bound=Hashable)

shlex_split = shlex.split


def cmd_line(args: Iterable[object]) -> str:
    """Return arguments as a command line for a shell."""
    return shlex.join(map(str, args))


def expand_path(path: str | None) -> str | None:
    """Expand `~` and variables."""
    return path and os.path.expanduser(os.path.expandvars(path))


def file_ext(filename: str) -> str:
    """Return all of a name's extensions, as in `.tar.gz`."""
    return "".join(filename.lstrip(".").partition(".")[1:])


def log_to_null(name: str | None = None) -> None:
    logging.getLogger(name).addHandler(NullHandler())


def random_identifier() -> str:
    return secrets.token_hex(8)


def safeeval(expr: str | bytes, globals: Mapping[str, Any] = {}, locals: Mapping[str, Any] = {}) -> Any:
    """Return the value of a literal. With names of the caller's, it may be any expression that uses those."""
    if not globals and not locals:
        return ast.literal_eval(expr.decode() if isinstance(expr, bytes) else expr)
    return eval(expr, {"__builtins__": {"set": set, "range": range}, **(globals or {})}, locals)


def save_cwd() -> contextlib.AbstractContextManager[None]:
    return contextlib.chdir(".")


@contextlib.contextmanager
def save_current_environment() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(os.environ.update, dict(os.environ))
        undo.callback(os.environ.clear)
        yield


@contextlib.contextmanager
def _saved(**attributes: object) -> Iterator[None]:
    try:
        yield
    finally:
        vars(sys).update(attributes)


def save_sys_std() -> contextlib.AbstractContextManager[None]:
    return _saved(stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)


def save_sys_path() -> contextlib.AbstractContextManager[None]:
    return _saved(path=sys.path.copy())


def strip_microseconds(delta: datetime.timedelta) -> datetime.timedelta:
    return delta - datetime.timedelta(microseconds=delta.microseconds)


def unique(items: Iterable[H]) -> Iterator[H]:
    """Yield the first of each set of equal items."""
    return iter(dict.fromkeys(items))


def unarchive(archive_path: str, dest: str) -> None:
    unpack(archive_path, archive_path, dest)


def which(cmd: str, path: str | None = None) -> str | None:
    return shutil.which(cmd, path=path)


def zip_dir(dir: str, out_path: str, filter: Callable[[str], bool] | None = None, prefix: str = "") -> None:
    """Zip the files below `dir` whose relative paths pass the filter, under the folder `prefix`."""
    if not os.path.isdir(dir):
        raise NotADirectoryError(f"{dir} is not a directory")
    files = [Path(folder, name) for folder, _, names in os.walk(dir, followlinks=True) for name in names]
    with zipfile.ZipFile(out_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            name = str(file.relative_to(dir))
            if filter is None or filter(name):
                archive.write(file, os.path.join(prefix, name))
