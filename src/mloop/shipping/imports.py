"""Finds the modules that a job needs, from its import statements, without running it."""

import contextlib
import dis
import functools
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType

_IMPORTERS = ("import_module", "__import__")


class Imports:
    """The closure of what some code imports. A name that cannot be found is taken to be optional."""

    def __init__(self, modules: Iterable[str] = (), codes: Iterable[CodeType] = ()) -> None:
        self.installed: set[str] = set()
        """Top-level modules that an installer put here, and whose metadata says what they need in turn."""
        self.files: dict[str, Path] = {}
        """The user's own modules and their data, by path from the root of the import path."""
        self.codes: list[CodeType] = []
        self._folders: dict[str, list[str]] = {}
        for name in modules:
            self.add_module(name)
        for code in codes:
            self.add_code(code)

    def add_code(self, code: CodeType, package: str = "") -> None:
        self.codes.append(code)
        for name in imported(code, package):
            self.add_module(name)

    def add_module(self, name: str) -> None:
        top, parent = name.partition(".")[0], name.rpartition(".")[0]
        if name in self._folders or top in ("mloop", "__main__", "") or top in sys.stdlib_module_names:
            return
        self.add_module(parent)
        self._folders[name] = []
        if (spec := self._find(name, parent)) is None:
            return
        origin = Path(spec.origin) if spec.has_location and spec.origin else None
        folders = list(spec.submodule_search_locations or ())
        if any(_is_installed(Path(place)) for place in ([origin] if origin else folders)):
            self.installed.add(top)
            return
        self._folders[name] = folders
        if origin is None:
            return
        relative = name.replace(".", "/")
        if folders:
            self.files |= package_files(origin.parent, relative)
        else:
            self.files[str(Path(relative).with_name(origin.name))] = origin
            if parent and f"{parent.replace('.', '/')}/__init__.py" not in self.files:
                self.files |= _data_beside(origin, parent.replace(".", "/"))
        if origin.suffix == ".py":
            # If a task does import a broken module, the error there names the line.
            with contextlib.suppress(SyntaxError):
                code = compile(origin.read_bytes(), origin, "exec", dont_inherit=True)
                self.add_code(code, name if folders else parent)

    def _find(self, name: str, parent: str) -> ModuleSpec | None:
        if parent:
            # Asked for its whole name, Python would import the parent.
            spec = PathFinder.find_spec(name.rpartition(".")[2], self._folders[parent])
            if spec and not spec.has_location:  # A namespace package, which would look along sys.path next.
                places = (Path(folder, spec.name) for folder in self._folders[parent])
                spec.submodule_search_locations = [str(place) for place in places if place.is_dir()]
            return spec
        try:
            return importlib.util.find_spec(name)
        except ValueError:  # A module that was made in memory.
            return None


def package_files(folder: Path, name: str) -> dict[str, Path]:
    """Return the modules and data of the package in `folder`, by their paths under `name`."""
    files: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [sub for sub in folders if sub != "__pycache__" and not sub.startswith(".")]
        paths = (Path(parent, file) for file in names if not file.startswith("."))
        files |= {f"{name}/{path.relative_to(folder)}": path for path in paths if path.is_file()}
    return files


def _data_beside(module: Path, name: str) -> dict[str, Path]:
    """Return the data in the folder of a package without `__init__.py`, but not other code's subfolders."""
    files = package_files(module.parent, name)
    of_code = {path.parent for path in files.values() if path.suffix == ".py"} - {module.parent}
    return {
        name: path
        for name, path in files.items()
        if path.suffix != ".py" and of_code.isdisjoint(path.parents)
    }


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield some code, and that of the functions and classes inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@functools.lru_cache(maxsize=1 << 12)
def imported(code: CodeType, package: str) -> frozenset[str]:
    """Return the names that some code may import as modules."""
    return frozenset(_imported(code, package))


def _imported(code: CodeType, package: str) -> Iterator[str]:
    # Disassembling is slow, and most functions import nothing.
    imports = dis.opmap["IMPORT_NAME"] in code.co_code[::2] or {*_IMPORTERS} & {*code.co_names}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"] if imports else []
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
        elif step.argval in _IMPORTERS and step.opname.startswith("LOAD_"):
            constants = [later.argval for later in steps[at + 1 : at + 3] if later.opname == "LOAD_CONST"]
            yield from (name for name in constants[:1] if isinstance(name, str))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported(constant, package)
