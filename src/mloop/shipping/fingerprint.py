"""A digest of everything that decides a job's result, which is the same in any process.

Pickles will not do: they vary with hash seeds, object identity and line numbers.
"""

import copyreg
import hashlib
import marshal
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle

from mloop.core.columns import ATOMS
from mloop.shipping import modules
from mloop.shipping.imports import Imports
from mloop.shipping.pickling import CACHED_FUNCTION, travels_by_value

_BOOKKEEPING = {"__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


class Opaque(Exception):
    """A value cannot be looked into, so it has no digest."""


def of_file(path: str) -> bytes:
    """Return a digest of a file's content, or of a directory's."""
    if os.path.isdir(path):
        entries = sorted(os.listdir(path))
        return hashlib.sha256(repr([(name, of_file(f"{path}/{name}")) for name in entries]).encode()).digest()
    status = os.stat(path)
    return _of_content(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _of_content(path: str, *version: int) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@cache
def _installed() -> list[str]:
    """Return the interpreter's version and those of all packages, MLoop's included."""
    folders = [folder for folder in sys.path if folder.endswith("-packages") and os.path.isdir(folder)]
    return [sys.version, *sorted(name for f in folders for name in os.listdir(f) if name.endswith("-info"))]


def _global_names(code: CodeType) -> set[str]:
    inner = (_global_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _variables(values: Iterable[object]) -> list[str | None]:
    """Any string that a function uses may name an environment variable that it reads."""
    return [os.environ.get(value) for value in values if isinstance(value, str) and value.isidentifier()]


def _state(module: ModuleType) -> dict[str, Any]:
    """Return a module's plain globals, which may come from a file, the environment or the program."""
    plain = (*ATOMS, tuple, list, dict, set, frozenset)
    found = {name: value for name, value in vars(module).items() if type(value) in plain and name[:2] != "__"}
    return found | modules.settings(module)


class Fingerprinter:
    """Lasts for a run, so that each module's imports are traced once."""

    def __init__(self) -> None:
        self._imported: dict[str | CodeType, list[Path]] = {}
        self._by_value = cache(travels_by_value)

    def of(self, value: object) -> str:
        self._seen: dict[int, tuple[int, object]] = {}
        self._sources: set[Path] = set()
        self._modules: set[str] = set()
        try:
            digest = self._digest(value)
            states = self._digest([_state(module) for module in modules.reachable(self._modules)])
            sources = sorted(of_file(str(path)) for path in self._sources)
            return self._digest((digest, states, sources, _installed())).hex()
        except Exception as error:
            raise Opaque(f"it holds something that cannot be compared: {error!r}") from error

    def _digest(self, value: Any) -> bytes:
        kind = type(value)
        if kind in ATOMS or (kind in (tuple, list) and ATOMS.issuperset(map(type, value))):
            # Version 2 writes equal objects alike, whether or not they are the same object.
            return hashlib.sha256(marshal.dumps(value, 2)).digest()
        if id(value) in self._seen:
            return b"again %d" % self._seen[id(value)][0]
        if kind is not tuple:
            self._seen[id(value)] = len(self._seen), value
        digests = map(self._digest, self._parts(value))
        ordered = sorted(digests) if isinstance(value, set | frozenset) else digests
        return hashlib.sha256(kind.__qualname__.encode() + b"".join(ordered)).digest()

    def _trace(self, start: str | CodeType) -> None:
        """Note the user's source files that a module or some code imports."""
        self._modules.update([start] if isinstance(start, str) else start.co_names)
        if start not in self._imported:
            imports = Imports()
            imports.add_module(start) if isinstance(start, str) else imports.add_code(start)
            self._imported[start] = [path for path in imports.files.values() if path.suffix in (".py", ".so")]
        self._sources.update(self._imported[start])

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (tuple, list, set, frozenset):
            return list(value)
        if kind in (dict, MappingProxyType):
            return list(value), list(value.values())
        if kind is CodeType:
            variables = _variables(value.co_consts)
            names = value.co_names, value.co_varnames
            return value.co_code, value.co_consts, names, value.co_exceptiontable, variables
        if isinstance(value, ModuleType):
            if self._by_value(value.__name__):
                return [of_file(value.__file__ or "")]
            self._trace(value.__name__)
            return [value.__name__]
        if isinstance(value, type | FunctionType | BuiltinFunctionType) and value.__module__:
            return self._definition(value)
        if kind is CACHED_FUNCTION or (hasattr(value, "py_func") and hasattr(value, "__wrapped__")):
            # Caches and Numba's functions, whose pickles hold identities of their own.
            return kind, value.__wrapped__
        return self._reduced(value)

    def _definition(self, value: Any) -> Iterable[object]:
        parts: list[object] = [value.__qualname__]
        if not self._by_value(value.__module__):
            self._trace(value.__module__)
            parts.append(value.__module__)
            if "<" not in value.__qualname__:
                return parts
        if isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            return [*parts, value.__bases__, members]
        self._trace(value.__code__)
        names = sorted(_global_names(value.__code__) & value.__globals__.keys() - {"__name__"})
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        used = {name: value.__globals__[name] for name in names}
        parts.append(_variables([*used.values(), *closure]))
        return [*parts, value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), closure, used]

    def _reduced(self, value: Any) -> Iterable[object]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value)) or copyreg.dispatch_table.get(
            type(value)
        )
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return type(value), reduced
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
