"""Translating names: local variables, closures and globals."""

import ast
import re
import sys
from collections.abc import Mapping
from decimal import Decimal
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any

from mloop.compiler import source, types
from mloop.compiler.coder import Coder
from mloop.compiler.flow import Frame, Variable
from mloop.compiler.outside import MISSING
from mloop.compiler.values import UNBOUND, Value

_FIXED = (NoneType, bool, int, float, str, bytes, range, Decimal, re.Pattern, FunctionType)


def _outer(function: FunctionType, name: str) -> Any:
    if name in (free := function.__code__.co_freevars):
        try:
            return (function.__closure__ or ())[free.index(name)].cell_contents
        except ValueError:
            return MISSING
    return _global(function, name)


def _global(function: Any, name: str) -> Any:
    found = function.__globals__.get(name, MISSING)
    return function.__builtins__.get(name, MISSING) if found is MISSING else found


def _is_fixed(given: Any) -> bool:
    """Say whether a value holds nothing that a job changes. A function's own names are seen as it runs."""
    kind = type(given)
    if kind is tuple or kind is frozenset:
        return all(map(_is_fixed, given))
    if kind is ModuleType or kind is type:
        module = given.__name__ if kind is ModuleType else given.__module__
        return module.partition(".")[0] in sys.stdlib_module_names
    if kind is BuiltinFunctionType:
        return given.__self__ is None or _is_fixed(given.__self__)
    return kind in _FIXED or kind.__name__ == "_lru_cache_wrapper"


class Lookups(Coder):
    _sources: Mapping[str, str]

    def variable(self, name: str) -> Variable | None:
        """Return the compiled variable that a name stands for, if it does."""
        frame: Frame | None = self.frame
        self._check_not_private(name)
        while frame and name not in frame.names.declared_global:
            if name in frame.names.local:
                return frame.number, name
            frame = frame.parent
        return None

    def _check_not_private(self, name: str) -> None:
        # In a class, Python changes such a name.
        if name.startswith("__") and not name.endswith("__"):
            self.refuse(f"the private name {name}")

    def _of_name(self, node: ast.Name) -> Value:
        if key := self.variable(node.id):
            return self._local(key)
        function, frame = self.frame.function, self.frame
        while frame.parent and node.id not in frame.names.declared_global:
            frame = frame.parent
        look = _global if node.id in frame.names.declared_global else _outer
        found = self.outside.read((look, function, node.id), lambda: look(function, node.id))
        if found is MISSING:
            self.refuse(f"the undefined name {node.id}")
        if self.is_cached and not source.is_library(function):
            # The cache would go on giving what it had found before the change.
            is_rebound = source.file_has(function, self._sources, rf"\b(global|nonlocal) .*\b{node.id}\b")
            if is_rebound or not _is_fixed(found):
                self.refuse(f"reading {node.id}, which may change, under lru_cache")
        return self.constant(found)

    def _local(self, key: Variable) -> Value:
        if key not in self.variables:
            self.inference.learn(("wanted", key))
        found = self.variables.get(key, UNBOUND)

        def usable(single: Value) -> Value:
            if single.type is types.CAUGHT:
                self.refuse(f"using the exception {key[1]}")
            return self.fall_back() if single.type is types.UNBOUND else single

        is_doubtful = any(kind in (types.UNBOUND, types.CAUGHT) for kind in types.variants(found.type))
        return self.split(found, usable) if is_doubtful else found
