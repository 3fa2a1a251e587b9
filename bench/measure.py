"""Runs one command to its end, and watches its time and memory from outside."""

import re
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil


@dataclass
class Usage:
    status: int = 0
    seconds: float = 0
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

    def watch(root: psutil.Process) -> None:
        parents = [root, *map(psutil.Process, daemons)]
        pause = 0.01
        while not ended.wait(pause):
            processes = [root]
            for parent in parents:
                with suppress(psutil.NoSuchProcess):
                    processes += parent.children(recursive=True)
            usage.sample(processes)
            if fault and not usage.struck:
                with suppress(psutil.NoSuchProcess):
                    usage.struck = fault(root)
            pause = min(pause * 1.3, 0.25)  # Often enough for short runs, too seldom to slow long ones.

    with (folder / "log").open("wb") as log, ThreadPoolExecutor(1) as watcher:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        watching = watcher.submit(watch, psutil.Process(child.pid))
        try:
            usage.status = child.wait()
            usage.seconds = time.perf_counter() - start
        finally:
            ended.set()
            child.terminate()
    watching.result()
    return usage
