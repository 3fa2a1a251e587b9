"""Python values as JSON, written as the standard library writes them."""

import dataclasses
import json
from typing import Any

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.columns import Column


def plain(value: Any) -> Any:
    """Return an array or a set as a list, a dataclass as a dict, and pandas's missing values as None."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda member: keys.comparable(keys.normalize(member)))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value


def printed(value: Any) -> str:
    """Return `str(value)`, unless that is only an address in memory."""
    kind: Any = type(value)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        raise TypeError(f"a {kind.__name__} has no text of its own. Give it a __str__, or yield its fields")
    return str(value)


def _substitute(value: Any) -> Any:
    """Return what stands in JSON for a value that JSON lacks."""
    if isinstance(value, bytes | bytearray):
        return value.decode()
    found = plain(value)
    return printed(value) if found is value else found


to_json = json.JSONEncoder(ensure_ascii=False, default=_substitute).encode

_MARK = "\0"
_MARK_JSON = to_json(_MARK).encode()


def _encode(value: Any) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return to_json(value).encode(errors="backslashreplace")


def json_column(values: list[Any]) -> Column:
    """Return each value's JSON."""
    # A call of the encoder costs more than a small value does, so one call does all, with marks between them.
    marked = [_MARK] * (2 * len(values) - 1)
    marked[::2] = values
    try:
        text = _encode(marked)
    except Exception:
        text = None
    if text and text.count(_MARK_JSON) == len(values) - 1:
        return pa.array(text[1:-1].split(b", %b, " % _MARK_JSON), columns.BYTES)
    found: list[bytes] = []
    try:
        for value in values:
            found.append(_encode(value))
    except Exception as error:
        raise TaskError(f"{keys.show(values[len(found)])} cannot be written as JSON: {error}") from None
    return pa.array(found, columns.BYTES)
