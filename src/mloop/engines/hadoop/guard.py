"""Runs `mapred pipes`, and kills its job when told to, or when MLoop's process dies by any means.

Usage: python guard.py MAPRED ARGUMENT... Anything on stdin, or its end, is the order to kill.
The exit status is the client's.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading

_KILL_SECONDS = 60
NOT_KILLED = "mloop: could not kill"


def _say(line: bytes) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), line)


def main(command: list[str]) -> int:
    client = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0
    )

    def await_order() -> None:
        os.read(sys.stdin.fileno(), 1)
        if client.poll() is None:
            os.killpg(client.pid, signal.SIGKILL)

    threading.Thread(target=await_order, daemon=True).start()
    job = None
    for line in client.stdout or ():
        # The client names the job before it submits it, so no job can run unnamed.
        if named := re.search(rb"(?:Submitting tokens for|Running) job: (job_\w+)", line):
            job = named[1].decode()
        elif re.search(rb"Job job_\w+ (completed successfully|failed with state)", line):
            job = None
        _say(line)
    status = client.wait()
    if job and status:
        kill = [command[0], "job", "-kill", job]
        try:
            subprocess.run(kill, capture_output=True, timeout=_KILL_SECONDS, check=True)
        except subprocess.SubprocessError:
            _say(f"{NOT_KILLED} {job}. If it is running, end it with `mapred job -kill {job}`\n".encode())
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
