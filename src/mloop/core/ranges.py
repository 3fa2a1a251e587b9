"""A task's input: files, and the ranges that they are cut into."""

from typing import NamedTuple, TypeAlias


class InputFile(NamedTuple):
    source: int
    """Which of the plan's sources reads it."""
    path: str
    """The name that users see."""
    location: str
    """Where tasks open it, which differs for stdin and for files copied to a cluster."""
    size: int
    modified: float = 0.0


class Range(NamedTuple):
    """The records of a file that start at `start` or later, and before `end`, in the reader's own unit."""

    file: InputFile
    start: int
    end: int | None
    """None is the end of the file."""
    size: int
    """About how many of the file's bytes that is."""


Split: TypeAlias = tuple[Range, ...]
