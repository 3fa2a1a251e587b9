"""Environment variables, and logging that is turned off. The code relies on both staying as they are."""

import logging
import operator
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.table import Outer, Str, operation
from mloop.compiler.values import NONE, Value, boolean, integer

EFFECTS.add(os.getenv)


def setting(c: Coder, read: Callable[[str], str | None], name: Value) -> Value:
    """The text is kept out of the code, which can then serve tasks that have another."""

    def look() -> str | None:
        found = read(name.known)
        return None if found is None else sys.intern(found)

    if c.is_cached:
        c.refuse("an environment variable under lru_cache")
    if not name.is_known:
        c.refuse("an environment variable whose name varies")
    if (found := c.outside.read(key := (read, name.known), look)) is None:
        return NONE
    return c.apply(operator.getitem, c.from_outside(c.inference.kept(key, lambda: [found])), integer(0))


@operation(os.getenv, keywords=["key", "default"])
def variable_or(c: Coder, key: Str, default: Value = NONE) -> Value:
    return default if (found := setting(c, os.getenv, key)) is NONE else found


@operation(Mapping.get, keywords=["key", "default"])
def get(c: Coder, mapping: Outer, key: Str, default: Value = NONE) -> Any:
    return variable_or(c, key, default) if mapping.known is os.environ else NotImplemented


@operation(operator.getitem)
def variable(c: Coder, mapping: Outer, key: Str) -> Any:
    if mapping.known is not os.environ:
        return NotImplemented
    return c.throw(KeyError) if (found := setting(c, os.getenv, key)) is NONE else found


@operation(operator.contains)
def has_variable(c: Coder, mapping: Outer, key: Str) -> Any:
    return boolean(setting(c, os.getenv, key) is not NONE) if mapping.known is os.environ else NotImplemented


def _enter_level(method: Any, level: int) -> None:
    @operation(method)
    def log(c: Coder, logger: Outer, message: Value, *given: Value) -> None:
        target = logger.known
        if c.outside.read((id(target), level), lambda: bool(target.isEnabledFor(level))):
            c.refuse("logging")


_enter_level(logging.Logger.debug, logging.DEBUG)
_enter_level(logging.Logger.info, logging.INFO)
