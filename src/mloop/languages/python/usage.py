"""Which arguments a function looks at, and which of their fields, as its bytecode shows.

Readers leave out what no mapper looks at. Every answer errs towards "all of it".
"""

import dis
import inspect
import sys
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

_SEE_EVERYTHING = {"locals", "vars", "eval", "exec", "breakpoint", "set_trace", "_getframe", "f_locals"}
_GETTERS = ("get", "column")
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_CALLS = ("PRECALL", "CALL")


def _parameter(function: Any, position: int) -> tuple[CodeType, str] | None:
    """Return the code that a call runs, and its name for an argument that only that code can reach."""
    if isinstance(function, type):
        if type(function) is not type or inspect.getattr_static(function, "__new__") is not object.__new__:
            return None
        function, position = inspect.getattr_static(function, "__call__"), position + 1
    if type(function) is not FunctionType:
        return None
    code = function.__code__
    if position >= code.co_argcount or _SEE_EVERYTHING.intersection(code.co_names):
        return None
    name = code.co_varnames[position]
    return None if name in code.co_cellvars else (code, name)


def _loads_method(step: dis.Instruction) -> bool:
    """Say whether an attribute is called here, and not passed on, as in `map(row.get, "xy")`."""
    if sys.version_info < (3, 12):
        return step.opname == "LOAD_METHOD"
    return step.opname == "LOAD_ATTR" and bool((step.arg or 0) & 1)


def _field(after: Sequence[dis.Instruction]) -> str | None:
    """Return "a" if these instructions are `["a"]`, `.get("a")` or `.get("a", 0)`."""
    steps = [step.opname if step.argrepr != "[]" else "BINARY_SUBSCR" for step in after] + [""] * 4
    if steps[:2] == ["LOAD_CONST", "BINARY_SUBSCR"]:
        name = after[0].argval
    elif (
        _loads_method(after[0])
        and after[0].argval in _GETTERS
        and steps[1] == "LOAD_CONST"
        and (steps[2] in _CALLS or (steps[2] in _CONSTANTS and steps[3] in _CALLS))
    ):
        name = after[1].argval
    else:
        return None
    return name if type(name) is str else None


def fields_used(function: Any, position: int) -> frozenset[str] | None:
    """Return the fields that a function takes from an argument by name, or None if it does more with it."""
    if (parameter := _parameter(function, position)) is None:
        return None
    code, name = parameter
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    found: set[str] = set()
    for index, step in enumerate(steps):
        # From Python 3.13 on, one instruction may name two variables.
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if "_FAST" not in step.opname or name not in names:
            continue
        loads_last = "LOAD_FAST" in step.opname.rpartition("STORE_FAST")[2] and name not in names[:-1]
        if not loads_last or (field := _field(steps[index + 1 : index + 5])) is None:
            return None
        found.add(field)
    return frozenset(found)


def is_used(function: Any, position: int) -> bool:
    return fields_used(function, position) != frozenset()
