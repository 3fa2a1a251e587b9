"""A job as a worker receives it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Withheld(NamedTuple):
    """What a node is told in place of the driver's whole environment."""

    marks: Mapping[int, int | None]
    """A few bits of each unsent variable, by the checksum of its name. None if libraries do without it."""
    zone: bytes
    """The file that describes the driver's time zone."""


class Payload(NamedTuple):
    """A pickled plan, with the surroundings that its workers take on."""

    token: str
    """Tells this job from any other."""
    data: bytes
    files: Sequence[str]
    """The side files, by absolute path."""
    directory: str
    path: Sequence[str]
    environment: Mapping[str, str]
    moved: Mapping[str, str] = {}
    """Where copies are of the stages' files that a worker cannot reach."""
    arrays: Sequence[str] = ()
    """The files with the large arrays that `data` refers to. Each is named by its content."""
    given: frozenset[str] = frozenset()
    """The variables that `--env` named."""
    read: frozenset[str] = frozenset()
    """The variables that the job's code names."""
    recorded: bool = False
    """Attempts report the files and variables that they use."""
    open_files: Sequence[str] = ()
    """The files that the driver is writing."""
    withheld: Withheld | None = None
    """Set if the workers have their own disks and variables, to which `environment` only adds."""
    layers: Mapping[str, str] = {}
    """On such a worker's machine, the folder of each layer by its role."""
    prepares: bool = False
    """The worker may use the time between tasks to get ready for native code."""
