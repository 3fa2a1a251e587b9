"""Proving that no other code can look at an instance's attributes while they are in native memory.

A combiner, a partitioner, a reader or a thread may run between two calls, and would find them out of date.
"""

import gc
import sys
import threading
from collections.abc import Iterable
from types import FrameType, FunctionType, ModuleType
from typing import Any

from mloop.shipping.modules import ALWAYS_THERE, is_users_file

_MOST_SEARCHED = 100_000
_PLAIN = frozenset([list, tuple, dict, set, frozenset])


def _references(objects: dict[int, Any]) -> list[int]:
    return list(map(sys.getrefcount, objects.values()))


_UNUSED = _references({0: []})[0]


def are_private(owner: Any, names: Iterable[str], held: dict[int, Any]) -> bool:
    """Say whether each of these objects has one reference, from an attribute or from another of them.

    They are all the changeable containers that the attributes lead to, and the tuples on the way. The caller
    must keep them nowhere else.
    """
    is_inherited = any(id(getattr(owner, name, None)) in held for name in names if name not in vars(owner))
    counts = {*_references(held), *_references({0: vars(owner)})}
    return not is_inherited and counts == {_UNUSED + 1}


def _is_foreign(given: Any, home: str) -> bool:
    """Say so of a library's code, and of MLoop's objects. `home` is the job's package, installed or not."""
    kind = type(given)
    if issubclass(kind, ModuleType):
        scope = vars(given)
    elif kind is FunctionType:
        scope = given.__globals__
    elif issubclass(kind, type):
        scope = getattr(sys.modules.get(given.__module__), "__dict__", {})
        scope = scope if scope.get(given.__name__) is given else {}
    else:
        return kind is FrameType or _package(kind.__module__) == "mloop"
    package, path = _package(scope.get("__name__")), scope.get("__file__")
    return package != home and (not is_users_file(path) if isinstance(path, str) else package in ALWAYS_THERE)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def is_out_of_reach(owner: Any) -> bool:
    """Say whether the instance is nowhere that its class, its globals or a thread leads to."""
    home = _package(type(owner).__module__)
    level: list[Any] = [type(owner), *threading.enumerate()]
    seen = {id(vars(sys.modules["builtins"]))}
    while level and len(seen) < _MOST_SEARCHED:
        if id(owner) in map(id, level):
            return False
        fresh = {id(each): each for each in filter(gc.is_tracked, level) if id(each) not in seen}
        seen.update(fresh)
        level = gc.get_referents(
            *(e for e in fresh.values() if type(e) in _PLAIN or not _is_foreign(e, home))
        )
    return not level
