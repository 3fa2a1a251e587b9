"""Pickling a plan, with the user's functions, for processes that cannot import them.

Whatever was defined in a script, a notebook or a job file travels by value, with its source for tracebacks.
"""

import functools
import io
import linecache
import marshal
import os
import pickle
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar, cast

import cloudpickle

from mloop.base.errors import Refused
from mloop.shipping import modules
from mloop.shipping.payload import Payload

CACHED_FUNCTION = type(functools.cache(len))


T = TypeVar("T")
Definition = type | FunctionType


class Needs(NamedTuple):
    """What a payload refers to."""

    definitions: frozenset[Definition]
    """What the job's values may refer to by name. Whoever reads those values will need these too."""
    modules: frozenset[str]
    """The modules that unpickling imports."""
    codes: tuple[CodeType, ...]
    """The code that travels by value, which may import more."""


def travels_by_value(name: str) -> bool:
    """Say whether another process, given the same `sys.path`, would fail to import this module."""
    module = sys.modules.get(name)
    if module is None or name == "__main__" or name in cloudpickle.list_registry_pickle_by_value():
        return True
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or any(finder.find_spec(top, None) for finder in sys.meta_path):
        return False
    if not str(getattr(module, "__file__", "")).endswith(".py"):
        return False  # Made by an extension module, which will make it again.
    cloudpickle.register_pickle_by_value(module)
    return True


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.classes: set[Definition] = set()
        self.functions: set[FunctionType] = set()
        self.sources: dict[str, list[str]] = {}
        self.modules: set[str] = set()
        self._by_value = functools.cache(travels_by_value)

    def continued(self, file: io.BytesIO) -> "_Pickler":
        """Return a pickler that refers to what this one wrote, and leaves this one as it is."""
        other = _Pickler(file)
        other.memo = self.memo
        other.classes, other.functions = set(self.classes), set(self.functions)
        other.sources, other.modules = dict(self.sources), set(self.modules)
        return other

    def _note_module(self, name: object) -> bool:
        """Say whether a module will be imported by name, and note it if so."""
        if imported := isinstance(name, str) and not self._by_value(name):
            self.modules.add(str(name))
        return imported

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            # cloudpickle would drop the file's name, which tracebacks need.
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, ModuleType):
            self._note_module(obj.__name__)
        elif isinstance(obj, type | FunctionType | CACHED_FUNCTION):
            if self._note_module(obj.__module__):
                pass
            elif isinstance(obj, type):
                self.classes.add(obj)
            elif isinstance(obj, FunctionType):
                self.functions.add(obj)
                filename = obj.__code__.co_filename
                self.sources[filename] = linecache.getlines(filename, obj.__globals__)
            else:
                # cloudpickle would look it up by name.
                return _cached, (obj.__wrapped__, obj.cache_parameters())
        else:
            self._note_module(
                obj.__module__ if isinstance(obj, BuiltinFunctionType) else type(obj).__module__
            )
        return super().reducer_override(obj)


def copied(value: T) -> T:
    """Return a deep copy. Unlike `copy.deepcopy`, this one reaches into closures and bound methods."""
    shared: list[object] = []

    class Pickler(_Pickler):
        def persistent_id(self, obj: object) -> int | None:
            if not isinstance(obj, type | ModuleType) and type(obj) is not object:
                return None
            shared.append(obj)
            return len(shared) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    file = io.BytesIO()
    Pickler(file).dump(value)
    file.seek(0)
    return cast(T, Unpickler(file).load())


def definitions_in(values: object) -> set[Definition]:
    """Return the classes and functions in some values that another process could not import."""
    pickler = _Pickler(io.BytesIO())
    pickler.dump(values)
    return pickler.classes | pickler.functions


def _settings(names: Iterable[str]) -> Iterator[tuple[ModuleType, str, object]]:
    """Yield what the driver has set in the user's modules, which a task's own import would not have."""
    for module in modules.reachable(names):
        for name, value in modules.settings(module).items():
            try:
                definitions_in(value)
            except Exception:
                continue  # Such as a connection made on first use, which the task will make too.
            yield module, name, value


class Snapshot:
    """The user's objects and this process's settings as they are now, for plans that are pickled later.

    Such a pickle continues this one, so wherever the plan holds one of the objects, tasks get this version.
    """

    def __init__(self, objects: object) -> None:
        file = io.BytesIO()
        self._pickler = pickler = _Pickler(file)
        pickler.dump(objects)
        # A function that imports a module itself has its name among its own.
        mentioned = pickler.modules.union(*(function.__code__.co_names for function in pickler.functions))
        pickler.dump(list(_settings(mentioned)))
        self._data = file.getvalue()
        self._process = os.getcwd(), [os.path.abspath(entry) for entry in sys.path], dict(os.environ)

    def dumps(
        self, plan: object, definitions: Iterable[Definition] = (), files: Sequence[str] = ()
    ) -> tuple[Payload, Needs]:
        """Pickle a plan, and any `definitions` that the values which its tasks read refer to."""
        file = io.BytesIO()
        pickler = self._pickler.continued(file)
        given = list(definitions)
        pickler.dump((plan, given))
        named = frozenset(pickler.classes.union(given))
        pickler.dump((list(named), pickler.sources))
        codes = tuple(function.__code__ for function in pickler.functions)
        payload = Payload(secrets.token_hex(6), self._data + file.getvalue(), files, *self._process)
        return payload, Needs(named, frozenset(pickler.modules), codes)


def dumps(plan: object) -> bytes:
    return Snapshot(plan).dumps(plan)[0].data


def loads(data: bytes) -> Any:
    """Unpickle a plan in a worker."""
    unpickler = pickle.Unpickler(io.BytesIO(data))
    unpickler.load()
    for module, name, value in unpickler.load():
        setattr(module, name, value)
    plan, _ = unpickler.load()
    definitions, sources = unpickler.load()
    for filename, lines in sources.items():
        linecache.cache[filename] = (sum(map(len, lines)), None, lines, filename)
    # Under their own names, instances go through plain pickle, which is many times quicker than cloudpickle
    # and gives the driver its original classes back.
    for definition in definitions:
        module = sys.modules.setdefault(definition.__module__, ModuleType(definition.__module__))
        setattr(module, definition.__name__, definition)
    return plan


@contextmanager
def sending() -> Iterator[None]:
    """Explain a failure to pickle a job."""
    try:
        yield
    except Exception as error:
        raise Refused(
            f"the job cannot be sent to its tasks: {error}. Its params, and all that its functions refer "
            "to, must be picklable; make files, locks and connections in a class's __init__"
        ) from None
