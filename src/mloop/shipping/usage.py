"""Noting the files and variables that the user's code touches while an attempt runs."""

import functools
import glob
import importlib.util
import os
import re
import sys
import traceback
import urllib.parse
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from mloop.base.errors import TaskError
from mloop.shipping.modules import MLOOP, is_in_a_package, is_library, is_users_file
from mloop.shipping.variables import checksum, mark

READ = "read"
WRITTEN = "written"
APPENDED = "appended"
SOUGHT = "sought"
"""A path of which the code asked whether it exists, or how large it is."""
LISTED = "listed"
MATCHED = "matched"
"""A pattern of files, any of which native code may have read."""
VARIABLE = "variable"
DRAWN = "drawn"
"""A process-wide random generator, by its number."""
Use = tuple[str, str]

_ON_BEHALF = (f"{MLOOP}fs{os.sep}", __file__)
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_EVENTS = {"open", "mloop.fs.open", "os.listdir", "os.scandir", "mloop.fs.ls", "sqlite3.connect"}
_EVENTS |= {"subprocess.Popen"}
_WRITES = re.compile(r"write|sink|save|dump|\bto_(csv|parquet|feather|json|orc)", re.IGNORECASE)

_uses: set[Use] | None = None
_withheld: Mapping[int, int | None] = {}
_is_loading = False
_missed: list[str] = []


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


def _is_needed(variable: str) -> bool:
    """Say whether the code that is asking for a variable may give another result without it."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
        frame = frame.f_back
    path = frame.f_code.co_filename if frame else MLOOP
    if is_users_file(path):
        return not _is_loading  # What a module computes at import is replaced by the driver's value.
    if path.startswith(MLOOP) or not is_in_a_package(path) or _withheld[checksum(variable)] is None:
        return False
    return _is_loading or _is_for_the_user(imports_count=True)


def _may_set_it_next() -> bool:
    """Say whether the asking code may be about to set the variable itself, as it did in the driver."""
    codes = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(2))]
    return codes[0].co_name == "setdefault" or any("<frozen importlib" in code.co_filename for code in codes)


def _unsent(name: str) -> TaskError:
    problem = f"the job reads the variable {name}, which is set in the driver and was not sent"
    return TaskError(f"{problem}; add --env {name}, or unset it")


def _expect_none_missed() -> None:
    for name in _missed:
        if name not in os.environ or mark(os.environ[name]) != _withheld[checksum(name)]:
            raise _unsent(name) from None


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
            if _withheld and checksum(name) in _withheld and _is_needed(name):
                _missed.append(name)
                if not _may_set_it_next():
                    raise _unsent(name) from None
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


def _note_for_native_code(path: str, frame: FrameType | None) -> None:
    callers = []
    while frame and is_library(frame.f_code.co_filename):
        callers.append(frame.f_code.co_qualname)
        frame = frame.f_back
    if any(map(_WRITES.search, callers)):
        _note(WRITTEN, path)
    elif os.access(f"{path}/", os.F_OK):  # A directory. `isdir` would be noted as a use.
        if callers:
            _note(MATCHED, f"{glob.escape(os.path.abspath(path))}/**")
    else:
        _note(MATCHED if glob.has_magic(path) and not os.access(path, os.F_OK) else READ, path)


@contextmanager
def _watching_native_code() -> Iterator[None]:
    """Arrow and Polars open files unseen, but first pass each name through `expanduser`."""
    original = os.path.expanduser

    @functools.wraps(original)
    def expanduser(path: Any) -> Any:
        expanded, frame = original(path), sys._getframe(1)
        is_home = os.fsdecode(path).rstrip("/") == "~"
        if not (is_home or frame.f_code.co_filename.startswith(MLOOP) or "://" in os.fsdecode(path)):
            _note_for_native_code(os.fsdecode(expanded), frame)
        return expanded

    os.path.expanduser = expanduser
    try:
        yield
    finally:
        os.path.expanduser = original


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


@contextmanager
def watching(
    records: bool, withheld: Mapping[int, int | None], is_loading: bool = False
) -> Iterator[set[Use]]:
    """Collect what is used, if `records`, and fail on reading a variable that the driver has `withheld`."""
    global _uses, _withheld, _is_loading
    uses: set[Use] = set()
    with ExitStack() as stack:
        if records or withheld:
            stack.enter_context(_watching_variables())
        if records:
            _install()
            stack.enter_context(_watching_stat())
            stack.enter_context(_watching_native_code())
        _uses, _withheld, _is_loading = uses if records else None, withheld, is_loading
        _missed.clear()
        try:
            yield uses
        except Exception:
            _expect_none_missed()  # That would be the cause.
            raise
        else:
            _expect_none_missed()
        finally:
            _uses, _withheld = None, {}
