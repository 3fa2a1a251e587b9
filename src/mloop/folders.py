"""Folders that MLoop keeps for one user on this machine."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Return the private folder `name` in the user's cache, creating it if needed."""
    root = os.environ.get("MLOOP_CACHE") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mloop"
    )
    folder = Path(root, name).absolute()
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
