"""Functions of Python's library whose module a user's own file may hide."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mloop.shipping.modules import is_library


def standard(module: str, name: str) -> list[Any]:
    """Return the function as the only key of an operation, or no key if the module is not Python's."""
    spec = find_spec(module)
    is_pythons = spec and (spec.origin == "built-in" or is_library(spec.origin or ""))
    return [getattr(import_module(module), name)] if is_pythons else []
