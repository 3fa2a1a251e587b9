"""Answering imports of `mrjob` with MLoop's modules, so that a job's files need no edit."""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = ("compat", "conf", "job", "parse", "protocol", "py2", "step", "util")
_PUBLIC = "mloop.mrjob"


def _missing(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"MLoop does not have {name}. Of mrjob's modules it has {', '.join(MODULES)}",
        name=name,
    )


def _submodule(name: str) -> ModuleType:
    """Programs use `mrjob.util` and the like without importing them, since `mrjob.job` does."""
    if name not in MODULES:
        raise AttributeError(str(_missing(f"mrjob.{name}")))
    return importlib.import_module(f"mrjob.{name}")


class _Explainer(MetaPathFinder):
    """Asked last, so only for what does not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name.startswith(f"{_PUBLIC}."):
            raise _missing(name)


class Aliases(MetaPathFinder, Loader):
    """Makes modules without files, so that nothing takes them for the user's or for a package to send."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top != "mrjob":
            return None
        if rest and rest not in MODULES:
            raise _missing(name)
        return ModuleSpec(name, self, is_package=not rest)

    def exec_module(self, module: ModuleType) -> None:
        real = importlib.import_module(f"mloop.{module.__name__}")
        vars(module).update({name: value for name, value in vars(real).items() if name[:2] != "__"})
        if version := getattr(real, "__version__", None):
            vars(module).update(__version__=version, __getattr__=_submodule)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that unpickles these takes them on."""
        return install, ()


def installed() -> Aliases | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, Aliases)), None)


def install() -> Aliases:
    """Put the aliases before any real mrjob."""
    if (aliases := installed()) is None:
        sys.meta_path.insert(0, aliases := Aliases())
    return aliases


def pass_to_children() -> None:
    """Give the aliases to any Python that this process starts, as in `os.system("python job.py")`."""
    folder = os.path.join(os.path.dirname(__file__), "children")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    # A process that `multiprocessing` spawns takes this path in place of its own.
    sys.path.insert(1, folder)


def explain_missing_modules() -> None:
    sys.meta_path.append(_Explainer())
