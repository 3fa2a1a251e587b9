"""A job on its way from the coordinator to a rank that has its own environment and its own disks.

Whatever may be large stays in the coordinator's scratch until a rank fetches it, so that a thousand ranks do
not mean a thousand copies in memory. Only a label is sent, in the place of the job's payload.
"""

import os
import pickle
import tarfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mloop.engines.mpi.files import Files
from mloop.engines.mpi.messages import COORDINATOR
from mloop.engines.slots import JobSetup, Segment


class _Label(NamedTuple):
    payload: Segment
    archive: Segment
    """A tar file of the `hidden` files."""
    hidden: Sequence[str]
    variables: dict[str, str | None]
    """The environment variables that the driver has set or removed since it started."""


def _whole(path: Path) -> Segment:
    return Segment(COORDINATOR, str(path), 0, path.stat().st_size)


def _members(paths: Sequence[str]) -> dict[str, str]:
    return {path: f"{number}/{os.path.basename(path)}" for number, path in enumerate(paths)}


def pack(payload: bytes, hidden: Sequence[str], started_with: Mapping[str, str], folder: str) -> bytes:
    """Write a job's payload, and its files that some rank cannot see, into `folder`. Return the label."""
    plan, archive = Path(folder, "plan"), Path(folder, "archive")
    plan.write_bytes(payload)
    with tarfile.open(archive, "w", dereference=True) as tar:
        for path, member in _members(hidden).items():
            tar.add(path, member)
    now = dict(os.environ)
    changed = {
        name: now.get(name) for name in {*now, *started_with} if now.get(name) != started_with.get(name)
    }
    return pickle.dumps(_Label(_whole(plan), _whole(archive), hidden, changed))


def unpack(
    setup: JobSetup, files: Files, started_with: Mapping[str, str], folder: str, cancelled: threading.Event
) -> JobSetup:
    """Return the job as this rank runs it, having put its hidden files into `folder`."""
    label: _Label = pickle.loads(setup.payload)
    moved = {path: f"{folder}/moved/{member}" for path, member in _members(label.hidden).items()}
    if moved:
        archive = Path(folder, "archive")
        with archive.open("wb") as file:
            file.writelines(files.read([label.archive], cancelled))
        with tarfile.open(archive) as tar:
            tar.extraction_filter = lambda member, _: member  # `pack` made it, of plain files.
            tar.extractall(f"{folder}/moved")
        archive.unlink()
    # The rank's own variables stay, since the launcher may have chosen its TMPDIR or its GPU.
    environment = {**started_with, **label.variables}
    return setup._replace(
        payload=b"".join(files.read([label.payload], cancelled)),
        environment={name: value for name, value in environment.items() if value is not None},
        directory=setup.directory if os.path.isdir(setup.directory) else os.getcwd(),
        files=[moved.get(path, path) for path in setup.files],
        moved=moved,
    )
