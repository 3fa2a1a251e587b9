"""Pickling the user's objects for processes that cannot import them.

Whatever was defined in a script, a notebook or a job file travels by value, with its source for tracebacks.
"""

import functools
import importlib
import io
import itertools
import linecache
import marshal
import os
import pickle
import pkgutil
import random
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar, cast

import cloudpickle

from mloop.core import context
from mloop.shipping import arrays, caches, generators
from mloop.shipping.caches import CACHED_FUNCTION
from mloop.shipping.modules import ALWAYS_THERE, is_in_a_package, user_modules

_DISPATCHER = functools.singledispatch(len).__code__  # type: ignore[attr-defined]

T = TypeVar("T")
Definition = type | FunctionType


def travels_by_value(name: str) -> bool:
    """Say whether another process, given the same `sys.path`, would fail to import this module."""
    module = sys.modules.get(name)
    if module is None or name == "__main__" or name in cloudpickle.list_registry_pickle_by_value():
        return True
    top = name.partition(".")[0]
    if top in ALWAYS_THERE or any(finder.find_spec(top, None) for finder in sys.meta_path):
        return False
    if not str(getattr(module, "__file__", "")).endswith(".py"):
        return False  # Made by an extension module, which will make it again.
    cloudpickle.register_pickle_by_value(module)
    return True


def is_dispatcher(value: object) -> bool:
    """Say whether `functools.singledispatch` made this."""
    return isinstance(value, FunctionType) and value.__code__ is _DISPATCHER


def global_of(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


class Call(NamedTuple):
    """Is unpickled as the result of the call."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _cached_property(function: Callable[[Any], Any], name: str) -> Any:
    made = functools.cached_property(function)
    made.attrname = name
    return made


def register_all(dispatcher: Any, registry: Mapping[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def _sentinel(module: str, name: str) -> object:
    found = getattr(importlib.import_module(module), name, None)
    return found if type(found) is object else object()


def reduced(obj: Any) -> tuple[Any, ...] | None:
    """Reduce the objects that cloudpickle refuses, or of which it would make a useless copy."""
    kind = type(obj)
    if kind is functools.cached_property:
        return _cached_property, (obj.func, obj.attrname)
    if kind is functools.singledispatchmethod:
        return kind, (obj.func,), dict(obj.dispatcher.registry), None, None, register_all
    if kind is random.SystemRandom:
        return kind, ()
    if kind is itertools.count and (numbers := re.fullmatch(r"count\((-?\d+)(?:, (-?\d+))?\)", repr(obj))):
        return kind, (int(numbers[1]), int(numbers[2] or 1))  # Python 3.14 no longer pickles it.
    if kind.__module__ == "argparse" and attributes_of(obj):
        # It compares this text by identity.
        hidden, same = sys.modules["argparse"].SUPPRESS, Call(global_of, ("argparse", "SUPPRESS"))
        return object.__new__, (kind,), {name: same if v is hidden else v for name, v in vars(obj).items()}
    if obj is os.environ:
        return global_of, ("os", "environ")
    if obj is sys.stdout or obj is sys.stderr:
        return global_of, ("sys", "stderr")
    return None


def owns_a_resource(value: object) -> bool:
    """A copy of such an object would close or remove, when it goes, what the driver still uses."""
    return hasattr(getattr(type(value), "__del__", None), "__code__")


def expect_no_resource(value: object) -> None:
    if isinstance(value, io.TextIOWrapper):  # cloudpickle would send the file's whole text.
        raise pickle.PicklingError("it is an open file")
    if owns_a_resource(value):
        raise pickle.PicklingError(f"a {type(value).__qualname__} has a __del__ method")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes what the pickle refers to. `large` is given each large buffer, which the pickle leaves out."""

    def __init__(
        self, file: io.BytesIO, large: Callable[[pickle.PickleBuffer], object] | None = None
    ) -> None:
        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if large is None or buffer.raw().nbytes < arrays.LARGE:
                return True
            large(buffer)
            return False

        super().__init__(file, pickle.HIGHEST_PROTOCOL, in_band)
        self.classes: set[Definition] = set()
        self.functions: set[FunctionType] = set()
        self.sources: dict[str, list[str]] = {}
        self.modules: set[str] = set()
        """Those that unpickling imports."""
        self.generators: list[Any] = []
        self.in_place: set[str] = set()
        """The modules whose functions share the globals of the worker's import, even if sent by value."""
        self.vet: Callable[[object], None] | None = None
        """Is shown each instance, and may refuse it."""
        self.by_value = functools.cache(travels_by_value)
        self._is_trying = False

    def continued(self, file: io.BytesIO) -> "Pickler":
        """Return a pickler that refers to what this one wrote, and leaves this one as it is."""
        other = Pickler(file)
        other.memo = self.memo
        other.classes, other.functions = set(self.classes), set(self.functions)
        other.sources, other.modules = dict(self.sources), set(self.modules)
        return other

    def _note_module(self, name: object) -> bool:
        """Say whether a module will be imported by name, and note it if so."""
        if imported := isinstance(name, str) and not self.by_value(name):
            self.modules.add(str(name))
        return imported

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            # cloudpickle would drop the file's name, which tracebacks need.
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, FunctionType):
            return self._function(obj)
        if isinstance(obj, ModuleType):
            self._note_module(obj.__name__)
        elif isinstance(obj, type):
            if not self._note_module(obj.__module__):
                self.classes.add(obj)
        elif isinstance(obj, CACHED_FUNCTION):
            if not (has_name(obj) and self._note_module(obj.__module__)):
                arguments = obj.__wrapped__, obj.cache_parameters()
                return _cached, arguments, self._kept_by(obj), None, None, caches.prime
        elif special := reduced(obj) or self._of_the_process(obj):
            return special
        elif wrapped_by(obj) and has_name(obj) and self._note_module(obj.__module__):
            return pkgutil.resolve_name, (f"{obj.__module__}:{obj.__qualname__}",)
        else:
            if self.vet:
                self.vet(obj)
            self._note_module(
                obj.__module__ if isinstance(obj, BuiltinFunctionType) else type(obj).__module__
            )
        return super().reducer_override(obj)

    def _kept_by(self, cached: Any) -> tuple[object, ...] | None:
        """Return a cached function's result if it can travel. A connection, say, is made again."""
        results = caches.held(cached)
        if results and not self._is_trying:
            trial = Pickler(io.BytesIO(), lambda buffer: None)
            trial._is_trying, trial.vet = True, expect_no_resource
            try:
                trial.dump(results)
            except Exception:  # An object's own `__reduce__` may raise anything.
                return None
        return results or None

    def _of_the_process(self, obj: Any) -> tuple[Any, ...] | None:
        """Reduce an object that must be the very one that the worker has already."""
        if generators.is_generator(obj):
            self.generators.append(obj)
            if obj is generators.PYTHON:
                return global_of, (generators.__name__, "PYTHON")
            if obj is generators.numpy_global():
                return global_of, ("numpy.random.mtrand", "_rand")
        elif type(obj) is object:
            for module in user_modules():
                for name, value in vars(sys.modules[module]).items():
                    if value is obj and self._note_module(module):
                        return _sentinel, (module, name)
        return None

    def _function(self, function: Any) -> Any:
        if isinstance(function.__module__, str):
            self.by_value(function.__module__)  # Tells cloudpickle of a module that cannot be imported.
        found = super().reducer_override(function)
        if found is NotImplemented:
            self._note_module(function.__module__)
            return found
        if is_dispatcher(function):
            registry = dict(function.registry)
            return functools.singledispatch, (function.__wrapped__,), registry, None, None, register_all
        self.functions.add(function)
        filename = function.__code__.co_filename
        self.sources[filename] = linecache.getlines(filename, function.__globals__)
        home = function.__globals__.get("__name__")
        if home in self.in_place and vars(sys.modules[home]) is function.__globals__:
            make, (code, _, *arguments), (attributes, slots), *rest = found
            shared = Call(vars, (sys.modules[home],))
            return make, (code, shared, *arguments), (attributes, {**slots, "__globals__": {}}), *rest
        return found


def attributes_of(value: object) -> Mapping[str, Any]:
    """Return an object's own attributes, without waking a proxy."""
    try:
        return cast(Mapping[str, Any], object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def has_name(value: Any) -> bool:
    """Say whether a function, a class or a wrapper of one is found under its own name."""
    if not isinstance(value, type | FunctionType) and "__qualname__" not in attributes_of(value):
        return False
    module, name = getattr(value, "__module__", None), value.__qualname__
    if not isinstance(module, str) or not isinstance(name, str):
        return False
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def wrapped_by(value: object) -> FunctionType | None:
    """Return the function that an installed package has made this object of, as `numba.njit` does."""
    function = attributes_of(value).get("__wrapped__")
    if not isinstance(function, FunctionType):
        return None
    home = sys.modules.get(type(value).__module__)
    return function if is_in_a_package(str(getattr(home, "__file__", ""))) else None


def dumps(value: object) -> bytes:
    """Pickle a value alone, without the state around it."""
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def copied(value: T, in_place: Iterable[str] = ()) -> T:
    """Return a deep copy. Unlike `copy.deepcopy`, this one reaches into closures and bound methods."""
    shared: list[object] = []
    in_task = context.in_task()

    class Sharing(Pickler):
        def persistent_id(self, obj: object) -> int | None:
            is_shared = isinstance(obj, type | ModuleType) or type(obj) is object
            # A copy of a task's generator would repeat its numbers.
            if not (is_shared or (in_task and generators.is_generator(obj))):
                return None
            shared.append(obj)
            return len(shared) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    file = io.BytesIO()
    pickler = Sharing(file)
    pickler.in_place = set(in_place)
    pickler.dump(value)
    file.seek(0)
    return cast(T, Unpickler(file).load())


def problem_with(value: object) -> str | None:
    """Return why a value cannot be pickled, if it cannot."""
    try:
        Pickler(io.BytesIO(), lambda buffer: None).dump(value)
    except Exception as error:  # An object's own `__reduce__` may raise anything.
        return str(error)
    return None


def is_picklable(value: object) -> bool:
    return value is None or problem_with(value) is None
