"""Folders that one run of a command leaves to the next, which may be on another node.

Each run holds a folder of its own. It has the run's records, and the notes that `Scratch.keep` writes.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from mloop.fs import claims, scratch
from mloop.fs.claims import Claim, Holder


def sweep(root: Path, suffix: str, kept_seconds: float) -> None:
    """Clear the journals of ended runs that are old, or that have no record whose name ends in `suffix`."""
    for folder in claims.claimed(str(root)):
        with suppress(OSError):  # Another run is clearing it, or a later one will.
            if time.time() - os.stat(folder).st_mtime > kept_seconds or not _records(folder, suffix):
                with claims.inspected(folder) as holder:
                    if holder is Holder.GONE:
                        scratch.clear(folder)


def begin(root: Path, command: str, suffix: str, resume: bool) -> Claim:
    """Return a new journal in place of the command's earlier ones; to resume, with the latest one's records.

    A run that may be alive on another node keeps all its files, and its records are only copied.
    """
    earlier = claims.claimed(str(root), f"{command}-")
    latest = next((folder for folder in earlier if _records(folder, suffix)), None) if resume else None
    journal = Claim(str(root), f"{command}-")
    try:
        for folder in earlier:
            with suppress(FileNotFoundError), claims.inspected(folder) as holder:
                if holder is Holder.RUNNING:
                    raise OSError("the same command is still running")
                for record in _records(folder, suffix) if folder == latest else ():
                    partial = shutil.copy(record, f"{journal.path}/partial")
                    os.rename(partial, f"{journal.path}/{record.name}")
                if holder is Holder.GONE and resume:
                    scratch.hand_over(folder, journal.path)
                if holder is Holder.GONE:
                    scratch.clear(folder)
    except BaseException:
        journal.release()
        raise
    return journal


def _records(folder: str, suffix: str) -> list[Path]:
    return list(Path(folder).glob("*" + suffix))
