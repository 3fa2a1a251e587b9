"""A job as a worker receives it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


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
