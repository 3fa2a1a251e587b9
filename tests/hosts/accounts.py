"""Ordinary accounts on one test host, which can use this Python and Hadoop's jars wherever they are."""

import stat
import sys
from pathlib import Path

from mloop.base.folders import cache_folder
from mloop.tools.cluster.archive import archive_path
from mloop.tools.cluster.jars import lib_folder
from tests.hosts.network import DISK
from tests.support import ROOT


class Accounts:
    def __init__(self, hosts, host, names):
        self._hosts, self._host = hosts, host
        self._numbers = {name: number for number, name in enumerate(names, 4001)}
        rows = {
            "passwd": "{name}:x:{number}:{number}::{disk}/{name}:/bin/bash\n",
            "group": "{name}:x:{number}:\n",
        }
        for file, row in rows.items():
            added = (
                row.format(name=name, number=number, disk=DISK) for name, number in self._numbers.items()
            )
            (hosts.disk(host) / file).write_text(Path("/etc", file).read_text() + "".join(added))
            hosts.run(host, "mount", "--bind", f"{DISK}/{file}", f"/etc/{file}")
        for name in names:
            hosts.run(host, "install", "-d", "-o", name, "-m", "700", f"{DISK}/{name}")
        lib = lib_folder()
        self._reveal([Path(sys.base_prefix), Path(sys.prefix), ROOT / "src", lib, archive_path(lib)])

    def _reveal(self, paths):
        """Cover each private folder above these paths with an open one that holds only them."""
        real, covered = f"{DISK}/real", set()
        steps = [f"mkdir {real}", f"mount --rbind / {real}", f"mount --make-rprivate {real}"]
        for path in filter(Path.exists, map(Path.resolve, paths)):
            closed = [folder for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH]
            if closed:
                if closed[-1] not in covered:
                    covered.add(closed[-1])
                    steps.append(f"mount -t tmpfs cover {closed[-1]}")
                steps.append(f"mkdir -p {path.parent}; {'mkdir -p' if path.is_dir() else 'touch'} {path}")
                steps.append(f"mount --bind {real}{path} {path}")
        self._hosts.run(self._host, "sh", "-ec", "\n".join(["umask 0", *steps, f"umount -l {real}"]))

    def of(self, name):
        """Return the words that run a command as an account, in its home folder."""
        home, programs = f"{DISK}/{name}", f"{Path(sys.executable).parent}:/usr/bin:/bin"
        variables = (f"HOME={home}", f"PATH={programs}", f"MLOOP_CACHE={cache_folder('hadoop').parent}")
        become = ("setpriv", f"--reuid={name}", f"--regid={name}", "--clear-groups")
        clean = ("env", "-i", "-C", home, f"TMPDIR={DISK}/tmp", "LANG=C.UTF-8", *variables)
        return ("env", "-C", "/", *self._hosts.on(self._host), *become, *clean)
