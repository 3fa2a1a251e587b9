"""The inputs that are not plain paths."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from mloop.api.result import Result


@dataclass(frozen=True)
class Items:
    values: list[Any]


@dataclass(frozen=True)
class Read:
    inputs: "Inputs"
    format: Any
    mapper: Any


Inputs: TypeAlias = "str | os.PathLike[str] | Items | Read | Result | Iterable[Inputs]"


def items(iterable: Iterable[Any]) -> Items:
    """Return an input of `(index, item)` pairs, which are spread over the workers however few they are."""
    return Items(list(iterable))


def read(
    path: Inputs, format: str | Callable[..., Any] | None = None, mapper: Callable[..., Any] | None = None
) -> Read:
    """Return an input with its own format and mapper, in place of the job's."""
    return Read(path, format, mapper)
