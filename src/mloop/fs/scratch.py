"""Private folders that last no longer than the process, even if it is killed.

Each process claims one folder in the temporary directory, and notes there the scratch folders that it makes
elsewhere. Whoever can prove that such a folder's holder is gone clears it and what its notes name.
"""

import os
import tempfile
import threading
import weakref
from atexit import register
from contextlib import suppress
from pathlib import Path

from mloop import fs
from mloop.base.errors import Refused, full_disk
from mloop.fs import claims

_PREFIX = "mloop-process-"
_NOTE = ".note"
ELSEWHERE = ".mloop-"
"""How the names of scratch folders outside the temporary directory start."""

_lock = threading.Lock()
_homes: dict[tuple[int, str], str] = {}
_swept: set[tuple[str, str]] = set()


def _temporary_directory() -> str:
    # Not `gettempdir` alone, which silently goes elsewhere if TMPDIR is full or missing.
    return os.path.abspath(os.environ.get("TMPDIR") or tempfile.gettempdir())


def _remove_if_mine(path: str, pid: int, note: str | None = None) -> None:
    if os.getpid() == pid and _remove(path) and note:
        _remove(note)


def _remove(path: str) -> bool:
    try:
        with suppress(FileNotFoundError):
            fs.remove(path, recursive=True)
    except Exception:
        return False  # The note stays, and a later run tries again.
    return True


def clear(home: str, schemes: set[str] | None = None, keep_folder: bool = False) -> None:
    """Remove a folder and what its notes name, on the given file systems: others may be out of reach."""
    # The claim goes last, since without it the folder is anyone's to clear.
    for entry in sorted(os.listdir(home), key=lambda name: name == claims.CLAIM):
        path = os.path.join(home, entry)
        if entry.endswith(_NOTE):
            target = os.fsdecode(Path(path).read_bytes())
            if target and not ((schemes is None or fs.scheme(target) in schemes) and _remove(target)):
                continue
        _remove(path)
    if not keep_folder:
        os.rmdir(home)


def hand_over(home: str, heir: str) -> None:
    """Make the scratch folders that are noted in one folder go with another."""
    for note in Path(home).glob("*" + _NOTE):
        note.rename(f"{heir}/{note.name}")


def _sweep(parent: str, scheme: str) -> None:
    for home in claims.claimed(parent, _PREFIX):
        with suppress(OSError), claims.inspected(home) as holder:
            if holder is claims.Holder.GONE:
                clear(home, {"file", scheme})


def leave() -> None:
    """Remove this process's scratch now, as happens when it exits normally."""
    for (pid, _), home in _homes.items():
        if pid == os.getpid():
            with suppress(OSError):
                clear(home, {scheme for _, scheme in _swept})


# Registered early, so that it runs late: after the workers have been stopped.
register(leave)


def _home(scheme: str) -> str:
    """Return this process's own folder, having cleared what dead ones left on one file system."""
    parent = _temporary_directory()
    key = (os.getpid(), parent)
    with _lock:
        if not os.path.isdir(_homes.get(key, "")):
            _homes[key] = claims.Claim(parent, _PREFIX).path
        if (parent, scheme) not in _swept:
            _swept.add((parent, scheme))
            _sweep(parent, scheme)
        return _homes[key]


class Scratch:
    """A new folder, on this machine or in `parent`. It goes with `remove`, the object or the process."""

    def __init__(self, parent: str | None = None) -> None:
        name = os.urandom(6).hex()
        where = _temporary_directory()
        try:
            home = _home(fs.scheme(parent or ""))
            self.path, note = f"{home}/{name}", None
            if parent is not None:
                self.path, note = f"{parent.rstrip('/')}/{ELSEWHERE}{name}", self.path + _NOTE
                Path(note).write_bytes(os.fsencode(self.path))
                where = parent
            self._note = note
            self.remove = weakref.finalize(self, _remove_if_mine, self.path, os.getpid(), note)
            fs.mkdir(self.path, private=True)
        except OSError as error:
            advice = "" if where == parent else ". TMPDIR sets the folder for scratch files"
            problem = f"cannot write in {where}: {error.strerror or error}{advice}"
            raise Refused(full_disk(error, where) or problem) from None

    def keep(self, journal: str) -> None:
        """Let the folder, which may get a new path, outlast the process, until `clear(journal)`."""
        name = os.path.basename(self.path)
        path = self.path if self._note else f"{_temporary_directory()}/mloop-kept-{name}"
        note = f"{journal}/{name}{_NOTE}"
        Path(note).write_bytes(os.fsencode(path))
        if self._note:
            os.remove(self._note)
        else:
            os.rename(self.path, path)
        self.remove.detach()
        self.path = path
        self.remove = weakref.finalize(self, _remove_if_mine, path, os.getpid(), note)
        self.remove.atexit = False
