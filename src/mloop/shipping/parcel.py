"""A payload as one file, for a worker that has MLoop, but its own variables and its own disks."""

import io
import os
import pickle
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from mloop.shipping.payload import Payload

_CONTENTS = "contents"


def pack(payload: Payload, hidden: Sequence[str], started_with: Mapping[str, str], parcel: str) -> None:
    """Write a parcel with the `hidden` files, and the variables that the driver has changed."""
    now = payload.environment
    changed = {
        name: now.get(name) for name in {*now, *started_with} if now.get(name) != started_with.get(name)
    }
    changed |= {name: now[name] for name in payload.given}
    # A launcher may not have passed these on to other machines.
    wanted = {name: now[name] for name in {"TZ", *payload.read} & now.keys()}
    members = {path: f"{number}/{os.path.basename(path)}" for number, path in enumerate(hidden)}
    contents = pickle.dumps((payload._replace(environment=wanted), changed, members))
    entry = tarfile.TarInfo(_CONTENTS)
    entry.size = len(contents)
    with tarfile.open(parcel, "w", dereference=True) as tar:
        tar.addfile(entry, io.BytesIO(contents))
        for path, member in members.items():
            tar.add(path, member)


def unpack(parcel: str, started_with: Mapping[str, str], folder: str) -> Payload:
    """Return the payload as this machine runs it, having put its hidden files into `folder`."""
    with tarfile.open(parcel) as tar:
        tar.extraction_filter = lambda member, _: member  # `pack` made it, of plain files.
        tar.extractall(folder)
    contents: tuple[Payload, dict[str, str | None], dict[str, str]]
    contents = pickle.loads(Path(folder, _CONTENTS).read_bytes())
    payload, changed, members = contents
    moved = {path: f"{folder}/{member}" for path, member in members.items()}
    # The worker's own variables stay, since a launcher may have chosen its TMPDIR or its GPU.
    environment = {**payload.environment, **started_with, **changed}
    unpacked: Payload = payload._replace(
        environment={name: value for name, value in environment.items() if value is not None},
        directory=payload.directory if os.path.isdir(payload.directory) else os.getcwd(),
        files=[moved.get(path, path) for path in payload.files],
        moved=moved,
    )
    return unpacked
