"""The file that defines a job, whose top level each task runs again, as mrjob's tasks do."""

import ast
import copy
import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mloop.shipping import pickling
from mloop.shipping.imports import codes_in
from mloop.shipping.modules import user_modules
from mloop.shipping.state import IMPORTS_AFRESH

Target = tuple[str, ...]
"""A global's name, followed by those of any attributes."""


def _is_main_block(statement: ast.stmt) -> bool:
    tests = ast.walk(statement.test) if isinstance(statement, ast.If) else ()
    guards = ("__name__ == '__main__'", "'__main__' == __name__")
    return any(ast.unparse(test) in guards for test in tests)


def _divide(statements: Sequence[ast.stmt], module: ModuleType) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Return the statements that tasks run, and those that only the driver has run.

    The top level ends at the statement that is running the job, with or without a guard.
    """
    frames = traceback.walk_stack(inspect.currentframe())
    line = next((line for frame, line in frames if frame.f_locals is vars(module)), sys.maxsize)
    shared: list[ast.stmt] = []
    own: list[ast.stmt] = []
    for statement in statements:
        if statement.lineno <= line:
            is_own = _is_main_block(statement) or line <= (statement.end_lineno or 0)
            (own if is_own else shared).append(statement)
    return shared, own


def _target(node: ast.expr) -> Target:
    if isinstance(node, ast.Attribute) and not isinstance(node.value, ast.Subscript):
        return (*base, node.attr) if (base := _target(node.value)) else ()
    if isinstance(node, ast.Attribute | ast.Subscript):
        return _target(node.value)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _changed(
    statements: Iterable[ast.stmt], functions: dict[str, ast.FunctionDef], is_global: bool = True
) -> Iterator[Target]:
    """Yield what some statements, and the `functions` that they call, assign to or update."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) if is_global:
                yield (name,)
            case ast.alias(name, alias) if is_global:
                yield (alias or name.partition(".")[0],)
            case ast.Global(names):
                yield from ((name,) for name in names)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield _target(node)
            case ast.Expr(ast.Call(ast.Attribute(receiver, "update" | "add" | "append" | "extend"))):
                yield _target(receiver)
            case ast.Call(ast.Name(name)) if name in functions:
                yield from _changed(functions.pop(name).body, functions, is_global=False)


def _is_own(module: ModuleType, target: Target, value: object) -> bool:
    """Say whether a value is the job's, and not part of a library or of the driver's process."""
    root = getattr(module, target[0])
    if len(target) > 1 and isinstance(root, ModuleType):
        return root.__name__ in user_modules()
    return not any(value is state for state in (os.environ, sys.argv, sys.path))


def _carrier(code: CodeType) -> FunctionType:
    """Wrap code so that it is shipped as a script's functions are: with its source and what it imports."""
    carrier = FunctionType(code, {"__name__": "__main__"})
    setattr(carrier, IMPORTS_AFRESH, True)
    return carrier


class Script:
    def __init__(self, job_class: type, module: ModuleType, path: str, source: str) -> None:
        self.name, self._package, self._path = module.__name__, module.__package__, path
        self._source = source
        self._class = job_class.__qualname__.split(".")
        shared, own = _divide(ast.parse(source).body, module)
        code = compile(ast.Module(shared, []), path, "exec", dont_inherit=True)
        self._top_level = _carrier(code)
        # Relative imports can be followed only from the module's name.
        statement = f"import {module.__spec__.name}" if self._package and module.__spec__ else ""
        self._imports = _carrier(compile(statement, path, "exec"))
        functions = {s.name: s for s in shared if isinstance(s, ast.FunctionDef)}
        changed = set(_changed(own, functions)) if self.name == "__main__" else set()
        used = {name for inner in codes_in(code) for name in inner.co_names}
        self.defines_job = self._class[0] in code.co_names and (self._class[0],) not in changed
        self._settings: dict[Target, Any] = {}
        for target in sorted(target for target in changed if target and target[0] in used):
            # It may be a function's local, or something like a connection, which only the driver can use.
            with suppress(Exception):
                value = reduce(getattr, target, module)
                if _is_own(module, target, value) and job_class not in pickling.definitions_in(value):
                    self._settings[target] = value

    @classmethod
    def of(cls, job_class: type) -> "Script | None":
        """Return None if no file's top level makes the class, as in a notebook or inside a function."""
        module = sys.modules.get(job_class.__module__)
        path = getattr(module, "__file__", None)
        found: object = module
        for name in job_class.__qualname__.split("."):
            found = getattr(found, name, None)
        if module is None or found is not job_class or not path or not os.path.isfile(path):
            return None
        linecache.checkcache(path)
        if path.endswith(".pyc") or not (source := "".join(linecache.getlines(path))):
            return None
        script = cls(job_class, module, path, source)
        return script if script.defines_job else None

    def module(self, folder: str) -> ModuleType:
        """Return an empty module for a task in `folder`, which gets a copy of the file as in mrjob."""
        module = ModuleType(self.name)
        module.__package__, module.__file__ = self._package, self._path
        if not self._package:
            module.__file__ = os.path.join(folder, os.path.basename(self._path))
            with suppress(FileExistsError), open(module.__file__, "x", encoding="utf-8") as file:
                file.write(self._source)
        return module

    def run(self, module: ModuleType) -> Any:
        """Run the top level, add what the driver's `__main__` block has set, and return the job's class."""
        exec(self._top_level.__code__, vars(module))
        for (*owners, name), value in self._settings.items():
            own = value if isinstance(value, ModuleType) else copy.deepcopy(value)
            setattr(reduce(getattr, owners, module), name, own)
        return reduce(getattr, self._class, module)
