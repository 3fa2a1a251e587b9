"""Committing: moving the files of the attempts that count into the job's output, on every engine."""

import posixpath
from collections.abc import Iterable

from mloop import fs
from mloop.core.report import TaskReport
from mloop.fs.copying import copy_files, move_files


def attempts_folder(directory: str) -> str:
    """Return where attempts write. It is outside `directory`, so that a loser can leave nothing there."""
    return f"{directory}.attempts"


def commit(reports: Iterable[TaskReport], directory: str) -> None:
    """Put the files in the reports' manifests into `directory`."""
    targets = {
        f"{report.manifest.folder}/{name}": f"{directory}/{name}"
        for report in reports
        for name in report.manifest.files
    }
    for folder in sorted(set(map(posixpath.dirname, targets.values())) - {directory}):
        fs.mkdir(folder)
    is_near = all(source.startswith(attempts_folder(directory)) for source in targets)
    (move_files if is_near else copy_files)(targets)
