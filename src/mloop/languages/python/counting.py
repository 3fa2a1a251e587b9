"""Recognizing generators whose every yield is like `yield key, 1`, where only the keys need collecting."""

import dis
import inspect
from functools import lru_cache
from types import CodeType, FunctionType, MethodType

from mloop.core.freezing import SMALL


@lru_cache(maxsize=64)
def _yielded(code: CodeType) -> tuple[object] | None:
    steps = list(dis.get_instructions(code))
    found = []
    for load, build, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "YIELD_VALUE":
            is_pair = (build.opname, build.arg) == ("BUILD_TUPLE", 2)
            # A jump could bring another value, as in `yield key, 0 if bad else 1`.
            is_straight = not build.is_jump_target and not step.is_jump_target
            is_constant = load.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and type(load.argval) in SMALL
            if not (is_pair and is_straight and is_constant):
                return None
            found.append(load.argval)
    return (found[0],) if len(set(map(repr, found))) == 1 else None


def generator_code(function: object) -> CodeType | None:
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is not FunctionType or not plain.__code__.co_flags & inspect.CO_GENERATOR:
        return None
    return plain.__code__


def only_value(function: object) -> tuple[object] | None:
    """Return, in a tuple, the value of every pair that a function yields, if its code proves that."""
    code = generator_code(function)
    return _yielded(code) if code else None
