"""Folders that MLoop keeps for one user on this machine."""

import os
from pathlib import Path

from mloop.base.errors import Refused


def cache_folder(name: str) -> Path:
    """Return the private folder `name` in the user's cache, creating it if needed."""
    try:
        root = os.environ.get("MLOOP_CACHE") or Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mloop"
        )
    except RuntimeError:
        raise Refused("this user has no home folder for the cache. Name a folder in MLOOP_CACHE") from None
    folder = Path(root, name).absolute()
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise Refused(
            f"cannot make the cache folder {folder}: {error.strerror}. Name another in MLOOP_CACHE"
        ) from None
    return folder
