"""MLoop's own folder on HDFS, for the engines whose tasks run on a Hadoop cluster's nodes."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.fs.copying import copy_files
from mloop.fs.hdfs import on_hdfs
from mloop.fs.hdfs_settings import home_folder
from mloop.fs.namenodes import Unreachable
from mloop.fs.scratch import Scratch


class Home:
    def __init__(self, site: Mapping[str, str], options: Options) -> None:
        named = options.properties.get("mloop.home") or site.get("mloop.home")
        self.path = fs.qualify(named or f"{home_folder(site)}/.mloop")
        if not on_hdfs(self.path):
            raise Refused(f"mloop.home must be an hdfs:// URL, not {self.path}")

    def made(self) -> str:
        try:
            fs.mkdir(self.path, private=True)
        except PermissionError:
            raise Refused(
                f"cannot create {self.path}: name a folder of yours with -D mloop.home=URL"
            ) from None
        except Unreachable as error:
            raise Refused(f"{error.strerror}. Is the cluster running? `mloop doctor` checks") from None
        except OSError as error:
            raise Refused(f"cannot create {self.path}: {error.strerror}") from None
        return self.path

    def scratch(self) -> Scratch:
        return Scratch(self.made())


def place(paths: Sequence[str], scratch: Scratch, in_reach: Callable[[str], bool]) -> list[str]:
    """Return where tasks can read these files, having copied to HDFS those that are not `in_reach`."""
    copies: dict[str, str] = {}
    for path in paths:
        if not in_reach(path):
            # HDFS does not take every local name, and Hadoop's readers choose a codec by the suffix.
            suffix = re.search(r"(\.[A-Za-z0-9]+)?$", path)
            copies[path] = f"{scratch.path}/{secrets.token_hex(8)}{suffix[0] if suffix else ''}"
    copy_files(copies)
    return [copies.get(path, path) for path in paths]
