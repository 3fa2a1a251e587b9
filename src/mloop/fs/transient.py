"""Files that only MLoop reads, and that it soon removes."""

from typing import BinaryIO

from mloop import fs


def create(path: str) -> BinaryIO:
    """Open a new file whose `close` waits until others can read all of it, and not for HDFS to seal it."""
    if fs.scheme(path) not in ("hdfs", "viewfs"):
        return fs.open(path, "wb")
    from mloop.fs.hdfs_files import TRANSIENT

    token = TRANSIENT.set(True)
    try:
        return fs.open(path, "wb")
    finally:
        TRANSIENT.reset(token)
