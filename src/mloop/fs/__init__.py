"""Files by local path or URL, the same in drivers and tasks."""

from mloop.fs.base import FileInfo
from mloop.fs.files import copy_mode as copy_mode
from mloop.fs.files import exists, ls, mkdir, open, remove, rename, stat
from mloop.fs.files import qualify as qualify
from mloop.fs.files import scheme as scheme

__all__ = ["FileInfo", "exists", "ls", "mkdir", "open", "remove", "rename", "stat"]
