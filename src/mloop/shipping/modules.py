"""A user's own modules, as opposed to installed libraries, and what a program has set in them."""

import ast
import functools
import os
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def user_modules() -> list[str]:
    """Return the imported modules of the packages that are pure Python and are not installed or MLoop's."""
    standard = sysconfig.get_path("stdlib") + os.sep
    packages: defaultdict[str, list[str]] = defaultdict(list)
    own: set[str] = set()
    libraries = {"mloop", "__main__", "numpy", "pyarrow", *sys.stdlib_module_names}
    for name, module in list(sys.modules.items()):
        if (top := name.partition(".")[0]) in libraries:
            continue
        packages[top].append(name)
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
            installed = path.startswith(standard) or any(folder in path for folder in _INSTALLED)
            (libraries if installed or not path.endswith(".py") else own).add(top)
    return [name for top in own - libraries for name in packages[top]]


def reachable(names: Iterable[str]) -> list[ModuleType]:
    """Return the user's imported modules among `names`, and those that their globals lead to."""
    own = set(user_modules())
    found: dict[str, ModuleType] = {}
    waiting = list(names)
    while waiting:
        if (name := waiting.pop()) in own and name not in found:
            found[name] = sys.modules[name]
            for value in list(vars(found[name]).values()):
                if isinstance(value, ModuleType):
                    waiting.append(value.__name__)
                elif isinstance(value, type | FunctionType):
                    waiting.append(value.__module__)
    return [found[name] for name in sorted(found)]


@functools.cache
def _literals(path: str, modified: float) -> dict[str, Any]:
    """Return the globals that a source file sets just once, and to a literal."""
    with open(path, "rb") as file:
        statements = ast.parse(file.read()).body
    outer = (s for s in statements if not isinstance(s, ast.FunctionDef | ast.ClassDef))
    names = (node for statement in outer for node in ast.walk(statement) if isinstance(node, ast.Name))
    stores = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    found = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if stores[name] == 1:
                    with suppress(ValueError, TypeError):
                        found[name] = ast.literal_eval(value)
    return found


def settings(module: ModuleType) -> dict[str, Any]:
    """Return the globals that a program has changed from their literal defaults, as in `config.SIZE = 9`.

    Computed globals are left out, since they may rightly differ in a task: a path from `__file__`, say.
    """
    try:
        defaults = _literals(path := module.__file__ or "", os.path.getmtime(path))
    except (AttributeError, OSError, SyntaxError):
        return {}
    now = vars(module)
    changed = {}
    for name, default in defaults.items():
        with suppress(Exception):  # It may be gone, or hold arrays, which `==` cannot sum up.
            if type(now[name]) is type(default) and now[name] == default:
                continue
        if name in now and not name.startswith("__"):
            changed[name] = now[name]
    return changed
