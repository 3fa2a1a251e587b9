"""Hashing a local file, and writing one so that no other process sees half of it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


def sha256(path: str | Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def remembered_sha256(path: str) -> bytes:
    """Like `sha256`, but the file is read again only if its size or times have changed."""
    status = os.stat(path)
    return _of_version(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _of_version(path: str, *version: int) -> bytes:
    return sha256(path)


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Give a path to write to, which is renamed to `path` if the block succeeds."""
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
