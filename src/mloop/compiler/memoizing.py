"""Proving that `lru_cache` makes no difference to a function but to its time.

Compiled code passes the cache by, which would go on giving what it had found before some change.
"""

import ast
import linecache
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any

from mloop.compiler.source import parsed
from mloop.shipping.modules import user_modules

CACHED = type(cache(len))

_FIXED = (NoneType, bool, int, float, str, bytes, range, Decimal, re.Pattern, FunctionType, CACHED)
_ANY = "*"
_INDIRECT = re.compile(r"(?<![\w.])(setattr|globals|vars|exec)\(|\.__(dict|globals)__\b")


def is_fixed(given: Any) -> bool:
    """Say whether a value holds nothing that a job changes. A function's own names are seen as it runs."""
    kind = type(given)
    if kind is tuple or kind is frozenset:
        return all(map(is_fixed, given))
    if kind is ModuleType or kind is type:
        module = given.__name__ if kind is ModuleType else given.__module__
        return module.partition(".")[0] in sys.stdlib_module_names
    if kind is BuiltinFunctionType:
        return given.__self__ is None or is_fixed(given.__self__)
    return kind in _FIXED


def _texts(function: FunctionType, sources: Mapping[str, str]) -> Iterator[str]:
    """Yield the function's file, the stage's, and those that import its package or a cache from there."""
    package = str(function.__module__).partition(".")[0]

    def leads_there(given: Any) -> bool:
        home = given.__name__ if type(given) is ModuleType else type(given) is CACHED and given.__module__
        return str(home).partition(".")[0] == package

    scopes = [vars(sys.modules[name]) for name in user_modules()]
    paths = {scope.get("__file__") or "" for scope in scopes if any(map(leads_there, scope.values()))}
    for path in {function.__code__.co_filename, *sources, *paths}:
        yield sources.get(path) or "".join(linecache.getlines(path))


def _assigned(node: ast.AST) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)]


@lru_cache(64)
def _rebound(text: str) -> frozenset[str]:
    """Return the names that a file may give a second value, whatever their scope."""
    with suppress(SyntaxError, ValueError):  # The file is no longer what was run.
        counts = Counter(_assigned(tree := parsed(text)))
        found = {name for name, count in counts.items() if count > 1}
        for node in ast.walk(tree):
            if isinstance(node, ast.Global | ast.Nonlocal):
                found.update(node.names)
            elif isinstance(node, ast.For | ast.While):
                found.update(_assigned(node))
            elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                found.add(node.attr)
        return frozenset([_ANY] if _INDIRECT.search(text) else found)
    return frozenset([_ANY])


def may_be_rebound(name: str, function: FunctionType, sources: Mapping[str, str]) -> bool:
    """Say so of a global or a closure's variable that the function reads."""
    return any({name, _ANY} & _rebound(text) for text in _texts(function, sources))


def is_inspected(function: FunctionType, sources: Mapping[str, str]) -> bool:
    return any("cache_info" in text for text in _texts(function, sources))
