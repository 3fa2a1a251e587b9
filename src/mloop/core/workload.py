"""What a task knows of the work ahead, from which it judges whether native code will repay compiling."""

import ctypes
import mmap
import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from mloop.base.limits import LARGE_INPUT
from mloop.core import context

LEAST_MEMORY = 8 << 20
OLDEST_LLVMLITE = (0, 45)
_MANY_PAIRS = 1_000_000


@dataclass
class Workload:
    compiles: bool = False
    is_forced: bool = False
    memory: int = 512 << 20
    input_size: float = 0
    """About how many bytes of the job's input each worker maps."""
    records_left: float = 0
    """About how many records this worker has still to give to the mapper or reducer."""


def workload() -> Workload:
    return context.task().once(Workload, Workload) if context.in_task() else Workload()


def is_forced() -> bool:
    """Say whether to use native code however little work there is, as tests and `mloop explain` want."""
    return workload().is_forced or os.environ.get("MLOOP_COMPILE") == "always"


def is_warm() -> bool:
    """Say whether this process has already paid for starting LLVM."""
    return "mloop.native.llvm" in sys.modules


def pairs_in_sight() -> float:
    """Return about how many pairs this worker's maps yield."""
    if not context.in_task():
        return 0
    counts = context.task().statistics
    return workload().records_left * counts["map_output_records"] / max(1, counts["input_records"])


def uses_kernels() -> bool:
    """Say whether the core should group with native code. `--no-compile` is only about users' functions."""
    work = workload()
    least = LARGE_INPUT // 8 if is_warm() else LARGE_INPUT if work.compiles else 4 * LARGE_INPUT
    is_worth_it = work.input_size >= least or pairs_in_sight() >= _MANY_PAIRS
    return (is_worth_it or is_forced()) and work.memory >= LEAST_MEMORY and has_llvm()


def _may_run_new_code() -> bool:
    """SELinux or systemd may forbid it. LLVM does not notice, so its code would crash."""
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        rights = mmap.PROT_READ | mmap.PROT_EXEC
        return not ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), rights)


@cache
def has_llvm() -> bool:
    """A cluster's nodes are not sent it for small jobs, and their own may be too old."""
    if (spec := find_spec("llvmlite")) is None or not spec.origin:
        return False
    # Importing it would keep out the one that a later job brings, and `importlib.metadata` is slow.
    beside = " ".join(os.listdir(os.path.dirname(os.path.dirname(spec.origin))))
    version = re.search(r"\bllvmlite-(\d+)\.(\d+)\S*-info", beside)
    return (not version or (int(version[1]), int(version[2])) >= OLDEST_LLVMLITE) and _may_run_new_code()
