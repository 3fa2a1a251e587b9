"""Hosts made of Linux namespaces, on a network that leads nowhere else. Only root can make them.

Each has its own name, address, `/dev/shm` and disk at `DISK`, where its TMPDIR is. All share the machine's
other files, as a cluster shares home folders. The test's own process is on none of them.
"""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

NODES = ("node1", "node2", "node3")
CLIENT = "client"
DISK = "/mnt"
SUBNET = "10.77.0.0/24"
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate((*NODES, CLIENT), 1)}
_SWITCH = "switch"

_FURNISH = """
hostname {name}
mount -t tmpfs disk {disk}
mount -t tmpfs shm /dev/shm
mkdir -m 1777 {disk}/tmp
for file in hosts nsswitch.conf resolv.conf; do
    if [ -e /etc/$file ]; then mount --bind {folder}/$file /etc/$file; fi
done
ip link set lo up
echo ready
exec cat
"""

_SSH = """#!/bin/bash
while [[ $1 == -* ]]; do shift; done
host=$1
shift
case $host in
{cases}
*) echo "ssh: no host $host" >&2; exit 255 ;;
esac
"""


class Hosts:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.ssh = self.folder / "ssh"
        """Takes a host and a command as `ssh` does, for launchers such as `mpiexec`."""
        self._keepers = {}

    def on(self, host):
        """Return the words that run a command on a host, in the caller's working folder."""
        enter = ("nsenter", f"--target={self._keepers[host].pid}", "--net", "--mount", "--uts", "--ipc")
        # The folder is entered by name, since one that is already open would lead to this machine's mounts.
        script = f'folder=$PWD; exec {" ".join(enter)} env -C "$folder" TMPDIR={DISK}/tmp "$@"'
        return ("bash", "-c", script, host)

    def run(self, host, *command, **how):
        """Run a command that must succeed, and return what it printed."""
        done = subprocess.run([*self.on(host), *map(str, command)], capture_output=True, text=True, **how)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def disk(self, host):
        """Return where this process sees a host's disk."""
        return Path(f"/proc/{self._keepers[host].pid}/root{DISK}")

    def cut_off(self, host):
        """Drop all of a host's packets without a word. Its processes run on."""
        self.run(_SWITCH, "ip", "link", "set", host, "nomaster")

    def reconnect(self, host):
        self._plug_in(host)
        # A search for its address that began while it was cut off could still fail a new connection.
        for name in ADDRESSES:
            self.run(name, "ip", "neighbour", "flush", "all")

    def _plug_in(self, host):
        self.run(_SWITCH, "ip", "link", "set", host, "master", "lan", "up")

    def bytes_sent(self, host):
        counts = Path(f"/proc/{self._keepers[host].pid}/net/dev").read_text().partition("eth0:")[2]
        return int(counts.split()[8])

    def processes(self, host):
        """Return the ids of the processes that were started on a host."""
        keeper, found = self._keepers[host].pid, []
        # Not by network, since a practice cluster on the host makes one of its own.
        own = os.readlink(f"/proc/{keeper}/ns/ipc")
        for link in Path("/proc").glob("[0-9]*/ns/ipc"):
            with contextlib.suppress(OSError):
                if os.readlink(link) == own and int(link.parts[2]) != keeper:
                    found.append(int(link.parts[2]))
        return found

    def kill_all(self, host):
        while pids := self.processes(host):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)

    def _start(self):
        names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (self.folder / "resolv.conf").touch()
        for name in (_SWITCH, *ADDRESSES):
            script = _FURNISH.format(name=name, disk=DISK, folder=self.folder)
            command = ["unshare", "--net", "--mount", "--uts", "--ipc", "sh", "-ec", script]
            keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert keeper.stdout.readline() == b"ready\n"
            self._keepers[name] = keeper
        self.run(_SWITCH, "ip", "link", "add", "lan", "up", "type", "bridge")
        cases = []
        for name, address in ADDRESSES.items():
            peer = ("peer", "name", "eth0", "netns", self._keepers[name].pid)
            self.run(_SWITCH, "ip", "link", "add", name, "type", "veth", *peer)
            self.run(name, "sh", "-ec", f"ip address add {address}/24 dev eth0; ip link set eth0 up")
            self._plug_in(name)
            cases.append(f'{name} | {address}) set -- bash -c "$*"; {self.on(name)[2]} ;;')
        self.ssh.write_text(_SSH.format(cases="\n".join(cases)))
        self.ssh.chmod(0o755)

    def _stop(self):
        for name, keeper in self._keepers.items():
            self.kill_all(name)
            keeper.kill()
            keeper.communicate()


@contextlib.contextmanager
def running_hosts():
    """Yield three nodes and a client. Whatever still runs on them afterwards is killed."""
    with tempfile.TemporaryDirectory(prefix="mloop-hosts-") as folder:
        hosts = Hosts(folder)
        try:
            hosts._start()
            yield hosts
        finally:
            hosts._stop()
