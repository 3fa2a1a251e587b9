"""The versions of the files and variables that a step's tasks used, for a later run to compare."""

import hashlib
import os
import secrets
from collections.abc import Iterable

from mloop import fs
from mloop.core.report import TaskReport
from mloop.shipping import fingerprint, generators, usage, variables
from mloop.shipping.imports import codes_in
from mloop.shipping.pickling import Snapshot
from mloop.shipping.usage import Use

# Larger files are compared by size and time, as inputs are.
_LARGEST_HASHED = 64 << 20
_LONGEST_PATH = 255


def _named_files(snapshot: Snapshot) -> set[Use]:
    """Return the files that the job spells out. A library's native code may open one unseen."""
    constants = (
        constant for code in snapshot.codes for inner in codes_in(code) for constant in inner.co_consts
    )
    paths = (os.fspath(value) for value in snapshot.values if isinstance(value, os.PathLike))
    texts = set(variables.strings_in([*constants, *snapshot.values, *paths]))
    found = (os.path.join(snapshot.directory, text) for text in texts if len(text) <= _LONGEST_PATH)
    return {(usage.READ, os.path.abspath(path)) for path in found if os.path.isfile(path)}


def _version(use: Use, snapshot: Snapshot) -> object:
    kind, name = use
    if kind == usage.VARIABLE:
        return hashlib.sha256(ascii(snapshot.environment.get(name)).encode()).digest()
    if kind == usage.DRAWN:
        generator = generators.process_wide()[int(name) :][:1]
        return [stream.seed for stream in snapshot.streams if stream.generator in generator]
    try:
        info = fs.stat(name)
        if kind == usage.LISTED:
            return [os.path.basename(entry.path) for entry in fs.ls(name)]
        if info.is_dir:
            return "directory"
        if kind == usage.SOUGHT:
            return info.size
        is_hashed = os.path.isfile(name) and info.size <= _LARGEST_HASHED
        return fingerprint.of_file(name) if is_hashed else (info.size, info.modified)
    except OSError as error:
        return type(error).__name__


def _has_changed_since(use: Use, started: float) -> bool:
    return use[0] == usage.READ and os.path.isfile(use[1]) and os.stat(use[1]).st_ctime > started


def versions(reports: Iterable[TaskReport], snapshot: Snapshot, started: float) -> dict[Use, object]:
    """Return what a step used, apart from the files that it wrote itself."""
    uses = _named_files(snapshot).union(*(report.used for report in reports))
    written = {name for kind, name in uses if kind in (usage.WRITTEN, usage.APPENDED)}
    return {
        # Nobody can tell which version of such a file the tasks saw.
        use: secrets.token_bytes() if _has_changed_since(use, started) else _version(use, snapshot)
        for use in sorted(uses)
        if use[1] not in written
    }


def first_change(recorded: dict[Use, object], snapshot: Snapshot) -> str | None:
    """Name something that is not as it was recorded, if there is anything."""
    for use, version in recorded.items():
        if _version(use, snapshot) != version:
            return {usage.VARIABLE: f"the variable {use[1]}", usage.DRAWN: "its random seed"}.get(
                use[0], use[1]
            )
    return None
