"""Files by local path or URL, the same in drivers and tasks."""

from mloop.fs.base import FileInfo
from mloop.fs.files import copy_mode as copy_mode
from mloop.fs.files import exists, ls, mkdir, open, remove, rename, stat
from mloop.fs.files import is_object_store as is_object_store
from mloop.fs.files import qualify as qualify
from mloop.fs.files import scheme as scheme
from mloop.fs.globbing import glob
from mloop.fs.transfers import copy, get, put
from mloop.fs.walking import walk

__all__ = [
    "FileInfo",
    "copy",
    "exists",
    "get",
    "glob",
    "ls",
    "mkdir",
    "open",
    "put",
    "remove",
    "rename",
    "stat",
    "walk",
]
