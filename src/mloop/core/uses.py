"""What a mapper looks at, so that a reader can spare itself the rest."""

from typing import NamedTuple


class Uses(NamedTuple):
    key: bool = True
    fields: frozenset[str] | None = None
    """The only fields that it takes from a row. None is the whole value."""


EVERYTHING = Uses()
