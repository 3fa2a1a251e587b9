"""The layers that a cluster has, in a private folder of HDFS.

YARN unpacks a file once per node for as long as its path and time stay the same. So a layer is never
touched again, and an empty file beside it tells when it was last used.
"""

import contextlib
import posixpath
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from mloop import fs
from mloop.fs.copying import copy
from mloop.shipping.layers import DAY, KEEP_SECONDS, Layer


def upload(layers: Sequence[Layer], folder: str) -> dict[str, str]:
    """Return each layer's URL by role, after sending those that `folder` lacks and removing unused ones."""
    fs.mkdir(folder, private=True)
    times = {posixpath.basename(entry.path): entry.modified for entry in fs.ls(folder)}
    now = time.time()
    for layer in layers:
        if now - times.get(f"{layer.name}.used", 0) > DAY:
            # Another client may be writing the same mark.
            with contextlib.suppress(OSError):
                fs.open(f"{folder}/{layer.name}.used", "wb").close()
        times[f"{layer.name}.used"] = now
        if layer.name not in times:
            with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(FileExistsError):
                copy(str(layer.build(Path(scratch))), f"{folder}/{layer.name}")
    for name, modified in times.items():
        if now - times.get(f"{name}.used", modified) > KEEP_SECONDS:
            with contextlib.suppress(FileNotFoundError):
                fs.remove(f"{folder}/{name}")
    return {layer.role: f"{folder}/{layer.name}" for layer in layers}
