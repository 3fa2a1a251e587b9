"""How an attempt ended. Plain data, which any engine can pickle and carry to the driver."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class BlockEntry(NamedTuple):
    size: int
    """Its bytes in the file."""
    records: int
    text_size: int
    """Its bytes as lines of text, if keys and values are bytes."""


class PairsFile(NamedTuple):
    """One part of a job's output as typed pairs."""

    path: str
    blocks: list[BlockEntry]
    types: set[tuple[Any, Any]]
    """The Arrow types of its blocks' keys and values."""

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.blocks)

    @property
    def records(self) -> int:
        return sum(entry.records for entry in self.blocks)


class Manifest(NamedTuple):
    """The output that an attempt wrote, which counts only once it is committed."""

    folder: str = ""
    files: tuple[str, ...] = ()
    """Their paths below the folder, which they keep in the output."""


class Skipped(NamedTuple):
    place: str
    record: str
    error: str


@dataclass
class TaskReport:
    """The outcome of a successful attempt."""

    counters: dict[str, int]
    statistics: dict[str, int]
    pairs: PairsFile | None = None
    manifest: Manifest = Manifest()
    skipped: list[Skipped] = field(default_factory=list)
    heaviest_keys: list[tuple[int, str]] = field(default_factory=list)
    """The number of values and the `repr` of the reduce's largest groups."""
    named_pairs: dict[str, PairsFile] = field(default_factory=dict)
    """What `pairs` is, for each named output that got records."""
    blank: Any = None
    """If the task's output was only empty batches, one of them, which still shows the columns."""
    used: frozenset[tuple[str, str]] = frozenset()
    """For checkpoints: the kind and name of each file or variable that the user's code touched."""
