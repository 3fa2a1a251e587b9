"""The inputs that are not plain paths."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from mloop.api.result import Result


@dataclass(frozen=True)
class Items:
    values: Sequence[Any]


@dataclass(frozen=True)
class Read:
    inputs: "Inputs"
    format: Any
    mapper: Any


Inputs: TypeAlias = "str | os.PathLike[str] | Items | Read | Result | Iterable[Inputs]"


def items(iterable: Iterable[Any]) -> Items:
    """Return an input of `(index, item)` pairs, which are spread over the workers however few they are.

    The items of a pandas, Polars or Arrow table are its rows, as dicts.
    """
    if type(iterable).__module__ == "builtins":
        return Items(list(iterable))
    from mloop.languages.python.frames import as_items

    return Items(as_items(iterable))


def read(
    path: Inputs, format: str | Callable[..., Any] | None = None, mapper: Callable[..., Any] | None = None
) -> Read:
    """Return an input with its own format and mapper, in place of the job's."""
    return Read(path, format, mapper)
