"""Files that only MLoop reads, and that it soon removes."""

from typing import BinaryIO

from mloop import fs


def create(path: str) -> BinaryIO:
    """Open a new file whose `close` waits until others can read all of it, and not for HDFS to seal it."""
    if fs.scheme(path) not in ("hdfs", "viewfs"):
        return fs.open(path, "wb")
    from mloop.fs.hdfs_files import TRANSIENT
    from mloop.fs.hdfs_settings import client_settings

    # A standby NameNode learns a file's length from the seal, and after a failover would show it cut short.
    has_standby = any(name.startswith("dfs.ha.namenodes.") for name in client_settings())
    token = TRANSIENT.set(not has_standby)
    try:
        return fs.open(path, "wb")
    finally:
        TRANSIENT.reset(token)
