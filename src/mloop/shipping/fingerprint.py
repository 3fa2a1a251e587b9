"""A digest of everything that decides a job's result, which is the same in any process.

Pickles will not do: they vary with hash seeds, object identity and line numbers.
"""

import copyreg
import hashlib
import importlib.util
import marshal
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from pickle import PickleBuffer
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import xxhash

from mloop.core.columns import ATOMS
from mloop.shipping import caches, modules
from mloop.shipping.caches import CACHED_FUNCTION
from mloop.shipping.files import remembered_sha256
from mloop.shipping.imports import Imports, codes_in
from mloop.shipping.pickler import is_dispatcher, is_picklable, reduced, travels_by_value

_BOOKKEEPING = {"__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


class Opaque(Exception):
    """A value cannot be looked into, so it has no digest."""


def of_file(path: str) -> bytes:
    """Return a digest of a file's content, or of a directory's."""
    if os.path.isdir(path):
        entries = sorted(os.listdir(path))
        return hashlib.sha256(repr([(name, of_file(f"{path}/{name}")) for name in entries]).encode()).digest()
    return remembered_sha256(path)


@cache
def _installed() -> list[str]:
    """Return the interpreter's version and those of all packages, MLoop's included."""
    folders = [folder for folder in sys.path if folder.endswith("-packages") and os.path.isdir(folder)]
    return [sys.version, *sorted(name for f in folders for name in os.listdir(f) if name.endswith("-info"))]


def _variables(values: Iterable[object]) -> list[str | None]:
    """Any string that a function uses may name an environment variable that it reads."""
    return [os.environ.get(value) for value in values if isinstance(value, str) and value.isidentifier()]


@cache
def _edits(top: str) -> bytes:
    """Return a digest of an installed package's files that any edit in place changes."""
    spec = importlib.util.find_spec(top)
    folders = spec.submodule_search_locations if spec else None
    paths = [path for folder in folders or () for path in Path(folder).rglob("*.py")]
    paths += [Path(spec.origin)] if spec and spec.has_location and spec.origin else []
    versions = sorted((str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in paths)
    return hashlib.sha256(marshal.dumps(versions, 2)).digest()


class Fingerprinter:
    """Lasts for a run, so that each module's imports are traced once."""

    def __init__(self) -> None:
        self._imported: dict[str | CodeType, tuple[list[Path], list[bytes]]] = {}
        self._by_value = cache(travels_by_value)

    def of(self, value: object) -> str:
        self._seen: dict[int, tuple[int, object]] = {}
        self._sources: set[bytes] = set()
        self._own = set(modules.user_modules())
        try:
            digest = self._digest(value)
            return self._digest((digest, sorted(self._sources), _installed())).hex()
        except Exception as error:
            raise Opaque(f"it holds something that cannot be compared: {error!r}") from error

    def _digest(self, value: Any) -> bytes:
        kind = type(value)
        if kind in ATOMS or (kind in (tuple, list) and ATOMS.issuperset(map(type, value))):
            # Version 2 writes equal objects alike, whether or not they are the same object.
            return hashlib.sha256(marshal.dumps(value, 2)).digest()
        if getattr(kind, "is_incidental", False) is True:
            return b""
        if kind is PickleBuffer:
            return xxhash.xxh3_128_digest(value.raw())
        if id(value) in self._seen:
            return b"again %d" % self._seen[id(value)][0]
        if kind is not tuple:
            self._seen[id(value)] = len(self._seen), value
        digests = map(self._digest, self._parts(value))
        ordered = sorted(digests) if isinstance(value, set | frozenset) else digests
        return hashlib.sha256(kind.__qualname__.encode() + b"".join(ordered)).digest()

    def _trace(self, start: str | CodeType) -> None:
        """Note the source files that a module or some code imports."""
        if start not in self._imported:
            imports = Imports()
            imports.add_module(start) if isinstance(start, str) else imports.add_code(start)
            paths = [path for path in imports.files.values() if path.suffix in (".py", ".so")]
            self._imported[start] = paths, [_edits(top) for top in imports.installed]
        paths, packages = self._imported[start]
        self._sources.update(packages, (of_file(str(path)) for path in paths))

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
        if is_dispatcher(value):
            return [dict(value.registry)]
        if isinstance(value, type | FunctionType | BuiltinFunctionType) and value.__module__:
            return self._definition(value)
        if kind is CACHED_FUNCTION:
            return kind, value.__wrapped__, *filter(is_picklable, caches.held(value))
        if hasattr(value, "py_func") and hasattr(value, "__wrapped__"):
            # Numba's functions, whose pickles hold identities of their own.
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
        mentioned = {name for code in codes_in(value.__code__) for name in code.co_names}
        names = sorted(mentioned & value.__globals__.keys() - {"__name__"})
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        if value.__globals__.get("__name__") in self._own and not self._by_value(
            value.__globals__["__name__"]
        ):
            # What cannot be pickled is in the digest as a part of the module's state.
            names = [name for name in names if is_picklable(value.__globals__[name])]
        used = {name: value.__globals__[name] for name in names}
        parts.append(_variables([*used.values(), *closure]))
        return [*parts, value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), closure, used]

    def _reduced(self, value: Any) -> Iterable[object]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value)) or copyreg.dispatch_table.get(
            type(value)
        )
        found = reduced(value) or (reducer(value) if reducer else value.__reduce_ex__(5))
        if isinstance(found, str):
            return type(value), found
        return [*found[:3], *(list(items or ()) for items in found[3:5])]
