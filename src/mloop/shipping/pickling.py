"""A job's pickle: the user's objects, the state of their modules, the process's settings, and the plan."""

import io
import linecache
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from mloop.base.errors import Refused
from mloop.shipping import arrays, children, generators, logs, open_files, overlay, settings, variables
from mloop.shipping.generators import Stream
from mloop.shipping.imports import codes_in
from mloop.shipping.modules import user_modules
from mloop.shipping.payload import Payload
from mloop.shipping.pickler import Definition as Definition
from mloop.shipping.pickler import Pickler, problem_with, travels_by_value
from mloop.shipping.pickler import copied as copied
from mloop.shipping.pickler import dumps as dumps
from mloop.shipping.state import NAMES, Entry, State


class _Definitions(frozenset[Definition]):
    modules: frozenset[str] = frozenset()
    """The user's modules that the job reached and whose classes its values may be of."""


_modules_with_classes: set[str] = set()


class Needs(NamedTuple):
    """What a payload refers to."""

    definitions: frozenset[Definition]
    """What the job's values may refer to by name. Whoever reads those values will need these too."""
    modules: frozenset[str]
    """The modules that unpickling imports."""
    codes: tuple[CodeType, ...]
    """The code that travels by value, which may import more."""
    streams: Sequence[Stream]
    """The driver's own generators, for tasks that run in its process."""


class Loaded(NamedTuple):
    plan: Any
    streams: Sequence[Stream]
    shared: Sequence[object]
    """The functions and classes that came by value, if the job may start processes that need them."""


def definitions_in(values: object) -> set[Definition]:
    """Return the classes and functions in some values that another process could not import."""
    pickler = Pickler(io.BytesIO())
    pickler.dump(values)
    return pickler.classes | pickler.functions


def code_in(values: object) -> list[object]:
    """Return the definitions that travel with some values, and the user's modules that they import."""
    pickler = Pickler(io.BytesIO(), lambda buffer: None)
    pickler.dump(values)
    return [
        *sorted(pickler.classes | pickler.functions, key=lambda found: found.__qualname__),
        *_own(pickler.modules),
    ]


def modules_behind(definitions: frozenset[Definition] | None) -> list[object]:
    """Return the modules whose classes a result with these definitions may hold. None is any result."""
    return _own(definitions.modules if isinstance(definitions, _Definitions) else set(_modules_with_classes))


def _own(names: Iterable[str]) -> list[object]:
    own = set(user_modules()).intersection(names)
    return [sys.modules[name] for name in sorted(own) if not travels_by_value(name)]


def _held(function: FunctionType) -> Iterator[tuple[str, object]]:
    """Yield the variables that a function takes with it."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # An empty cell.
            yield name, cell.cell_contents
    names = {name for code in codes_in(function.__code__) for name in code.co_names}
    yield from ((name, function.__globals__[name]) for name in sorted(names & function.__globals__.keys()))


def _culprit(pickler: Pickler, params: Mapping[str, Any], problem: str) -> str:
    """Return the name of the object that could not be pickled, if it has one."""
    named: list[tuple[str, object]] = [(f"params[{name!r}]", value) for name, value in params.items()]
    for function in pickler.functions:
        named += [(f"{name}, which {function.__qualname__} uses,", value) for name, value in _held(function)]
    for kind in pickler.classes:
        named += [(f"{kind.__qualname__}.{name}", value) for name, value in vars(kind).items()]
    data = (pair for pair in named if not isinstance(pair[1], type | FunctionType))
    return next((name for name, value in data if problem_with(value) == problem), "")


class Snapshot:
    """The user's objects and this process's settings as they are now, for plans that are pickled later.

    Such a pickle continues this one, so wherever the plan holds one of the objects, tasks get this version.
    """

    def __init__(
        self,
        objects: object,
        params: Mapping[str, Any] = {},
        given: Mapping[str, str] = {},
        recorded: bool = False,
    ) -> None:
        """`params` are among the objects, and `given` holds the variables of `--env`."""
        self.given = given
        self.environment = {**os.environ, **self.given}
        self.directory = os.getcwd()
        self._path = [os.path.abspath(entry) for entry in sys.path]
        self._recorded = recorded
        self.settings = settings.changed()
        # Trying each of the modules' values would double the cost of every job, so only a failure starts it.
        state = self._dump(objects, params, careful=False) or self._dump(objects, params, careful=True)
        assert state
        self.state: Sequence[Entry] = state.entries
        self._with_classes = frozenset(state.with_classes)
        _modules_with_classes.update(state.with_classes)
        self.streams = generators.streams(
            self._pickler.generators, "random" in state.names or self._has_random
        )
        self._starts_processes = not children.STARTERS.isdisjoint(state.names)
        self._pickler.dump(None)
        self._pickler.dump((self.streams, logs.current()))
        self._data = self._file.getvalue()
        held = (value for function in self._pickler.functions for _, value in _held(function))
        self.values = [*params.values(), *held, *(entry.value for entry in self.state if entry.name != NAMES)]
        self.codes = state.codes
        self._open_files = [
            path for file in (*logs.files(), *state.unsent) for path in open_files.share(file)
        ]
        self.packages = state.packages
        self._read = variables.named(self.codes, self.values, self.environment)
        arrays.remember(self._arrays)

    @property
    def _has_random(self) -> bool:
        return not self._pickler.modules.isdisjoint(("random", "numpy.random"))

    def _dump(self, objects: object, params: Mapping[str, Any], careful: bool) -> State | None:
        large: list[pickle.PickleBuffer] = []
        self._file = io.BytesIO()
        self._pickler = pickler = Pickler(self._file, large.append)
        pickler.dump(self.settings)
        try:
            pickler.dump(objects)
        except Exception as error:
            if culprit := _culprit(pickler, params, str(error)):
                raise pickle.PicklingError(f"{error}, and {culprit} is or holds one") from None
            raise
        state = State(pickler, careful)
        try:
            while entries := state.more() or state.of_libraries():
                pickler.dump(entries)
        except Exception:
            if careful:
                raise
            return None
        pickler.vet = None
        self._arrays = [arrays.stored(buffer) for buffer in large]
        return state

    def dumps(
        self, plan: object, definitions: Iterable[Definition] = (), files: Sequence[str] = ()
    ) -> tuple[Payload, Needs]:
        """Pickle a plan, and any `definitions` that the values which its tasks read refer to."""
        file = io.BytesIO()
        pickler = self._pickler.continued(file)
        given = list(definitions)
        pickler.dump((plan, given))
        named = _Definitions(pickler.classes.union(given))
        named.modules = self._with_classes
        shared = list(named | pickler.functions) if self._starts_processes else []
        pickler.dump((list(named), shared, pickler.sources))
        payload = Payload(
            os.urandom(6).hex(),
            self._data + file.getvalue(),
            files,
            self.directory,
            self._path,
            self.environment,
            arrays=[array.path for array in self._arrays],
            given=frozenset(self.given),
            read=self._read,
            recorded=self._recorded,
            open_files=self._open_files,
        )
        codes = tuple(function.__code__ for function in pickler.functions)
        return payload, Needs(named, frozenset(pickler.modules), codes, self.streams)


def loads(data: bytes, array_files: Sequence[str] = (), shares_files: bool = True) -> Loaded:
    """Unpickle a job in a worker, and make the process like the driver's."""
    # Otherwise cloudpickle would reuse an earlier job's classes, with whatever its tasks left in them.
    cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()
    unpickler = pickle.Unpickler(io.BytesIO(data), buffers=map(arrays.mapped, array_files))
    settings.apply(chosen := unpickler.load())
    unpickler.load()
    state = [entry for entries in iter(unpickler.load, None) for entry in entries]
    streams, set_up = unpickler.load()
    plan, _ = unpickler.load()
    definitions, shared, sources = unpickler.load()
    overlay.apply(state)
    for filename, lines in sources.items():
        linecache.cache[filename] = (sum(map(len, lines)), None, lines, filename)
    # Under their own names, instances go through plain pickle, which is many times quicker than cloudpickle
    # and gives the driver its original classes back.
    for definition in definitions:
        module = sys.modules.setdefault(definition.__module__, ModuleType(definition.__module__))
        setattr(module, definition.__name__, definition)
    # Again, since importing the user's modules may have changed them.
    settings.apply(chosen)
    logs.apply(set_up, shares_files)
    return Loaded(plan, streams, shared)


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
