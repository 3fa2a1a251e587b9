"""Machine code kept from one run to the next. Without a usable cache, code is compiled each time."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash

from mloop.base.errors import Refused
from mloop.base.folders import cache_folder

_MOST_FILES = 500
_DIGEST_SIZE = 16


def _private_folder() -> Path | None:
    """What lies in the folder will be run, so nobody else may be able to write there."""
    try:
        folder = cache_folder("native")
    except Refused:
        return None
    status = folder.stat()
    return folder if status.st_uid == os.geteuid() and not status.st_mode & 0o022 else None


def _store(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
    if len(files := list(path.parent.iterdir())) > _MOST_FILES:
        for old in sorted(files, key=os.path.getmtime)[: _MOST_FILES // 2]:
            old.unlink()


def cached(description: str, make: Callable[[], bytes]) -> bytes:
    """Return what `make` does, which `description` must determine."""
    if (folder := _private_folder()) is None:
        return make()
    path = folder / xxhash.xxh3_128_hexdigest(description.encode())
    with suppress(OSError):
        content = path.read_bytes()
        if content[:_DIGEST_SIZE] == xxhash.xxh3_128_digest(code := content[_DIGEST_SIZE:]):
            return code
    code = make()
    # The disk may be full, or another process may be clearing the folder too.
    with suppress(OSError):
        _store(path, xxhash.xxh3_128_digest(code) + code)
    return code
