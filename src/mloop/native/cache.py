"""Machine code kept from one run to the next. Without a usable cache, code is compiled each time."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import xxhash

from mloop.base.errors import Refused
from mloop.base.folders import cache_folder

_MOST_FILES = 500
_DIGEST_SIZE = 16
_LONGEST_WAIT, _PAUSE = 1.0, 0.003
# Only files with this ending are ever removed, since `MLOOP_CACHE` may name a folder that has other uses.
_ENDING = ".mloop-code"


def _is_private(status: os.stat_result) -> bool:
    """What lies in the cache will be run, so nobody else may be able to write it."""
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _digest(path: Path, code: bytes) -> bytes:
    return xxhash.xxh3_128_digest(path.name.encode() + code)


def _read(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        # Whoever can write to a folder above may have swapped ours since it was checked.
        if _is_private(os.fstat(file.fileno())):
            digest, code = file.read(_DIGEST_SIZE), file.read()
            return code if digest == _digest(path, code) else None
    return None


def _store(path: Path, code: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_ENDING, delete=False) as file:
        file.write(_digest(path, code) + code)
    os.replace(file.name, path)
    if len(files := list(path.parent.glob(f"*{_ENDING}"))) > _MOST_FILES:
        for old in sorted(files, key=os.path.getatime)[: _MOST_FILES // 2]:
            old.unlink()


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Workers want the same code at the same moment, so one makes it while the rest wait a little."""
    claim, deadline = path.with_suffix(f".claim{_ENDING}"), time.monotonic() + _LONGEST_WAIT
    with ExitStack() as cleanup:
        with suppress(OSError):  # Without locks, each makes its own.
            file = cleanup.enter_context(claim.open("ab"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_PAUSE)
        try:
            yield
        finally:
            with suppress(OSError):
                claim.unlink()


def cached(description: str, make: Callable[[], bytes]) -> bytes:
    """Return what `make` does, which `description` must determine."""
    try:
        folder = cache_folder("native")
    except Refused:
        return make()
    if not _is_private(folder.stat()):
        return make()
    path = folder / (xxhash.xxh3_128_hexdigest(description.encode()) + _ENDING)
    if (code := _read(path)) is not None:
        return code
    with _turn(path):
        if (code := _read(path)) is None:
            code = make()
            # The disk may be full, or another process may be clearing the folder too.
            with suppress(OSError):
                _store(path, code)
    return code
