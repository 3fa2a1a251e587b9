"""Finds the modules that a job needs, from its pickle and its import statements, without running it."""

import dis
import importlib.machinery
import importlib.util
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from mloop.engines.hadoop.shipping.layers import package_files


class Imports:
    """The closure of what some code imports. A name that cannot be found is taken to be optional."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.installed: set[str] = set()
        """Top-level modules that an installer put here, and whose metadata says what they need in turn."""
        self.files: dict[str, Path] = {}
        """The user's own modules and their data, by path from the root of the import path."""
        self._folders = [str(folder) for folder in folders]
        self._specs: dict[str, importlib.machinery.ModuleSpec | None] = {}

    def pickle(self, value: object) -> bytes:
        """Pickle a value, and add the modules that loading it and calling its functions would import."""
        imports = self

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, part: object) -> Any:
                reduced = super().reducer_override(part)
                if isinstance(part, ModuleType):
                    imports.add_module(part.__name__)
                elif isinstance(part, CodeType):
                    imports._add_code(part, "")
                elif reduced is NotImplemented or not isinstance(part, FunctionType | type):
                    imports.add_module(str(getattr(part, "__module__", "builtins")))
                return reduced

        buffer = io.BytesIO()
        Pickler(buffer).dump(value)
        return buffer.getvalue()

    def add_source(self, path: Path, package: str = "") -> None:
        """Add what a Python file imports, inside its functions too."""
        try:
            code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
        except SyntaxError:
            return  # If a task does import it, the error there names the line.
        self._add_code(code, package)

    def add_module(self, name: str) -> None:
        top = name.partition(".")[0]
        if name in self._specs or top in ("mloop", "__main__", ""):
            return
        parent = name.rpartition(".")[0]
        self.add_module(parent)
        spec = self._specs[name] = self._find(name, parent)
        if spec is None:
            return
        origin = Path(spec.origin) if spec.has_location and spec.origin else None
        if _is_installed(origin or Path(next(iter(spec.submodule_search_locations or ()), ""))):
            self.installed.add(top)
            self._specs[name] = None
        elif origin:
            relative = name.replace(".", "/")
            if spec.submodule_search_locations is None:
                self.files[str(Path(relative).with_name(origin.name))] = origin
            else:
                self.files |= package_files(origin.parent, relative)
            if origin.suffix == ".py":
                self.add_source(origin, spec.parent or "")

    def _find(self, name: str, parent: str) -> importlib.machinery.ModuleSpec | None:
        if parent:
            package = self._specs.get(parent)
            folders = list(package.submodule_search_locations or ()) if package else []
            # By its last name alone: Python would look for a namespace package's parent among those imported.
            spec = importlib.machinery.PathFinder.find_spec(name.rpartition(".")[2], folders)
            if spec:
                spec.name = name
                if spec.submodule_search_locations is not None:
                    spec.submodule_search_locations = list(spec.submodule_search_locations)
            return spec
        sibling = importlib.machinery.PathFinder.find_spec(name, self._folders)
        if sibling and sibling.has_location:
            return sibling
        if name in sys.stdlib_module_names:
            return None
        try:
            found = importlib.util.find_spec(name)
        except ValueError:  # A module that was made in memory.
            found = None
        return found or sibling

    def _add_code(self, code: CodeType, package: str) -> None:
        for name in _imported(code, package):
            self.add_module(name)


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _imported(code: CodeType, package: str) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = steps[at - 2].argval, steps[at - 1].argval
            try:
                module = importlib.util.resolve_name("." * level + step.argval, package)
            except ImportError:
                continue
            yield module
            yield from (f"{module}.{member}" for member in members or ())
        # `import_module("name")`, whose argument is the next constant.
        elif step.argval in ("import_module", "__import__") and step.opname.startswith("LOAD_"):
            constants = [later.argval for later in steps[at + 1 : at + 3] if later.opname == "LOAD_CONST"]
            yield from (name for name in constants[:1] if isinstance(name, str))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported(constant, package)
