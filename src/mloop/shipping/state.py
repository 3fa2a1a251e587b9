"""The state of the user's modules, as the driver has it.

That is every global, every attribute of a class, and each function's code, defaults, closure and attributes,
however they came about. What cannot be pickled, such as a connection, is left to `handles`.
"""

import enum
import functools
import inspect
import sys
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mloop.core.columns import ATOMS
from mloop.shipping import assignments, caches, generators, handles, trials, wrappers
from mloop.shipping.changes import FILLED
from mloop.shipping.imports import codes_in, imported
from mloop.shipping.modules import is_library, user_modules
from mloop.shipping.pickler import (
    Call,
    Pickler,
    attributes_of,
    global_of,
    has_name,
    is_dispatcher,
    owns_a_resource,
    problem_with,
    wrapped_by,
)

IMPORTS_AFRESH = "imports_afresh"
"""An attribute of a function whose imports must not get the driver's state."""

LIBRARIES = "<libraries>"
"""The name of the entry after which come those of libraries, until the next module's `__file__`."""

CONTENT = "[]"
"""Ends the name of an entry that fills a library's container instead of replacing it."""

RESULT = "()"
"""The name of an entry with the result that a cached function has kept."""

NAMES = "<names>"
"""The name of an entry that lists what a module or a class has, so that what was deleted stays so."""

_PLAIN = (*ATOMS, tuple, list, dict, set, frozenset)
_OF_VALUES = {"re", "pathlib", "datetime", "decimal", "numpy"}
"""A copy of their objects is as good as the original, which saves searching the libraries."""
_METHODS = (FunctionType, staticmethod, classmethod, property, functools.cached_property)


class Entry(NamedTuple):
    owner: Any
    """A module, a class or a function, which travels by name."""
    name: str
    value: Any


class Parts(NamedTuple):
    """Stands for a container or an object that cannot travel whole. The worker updates its own."""

    whole: handles.Handle
    kind: type
    members: dict[Any, Any]


def _is_dunder(name: str) -> bool:
    return name[:2] == name[-2:] == "__"


def names_in(owner: object) -> list[str]:
    """Return the names in a module or a class that are the program's to delete."""
    names = (name for name, value in list(vars(owner).items()) if not _is_submodule(owner, name, value))
    return sorted(name for name in names if not _is_dunder(name))


def _is_submodule(owner: Any, name: str, value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__ == f"{owner.__name__}.{name}"


def _is_generated(method: Any) -> bool:
    """Say whether a library wrote a method, as for a dataclass or a named tuple."""
    code = getattr(getattr(method, "__func__", method), "__code__", None)
    return code is not None and (code.co_filename == "<string>" or is_library(code.co_filename))


def members_of(value: Any) -> dict[Any, Any] | None:
    """Return what a container or one of the user's objects holds. A library's object is its own affair."""
    if isinstance(value, dict):
        return dict(value)
    if type(value) in (list, tuple):
        return dict(enumerate(value))
    is_namespace = type(value).__name__ in ("SimpleNamespace", "Namespace")
    if attributes_of(value) and (is_namespace or type(value).__module__ in user_modules()):
        return dict(vars(value))
    return None


class State:
    """Finds the modules that a pickle leads to. If `careful`, it tries each value before sending it."""

    def __init__(self, pickler: Pickler, careful: bool) -> None:
        self._pickler = pickler
        self._careful = careful
        self._has_libraries = False
        self._own = {name for name in user_modules() if not pickler.by_value(name)}
        self._trials = trials.Trials(self._own)
        pickler.vet = None if careful else self._trials.expect_proven
        self._done: set[str] = set()
        self._seen: set[object] = set()
        self._wanted: set[str] = set()
        self.entries: list[Entry] = []
        self.unsent: list[object] = []
        """The values that could not be pickled."""
        self.with_classes: set[str] = set()
        """The modules among them that define classes."""
        self.codes: list[CodeType] = []
        """All the user's code that the job can reach."""
        self.names: set[str] = set()
        """The names of globals and attributes in that code."""

    @property
    def packages(self) -> set[str]:
        """The top-level names of the modules that the job can reach."""
        return {name.partition(".")[0] for name in self._pickler.modules | self._wanted}

    def more(self) -> list[Entry]:
        """Return the state of the modules that have come into reach since the last call."""
        for function in self._pickler.functions - self._seen:
            self._note(function)
        wanted = self._pickler.modules | self._wanted
        if not self.names.isdisjoint(("import_module", "__import__")):
            wanted |= self._own
        found: list[Entry] = []
        for name in sorted(self._own - self._done):
            parent, _, last = name.rpartition(".")
            is_parent = any(other.startswith(f"{name}.") for other in wanted)
            if name in wanted or is_parent or (parent in self._done and last in self.names):
                self._done.add(name)
                self._pickler.in_place.add(name)
                found += self._of_module(sys.modules[name])
        return self._sent(found)

    def of_libraries(self) -> list[Entry]:
        """Return, on the first call, what the program has assigned in the libraries that the job uses."""
        if self._has_libraries:
            return []
        self._has_libraries = True
        used = self.packages - {"mloop"}
        found = []
        for place in assignments.changed(self._program()):
            (owner, name, how), home = place, place.home
            if home.partition(".")[0] in used and home not in self._own and not self._pickler.by_value(home):
                value = vars(owner)[name]
                if how == FILLED:
                    name, value = name + CONTENT, assignments.content(value)
                found.append(Entry(owner, name, value))
        return self._sent([Entry(None, LIBRARIES, None), *found]) if found else []

    def _program(self) -> assignments.Program:
        return assignments.program(value for value in self._seen if isinstance(value, FunctionType))

    def _sent(self, found: list[Entry]) -> list[Entry]:
        if self._careful:
            found = [entry._replace(value=self._sendable(*entry)) for entry in found]
        self.entries += found
        return found

    def _note(self, function: FunctionType) -> None:
        self._seen.add(function)
        self.codes += codes_in(function.__code__)
        if not vars(function).get(IMPORTS_AFRESH):
            self._wanted.update(imported(function.__code__, function.__globals__.get("__package__") or ""))
            self.names.update(name for code in codes_in(function.__code__) for name in code.co_names)

    def _of_module(self, module: ModuleType) -> Iterator[Entry]:
        yield Entry(module, "__file__", getattr(module, "__file__", None))
        yield Entry(module, NAMES, names_in(module))
        for name, value in list(vars(module).items()):
            if not _is_submodule(module, name, value) and (not _is_dunder(name) or name == "__version__"):
                yield from self._of_value(module, name, value, module)

    def _of_value(self, owner: object, name: str, value: Any, module: ModuleType) -> Iterator[Entry]:
        if type(value) in ATOMS or isinstance(value, ModuleType):
            yield Entry(owner, name, value)
        elif not has_name(value) and (wrapper := self._wrapper(value)):
            yield Entry(owner, name, wrapper)
        elif not has_name(value):
            yield Entry(owner, name, self._of_a_library(name, value) or value)
        else:
            is_wrapper = not isinstance(value, type | FunctionType) and "." not in value.__qualname__
            # Such as Numba's, whose pickle would leave its cache behind.
            by_name = is_wrapper and value.__module__ in self._own
            yield Entry(
                owner, name, Call(global_of, (value.__module__, value.__qualname__)) if by_name else value
            )
            if by_name:
                self._wanted.add(value.__module__)
                if isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType):
                    self._note(wrapped)
            if value.__module__ == module.__name__ and value not in self._seen:
                if isinstance(value, type):
                    yield from self._of_class(value, module)
                elif isinstance(value, FunctionType):
                    yield from self._of_function(value)
                elif isinstance(value, caches.CACHED_FUNCTION) and (results := caches.held(value)):
                    yield Entry(value, RESULT, results)

    def _wrapper(self, value: object) -> wrappers.Wrapper | None:
        function = wrapped_by(value)
        if function is None or function.__module__ not in self._own:
            return None
        self._note(function)
        self._pickler.modules.update((function.__module__, type(value).__module__))
        return wrappers.wrapper(value)

    @functools.cached_property
    def _spaces(self) -> list[tuple[str, dict[str, Any]]]:
        modules = list(sys.modules.items())
        return [(home, vars(module)) for home, module in modules if isinstance(module, ModuleType)]

    def _of_a_library(self, name: str, value: object) -> Call | None:
        """Refer by name to what came by `from library import name`, since a copy would not do."""
        if type(value).__module__ in self._own or type(value).__module__ in _OF_VALUES:
            return None
        is_data = type(value) in _PLAIN or generators.is_generator(value)
        for home, space in [("sys", vars(sys))] if is_data else self._spaces:
            is_there = name in space and space[name] is value
            if is_there and home not in self._own and not self._pickler.by_value(home):
                self._pickler.modules.add(home)
                return Call(global_of, (home, name))
        return None

    def _of_class(self, kind: type, module: ModuleType) -> Iterator[Entry]:
        self._seen.add(kind)
        self.with_classes.add(module.__name__)
        # A library's metaclass keeps its own records in the class, which the worker's import makes again.
        is_managed = type(kind) not in (type, ABCMeta) and type(kind).__module__ not in self._own
        if not is_managed:
            yield Entry(kind, NAMES, names_in(kind))
        for name, value in list(vars(kind).items()):
            if isinstance(value, _METHODS):
                is_sent = not _is_generated(value) and (has_name(value) or not is_managed)
            elif is_managed:
                is_sent = type(value) in _PLAIN and name[0] != "_" and not issubclass(kind, enum.Enum)
            else:
                is_sent = not (_is_dunder(name) or name == "_abc_impl" or hasattr(type(value), "__get__"))
            if is_sent:
                yield from self._of_value(kind, name, value, module)
            elif is_managed and trials.is_from_a_package(value) and type(value).__module__ not in self._own:
                self._trials.anchored.add(id(value))

    def _of_function(self, function: Any) -> Iterator[Entry]:
        self._note(function)
        if is_dispatcher(function):
            yield Entry(function, "registry", dict(function.registry))
        elif function.__globals__.get("__name__") not in self._own:
            # A library's wrapper. What it wraps may import more.
            if isinstance(wrapped := inspect.unwrap(function), FunctionType):
                self._note(wrapped)
        else:
            yield Entry(function, "__code__", function.__code__)
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    yield Entry(function, name, getattr(function, name))
            yield from (Entry(function, name, value) for name, value in vars(function).items())
            for name in function.__code__.co_freevars:
                if (value := value_of(function, f"<{name}>")) is not handles.ABSENT:
                    yield Entry(function, f"<{name}>", value)

    def _sendable(self, owner: Any, name: str, value: object) -> object:
        if type(value) in ATOMS or name in ("__code__", NAMES):
            return value
        if name == RESULT:
            return None if self._trials.problem_with(value) else value
        place = (
            owner.__name__ if isinstance(owner, ModuleType) else f"{owner.__module__}.{owner.__qualname__}"
        )
        return self._divided(value, f"{place}.{name}", handles.is_made_on_use(name, self.codes), ())

    def _divided(self, value: object, place: str, on_use: bool, above: tuple[int, ...]) -> object:
        if type(value) in ATOMS:
            return value
        problem = self._trials.problem_with(value)
        if problem is None:
            return value
        self.unsent.append(value)
        whole = handles.handle(value, place, problem, on_use)
        is_divisible = not (id(value) in above or isinstance(value, type) or owns_a_resource(value))
        members = members_of(value) if is_divisible else None
        if members is None or problem_with((type(value), list(members))):
            changed = assignments.inside(value, [*self.codes, *(code for code, _ in self._program())]).items()
            sendable = {path: held for path, held in changed if not self._trials.problem_with(held)}
            return whole._replace(attributes=sendable)
        for key, member in members.items():
            if isinstance(value, dict | list | tuple):
                where, is_lazy = f"{place}[{key!r}]", on_use
            else:
                is_cached = isinstance(getattr(type(value), key, None), functools.cached_property)
                where, is_lazy = f"{place}.{key}", is_cached or handles.is_made_on_use(key, self.codes)
            members[key] = self._divided(member, where, is_lazy, (*above, id(value)))
        return Parts(whole, type(value), members)


def cell_of(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name[1:-1])]


def value_of(owner: Any, name: str) -> Any:
    if name[0] == "<":
        with suppress(ValueError):  # An empty cell.
            return cell_of(owner, name).cell_contents
        return handles.ABSENT
    return (
        getattr(owner, name, handles.ABSENT)
        if isinstance(owner, FunctionType)
        else vars(owner).get(name, handles.ABSENT)
    )
