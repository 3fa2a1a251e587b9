"""Checking, starting and blaming a user's function or class."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mloop.base.errors import Refused, TaskError
from mloop.core import context
from mloop.core.failures import user_traceback
from mloop.core.ownership import Owner
from mloop.shipping import pickling

Function = Callable[..., Any]

# `sys.exit` in a mapper is a failure like any other.
USER_ERRORS = (Exception, SystemExit)

# What a beginner's TypeError says, and what to do about it.
_TYPE_HINTS = {
    r"'(itertools\.repeat|itertools\.chain|list_iterator|zip|map)'": (
        "A reducer's values are an iterator that can be read once; list(values) gives a list."
    ),
    r"for \+=?: '(int|float)' and 'str'": (
        "Lines and the fields of CSV are strings; int() or float() makes a number of one."
    ),
    r"string indices must be integers, not 'str'": (
        "A record is a line of text unless you name a format, as with --input-format csv or jsonl."
    ),
}


def explain(error: BaseException) -> str:
    """Describe what came out of user code."""
    if isinstance(error, TaskError):
        return str(error)
    hint = ""
    if isinstance(error, FileNotFoundError):
        hint = "\nTasks find a file by its base name if it is given with --file or files=."
    if isinstance(error, TypeError):
        hint = "".join(f"\n{text}" for said, text in _TYPE_HINTS.items() if re.search(said, str(error)))
    if type(error).__name__ == "BdbQuit":
        hint = "\nA debugger needs the terminal: add --workers 0, and read the input from a file, not a pipe."
    return user_traceback(error) + hint


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn what user code raises into a `TaskError` with its traceback."""
    try:
        yield
    except TaskError:
        raise
    except USER_ERRORS as error:
        raise TaskError(explain(error), place=place) from error


class UserFunction:
    """A function, or a class that is made once for each task and then called like one.

    An instance with a `close` method is copied for each task instead.
    """

    def __init__(self, target: Function, role: str, *parameters: str) -> None:
        self.target = target
        self.role = role
        called = target.__call__ if isinstance(target, type) else target
        if not callable(target):
            raise Refused(f"the {role} must be a function or a class, not {target!r}")
        if inspect.iscoroutinefunction(called) or inspect.isasyncgenfunction(called):
            raise Refused(f"{self.name} is async, and must be an ordinary function")
        if not isinstance(target, type):
            self._check(target, parameters, f"({', '.join(parameters)})")
        elif any("__call__" in vars(base) for base in target.__mro__):
            self._check(target, (), "no arguments when it is made, or be given as an instance")
            bound = isinstance(inspect.getattr_static(target, "__call__"), staticmethod | classmethod)
            expected = parameters if bound else ("self", *parameters)
            self._check(called, expected, f"({', '.join(expected)}) in __call__")
        else:
            raise Refused(f"{self.name} is a class without __call__(self, {', '.join(parameters)})")

    @property
    def name(self) -> str:
        target = self.target
        code = getattr(target.__call__ if isinstance(target, type) else target, "__code__", None)
        where = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        own = getattr(target, "__name__", type(target).__name__)
        return f"the {self.role}{where}" if own == self.role else f"the {self.role} {own}{where}"

    def _check(self, function: Function, parameters: tuple[str, ...], wanted: str) -> None:
        try:
            signature = inspect.signature(function, follow_wrapped=False)
        except ValueError:
            return  # Some built-in functions do not tell.
        try:
            signature.bind(*parameters)
        except TypeError:
            raise Refused(f"{self.name} must take {wanted}, but takes {signature}") from None

    def start(self) -> tuple[Function, Function | None]:
        """Return what one task calls, and the `close` method that it calls last, if there is one."""
        if isinstance(self.target, type):
            with blaming(f"{self.target.__name__}()"):
                instance = self.target()
        elif hasattr(type(self.target), "close"):
            with blaming(f"copying {self.name}"):
                instance = pickling.copied(self.target)
        else:
            return self.target, None
        return instance.__call__, getattr(instance, "close", None)

    def owner_of(self, started: Function, close: Function | None) -> Owner | None:
        """Return the instance that `start` made for one task, as the compiler takes it."""
        instance = None if started is self.target else getattr(started, "__self__", None)
        return None if instance is None else Owner(instance, [started, close])

    def shared(self) -> Function:
        """Return what the running task calls, for a stage that is used a batch at a time."""
        return context.task().once(self, self._start_for_task)

    def _start_for_task(self) -> Function:
        function, close = self.start()
        if close:
            context.task().resources.callback(blaming("close()")(close))
        return function
