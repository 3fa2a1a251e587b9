"""Finding the first key for which two results differ."""

import math
import pickle
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np

from mloop.core import keys

ByKey = dict[Any, list[Any]]
"""Each key of a result with its values."""

# Far above what the order of adding a sample's floats explains, and Standard ML prints 12 digits.
_RELATIVE = 1e-10
_SINGLE_PRECISION = 1e-4
# Where a sum cancels to about zero, no relative tolerance helps.
_ABSOLUTE = 1e-12
_DECIMAL = re.compile(r"((?<![\w.])[-~]?\d+\.\d+(?:[eE][-+~]?\d+)?(?![\w.]))")
_NOTHING: Any = object()
_PLAIN = frozenset({int, float, str, bytes})
_FLOATS = float, np.floating

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = _SHOWN.maxlong = 160
_SHOWN.maxlist = _SHOWN.maxtuple = _SHOWN.maxdict = _SHOWN.maxset = 12


class Difference(NamedTuple):
    where: str
    expected: str
    found: str
    rounding: bool
    """No key differs by more than the rounding of floats."""


def by_key(pairs: Iterable[tuple[Any, Any]]) -> ByKey:
    records: ByKey = defaultdict(list)
    for key, value in pairs:
        records[key].append(value)
    return dict(records)


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def _close(a: Any, b: Any, relative: float) -> bool:
    return bool(a == b or (a != a and b != b) or math.isclose(a, b, rel_tol=relative, abs_tol=_ABSOLUTE))


def _same_text(a: str, b: str) -> bool:
    """Compare the decimal numbers in two texts as floats, and the rest exactly."""
    ours, theirs = _DECIMAL.split(a), _DECIMAL.split(b)
    return ours[::2] == theirs[::2] and all(
        _close(float(x.replace("~", "-")), float(y.replace("~", "-")), _RELATIVE)
        for x, y in zip(ours[1::2], theirs[1::2], strict=True)
    )


def same(a: Any, b: Any, rounding: bool = False) -> bool:
    """Say whether two values are equal and of one type, since 1 and 1.0 are not written alike."""
    if type(a) is not type(b):
        return False
    if type(a) in _PLAIN and a == b:
        return True
    if isinstance(a, _FLOATS):
        relative = _RELATIVE if isinstance(a, float) else _SINGLE_PRECISION
        return _close(a, b, relative) if rounding else bool(a == b or (a != a and b != b))
    if isinstance(a, (str, bytes)):
        return bool(a == b) or (rounding and _same_text(_text(a), _text(b)))
    if isinstance(a, np.ndarray):
        return bool(a.shape == b.shape) and same(list(a.flat), list(b.flat), rounding)
    if isinstance(a, (list, tuple)):
        return len(a) == len(b) and all(map(same, a, b, repeat(rounding)))
    if isinstance(a, dict):
        return bool(a.keys() == b.keys()) and all(same(a[key], b[key], rounding) for key in a)
    try:
        # An object without `__eq__` equals only itself, so its state is compared.
        return bool(a == b) or (hasattr(a, "__dict__") and bool(vars(a)) and same(vars(a), vars(b), rounding))
    except (ValueError, TypeError, RecursionError):
        # Tables answer `==` with a table, and objects may contain themselves.
        return pickle.dumps(a) == pickle.dumps(b)


def _show(value: Any) -> str:
    if value is _NOTHING:
        return "no record"
    if isinstance(value, bytes):
        value = _text(value)
    elif hasattr(value, "__dict__") and repr(value) == object.__repr__(value):
        return type(value).__name__ + _SHOWN.repr(vars(value))
    return _SHOWN.repr(value)


def _describe(key: Any, expected: list[Any], found: list[Any], rounding: bool) -> Difference:
    where = f"key {_show(key)}"
    pairs = enumerate(zip_longest(expected, found, fillvalue=_NOTHING))
    row, (a, b) = next((row, pair) for row, pair in pairs if not same(*pair, rounding=not rounding))
    if (most := max(len(expected), len(found))) > 1:
        where += f", record {row + 1:,} of {most:,}"
        if same(sorted(expected, key=repr), sorted(found, key=repr)):
            where += " (the same records, in another order)"
    # Long values may differ beyond what is shown of them.
    while _show(a) == _show(b) and type(a) is type(b) and isinstance(a, list | tuple | dict | str | bytes):
        if isinstance(a, dict):
            step = next(k for k in (*a, *b) if not same(a.get(k, _NOTHING), b.get(k, _NOTHING), not rounding))
            where, a, b = f"{where}, entry {_show(step)}", a.get(step, _NOTHING), b.get(step, _NOTHING)
            continue
        items = enumerate(zip_longest(a, b, fillvalue=_NOTHING))
        step, (x, y) = next((i, pair) for i, pair in items if not same(*pair, rounding=not rounding))
        where += f", index {step:,}"
        a, b = (a[step : step + 60], b[step : step + 60]) if isinstance(a, str | bytes) else (x, y)
    return Difference(where, _show(a), _show(b), rounding)


def first_difference(expected: ByKey, found: ByKey, ordered: bool = True) -> Difference | None:
    """Return the first key that really differs, or else the first that differs by rounding.

    Unless `ordered`, the records of one key may come in any order.
    """
    rounded = None
    every = expected.keys() | found.keys()
    differing = (key for key in every if not same(expected.get(key, []), found.get(key, [])))
    for key in sorted(differing, key=keys.comparable):
        ours, theirs = expected.get(key, []), found.get(key, [])
        if not ordered:
            ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
        if not same(ours, theirs, rounding=True):
            return _describe(key, ours, theirs, rounding=False)
        if not rounded and not same(ours, theirs):
            rounded = _describe(key, ours, theirs, rounding=True)
    return rounded
