"""Builtins and methods that are written in Python, and compiled as users' functions are."""

# mypy: ignore-errors
# The annotations are patterns of the table, and not the types that these functions see.

import functools
import itertools
import operator
import sys
from decimal import Decimal
from typing import Annotated

from mloop.compiler.expressions import delete_slice, set_slice
from mloop.compiler.standard import standard
from mloop.compiler.table import Int, IntOrNone, List, Str, in_python
from mloop.compiler.values import Value
from mloop.native.primitives import fall_back

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTEGERS = sys.version_info >= (3, 14)
_INFINITY = float("inf")
_ABSENT = object()


@in_python(sum)
def total(items, /, start: Annotated[Value, int, float, Decimal] = 0):
    lost = 0.0
    for item in items:
        if _COMPENSATES and type(start) is float and (type(item) is float or _COMPENSATES_INTEGERS):
            item = item + 0.0 if type(item) is not float else item
            rounded = start + item
            lost += (start - rounded) + item if abs(start) >= abs(item) else (item - rounded) + start
            start = rounded
        else:
            start = start + item
    if _COMPENSATES and type(start) is float and lost and abs(lost) < _INFINITY:
        return start + lost
    return start


def _extreme(beats, first, others, key, default):
    if others and default is not _ABSENT:
        fall_back()
    if len(others) == 1 and key is None:
        return others[0] if beats(others[0], first) else first
    best = mark = _ABSENT
    for item in (first, *others) if others else first:
        score = item if key is None else key(item)
        if mark is _ABSENT or beats(score, mark):
            best, mark = item, score
    if best is not _ABSENT:
        return best
    if default is _ABSENT:
        raise ValueError
    return default


@in_python(min)
def least(first, /, *others, key=None, default=_ABSENT):
    return _extreme(operator.lt, first, others, key, default)


@in_python(max)
def greatest(first, /, *others, key=None, default=_ABSENT):
    return _extreme(operator.gt, first, others, key, default)


@in_python(any)
def some(items, /):
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@in_python(all)
def every(items, /):
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@in_python(filter)
def passing(test, items, /):
    return (item for item in items if (item if test is None else test(item)))


@in_python(pow)
def modular_power(base: Int, exponent: Int, modulus: Int, /):
    if exponent < 0 or modulus <= 0:
        fall_back()
    result, base, exponent = 1 % modulus, base + 0, exponent + 0
    while exponent:
        base %= modulus
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base, exponent >> 1
    return result


@in_python(functools.reduce)
def folded(function, items, result=_ABSENT, /):
    for item in items:
        result = item if result is _ABSENT else function(result, item)
    if result is _ABSENT:
        fall_back()
    return result


@in_python(".reverse")
def reverse(items: List, /):
    for index in range(len(items) // 2):
        items[index], items[-1 - index] = items[-1 - index], items[index]


def _pairs(items):
    earlier = _ABSENT
    for item in items:
        if earlier is not _ABSENT:
            yield earlier, item
        earlier = item


@in_python(itertools.pairwise)
def pairs(items, /):
    return _pairs(iter(items))


@in_python(itertools.chain)
def chained(*parts):
    for part in parts:
        yield from part


def _leading(items, start, stop):
    if stop:
        for index, item in enumerate(items, 1):
            if index > start:
                yield item
            if index == stop:
                return


@in_python(itertools.islice)
def leading(items, first: Int, second: IntOrNone = _ABSENT, /):
    start, stop = (0, first) if second is _ABSENT else (first, 1 << 62 if second is None else second)
    if not 0 <= start <= stop:
        fall_back()
    return _leading(iter(items), start, stop)


@in_python(itertools.combinations)
def combinations(items, size: Int, /):
    pool = list(items)
    if size == 2:
        return ((pool[i], pool[j]) for i in range(len(pool)) for j in range(i + 1, len(pool)))
    if size != 3:
        fall_back()
    n = len(pool)
    return ((pool[i], pool[j], pool[k]) for i in range(n) for j in range(i + 1, n) for k in range(j + 1, n))


@in_python(itertools.permutations)
def permutations(items, size: Int, /):
    if size != 2:
        fall_back()
    pool = list(items)
    return ((a, b) for i, a in enumerate(pool) for j, b in enumerate(pool) if i != j)


@in_python(itertools.product)
def product(first, second=_ABSENT, /, *, repeat: Int = 1):
    if repeat != (2 if second is _ABSENT else 1):
        fall_back()
    first = list(first)
    second = first if second is _ABSENT else list(second)
    return ((a, b) for a in first for b in second)


@in_python(operator.itemgetter)
def getter(first, second=_ABSENT, /):
    return (
        (lambda given: given[first]) if second is _ABSENT else (lambda given: (given[first], given[second]))
    )


@in_python(operator.ne)
def differs(a, b, /):
    return a != b


@in_python(itertools.chain.from_iterable)
def flattened(parts, /):
    return (item for part in parts for item in part)


@in_python(itertools.starmap)
def spread_over(function, rows, /):
    return map(lambda row: function(*row), rows)  # noqa: C417


def _running(items, function):
    result = _ABSENT
    for item in items:
        result = item if result is _ABSENT else function(result, item)
        yield result


@in_python(itertools.accumulate)
def running(iterable, func=None):
    return _running(iter(iterable), operator.add if func is None else func)


def _groups(items, key):
    held = []

    def has_item():
        if not held:
            for item in items:
                held.append((item if key is None else key(item), item))
                break
        return bool(held)

    def members(wanted):
        # In a tuple, keys compare as in any container.
        while has_item() and (wanted,) == (held[0][0],):
            yield held.pop()[1]

    while has_item():
        wanted = held[0][0]
        yield wanted, members(wanted)
        for _ in members(wanted):
            pass


@in_python(itertools.groupby)
def groups(iterable, key=None):
    return _groups(iter(iterable), key)


@in_python(set_slice)
def replace_part(items: List, start, stop, step, others, /):
    if step is not None or type(others) not in (list, tuple):
        fall_back()
    first = 0 if start is None else len(items[:start])
    rest = [*others, *items[len(items) if stop is None else max(first, len(items[:stop])) :]]
    while len(items) > first:
        items.pop()
    items.extend(rest)


@in_python(delete_slice)
def delete_part(items: List, start, stop, step, /):
    replace_part(items, start, stop, step, [])


@in_python(".isprintable")
def is_printable(text: Str, /):
    if not text.isascii():
        fall_back()
    return all(32 <= byte < 127 for byte in text.encode())


@in_python(*standard("unicodedata", "normalize"))
def normalized(form: Str, text: Str, /):
    if form not in ("NFC", "NFD", "NFKC", "NFKD") or not text.isascii():
        fall_back()
    return text
