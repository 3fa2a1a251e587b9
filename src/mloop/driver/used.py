"""The versions of the files and variables that a step's tasks used, for a later run to compare."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Mapping

from mloop import fs
from mloop.core.report import TaskReport
from mloop.shipping import fingerprint, generators, usage, variables
from mloop.shipping.imports import codes_in
from mloop.shipping.modules import ALWAYS_THERE, user_modules
from mloop.shipping.pickling import Snapshot
from mloop.shipping.usage import Use

# Larger files are compared by size and time, as inputs are.
_LARGEST_HASHED = 64 << 20
_LONGEST_PATH = 255
_LONGEST_QUERY = 10_000
_WORD = re.compile(r"""[^\s'"(),;{}%]+""")
_SUFFIX = re.compile(r"(?<!\.)(\.[a-z]\w+)+\Z")
# Tasks note the files that these open.
_WATCHED = (ALWAYS_THERE | {"pandas", "polars"}) - {"ctypes", "sqlite3", "_sqlite3", "subprocess"}


def _named_files(snapshot: Snapshot) -> set[Use]:
    """Return the files that the job spells out. A library's native code may open one unseen."""
    constants = (
        constant for code in snapshot.codes for inner in codes_in(code) for constant in inner.co_consts
    )
    given = (os.fspath(value) for value in snapshot.values if isinstance(value, os.PathLike))
    texts = set(variables.strings_in([*constants, *snapshot.values, *given]))
    opens_unseen = not _WATCHED.issuperset(snapshot.packages.difference(user_modules()))
    if opens_unseen:  # A name may stand inside a query or a command.
        words = {word for text in texts if len(text) <= _LONGEST_QUERY for word in _WORD.findall(text)}
        texts |= {word for word in words if not word.endswith(".py")}  # A docstring may name the workflow.
    paths = {
        text: os.path.abspath(os.path.join(snapshot.directory, text))
        for text in texts
        if len(text) <= _LONGEST_PATH and "\0" not in text
    }
    files = {text: path for text, path in paths.items() if os.path.isfile(path)}
    others = {text: path for text, path in paths.items() if text not in files}
    patterns = _patterns(others, snapshot.directory) if opens_unseen else ()
    return {(usage.READ, path) for path in files.values()} | {(usage.MATCHED, one) for one in patterns}


def _patterns(pieces: Mapping[str, str], directory: str) -> set[str]:
    """Return what names such as f"tables/{day}.parquet" may stand for, given their pieces as paths."""
    starts = (path if text.endswith("/") else os.path.dirname(path) for text, path in pieces.items())
    folders = {path for path in (directory, *starts, *pieces.values()) if os.path.isdir(path)}
    suffixes = {found[0] for text in pieces if text[:1] in "._-/" and (found := _SUFFIX.search(text))}
    # A piece that starts with ** would have the whole disk searched.
    whole = {path for text, path in pieces.items() if re.match(r"/?\w.*\*", text) and _SUFFIX.search(text)}
    return whole | {f"{glob.escape(folder)}/*{suffix}" for folder in folders for suffix in suffixes - {".py"}}


def _version(use: Use, snapshot: Snapshot) -> object:
    kind, name = use
    if kind == usage.VARIABLE:
        return hashlib.sha256(ascii(snapshot.environment.get(name)).encode()).digest()
    if kind == usage.DRAWN:
        generator = generators.process_wide()[int(name) :][:1]
        return [stream.seed for stream in snapshot.streams if stream.generator in generator]
    try:
        if kind == usage.MATCHED:
            paths = filter(os.path.isfile, sorted(glob.glob(name, recursive=True)))
            return [(path, (status := os.stat(path)).st_size, status.st_mtime_ns) for path in paths]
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
        use: os.urandom(32) if _has_changed_since(use, started) else _version(use, snapshot)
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
