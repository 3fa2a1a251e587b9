"""The helpers in `mrjob.conf` with which jobs add to a base class's settings."""

from collections.abc import Iterable, Mapping
from typing import Any


def combine_dicts(*dicts: Mapping[Any, Any] | None) -> dict[Any, Any]:
    """Later values win."""
    return {key: value for one in dicts for key, value in (one or {}).items()}


def combine_lists(*lists: Any) -> list[Any]:
    """Join lists. None adds nothing, and a string or any other single value adds itself."""
    joined: list[Any] = []
    for one in lists:
        if one is not None:
            joined += one if isinstance(one, Iterable) and not isinstance(one, str) else [one]
    return joined
