"""The command that starts a process of this engine."""

import os
import sys
from collections.abc import Sequence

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
