"""Runs one command to its end, and watches its time and memory from outside."""

import json
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from bench import ROOT, BenchError


@dataclass
class Usage:
    status: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    tree_bytes: int = 0
    """The highest sampled sum of resident sizes. Pages that processes share count once for each."""
    process_bytes: int = 0
    """The highest resident size of any one process, by the kernel's own high-water mark."""
    programs: set[str] = field(default_factory=set)
    struck: bool = False
    """Whether a fault was dealt before the command ended."""

    def sample(self, processes: Sequence[psutil.Process]) -> None:
        resident = 0
        for process in processes:
            with suppress(OSError):  # It has ended since it was listed.
                status = Path(f"/proc/{process.pid}/status").read_text()
                sizes = {name: int(kib) << 10 for name, kib in re.findall(r"Vm(\w+):\s+(\d+) kB", status)}
                self.programs.add(status.split()[1])
                resident += sizes.get("RSS", 0)
                self.process_bytes = max(self.process_bytes, sizes.get("HWM", 0))
        self.tree_bytes = max(self.tree_bytes, resident)


Fault = Callable[[psutil.Process], bool]
"""Looks at the running command, and returns True once it has broken something."""


def measure(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    daemons: Sequence[int] = (),
    fault: Fault | None = None,
) -> Usage:
    """Run `command` in `folder`, with its messages in `folder/log`.

    Memory covers the command, its descendants and those of `daemons`, but not the daemons themselves.
    """
    usage = Usage()
    ended = threading.Event()

    def watch(timer: psutil.Process) -> None:
        parents = [timer, *map(psutil.Process, daemons)]
        pause = 0.01
        while not ended.wait(pause):
            processes = []
            for parent in parents:
                with suppress(psutil.NoSuchProcess):
                    processes += parent.children(recursive=True)
            usage.sample(processes)
            if fault and not usage.struck:
                with suppress(psutil.NoSuchProcess):
                    usage.struck = any(map(fault, timer.children()[:1]))
            pause = min(pause * 1.3, 0.25)  # Often enough for short runs, too seldom to slow long ones.

    report = folder / "times.json"
    timed = [sys.executable, "-I", str(ROOT / "bench/timer.py"), str(report), *command]
    with (folder / "log").open("wb") as log, ThreadPoolExecutor(1) as watcher:
        child = subprocess.Popen(timed, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        timer = psutil.Process(child.pid)
        watching = watcher.submit(watch, timer)
        try:
            child.wait()
        finally:
            ended.set()
            with suppress(psutil.NoSuchProcess):
                for process in timer.children():
                    process.terminate()
    watching.result()
    if not report.exists():
        raise BenchError(f"it did not start, or it left processes running\n{log_ending(folder)}")
    usage.status, usage.seconds, usage.cpu_seconds = json.loads(report.read_text())
    return usage


def log_ending(folder: Path) -> str:
    return "\n".join((folder / "log").read_text(errors="replace").splitlines()[-25:])
