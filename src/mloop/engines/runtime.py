"""Setting up a process that exists only to run tasks."""

import gc
from collections.abc import Mapping

_DEFAULTS = {
    # There is a worker for each core already.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Tasks allocate and free arrays of a few megabytes all the time, and fresh pages are slow to get.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
}


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that such a process starts with."""
    return {**_DEFAULTS, **inherited, "PYTHONHASHSEED": "0"}


def tune() -> None:
    """Call once the core is imported."""
    gc.freeze()
    # A batch's tuples and lists are short-lived and rarely cyclic; the default scans them many times.
    gc.set_threshold(100_000, 20, 20)
    gc.enable()
