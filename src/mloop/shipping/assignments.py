"""What the program has changed in installed libraries, as with `Image.MAX_IMAGE_PIXELS = None`.

A library's whole state describes its machine and cannot travel. So only what the program's own code changes
is sent, itself or through a library's setter, and some well-known registries.
"""

import ast
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mloop.shipping.changes import ASSIGNED, FILLED, SETTER, Change, changes_in
from mloop.shipping.modules import TOP_LEVEL, is_library, is_users_file
from mloop.shipping.pickler import attributes_of

Program = list[tuple[CodeType, dict[str, Any]]]
"""Pieces of the user's code, each with its globals."""

# The functions that change these do so too indirectly to be followed.
_REGISTRIES = {
    "mimetypes": (ASSIGNED, "inited _db types_map common_types suffix_map encodings_map"),
    "xml.etree.ElementTree": (FILLED, "_namespace_map"),
    "sqlite3": (FILLED, "adapters converters"),
    "matplotlib": (FILLED, "rcParams"),
}
_YAML_CLASSES = ("Loader", "SafeLoader", "FullLoader", "UnsafeLoader", "Dumper", "SafeDumper")


class Place(NamedTuple):
    """An attribute of a module or a class."""

    owner: Any
    name: str
    how: str

    @property
    def home(self) -> str:
        return str(self.owner.__name__ if isinstance(self.owner, ModuleType) else self.owner.__module__)


@functools.lru_cache(maxsize=1 << 12)
def _cell(source: str) -> CodeType | None:
    try:
        code: CodeType = compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:  # So it never ran.
        return None
    return code


def program(functions: Iterable[FunctionType]) -> Program:
    """Return the user's code that is running or stands beside these functions."""
    found: Program = []
    spaces = {id(function.__globals__): function.__globals__ for function in functions}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if is_users_file(frame.f_code.co_filename):
            spaces[id(frame.f_globals)] = frame.f_globals
            found.append((frame.f_code, frame.f_globals))
    for space in spaces.values():
        if TOP_LEVEL in space:
            found.append((space[TOP_LEVEL], space))
        if "get_ipython" in space:
            found += [(code, space) for code in map(_cell, space.get("_ih", ())) if code]
        for value in list(space.values()):
            is_beside = type(value) is FunctionType and value.__globals__ is space
            if is_beside and is_users_file(value.__code__.co_filename):
                found.append((value.__code__, space))
    return found


def _is_namespace(value: object) -> bool:
    return issubclass(type(value), ModuleType | type)


def _places(change: Change, space: dict[str, Any], module: ModuleType | None = None) -> Iterator[Place]:
    """`module` is given for the code of a library's setter, whose globals are that module's."""
    owner, value = module, space.get(change.names[0])
    for name in change.names[1:]:
        owner, value = value, vars(value).get(name) if _is_namespace(value) else None
    if change.how != SETTER:
        if _is_namespace(owner) and change.names[-1] in vars(owner) and owner is not sys:
            yield Place(owner, change.names[-1], change.how)
    elif not module and type(value) is FunctionType and is_library(value.__code__.co_filename):
        setter = inspect.unwrap(value)
        if type(setter) is FunctionType and (home := sys.modules.get(setter.__globals__.get("__name__", ""))):
            for inner in changes_in(setter.__code__):
                yield from _places(inner, setter.__globals__, home) if inner.is_global else ()


def _registries() -> Iterator[Place]:
    for home, (how, names) in _REGISTRIES.items():
        if module := sys.modules.get(home):
            yield from (Place(module, name, how) for name in names.split() if name in vars(module))
    for kind in filter(None, (getattr(sys.modules.get("yaml"), name, None) for name in _YAML_CLASSES)):
        yield from (Place(kind, name, ASSIGNED) for name in vars(kind) if name.startswith("yaml_"))


def changed(program: Program) -> Iterator[Place]:
    """Yield each attribute of a module or class that the program may have changed."""
    changes = ((change, space) for code, space in program for change in changes_in(code) if change.is_global)
    seen = set()
    for place in (*_registries(), *(place for found in changes for place in _places(*found))):
        value = vars(place.owner)[place.name]
        key = id(value) if place.how == FILLED else (id(place.owner), place.name)
        if key not in seen and (place.how == ASSIGNED or isinstance(value, dict | list | set)):
            seen.add(key)
            yield place


def content(container: Any) -> Any:
    """Return a plain copy of a library's dict, list or set."""
    if not isinstance(container, dict):
        return list(container) if isinstance(container, list) else set(container)
    # A task has no screen, and no notebook to draw in.
    left = ("backend", "interactive") if type(container).__name__ == "RcParams" else ()
    return {key: value for key, value in dict.items(container) if key not in left}


def refill(container: Any, wanted: Any) -> None:
    """Give a container some `content`, in place, since the library may know it by several names."""
    if isinstance(container, dict):
        for key in content(container).keys() - wanted.keys():
            del container[key]
        container.update(wanted)
    elif isinstance(container, list):
        container[:] = wanted
    else:
        container.clear()
        container.update(wanted)


def _is_settable(value: object, name: str) -> bool:
    descriptor = getattr(type(value), name, None)
    if isinstance(descriptor, property):
        return descriptor.fset is not None
    return name in attributes_of(value) or hasattr(type(descriptor), "__set__")


def _paths(value: object, names: tuple[str, ...], how: str) -> Iterator[tuple[tuple[str, ...], object]]:
    holder = value
    for name in names[:-1]:
        holder = attributes_of(holder).get(name)
    if how != SETTER:
        if _is_settable(holder, names[-1]) and hasattr(holder, names[-1]):
            yield names, getattr(holder, names[-1])
    elif type(method := getattr(type(holder), names[-1], None)) is FunctionType:
        for inner in changes_in(inspect.unwrap(method).__code__):
            if inner.how != SETTER and inner.names[0] == "self" and inner.names[1:]:
                yield from _paths(value, (*names[:-1], *inner.names[1:]), inner.how)


def inside(value: object, codes: Iterable[CodeType]) -> dict[tuple[str, ...], object]:
    """Return what the program may have changed in a library's object, by the path of attributes to each.

    Code may know the object by any name, so every end of a dotted name is tried on it.
    """
    found: dict[tuple[str, ...], object] = {}
    for how, names, _ in {change: None for code in codes for change in changes_in(code)}:
        for start in range(2 if names[0] == "self" else 1, len(names)):
            found.update(_paths(value, names[start:], how))
    return dict(sorted(found.items(), key=lambda pair: pair[0]))
