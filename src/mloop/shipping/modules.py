"""A user's own modules, as opposed to installed libraries."""

import functools
import importlib
import os
import sys
import sysconfig
import zipimport
from collections import defaultdict
from collections.abc import Iterable

TOP_LEVEL = "__mloop_code__"
"""The global in which a job file keeps its own code."""

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
MLOOP = os.path.dirname(os.path.dirname(__file__)) + os.sep
ALWAYS_THERE = frozenset({"mloop", "cloudpickle", "numpy", "pyarrow", *sys.stdlib_module_names})
_STANDARD = sysconfig.get_path("stdlib") + os.sep
_shipped: set[str] = set()


def count_as_installed(folders: Iterable[str]) -> None:
    """Take what is in these folders, which were sent to this node, for libraries."""
    _shipped.update(os.path.abspath(folder) + os.sep for folder in folders)
    _user_modules.cache_clear()


def is_in_a_package(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED) or path.startswith(tuple(_shipped))


def is_library(path: str) -> bool:
    """Say whether a file is part of Python or of an installed package."""
    return path.startswith(_STANDARD) or is_in_a_package(path)


def is_users_file(path: str) -> bool:
    """Say whether code with this file name is neither a library's nor MLoop's."""
    return not (path.startswith(("<frozen", MLOOP)) or is_library(path))


def user_modules() -> list[str]:
    """Return the imported modules of the packages that are pure Python and are not installed or MLoop's."""
    return list(_user_modules(tuple(sys.modules), tuple(map(id, list(sys.modules.values())))))


@functools.lru_cache(maxsize=1)
def _user_modules(*imported: object) -> list[str]:
    """The arguments only tell when to look again."""
    packages: defaultdict[str, list[str]] = defaultdict(list)
    own: set[str] = set()
    libraries = {"__main__", *ALWAYS_THERE}
    for name, module in list(sys.modules.items()):
        if (top := name.partition(".")[0]) in libraries:
            continue
        packages[top].append(name)
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
            (libraries if is_library(path) or not path.endswith(".py") else own).add(top)
    return [name for top in own - libraries for name in packages[top]]


def forget() -> None:
    """Make the next job import them afresh, since their files or their state may be out of date."""
    for name in user_modules():
        del sys.modules[name]
    # Python would list each zip file again, which for PySpark's takes tens of milliseconds.
    finders = sys.path_importer_cache
    spared = {
        entry: finders.pop(entry) for entry, finder in finders.copy().items() if _is_as_it_was(entry, finder)
    }
    importlib.invalidate_caches()
    finders.update(spared)


_archives: dict[str, tuple[int, ...]] = {}


def _is_as_it_was(entry: str, finder: object) -> bool:
    """Say whether a finder is for a zip file that has not changed since the last call."""
    if not isinstance(finder, zipimport.zipimporter) or not os.path.exists(finder.archive):
        return False
    status, before = os.stat(finder.archive), _archives.get(entry)
    _archives[entry] = status.st_ino, status.st_size, status.st_ctime_ns
    return before == _archives[entry]
