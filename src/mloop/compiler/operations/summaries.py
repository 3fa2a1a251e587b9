"""Exact sums, averages and distances, from `math` and `statistics`."""

import math
from collections import Counter
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_float, is_exact
from mloop.compiler.standard import standard
from mloop.compiler.table import in_python, operation
from mloop.compiler.values import Value, real
from mloop.native.ir import Word
from mloop.native.primitives import external, f64, fall_back
from mloop.native.routines import native

Point = Annotated[Any, tuple, list]

_multiply_add, _square_root = external("llvm.fma.f64", float), external("llvm.sqrt.f64", float)


@native(inline=True)
def _add(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum, and what it lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@native(inline=False)
def _exact_share(items: int, count: int, shares: int) -> float:
    """Round a sum divided by `shares` just once. Falls back unless two floats hold the sum exactly."""
    high = low = 0.0
    for item in range(items, items + 8 * count, 8):
        high, lost = _add(high, f64[item])
        low, lost = _add(low, lost)
        if lost != 0.0 or not abs(high) < 1e300:
            fall_back()
    high, low = _add(high, low)
    divisor = float(shares)
    near = high / divisor
    rest, lost = _add(_multiply_add(-near, divisor, high), low)
    share, error = _add(near, rest / divisor)
    # Rounding the correction could have made a tie of what was none.
    looks_tied = error != 0.0 and (share + 2.0 * error) - share == 2.0 * error
    is_rounded = _multiply_add(rest / divisor, divisor, -rest) != 0.0
    if lost != 0.0 or (looks_tied and is_rounded) or 0.0 < abs(high) < 1e-200:
        fall_back()
    return share


@native(inline=False)
def _norm(items: int, count: int) -> float:
    """Python's result is the nearest float, unless that is very close to a tie. Then this falls back."""
    high = low = 0.0
    for item in range(items, items + 8 * count, 8):
        if not (1e-100 < abs(f64[item]) < 1e100 or f64[item] == 0.0):
            fall_back()
        square = f64[item] * f64[item]
        high, lost = _add(high, square)
        low += lost + _multiply_add(f64[item], f64[item], -square)
    if high == 0.0:
        return 0.0
    root = _square_root(high)
    step = (_multiply_add(-root, root, high) + low) / (2.0 * root)
    if root + step * 0.9999 != root + step * 1.0001:
        fall_back()
    return root + step  # type: ignore[no-any-return]


@native(inline=False)
def _spread(items: int, count: int, shares: int, is_root: bool) -> float:
    """Return the squared deviations' sum over `shares`, or its root. Pairs of floats keep 100 bits.

    Python's result is the nearest float. This falls back if that is in doubt.
    """
    total = total_low = squares = squares_low = 0.0
    for item in range(items, items + 8 * count, 8):
        step, step_low = _add(f64[item], -f64[items])
        if not (1e-50 < abs(step) < 1e50 or step == 0.0):
            fall_back()
        total, lost = _add(total, step)
        total, total_low = _add(total, total_low + lost + step_low)
        square = step * step
        squares, lost = _add(squares, square)
        lost += _multiply_add(step, step, -square) + 2.0 * step * step_low
        squares, squares_low = _add(squares, squares_low + lost)
    if squares == 0.0:
        return 0.0
    n, divisor = float(count), float(count) * float(shares)
    high, low = _add(n * squares, -(total * total))
    low += _multiply_add(n, squares, -(n * squares)) + n * squares_low
    low -= _multiply_add(total, total, -(total * total)) + 2.0 * total * total_low
    high, low = _add(high, low)
    near = high / divisor
    rest = (_multiply_add(-near, divisor, high) + low) / divisor
    doubt = 1e-28 * n * n * squares / high
    if is_root:
        root = _square_root(near)
        near, rest = root, (_multiply_add(-root, root, near) + rest) / (2.0 * root)
    if count > 1 << 26 or not high > 0.0 or near + (rest - doubt * near) != near + (rest + doubt * near):
        fall_back()
    return near + rest  # type: ignore[no-any-return]


def _floats(c: Coder, numbers: Value) -> tuple[Word, Word]:
    """Return the address and the number of their floats."""

    def converted(number: Value) -> Value:
        if number.type not in (types.INT, types.FLOAT):
            c.refuse(f"an exact sum of a {number.type.name}")
        c.require(number.type is types.FLOAT or c.run(is_exact, number.word))
        return real(as_float(c, number))

    floats = lists.gathered(c, numbers, lambda item: c.split_opened(item, converted))
    return lists.address(c, floats, 0), lists.length(c, floats)


def _share(numbers: Any, shares: int) -> Any:
    """A key of the table."""


@operation(_share)
def share(c: Coder, numbers: Value, shares: Value) -> Value:
    return real(c.run(_exact_share, *_floats(c, numbers), shares.word))


def _length_of(numbers: Any) -> Any:
    """A key of the table."""


@operation(_length_of)
def length_of(c: Coder, numbers: Value) -> Value:
    return real(c.run(_norm, *_floats(c, numbers)))


@in_python(math.hypot)
def hypotenuse(*sides: Any) -> Any:
    return _length_of(list(sides))


@in_python(math.dist)
def distance(p: Point, q: Point, /) -> Any:
    if len(p) != len(q):
        raise ValueError
    return _length_of([math.fabs(a * 1.0 - b * 1.0) for a, b in zip(p, q)])  # noqa: B905


@in_python(math.fsum)
def exact_sum(numbers: Any, /) -> Any:
    return _share(lists.in_advance(numbers), 1)


def _some(data: Any) -> Any:
    items = list(data)
    if not items:
        fall_back()
    return items


@in_python(*standard("statistics", "fmean"))
def float_mean(data: Any) -> Any:
    items = _some(lists.in_advance(data))
    return _share(items, 1) / len(items)


@in_python(*standard("statistics", "mean"))
def mean(data: Any) -> Any:
    items, total = _some(data), 0
    for item in items:
        if type(item) is not int:
            return _share(items, len(items))
        total += item
    return total / len(items) if total % len(items) else total // len(items)


@in_python(*standard("statistics", "median"))
def median(data: Any) -> Any:
    items = sorted(_some(data))
    half = len(items) // 2
    return items[half] if len(items) % 2 else (items[half - 1] + items[half]) / 2


@in_python(*standard("statistics", "median_low"))
def low_median(data: Any) -> Any:
    items = sorted(_some(data))
    return items[(len(items) - 1) // 2]


@in_python(*standard("statistics", "median_high"))
def high_median(data: Any) -> Any:
    items = sorted(_some(data))
    return items[len(items) // 2]


@in_python(*standard("statistics", "mode"))
def mode(data: Any) -> Any:
    return Counter(_some(data)).most_common(1)[0][0]


def _spread_of(numbers: Any, shares: int, is_root: bool) -> Any:
    """A key of the table."""


@operation(_spread_of)
def spread_of(c: Coder, numbers: Value, shares: Value, is_root: Value) -> Value:
    return real(c.run(_spread, *_floats(c, numbers), shares.word, is_root.word))


def _enter_spread(name: str, is_sample: bool, is_root: bool) -> None:
    @in_python(*standard("statistics", name))
    def spread(data: Any) -> Any:
        items = _some(data)
        count, shares = len(items), len(items) - is_sample
        if not shares:
            fall_back()
        if is_root or any(type(item) is not int for item in items):
            return _spread_of(items, shares, is_root)
        steps = [int(item) - int(items[0]) for item in items]
        top, bottom = count * sum(step * step for step in steps) - sum(steps) ** 2, count * shares
        return top / bottom if top % bottom else top // bottom


_enter_spread("variance", is_sample=True, is_root=False)
_enter_spread("pvariance", is_sample=False, is_root=False)
_enter_spread("stdev", is_sample=True, is_root=True)
_enter_spread("pstdev", is_sample=False, is_root=True)
