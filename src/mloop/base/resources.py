"""The cores and memory that this process may use, which in Docker or Slurm are less than the machine has."""

import functools
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from mloop.base.options import Options

# What a process holds before any record: Python, Arrow, NumPy and the compiler.
PROCESS_BYTES = 128 << 20
_LEAST_TASK_MEMORY = 32 << 20
# A task's peak, for each byte of its --memory.
_PEAK_RATIO = 1.5

_PROC = Path("/proc/self")


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of those above it, whose limits hold too."""
    try:
        groups, mounts = (os.fsdecode((_PROC / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except FileNotFoundError:
        return
    # Version 2 has one hierarchy, which is listed with no controller's name.
    own = {
        name: PurePosixPath(path)
        for names, path in re.findall(r"(?m)^\d+:([^:]*):(.*)$", groups)
        for name in names.split(",")
    }
    for root, top, kind, flags in re.findall(
        r"(?m)^(?:\S+ ){3}(\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$", mounts
    ):
        group = own.get("" if kind == "cgroup2" else controller)
        if group and (kind == "cgroup2" or controller in flags.split(",")):
            for path in (group, *group.parents):
                if path.is_relative_to(_unescaped(root)):
                    yield Path(_unescaped(top), path.relative_to(_unescaped(root)))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Return the numbers in some files, or none if a file is absent or sets no limit."""
    with suppress(FileNotFoundError, PermissionError):
        words = [word for name in names for word in (folder / name).read_text().split()]
        if all(word.isdecimal() for word in words):
            return list(map(int, words))
    return []


def _slurm(name: str) -> int:
    """Slurm may watch a job's use and kill it without a control group. 0 is no limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


@functools.cache
def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups("cpu"):
        if quota := _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(filter(None, [*limits, _slurm("CPUS_ON_NODE")]))


@functools.cache
def memory() -> int:
    """Return the bytes that this process and its fellows on this machine may use together."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder, name)
    granted = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    return min(filter(None, [*limits, granted << 20]))


def tasks_within(total: int, task_memory: int) -> int:
    """Return how many workers with this --memory fit in `total` bytes. There is always one."""
    return max(1, int(total // (PROCESS_BYTES + task_memory * _PEAK_RATIO)))


def task_memory(options: Options, share: int) -> int:
    """Return the --memory of a worker that has `share` bytes in all. Only the default is ever lowered."""
    # A size that the user gave was parsed into a number of its own, even if it equals the default.
    if options.memory is not Options().memory:
        return options.memory
    fitting = int((share - PROCESS_BYTES) / _PEAK_RATIO) >> 20 << 20
    return min(options.memory, max(_LEAST_TASK_MEMORY, fitting))
