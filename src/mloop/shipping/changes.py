"""What some code changes, by dotted name, as far as its instructions tell.

This only says where to look. What is sent is always the value that is there now.
"""

import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from mloop.shipping.imports import codes_in

ASSIGNED = "assigned"
FILLED = "filled"
"""A container, of which an item is set or a method such as `append` is named."""
SETTER = "setter"
"""A function whose name says that it changes something, such as `set_mode`."""

_FILLERS = {"append", "extend", "insert", "remove", "pop", "clear", "update", "setdefault", "add", "discard"}
_SETTER = re.compile(r"(set|add|register|unregister|use|enable|disable|configure)($|_|[A-Z])")
_STORES = {dis.opmap[name] for name in ("STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL", "DELETE_SUBSCR")}


class Change(NamedTuple):
    how: str
    names: tuple[str, ...]
    is_global: bool
    """Otherwise the first name is that of a local variable."""


@functools.lru_cache(maxsize=1 << 12)
def changes_in(outer: CodeType) -> tuple[Change, ...]:
    # Disassembling is slow, and most functions change nothing.
    codes = (
        code
        for code in codes_in(outer)
        if not _STORES.isdisjoint(code.co_code[::2])
        or any(name in _FILLERS or _SETTER.match(name) for name in code.co_names)
    )
    return tuple(dict.fromkeys(change for code in codes for change in _changes(code)))


def _changes(code: CodeType) -> Iterator[Change]:
    chain: tuple[str, ...] = ()
    is_global = is_updated = False
    # What was loaded before the present chain, which may be its key.
    container = None
    for step in dis.get_instructions(code):
        operation, name = step.opname, step.argval
        if operation in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF") or operation.startswith("LOAD_FAST"):
            container = Change(FILLED, chain, is_global) if chain else None
            if isinstance(name, tuple):  # Two loads in one instruction.
                container, name = Change(FILLED, name[:1], False), name[1]
            chain, is_global, is_updated = (name,), operation in ("LOAD_NAME", "LOAD_GLOBAL"), False
            if is_global and _SETTER.match(name):
                yield Change(SETTER, chain, True)
        elif operation in ("LOAD_CONST", "LOAD_SMALL_INT"):
            container, chain = Change(FILLED, chain, is_global) if chain else None, ()
        elif operation == "STORE_GLOBAL":
            yield Change(ASSIGNED, (name,), True)
        elif container and operation in ("STORE_SUBSCR", "DELETE_SUBSCR"):
            yield container
            container, chain = None, ()
        elif chain and operation == "COPY":  # As in `a.b += 1`.
            is_updated = True
        elif chain and (operation == "STORE_ATTR" or (operation == "LOAD_ATTR" and is_updated)):
            yield Change(ASSIGNED, (*chain, name), is_global)
            container, chain = None, ()
        elif chain and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            if name in _FILLERS:
                yield Change(FILLED, chain, is_global)
            chain += (name,)
            if _SETTER.match(name):
                yield Change(SETTER, chain, is_global)
        elif operation != "EXTENDED_ARG":
            container, chain = None, ()
