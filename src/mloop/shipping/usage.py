"""Noting the files and variables that the user's code touches while an attempt runs."""

import functools
import importlib.util
import os
import sys
import urllib.parse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from mloop.base.errors import TaskError
from mloop.shipping.modules import MLOOP, is_library, is_users_file
from mloop.shipping.variables import checksum

READ = "read"
WRITTEN = "written"
APPENDED = "appended"
SOUGHT = "sought"
"""A path of which the code asked whether it exists, or how large it is."""
LISTED = "listed"
VARIABLE = "variable"
DRAWN = "drawn"
"""A process-wide random generator, by its number."""
Use = tuple[str, str]

_ON_BEHALF = (f"{MLOOP}fs{os.sep}", __file__)
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_EVENTS = {"open", "mloop.fs.open", "os.listdir", "os.scandir", "mloop.fs.ls", "sqlite3.connect"}
_EVENTS |= {"subprocess.Popen"}

_uses: set[Use] | None = None
_withheld: frozenset[int] = frozenset()


def _is_for_the_user(imports_count: bool = False) -> bool:
    """Say whether the nearest caller outside the libraries is the user's code, and not MLoop's."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        path = frame.f_code.co_filename
        if path.startswith("<frozen importlib") and not imports_count:
            return False
        if path.startswith(MLOOP) and not path.startswith(_ON_BEHALF):
            return False
        if is_users_file(path):
            return True
        frame = frame.f_back
    return False


def _is_asked_by_the_user() -> bool:
    """Libraries look for many variables, such as LANG, that they do well without."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
        frame = frame.f_back
    return frame is not None and is_users_file(frame.f_code.co_filename)


def _note(kind: str, path: object) -> None:
    if _uses is None or not isinstance(path, str | bytes | os.PathLike):
        return
    name = os.fsdecode(path)
    if name.endswith(".pyc") and "__pycache__" in name:
        kind, name = READ, importlib.util.source_from_cache(name)
    name = name if "://" in name else os.path.abspath(name)
    is_new = (kind, name) not in _uses and not (is_library(name) or name.startswith(_SYSTEM))
    if is_new and _is_for_the_user(imports_count=kind == READ and name.endswith(".py")):
        _uses.add((kind, name))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or _uses is None:
        return
    path = arguments[0]
    if event == "open":
        flags = arguments[2]
        _note(
            APPENDED if flags & os.O_APPEND else WRITTEN if flags & (os.O_TRUNC | os.O_EXCL) else READ, path
        )
    elif event == "mloop.fs.open":
        _note({"r": READ, "a": APPENDED}.get(arguments[1][0], WRITTEN), path)
    elif event == "sqlite3.connect":
        name = os.fsdecode(path)
        name = urllib.parse.unquote(urllib.parse.urlsplit(name).path) if name.startswith("file:") else name
        _note(READ, name)
        _note(READ, f"{name}-wal")
    elif event == "subprocess.Popen":
        for word in arguments[1]:
            for piece in os.fsdecode(word).split():
                if os.access(piece, os.F_OK) and not os.path.isdir(piece):
                    _note(READ, piece)
    else:
        _note(LISTED, path or ".")


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: Any) -> Any:
        if not isinstance(name, str):  # `subprocess` tries bytes, and expects the error.
            return super().__getitem__(name)
        if _uses is not None and (VARIABLE, name) not in _uses and _is_for_the_user():
            _uses.add((VARIABLE, name))
        try:
            return super().__getitem__(name)
        except KeyError:
            if _withheld and checksum(name) in _withheld and _is_asked_by_the_user():
                raise TaskError(
                    f"the job reads the variable {name}, which is set in the driver and was not sent; "
                    f"add --env {name}"
                ) from None
            raise


@contextmanager
def _watching_variables() -> Iterator[None]:
    # The object stays the same, since the user's code may hold it.
    kind, os.environ.__class__ = type(os.environ), _Environment
    try:
        yield
    finally:
        os.environ.__class__ = kind


@contextmanager
def _watching_stat() -> Iterator[None]:
    """Python has no audit event for asking whether a file exists."""
    original = os.stat

    @functools.wraps(original)
    def stat(path: Any, **options: Any) -> os.stat_result:
        _note(SOUGHT, path)
        return original(path, **options)

    supports = [s for s in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks) if original in s]
    for functions in supports:
        functions.add(stat)
    os.stat = stat
    try:
        yield
    finally:
        os.stat = original
        for functions in supports:
            functions.discard(stat)


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


@contextmanager
def watching(records: bool, withheld: frozenset[int]) -> Iterator[set[Use]]:
    """Collect what is used, if `records`, and fail on reading a variable that the driver has `withheld`."""
    global _uses, _withheld
    uses: set[Use] = set()
    with ExitStack() as stack:
        if records or withheld:
            stack.enter_context(_watching_variables())
        if records:
            _install()
            stack.enter_context(_watching_stat())
        _uses, _withheld = uses if records else None, withheld
        try:
            yield uses
        finally:
            _uses, _withheld = None, frozenset()
