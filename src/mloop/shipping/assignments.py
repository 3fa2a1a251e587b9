"""What the program has assigned in installed libraries, as in `Image.MAX_IMAGE_PIXELS = None`.

A library's whole state describes its machine and cannot travel. So only the attributes that the program's
own code assigns to are sent, with the values that they have now.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mloop.shipping.imports import codes_in
from mloop.shipping.modules import is_users_file

TOP_LEVEL = "__mloop_code__"
"""The global in which a job file keeps its own code."""


@functools.lru_cache(maxsize=1 << 12)
def _targets(outer: CodeType) -> list[tuple[str, ...]]:
    """Return the dotted names, starting from a global, that some code assigns to."""
    found = []
    for code in codes_in(outer):
        if dis.opmap["STORE_ATTR"] not in code.co_code[::2]:
            continue
        chain: tuple[str, ...] = ()
        is_updated = False
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
                chain, is_updated = (step.argval,), False
            elif chain and step.opname == "COPY":  # As in `a.b += 1`.
                is_updated = True
            elif chain and (step.opname == "STORE_ATTR" or (step.opname == "LOAD_ATTR" and is_updated)):
                found.append((*chain, step.argval))
                chain = ()
            elif chain and step.opname == "LOAD_ATTR":
                chain += (step.argval,)
            elif step.opname != "EXTENDED_ARG":
                chain = ()
    return found


def _program(functions: Iterable[FunctionType]) -> Iterator[tuple[CodeType, dict[str, Any]]]:
    """Yield the user's code that is running or stands beside these functions, each with its globals."""
    spaces = {id(function.__globals__): function.__globals__ for function in functions}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if is_users_file(frame.f_code.co_filename):
            spaces[id(frame.f_globals)] = frame.f_globals
            yield frame.f_code, frame.f_globals
    for space in spaces.values():
        if TOP_LEVEL in space:
            yield space[TOP_LEVEL], space
        for value in list(space.values()):
            is_beside = type(value) is FunctionType and value.__globals__ is space
            if is_beside and is_users_file(value.__code__.co_filename):
                yield value.__code__, space


def assigned(functions: Iterable[FunctionType]) -> Iterator[tuple[str, Any, str]]:
    """Yield each attribute of a module or class that the program assigns to: module, owner and name."""
    seen = set()
    for code, space in _program(functions):
        for first, *middle, name in _targets(code):
            owner = space.get(first)
            for part in middle:
                owner = vars(owner).get(part) if issubclass(type(owner), ModuleType | type) else None
            if issubclass(type(owner), ModuleType | type) and name in vars(owner) and owner is not sys:
                if (id(owner), name) not in seen:
                    yield owner.__name__ if isinstance(owner, ModuleType) else owner.__module__, owner, name
                seen.add((id(owner), name))
