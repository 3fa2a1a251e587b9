"""What Hadoop's configuration tells a client of HDFS: who it is, and how it creates files."""

import functools
import getpass
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mloop.base.errors import Refused
from mloop.fs import hadoop_site
from mloop.fs.viewfs import MountTable

_FOR_CLIENT = ("fs.", "dfs.", "hadoop.security.", "hadoop.rpc.", "ipc.")
UMASK, REPLICATION, BLOCK_SIZE = CREATING = ("fs.permissions.umask-mode", "dfs.replication", "dfs.blocksize")
_NONE: dict[str, str] = {}

_of_task: dict[str, str] | None = None


def configure(job_conf: Mapping[str, str]) -> None:
    """In a task, use the job's configuration and act as the job's owner, as Hadoop's own tasks do."""
    global _of_task
    _of_task = _for_client(hadoop_site.expand(job_conf))
    if "HADOOP_TOKEN_FILE_LOCATION" not in os.environ or not hadoop_site.is_secure(_of_task):
        os.environ["HADOOP_USER_NAME"] = job_conf.get("mapreduce.job.user.name") or getpass.getuser()


def in_task() -> bool:
    return _of_task is not None


def _for_client(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if name.startswith(_FOR_CLIENT)}


@functools.cache
def _of_site(folder: Path, _modified: float) -> dict[str, str]:
    return _for_client(hadoop_site.read_site(folder))


def client_settings(required: bool = False) -> dict[str, str]:
    """Return the settings that a client here uses, as the same object for as long as they are the same."""
    if _of_task is not None:
        return _of_task
    try:
        folder = hadoop_site.conf_folder()
    except Refused:
        if required:
            raise
        return _NONE
    return _of_site(folder, (folder / "core-site.xml").stat().st_mtime)


def home_folder(settings: Mapping[str, str]) -> str:
    """Return the URL of the user's folder on the default file system."""
    root = "/".join(settings.get("fs.defaultFS", "file:///").split("/")[:3])
    homes = settings.get("dfs.user.home.dir.prefix", "/user")
    if root.startswith("viewfs://"):
        homes = MountTable(root.removeprefix("viewfs://"), settings).homes
    return f"{root}{homes.rstrip('/')}/{user_name(settings)}"


def user_name(settings: Mapping[str, str]) -> str:
    """Return the name under which Hadoop knows this user. With Kerberos it is the ticket's."""
    if name := os.environ.get("HADOOP_PROXY_USER"):
        return name
    if not hadoop_site.is_secure(settings):
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    if klist := shutil.which("klist"):
        tickets = subprocess.run([klist], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
        if principal := re.search(r"[Pp]rincipal: ([^/@\s]+)", tickets.stdout):
            return principal[1]
    return getpass.getuser()


class Creation(NamedTuple):
    """How new files are made. None leaves the choice to the NameNode."""

    umask: int
    replication: int | None
    block_size: int | None

    @staticmethod
    def of(settings: Mapping[str, str]) -> "Creation":
        return Creation(
            _umask(settings.get(UMASK, "022")),
            _number(settings, REPLICATION, r"(\d+)()"),
            _number(settings, BLOCK_SIZE, r"(\d+)([kmgt]?)"),
        )


def _number(settings: Mapping[str, str], name: str, form: str) -> int | None:
    if name not in settings:
        return None
    found = re.fullmatch(form, settings[name].strip().lower())
    if not found or not int(found[1]):
        raise Refused(f"Hadoop's {name} must be a positive number, not {settings[name]!r}")
    return int(found[1]) << 10 * ("", "k", "m", "g", "t").index(found[2])


def _umask(text: str) -> int:
    """Parse Hadoop's two forms: what is withheld, as in 027, or what is allowed, as in u=rwx,g=rx,o=."""
    if re.fullmatch(r"0?[0-7]{3}", text := text.strip()):
        return int(text, 8)
    allowed = 0
    for clause in text.split(","):
        if not (found := re.fullmatch(r"([ugoa]*)([-+=])([rwx]*)", clause.strip())):
            raise Refused(f"Hadoop's {UMASK} must be like 027 or u=rwx,g=rx,o=, not {text!r}")
        who = sum(0o700 >> 3 * at for at, letter in enumerate("ugo") if {letter, "a"} & set(found[1] or "a"))
        what = who & sum(0o444 >> at for at, letter in enumerate("rwx") if letter in found[3])
        allowed = {"+": allowed | what, "-": allowed & ~what, "=": allowed & ~who | what}[found[2]]
    return 0o777 & ~allowed
