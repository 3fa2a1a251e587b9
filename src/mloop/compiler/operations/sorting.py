"""Sorting. What is not totally ordered falls back, so any stable sort gives Python's result."""

import operator
from functools import lru_cache
from typing import Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder
from mloop.compiler.operations import lists
from mloop.compiler.operations.comparing import check_not_nan
from mloop.compiler.table import Int, List, operation
from mloop.compiler.types import DictOf, Type
from mloop.compiler.values import NONE, Value, boolean, tuple_of
from mloop.native import ir
from mloop.native.primitives import Primitive, allocate, copy, release
from mloop.native.routines import native, specialized

_RUN = 8

# These two are filled in for each type of item.
_STRIDE = 0
_precedes: Any = None


@native
def _merge_sort(items: int, count: int) -> None:
    size = count * _STRIDE
    spare = allocate(size + _STRIDE)
    for start in range(items, items + size, _RUN * _STRIDE):
        for item in range(start + _STRIDE, min(start + _RUN * _STRIDE, items + size), _STRIDE):
            copy(spare, item, _STRIDE)
            at = item
            while at > start and _precedes(spare, at - _STRIDE):
                copy(at, at - _STRIDE, _STRIDE)
                at -= _STRIDE
            copy(at, spare, _STRIDE)
    source, target, width = items, spare, _RUN * _STRIDE
    while width < size:
        left, at = source, target
        while left < source + size:
            right = middle = min(left + width, source + size)
            end = min(middle + width, source + size)
            while left < middle and right < end:
                is_right = _precedes(right, left)
                copy(at, right if is_right else left, _STRIDE)
                at += _STRIDE
                right += _STRIDE if is_right else 0
                left += 0 if is_right else _STRIDE
            rest = middle - left + end - right
            copy(at, left if left < middle else right, rest)
            left, at = end, at + rest
        source, target, width = target, source, 2 * width
    copy(items, source, size)
    release(spare)


@lru_cache(256)
def _sort_by(site: int, stride: int) -> Any:
    """The same routine each time, so that the next task finds its program again."""
    test = Primitive(lambda f, a, b: f.call(f.module.functions[site], a, b)[0])
    return specialized(_merge_sort, _STRIDE=stride, _precedes=test)


def _sort(c: Coder, items: Value, key: Any, descending: bool) -> None:
    kind: Type = items.type.item.type
    if kind == types.NEVER:
        return

    def write() -> None:
        a, b = (key(values.load(c.f, kind, address)) for address in c.f.parameters)
        for each in (a, b):
            c.split(each, lambda single: check_not_nan(c, single))
        c.f.leave([c.apply(operator.lt, *((b, a) if descending else (a, b))).word])

    site, outer, c.is_sorting = c.site("sort"), c.is_sorting, True
    c.subroutine(site, [ir.INT, ir.INT], [ir.BOOL], write)
    c.is_sorting = outer
    routine = _sort_by(site, max(8, values.size_of(kind)))
    if not kind.kinds:
        c.refuse(f"sorting values of the type {kind.name}")
    c.run(routine, c.f.load(c.f.binary("+", items.word, lists.ITEMS)), lists.length(c, items))


@operation(".sort", keywords=["key", "reverse"])
def sort(c: Coder, items: List, *, key: Value = NONE, reverse: Int = NONE) -> None:
    if not reverse.is_known:
        c.choose(
            c.truth(reverse),
            *(lambda r=r: sort(c, items, key=key, reverse=boolean(r)) for r in (True, False)),
        )
        return
    f = c.f
    lists.writable(c, items)
    lists.log_from(c, items, 0)
    if key.type is types.NONE:
        _sort(c, items, lambda item: item, bool(reverse.known))
        return
    # While Python sorts a list, the key function finds it empty, and must leave it so.
    held = lists.copied(c, items)
    f.store(items.word, 0)
    with c.uncaught():
        marked = lists.gathered(c, held, lambda v: tuple_of([c.call(key, v), v]))
    c.fail_if(lists.length(c, items))
    _sort(c, marked, lambda pair: pair.items[0], bool(reverse.known))
    c.each(marked, lambda pair: lists.push(c, items, pair.items[1]))


@operation(sorted, keywords=["key", "reverse"])
def in_order(c: Coder, iterable: Value, *, key: Value = NONE, reverse: Value | None = None) -> Value:
    def gathered(single: Value) -> Value:
        # No two members of a set are equal, so their order does not show.
        if isinstance(single.type, DictOf) and key.type is types.NONE:
            return lists.listed(c, c.apply(".unordered", single))
        return c.apply(list, single)

    made = c.split(c.opened(iterable), gathered)
    c.apply(".sort", made, key=key, **({"reverse": reverse} if reverse else {}))
    return made
