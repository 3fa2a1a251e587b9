"""What a module holds that cannot be pickled: connections, locks, open files and the like.

A task uses the one that its own import of the module made. If that made none, the task gets a stand-in that
fails when it is used, and names the object.
"""

import contextvars
import dis
import functools
import inspect
import os
import queue
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import IOBase
from types import CodeType, FunctionType
from typing import Any, NamedTuple, NoReturn

from mloop.base.errors import TaskError
from mloop.shipping.pickler import is_picklable

ABSENT: Any = object()

_LOCKS = {type(make()).__qualname__: make for make in (threading.Lock, threading.RLock)}
_files: weakref.WeakSet[IOBase] = weakref.WeakSet()


def flush() -> None:
    """Write out what tasks have put into their modules' files, since a worker is killed when it is done."""
    for file in _files:
        if not file.closed and file.writable():
            file.flush()


class Unsent:
    """Stands for an object that only the driver has."""

    def __init__(self, message: str) -> None:
        vars(self)["_message"] = message

    def _fail(self, *arguments: object, **options: object) -> NoReturn:
        raise TaskError(vars(self)["_message"])

    __getattr__ = __setattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = __contains__ = _fail
    __getitem__ = __setitem__ = __enter__ = __exit__ = __str__ = __eq__ = __reduce__ = _fail

    __hash__ = object.__hash__


class Handle(NamedTuple):
    place: str
    kind: str
    problem: str
    on_use: bool
    """The user's code makes it when it finds none."""
    is_spent: bool
    """A new one would lack something: an iterator's position, or a transaction's changes."""
    contents: Any
    """What the driver has put into it, if that can be sent."""
    attributes: Mapping[tuple[str, ...], object] = {}
    """Those that the program may have changed, each by its path from the object."""

    def instead_of(self, own: Any) -> Any:
        if _kind(own) == self.kind and not self.is_spent:
            if isinstance(own, IOBase):
                _files.add(own)
            if self.contents is not None:
                _fill(own, self.contents)
            for (*path, name), value in self.attributes.items():
                holder = functools.reduce(lambda outer, inner: getattr(outer, inner, None), path, own)
                # It may be read-only, or in a part that the driver's object made on first use.
                with suppress(AttributeError):
                    setattr(holder, name, value)
            return own
        if self.on_use:
            return own
        if self.kind in _LOCKS:
            return _LOCKS[self.kind]()
        return Unsent(
            f"{self.place} cannot be sent to tasks: {self.problem}. Make it in a class's __init__, so that "
            "each task has its own"
        )


def handle(value: Any, place: str, problem: str, on_use: bool) -> Handle:
    is_spent = isinstance(value, Iterator) and not isinstance(value, IOBase)
    if (sqlite := sys.modules.get("sqlite3")) and isinstance(value, sqlite.Cursor):
        is_spent = False
    if sqlite and isinstance(value, sqlite.Connection) and _database_file(value) and value.in_transaction:
        is_spent, on_use, problem = True, False, "it has changes that are not committed"
    if inspect.isgenerator(value):
        is_spent = inspect.getgeneratorstate(value) != inspect.GEN_CREATED
    return Handle(place, _kind(value), problem, on_use, is_spent, _contents(value))


def _database_file(connection: Any) -> str | None:
    try:
        return str(connection.execute("pragma database_list").fetchone()[2])
    except sys.modules["sqlite3"].Error:  # It is closed, or another thread's.
        return None


def _duckdb_tables(connection: Any) -> list[object]:
    """Return a checksum of each table that a connection holds in memory."""
    in_memory = "select database_name from duckdb_databases() where path is null"
    tables = "select database_name, schema_name, table_name from duckdb_tables() where database_name in "
    try:
        cursor = connection.cursor()  # The connection itself may hold a result that is half read.
    except sys.modules["duckdb"].ConnectionException:  # It is closed.
        return []
    with cursor:
        found = sorted(cursor.execute(f"{tables} ({in_memory})").fetchall())
        names = [".".join('"' + part.replace('"', '""') + '"' for part in parts) for parts in found]
        return [(name, cursor.execute(f"select sum(hash(t)) from {name} t").fetchone()) for name in names]


def _kind(value: Any) -> str:
    """Return what must be equal for a worker's own object to take the place of the driver's."""
    kind = type(value).__qualname__
    if isinstance(value, FunctionType):
        return f"{kind} {value.__code__.co_qualname} {value.__globals__.get('__name__')}"
    if inspect.isgenerator(value):
        return f"{kind} {value.gi_code.co_qualname} {value.gi_code.co_firstlineno}"
    if hasattr(type(value), "hexdigest") and value.digest_size:
        return f"{kind} {value.hexdigest()}"
    if isinstance(value, IOBase) and isinstance(name := getattr(value, "name", None), str):
        return f"{kind} {os.path.basename(name)}"
    if (sqlite := sys.modules.get("sqlite3")) and isinstance(value, sqlite.Connection):
        return f"{kind} {os.path.basename(_database_file(value) or '')}"
    if kind == "DuckDBPyConnection":
        return f"{kind} {_duckdb_tables(value)}"
    return kind


def _contents(value: Any) -> Any:
    if isinstance(value, contextvars.ContextVar):
        return (held,) if (held := value.get(ABSENT)) is not ABSENT and is_picklable(held) else None
    if isinstance(value, threading.Event):
        return value.is_set()
    if isinstance(value, queue.Queue):
        return value.queue if is_picklable(value.queue) else None
    if isinstance(value, threading.local):
        return {name: held for name, held in vars(value).items() if is_picklable(held)}
    if (sqlite := sys.modules.get("sqlite3")) and isinstance(value, sqlite.Connection):
        try:
            return value.serialize() if _database_file(value) == "" else None
        except sqlite.Error:  # It is empty.
            return None
    return None


def _fill(own: Any, contents: Any) -> None:
    if isinstance(own, contextvars.ContextVar):
        own.set(*contents)
    elif isinstance(own, threading.Event):
        own.set() if contents else own.clear()
    elif isinstance(own, queue.Queue):
        own.queue, own.unfinished_tasks = contents, len(contents)
    elif isinstance(own, threading.local):
        vars(own).update(contents)
    else:
        own.commit()
        own.deserialize(contents)


def is_made_on_use(name: str, codes: Iterable[CodeType]) -> bool:
    """Say whether some function looks at a global or an attribute and then sets it, or an item of it."""
    for code in codes:
        if name in code.co_names:
            is_read = False
            for step in dis.get_instructions(code):
                stores = step.opname in ("STORE_GLOBAL", "STORE_ATTR") and step.argval == name
                if is_read and (stores or step.opname == "STORE_SUBSCR" or step.argval == "setdefault"):
                    return True
                if stores:
                    break
                is_read = is_read or (step.opname in ("LOAD_GLOBAL", "LOAD_ATTR") and step.argval == name)
    return False
