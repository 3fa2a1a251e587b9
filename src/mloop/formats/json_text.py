"""Python values as JSON, written as the standard library writes them, and as text that leaves nothing out."""

import dataclasses
import json
import re
import sys
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from types import ModuleType, SimpleNamespace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.columns import Column

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}[>;]")
_ARRAY_METHODS = ("__array__", "__arrow_c_array__", "__arrow_c_stream__", "toarray")


def _is_array(value: Any) -> bool:
    kind = type(value)
    return not issubclass(kind, np.generic) and any(hasattr(kind, name) for name in _ARRAY_METHODS)


def _from_numpy(value: Any) -> Any:
    # `tolist` would make bare integers of fine times.
    if value.dtype.names and not value.ndim:
        return tuple(value[name] for name in value.dtype.names)
    if value.dtype.kind not in "mM" and not value.dtype.names:
        return value.tolist()
    if value.ndim:
        return list(value)
    return None if value is np.ma.masked else value[()] if type(value.item()) is int else value.item()


def _from_pandas(value: Any) -> Any:
    """A Series is a list, or a dict if it has labels. A DataFrame's labels are columns of its rows."""
    is_numbered = value.index.names == [None] and list(value.index) == list(range(len(value)))
    if value.ndim == 1 and is_numbered:
        return list(value)
    labels = value.index if value.ndim == 1 else value.columns
    if not labels.is_unique:
        raise ValueError(f"the {type(value).__name__} has a label twice")
    if value.ndim == 1:
        return dict(value.items())
    table = value if is_numbered else value.reset_index()
    return [dict(zip(table.columns, row, strict=True)) for row in table.itertuples(False, None)]


def _from_array(value: Any) -> Any:
    kind = type(value)
    if kind.__module__.partition(".")[0] == "pandas":
        return _from_pandas(value) if hasattr(value, "reset_index") else list(value)
    if hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__"):
        return [cell for chunk in pa.chunked_array(value).chunks for cell in columns.arrow_values(chunk)]
    if hasattr(kind, "toarray"):
        raise TypeError(f"a {kind.__name__} has no whole text; yield its toarray(), or its indices and data")
    return _from_numpy(np.asarray(value))


def plain(value: Any) -> Any:
    """Return an array, a table or a set as a list, a dataclass as a dict, and a missing value as None."""
    if type(value).__name__ in ("NAType", "NaTType") or value is np.ma.masked:
        return None
    if isinstance(value, np.ndarray | np.generic):
        return _from_numpy(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda member: keys.comparable(keys.normalize(member)))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return _from_array(value) if _is_array(value) else value


def _has_own_text(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__str__ is not object.__str__


def is_collection(value: Any) -> bool:
    """Say whether a value's text is its JSON. So is that of a dataclass whose `repr` omits something."""
    if isinstance(value, list | dict | set | frozenset) or _is_array(value):
        return True
    if _has_own_text(value):
        return False
    if dataclasses.is_dataclass(value):
        return not all(field.repr for field in dataclasses.fields(value)) or bool(_arrays_in(value))
    return isinstance(value, SimpleNamespace) and bool(_arrays_in(value))


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from value.values()
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from value
    elif not isinstance(value, type | ModuleType):
        yield from getattr(value, "__dict__", {}).values()
        for kind in type(value).__mro__:
            slots = vars(kind).get("__slots__", ())
            yield from (getattr(value, name, None) for name in ([slots] if isinstance(slots, str) else slots))


def _arrays_in(value: Any) -> list[Any]:
    waiting, seen, found = [value], {}, []
    while waiting:
        if type(part := waiting.pop()) not in columns.ATOMS and id(part) not in seen:
            seen[id(part)] = part
            if _is_array(part):
                found.append(part)
            else:
                waiting += _parts(part)
    return found


def printed(value: Any) -> str:
    """Return `str(value)`, unless that has an address in memory or an abbreviated array."""
    kind = type(value)
    text = str(value)
    if kind.__module__ in ("datetime", "decimal", "uuid", "numpy") or isinstance(value, str | Enum):
        return text
    if not _has_own_text(value) and _ADDRESS.search(text):
        raise TypeError(f"a {kind.__name__} has no text of its own. Give it a __str__, or yield its fields")
    if not (arrays := _arrays_in(value)):
        return text
    for array in arrays:
        if not isinstance(array, np.ndarray) and (repr(array) in text or str(array) in text):
            raise TypeError(f"the text of a {kind.__name__} abbreviates its array; yield its fields")
    with np.printoptions(threshold=sys.maxsize, floatmode="unique", linewidth=sys.maxsize):
        return str(value)


def _substitute(value: Any) -> Any:
    """Return what stands in JSON for a value that JSON lacks."""
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if isinstance(value, Enum):
        return value.value
    found = plain(value)
    return printed(value) if type(found) is type(value) else found


_to_json = json.JSONEncoder(ensure_ascii=False, default=_substitute).encode
# A name that may have been made of a number, a bool or None.
_CONVERTED_NAME = re.compile(r'"(?:-?\d[\d.e+-]*|true|false|null|NaN|-?Infinity)": ')


def _check_names(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"two keys of a dict would both be named {name!r}; give it keys of one type")


def _name(key: Any) -> Any:
    if isinstance(key, Enum | np.generic):
        return _name(_substitute(key))
    return str(key) if isinstance(key, date | time | timedelta | Decimal | UUID) else key


def _renamed(value: Any) -> Any:
    """Return a value in which keys such as dates have become what they would be as values."""
    if isinstance(value, list | tuple):
        return list(map(_renamed, value))
    if not isinstance(value, dict):
        return _renamed(plain(value)) if dataclasses.is_dataclass(value) else value
    pairs = [(_name(key), _renamed(item)) for key, item in value.items()]
    _check_names(pairs)
    return dict(pairs)


def to_json(value: Any) -> bytes:
    try:
        text = _to_json(value)
    except TypeError:
        # The encoder has no hook for keys. Any other error comes again.
        text = _to_json(_renamed(value))
    if "{" in text and _CONVERTED_NAME.search(text):
        json.loads(text, object_pairs_hook=_check_names, parse_int=len, parse_float=len)
    # A lone surrogate becomes its JSON escape.
    return text.encode(errors="backslashreplace")


_MARK = "\0"
_MARK_JSON = to_json(_MARK)


def json_column(values: list[Any]) -> Column:
    """Return each value's JSON."""
    # A call of the encoder costs more than a small value does, so one call does all, with marks between them.
    marked = [_MARK] * (2 * len(values) - 1)
    marked[::2] = values
    try:
        text = to_json(marked)
    except Exception:
        text = None
    if text and text.count(_MARK_JSON) == len(values) - 1:
        return pa.array(text[1:-1].split(b", %b, " % _MARK_JSON), columns.BYTES)
    found: list[bytes] = []
    try:
        for value in values:
            found.append(to_json(value))
    except Exception as error:
        raise TaskError(f"{keys.show(values[len(found)])} cannot be written as JSON: {error}") from None
    return pa.array(found, columns.BYTES)
