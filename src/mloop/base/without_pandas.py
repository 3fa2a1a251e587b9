"""Keeping pyarrow from importing pandas, which it does on its first conversion, in a third of a second.

pyarrow looks for pandas once. If it finds none, it misreads pandas's missing values for the rest of the
process. So a process that has hidden pandas must start over if its job turns out to need it.
"""

import importlib
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, cast

# Converting so many values in the slowest way takes about as long as importing pandas.
_MOST_SPARED = 500_000
_spared: float = 0


class _Interceptor:
    """Calls `instead` when pandas is imported. Asking whether it is installed does not count."""

    def __init__(self, instead: Callable[[], None]) -> None:
        self.instead = instead

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "pandas" else None
        if spec:
            self._loader, spec.loader = spec.loader, cast(Any, self)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        self.instead()
        assert self._loader and module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # For a process that goes on, this makes the Python layer of pyarrow look again.
        with suppress(ImportError):
            sys.modules["pyarrow"].array([0]).to_pandas()


def _missing() -> None:
    raise ImportError("pandas is hidden")


def hide(start_over: Callable[[], None] = lambda: None) -> None:
    """Let pyarrow look for pandas in vain. A later import of pandas calls `start_over` first.

    A process that runs no more of the user's code has no need to start over.
    """
    global _spared
    if "pandas" in sys.modules:
        return
    _spared = math.inf
    import pyarrow as pa

    interceptor = _Interceptor(_missing)
    sys.meta_path.insert(0, interceptor)
    # Inferring a type makes both of pyarrow's layers look.
    pa.array([0])
    interceptor.instead = start_over


def is_worth_avoiding(values: int) -> bool:
    """Say whether to convert so many values in a way that may be slower, but will not import pandas."""
    global _spared
    if "pandas" in sys.modules or _spared > _MOST_SPARED:
        return False
    if not _spared and not PathFinder.find_spec("pandas"):
        _spared = math.inf
    _spared += values
    return _spared <= _MOST_SPARED


def need() -> None:
    """Import pandas, if it is installed, for a conversion whose result depends on it."""
    with suppress(ImportError):
        importlib.import_module("pandas")
