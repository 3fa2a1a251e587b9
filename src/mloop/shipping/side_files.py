"""Side files: those that a job names so that its tasks can open them by base name."""

import os
from collections.abc import Iterable, Sequence

from mloop.base.errors import Refused


def side_files(paths: Sequence[str]) -> list[str]:
    """Return the absolute paths of the files that tasks open by base name, or refuse."""
    by_name: dict[str, str] = {}
    for given in paths:
        path = os.path.abspath(os.path.expanduser(given))
        if not os.path.exists(path):
            raise Refused(f"--file {given} does not exist on this machine")
        if (other := by_name.setdefault(os.path.basename(path), path)) != path:
            raise Refused(f"--file {other} and {path} have the same base name, by which tasks open them")
    return list(by_name.values())


def link_files(folder: str, paths: Iterable[str]) -> None:
    """Let a folder hold some files under their base names."""
    for path in paths:
        if not os.path.lexists(link := os.path.join(folder, os.path.basename(path))):
            os.symlink(os.path.abspath(path), link)
