"""Letting the processes that a task starts with `multiprocessing` call functions that travelled by value."""

import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any

STARTERS = frozenset({"Pool", "Process", "ProcessPoolExecutor"})

_definitions: Sequence[object] = ()


def _definition(number: int, load: Callable[[str], Sequence[object]], path: str) -> object:
    """A forked child has the job already, and a spawned one loads it."""
    global _definitions
    _definitions = _definitions or load(path)
    return _definitions[number]


def share(
    definitions: Sequence[object], job: object, load: Callable[[str], Sequence[object]], scratch: str
) -> None:
    """`load` gives the definitions again, from a file with the pickled `job`."""
    from multiprocessing.reduction import ForkingPickler

    global _definitions
    _definitions = definitions
    numbers = {id(definition): number for number, definition in enumerate(definitions)}
    with open(path := os.path.join(scratch, "job"), "wb") as file:
        pickle.dump(job, file)

    def reducer_override(pickler: object, obj: object) -> Any:
        return (_definition, (numbers[id(obj)], load, path)) if id(obj) in numbers else NotImplemented

    ForkingPickler.reducer_override = reducer_override  # type: ignore[method-assign]
