"""Cached functions without arguments, such as `get_settings()`, whose one result serves as a variable."""

import functools
import inspect
from types import FunctionType
from typing import Any

CACHED_FUNCTION = type(functools.cache(len))


def held(cached: Any) -> tuple[object, ...]:
    """Return the result that such a function has kept, alone in a tuple, or else an empty one."""
    function = cached.__wrapped__
    if type(function) is not FunctionType or not cached.cache_info().currsize:
        return ()
    takes_some = inspect.signature(function, follow_wrapped=False).parameters
    return () if takes_some or function.__closure__ else (cached(),)


def _returning(result: object) -> object:
    return result


def prime(cached: Any, results: tuple[object]) -> None:
    """Make it keep this result. Only a call fills a cache, so the function briefly gets other code."""
    function = cached.__wrapped__
    own = function.__code__, function.__defaults__
    function.__code__, function.__defaults__ = _returning.__code__, results
    try:
        cached.cache_clear()
        cached()
    finally:
        function.__code__, function.__defaults__ = own
