"""Folders that a process holds, and proof that their holder is gone.

The holder locks the folder, and the kernel unlocks it when the holder dies. On NFS, Lustre and the like, a
directory's lock is seen only through the same mount on the same node, so a free lock alone proves nothing.
The holder therefore notes in the folder where its lock can be seen, and only a process there may trust it.
"""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

CLAIM = ".claim"
"""The file that says where the lock can be seen. A folder without it has been released."""

# Only one kernel at a time mounts these, so all who see one directly share its locks.
_DISKS = {"btrfs", "bcachefs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class Holder(Enum):
    GONE = auto()
    RUNNING = auto()
    UNKNOWN = auto()
    """It took the folder on another node, or through another mount."""


def _lock_scope(descriptor: int) -> str:
    """Return a text that is the same for two processes only if each sees the other's lock on this folder."""
    device = os.fstat(descriptor).st_dev
    if not os.path.exists("/proc/self/mountinfo"):
        return f"{os.uname().nodename} {device}"
    mount = re.findall(rb"mnt_id:\s*(\d+)", Path(f"/proc/self/fdinfo/{descriptor}").read_bytes())
    kinds = dict(re.findall(rb"(?m)^(\d+) .*? - (\S+)", Path("/proc/self/mountinfo").read_bytes()))
    if mount and os.fsdecode(kinds.get(mount[0], b"")) in _DISKS:
        return "disk"
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {device}"


class Claim:
    """A new private folder in `parent`, which this process holds until it ends or calls `release`."""

    def __init__(self, parent: str, prefix: str) -> None:
        # It gets the name that others look for only once it is held.
        unclaimed = tempfile.mkdtemp(prefix=".mloop-new-", dir=parent)
        self.path = os.path.join(parent, prefix + os.urandom(6).hex())
        try:
            self._descriptor = os.open(unclaimed, os.O_RDONLY)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            Path(unclaimed, CLAIM).write_text(_lock_scope(self._descriptor))
            os.rename(unclaimed, self.path)
        except BaseException:
            with suppress(OSError):
                Path(unclaimed, CLAIM).unlink(missing_ok=True)
                os.rmdir(unclaimed)
            raise

    def release(self) -> None:
        """Leave the folder, if it is still there, to any process on any node."""
        Path(self.path, CLAIM).unlink(missing_ok=True)
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)


def claimed(parent: str, prefix: str = "") -> list[str]:
    """Return this user's folders that were claimed with a prefix, the last to have changed first."""
    found = []
    for entry in os.scandir(parent):
        if entry.name.startswith(prefix) and not entry.name.startswith("."):
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False) and status.st_uid == os.getuid():
                    found.append((status.st_mtime_ns, entry.path))
    return [path for _, path in sorted(found, reverse=True)]


@contextmanager
def inspected(folder: str) -> Iterator[Holder]:
    """Say what has become of a folder's holder. Only if it is `GONE` may the block remove anything."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield _holder(folder, descriptor)
    finally:
        os.close(descriptor)


def _holder(folder: str, descriptor: int) -> Holder:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        scope = Path(folder, CLAIM).read_text()
    except BlockingIOError:
        return Holder.RUNNING
    except FileNotFoundError:
        return Holder.GONE
    return Holder.GONE if scope == _lock_scope(descriptor) else Holder.UNKNOWN
