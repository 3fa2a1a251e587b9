"""Translating names: local variables, closures and globals."""

import ast
from functools import partial
from types import FunctionType
from typing import Any

from mloop.compiler import memoizing, source, types
from mloop.compiler.coder import Coder
from mloop.compiler.flow import Frame, Variable
from mloop.compiler.outside import MISSING
from mloop.compiler.values import UNBOUND, Value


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


class Lookups(Coder):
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
        if variable := self.variable(node.id):
            return self._local(variable)
        function, frame = self.frame.function, self.frame
        while frame.parent and node.id not in frame.names.declared_global:
            frame = frame.parent
        look = _global if node.id in frame.names.declared_global else _outer
        found = self.outside.read(key := (look, function, node.id), partial(look, function, node.id))
        if found is MISSING:
            self.refuse(f"the undefined name {node.id}")
        if self.is_cached and not source.is_library(function):
            self.require_fixed(node.id, found)
            self.require_bound_once(node.id, key, partial(look, function, node.id))
        return self.constant(found)

    def require_fixed(self, name: str, found: Any) -> None:
        if not memoizing.is_fixed(found):
            self.refuse(f"reading {name}, which may change, under lru_cache")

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
