"""What the driver is asked to run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mloop.core.records import InputFile
from mloop.core.shipping import Snapshot
from mloop.core.stages import Partitioner, Reducer, ValueOrder
from mloop.driver.inputs import Input
from mloop.driver.outcome import Outcome
from mloop.errors import Refused
from mloop.options import Options


class Pinned(NamedTuple):
    """What a request meant at the user's call. The program may change all this before the job runs."""

    snapshot: Snapshot
    listings: Mapping[str, Sequence[InputFile]]
    digest: str
    """For checkpoints: of all but the earlier results that the job reads."""
    watched: Sequence[InputFile] = ()
    """Files besides the inputs that must stay as they are until the job has ended."""


@dataclass(frozen=True)
class Shuffle:
    """The stages after the mapper."""

    shuffles: bool = False
    reducer: Reducer | None = None
    combiner: Reducer | None = None
    partitioner: Partitioner | None = None
    value_order: ValueOrder | None = None
    total_order: bool = False


@dataclass(frozen=True, kw_only=True)
class Request(Shuffle):
    """A job whose functions are already stages, with all that one run of it needs."""

    name: str
    inputs: Sequence[Input]
    options: Options
    writer: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[str] = ()
    output: str | None = None
    keep_pairs: bool = True
    internal: bool = False
    pinned: Pinned | None = None

    @property
    def earlier(self) -> list[Outcome]:
        return [given.origin for given in self.inputs if isinstance(given.origin, Outcome)]

    @property
    def own(self) -> tuple[object, ...]:
        """All that may hold the user's functions and objects, apart from items."""
        inputs = [(given.format, given.mapper) for given in self.inputs]
        return (
            inputs,
            self.reducer,
            self.combiner,
            self.partitioner,
            self.value_order,
            self.writer,
            self.params,
        )

    @property
    def textual(self) -> bool:
        if self.reducer:
            return self.reducer.textual
        return bool(self.inputs) and all(given.mapper.textual for given in self.inputs)


def side_files(paths: Sequence[str]) -> list[str]:
    """Return the absolute paths of the files that tasks open by base name, or refuse."""
    by_name: dict[str, str] = {}
    for given in paths:
        path = os.path.abspath(os.path.expanduser(given))
        if not os.path.exists(path):
            raise Refused(f"--file {given} does not exist on this machine")
        if (other := by_name.setdefault(os.path.basename(path), path)) != path:
            raise Refused(f"--file {other} and {path} have the same base name, by which tasks open them")
    return list(by_name.values())


@contextmanager
def sending() -> Iterator[None]:
    """Explain a failure to pickle a job."""
    try:
        yield
    except Exception as error:
        raise Refused(
            f"the job cannot be sent to its tasks: {error}. Its params, and all that its functions refer "
            "to, must be picklable; make files, locks and connections in a class's __init__"
        ) from None
