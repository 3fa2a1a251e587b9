"""`pyarrow.compute`, imported on first use: that takes 20 ms, and a driver seldom needs it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyarrow.compute import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return globals().setdefault(name, getattr(importlib.import_module("pyarrow.compute"), name))
