"""Child processes: their pipes, their lifelines and how they ended."""

import fcntl
import os
import select
import signal
import sys
from contextlib import suppress

PIPE_BYTES = 1 << 20


def enlarge(pipe: int) -> None:
    """Let a whole batch cross a pipe in one switch. Linux refuses once a user has many such pipes."""
    if sys.platform == "linux":
        with suppress(PermissionError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def tie(lifeline: int, pid: int) -> None:
    """Have the kernel kill `pid`, or the group `-pid`, when the other end of this pipe closes.

    A watching thread would not do: user code can hold the interpreter's lock for ever.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, pid)
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def is_readable(descriptor: int, seconds: float = 0) -> bool:
    """Say whether data or the end comes in time. `select` would refuse a descriptor above 1023."""
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(1000 * seconds))


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def lacks_terminal(pid: int) -> bool:
    """Say whether a process exists and has no controlling terminal."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()[4] == b"0"
    except (FileNotFoundError, ProcessLookupError):
        return False


def describe_exit(status: int) -> str:
    """Complete "the process ..." for a status as `subprocess` gives it: negative for a signal."""
    if status >= 0:
        return f"exited with status {status}"
    name = {member.value: member.name for member in signal.Signals}.get(-status, f"signal {-status}")
    hint = ", which is also how the system ends a process when memory runs out" if name == "SIGKILL" else ""
    return f"was killed by {name}{hint}"
