"""The table of operations: every operator, builtin, function and method that compiled code has.

An entry's key is the function, as in `len` or `operator.add`, or a method's name after a dot. Its annotations
say which types it is for. The first entry that fits is used, and those for any type are tried last.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from types import NoneType
from typing import Annotated, Any, TypeVar

from mloop.compiler import types
from mloop.compiler.values import Value

F = TypeVar("F", bound=Callable[..., Any])

# A pattern lists Python's classes or the compiler's kinds of type. A plain `Value` is anything, even a union.
Int = Annotated[Value, int, bool]
Float = Annotated[Value, float]
Number = Annotated[Value, int, bool, float]
Str = Annotated[Value, str]
Bytes = Annotated[Value, bytes]
Text = Annotated[Value, str, bytes]
TextOrNone = Annotated[Value, str, bytes, NoneType]
IntOrNone = Annotated[Value, int, bool, NoneType]
Tuple = Annotated[Value, types.TupleOf]
List = Annotated[Value, list]
Items = Annotated[Value, types.ListOf]
Table = Annotated[Value, types.DictOf]
Mapping = Annotated[Value, types.MappingOf]
Set = Annotated[Value, set, frozenset]
Fields = Annotated[Value, types.Record]
Outer = Annotated[Value, types.Static]
Single = Annotated[Value, types.Type]
"""Anything, but one variant of a union at a time."""


class Entry:
    def __init__(self, function: Callable[..., Any], keywords: Sequence[str] | None) -> None:
        self.function = function
        self.is_python = keywords is None
        """It is compiled like a user's function. Otherwise it writes code, and takes the `Coder` first."""
        self._keywords = keywords
        patterns = (getattr(given, "__metadata__", None) for given in function.__annotations__.values())
        self.is_general = all(pattern in (None, (types.Type,)) for pattern in patterns)

    @cached_property
    def _signature(self) -> inspect.Signature:
        parameters = list(inspect.signature(self.function).parameters.values())
        return inspect.Signature(parameters if self.is_python else parameters[1:])

    def patterns(self, given: Sequence[Value], named: dict[str, Value]) -> list[tuple[type, ...]] | None:
        """Return each argument's pattern, or None if the entry does not take such arguments."""
        if self._keywords is not None and any(name not in self._keywords for name in named):
            return None
        try:
            bound = self._signature.bind(*range(len(given)), **{name: name for name in named})
        except TypeError:
            return None
        found: dict[Any, tuple[type, ...]] = {}
        for name, places in bound.arguments.items():
            pattern = getattr(self._signature.parameters[name].annotation, "__metadata__", ())
            found |= dict.fromkeys(places if isinstance(places, tuple | dict) else [places], pattern)
        return [found[place] for place in (*range(len(given)), *named)]


def fits(kind: types.Type, pattern: tuple[type, ...]) -> bool:
    return (
        not pattern
        or kind.python in pattern
        or isinstance(kind, tuple(p for p in pattern if p is not object))
    )


ENTRIES: defaultdict[Hashable, list[Entry]] = defaultdict(list)


def _entering(keys: Sequence[Hashable], keywords: Sequence[str] | None) -> Callable[[F], F]:
    def enter(function: F) -> F:
        for key in keys:
            ENTRIES[key].append(Entry(function, keywords))
            ENTRIES[key].sort(key=lambda entry: entry.is_general)
        return function

    return enter


def operation(*keys: Hashable, keywords: Sequence[str] = ()) -> Callable[[F], F]:
    """Enter a function that writes the code. It may return `NotImplemented` before it has written any.

    `keywords` are the arguments that Python lets a caller name.
    """
    return _entering(keys, keywords)


def in_python(*keys: Hashable) -> Callable[[F], F]:
    """Enter a function that does the same as Python's own, in Python that can be compiled."""
    return _entering(keys, None)
