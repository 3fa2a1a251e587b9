"""Calls such as `f(*items)`, where only the running code knows how many the items are."""

import inspect
import itertools
from datetime import date, datetime
from functools import partial
from types import FunctionType
from typing import Any

from mloop.compiler.coder import Coder
from mloop.compiler.expressions import call_with_rest, unpack
from mloop.compiler.operations import lists
from mloop.compiler.table import operation
from mloop.compiler.values import Value, integer
from mloop.native.primitives import fall_back

_MOST_COUNTS = 4
_COUNTS: dict[Any, range] = {date: range(3, 4), datetime: range(3, 7), range: range(1, 4)}


def _extreme(choose: Any, items: Any) -> Any:
    if len(items) < 2:
        fall_back()
    return choose(items)


def _of_sets(combine: Any, items: Any) -> Any:
    if not items or type(items[0]) is not set:
        fall_back()
    made = items[0].copy()
    for other in items[1:]:
        made = combine(made, other)
    return made


def _chained(chain: Any, items: Any) -> Any:
    return chain.from_iterable(items)


_OF_ANY_NUMBER: dict[Any, Any] = {min: _extreme, max: _extreme, itertools.chain: _chained}
_OF_ANY_NUMBER |= {set.union: _of_sets, set.intersection: _of_sets}


def _counts(target: Any) -> range:
    """Return how many arguments it may be given. If that is wrong, the call only falls back more often."""
    if target in _COUNTS or (type(target) is not FunctionType and "__module__" not in vars(target)):
        return _COUNTS.get(target, range(0))
    try:
        parameters = inspect.signature(target).parameters.values()
    except ValueError:
        return range(0)
    placed = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return range(sum(each.default is each.empty for each in placed), len(placed) + 1)[-_MOST_COUNTS:]


@operation(call_with_rest)
def called(c: Coder, callee: Value, first: Value, rest: Value) -> Value:
    target = callee.known
    if special := next((way for key, way in _OF_ANY_NUMBER.items() if key is target), None):
        items = lists.display(c, *first.items)
        lists.extend(c, items, rest)
        return c.inline(special, callee, items)
    items = c.apply(list, rest)

    def among(counts: range) -> Value:
        if not counts:
            c.refuse("* in this call, except before a tuple")
        if (wanted := counts[-1] - len(first.items)) < 0:
            return among(range(0))
        return c.choose(
            c.f.compare("==", lists.length(c, items), wanted),
            lambda: c.call(callee, *first.items, *c.apply(unpack, items, integer(wanted)).items),
            partial(among, counts[:-1]),
        )

    return among(_counts(target) if type(target) in (type, FunctionType) else range(0))
