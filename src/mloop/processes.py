"""Saying how a child process ended."""

import signal


def describe_exit(status: int) -> str:
    """Complete "the process ..." for a status as `subprocess` gives it: negative for a signal."""
    if status >= 0:
        return f"exited with status {status}"
    name = {member.value: member.name for member in signal.Signals}.get(-status, f"signal {-status}")
    hint = ", which is also how the system ends a process when memory runs out" if name == "SIGKILL" else ""
    return f"was killed by {name}{hint}"
