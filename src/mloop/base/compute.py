"""`pyarrow.compute`, imported on first use: that takes 20 ms, and a driver seldom needs it."""

import importlib
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any


def import_briefly() -> None:
    """Import it in half the time, for a process in which nobody asks for `help`.

    Arrow parses the docstrings of its options to write those of its functions, which then lack that part.
    """
    parser = "pyarrow.vendored.docscrape"
    stand_in: Any = SimpleNamespace(NumpyDocString=lambda text: {"Parameters": []})
    if sys.modules.setdefault(parser, stand_in) is stand_in:
        with suppress(Exception):  # Another version may want more of the parser, and gets it below.
            importlib.import_module("pyarrow.compute")
        del sys.modules[parser]
    importlib.import_module("pyarrow.compute")


if TYPE_CHECKING:
    from pyarrow.compute import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return globals().setdefault(name, getattr(importlib.import_module("pyarrow.compute"), name))
