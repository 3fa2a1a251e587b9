"""What the driver tells a new process of this engine."""

import os
import sys
from collections.abc import Sequence

PREPARE = b"p"
"""Tells the fork server that a large job is coming. Any other order is for a worker."""

# The collector would search the libraries' objects again and again. `runtime.tune` turns it on.
_BOOT = (
    "import gc, sys; gc.disable()\n"
    "descriptors = map(int, sys.argv[1].split()); sys.path[:] = sys.argv[2:]; del sys.argv[1:]\n"
    "from mloop.engines.local.{} import main; main(*descriptors)"
)


def command(module: str, descriptors: Sequence[int]) -> list[str]:
    """Return the command that calls the `main` of a module beside this one."""
    numbers = " ".join(map(str, descriptors))
    return [sys.executable, "-c", _BOOT.format(module), numbers, *map(os.path.abspath, sys.path)]
