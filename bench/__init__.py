"""The benchmark: MLoop and its peers on the same data, side by side. Run `python -m bench --help`."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))


class BenchError(Exception):
    """Something that the benchmark needs is missing or has failed."""
