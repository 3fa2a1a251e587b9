"""What the driver is asked to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mloop.base.options import Options
from mloop.core.records import InputFile
from mloop.core.stages import Mapper, Partitioner, Reducer, ValueOrder
from mloop.driver.listing import Listing
from mloop.driver.outcome import Outcome
from mloop.shipping.pickling import Snapshot


@dataclass(frozen=True)
class Input:
    """One input with everything decided: a path, a list of items or an earlier outcome."""

    origin: str | Sequence[Any] | Outcome
    format: Any
    mapper: Mapper
    options: Options
    by_part: bool = False
    """Give each part of an outcome a task of its own."""
    output: str | None = None
    """The named output that this outcome is copied to. It is then not mapped."""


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
    """A job at one call: its functions as stages, with its inputs, output and options."""

    name: str
    inputs: Sequence[Input]
    options: Options
    writer: Any = None
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """The format of each named output."""
    params: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[str] = ()
    output: str | None = None
    keep_pairs: bool = True
    internal: bool = False

    # The program may go on before the job runs, so `pinning` notes what these were at the call.
    snapshot: Snapshot | None = None
    listings: Mapping[str, Listing] = field(default_factory=dict)
    digest: str = ""
    """For checkpoints: of all but the earlier results that the job reads."""
    watched: Sequence[InputFile] = ()
    """Files besides the inputs that must stay as they are until the job has ended."""

    @property
    def earlier(self) -> list[Outcome]:
        return [given.origin for given in self.inputs if isinstance(given.origin, Outcome)]

    @property
    def mapped(self) -> list[Input]:
        return [given for given in self.inputs if given.output is None]

    @property
    def copied(self) -> list[str]:
        """The named outputs that are filled from earlier results."""
        return list(dict.fromkeys(given.output for given in self.inputs if given.output))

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
            self.outputs,
            self.params,
        )

    @property
    def textual(self) -> bool:
        if self.reducer:
            return self.reducer.textual
        return bool(self.inputs) and all(given.mapper.textual for given in self.inputs)
