"""Finds and ends a cluster's processes by a mark in their environment, which a reused process id lacks."""

import contextlib
import os
import signal
import time
from collections.abc import Iterable
from pathlib import Path

# Every process of a daemon, containers included, has this variable. It holds the daemon's folder.
MARK = "MLOOP_DAEMON"
_STOP_SECONDS = 5


def daemon_of(cluster: Path, pid: int) -> str | None:
    """Return the daemon that a process is or descends from."""
    prefix = os.fsencode(f"{MARK}={cluster}/")
    with contextlib.suppress(OSError):
        for variable in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            if variable.startswith(prefix):
                return os.fsdecode(variable.removeprefix(prefix))
    return None


def running(cluster: Path) -> dict[int, str]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid: daemon for pid in pids if (daemon := daemon_of(cluster, pid))}


def stop(cluster: Path, daemons: Iterable[str], how: signal.Signals) -> None:
    daemons = set(daemons)
    deadline = time.monotonic() + _STOP_SECONDS
    while time.monotonic() < deadline:
        pids = [pid for pid, daemon in running(cluster).items() if daemon in daemons]
        if not pids:
            return
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
        time.sleep(0.1)
