"""Runs a command, and writes its status, seconds and CPU seconds: `timer.py REPORT COMMAND...`.

It is a process of its own so that it can adopt the command's orphans, whose CPU time would be lost.
"""

import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36
_ORPHAN_SECONDS = 120

report, *command = sys.argv[1:]
if ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
    sys.exit("cannot adopt the processes that a command leaves behind")
start = time.perf_counter()
status = subprocess.call(command)
seconds = time.perf_counter() - start
signal.alarm(_ORPHAN_SECONDS)
with suppress(ChildProcessError):
    while True:
        os.wait()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
Path(report).write_text(json.dumps([status, seconds, usage.ru_utime + usage.ru_stime]))
