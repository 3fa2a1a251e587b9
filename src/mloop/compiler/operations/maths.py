"""The module `math`, by way of the C library that Python itself calls."""

import math
import operator
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.operations.numbers import as_float, as_int, to_int
from mloop.compiler.table import Int, Number, in_python, operation
from mloop.compiler.values import Value, boolean, integer, real
from mloop.native import ir
from mloop.native.ir import Word
from mloop.native.primitives import fall_back
from mloop.native.routines import native

# For each function, the comparisons of its argument after which Python raises ValueError.
_DOMAINS: dict[str, tuple[tuple[str, float], ...]] = {
    **dict.fromkeys(["sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], ()),
    **dict.fromkeys(["exp", "exp2", "expm1", "cbrt", "erf", "erfc"], ()),
    **dict.fromkeys(["log", "log2", "log10"], (("<=", 0.0),)),
    **dict.fromkeys(["asin", "acos"], (("<", -1.0), (">", 1.0))),
    "log1p": (("<=", -1.0),),
    "sqrt": (("<", 0.0),),
}


def _intrinsic(c: Coder, name: str, *given: Word) -> Word:
    return c.f.external(f"llvm.{name}.f64", [ir.FLOAT], *given)[0]


def _is_finite(c: Coder, number: Word) -> Word:
    return c.f.compare("<", _intrinsic(c, "fabs", number), math.inf)


def _library(c: Coder, name: str, *given: Word) -> Value:
    """Python has errors and rules of its own for infinities and NaN, so those fall back."""
    result = _intrinsic(c, name, *given) if name == "sqrt" else c.f.external(name, [ir.FLOAT], *given)[0]
    for number in (result, *given[1:]):
        c.require(_is_finite(c, number))
    return real(result)


def _enter_unary(name: str) -> None:
    @operation(getattr(math, name))
    def unary(c: Coder, x: Number) -> Value:
        for symbol, limit in _DOMAINS[name]:
            c.fail_if(c.f.compare(symbol, as_float(c, x), limit), ValueError)
        return _library(c, name, as_float(c, x))


def _enter_binary(name: str) -> None:
    @operation(getattr(math, name))
    def binary(c: Coder, x: Number, y: Number) -> Value:
        c.require(_is_finite(c, as_float(c, x)))
        return _library(c, name, as_float(c, x), as_float(c, y))


def _enter_rounding(name: str) -> None:
    @operation(getattr(math, name))
    def rounded(c: Coder, x: Number) -> Value:
        return to_int(c, real(_intrinsic(c, name, x.word)) if x.type is types.FLOAT else x)


for _name in _DOMAINS:
    _enter_unary(_name)
for _name in ("atan2", "pow", "fmod"):
    _enter_binary(_name)
for _name in ("floor", "ceil", "trunc"):
    _enter_rounding(_name)


@operation(math.log)
def logarithm(c: Coder, x: Number, base: Number) -> Value:
    return c.apply(operator.truediv, c.apply(math.log, x), c.apply(math.log, base))


@operation(math.radians)
def radians(c: Coder, x: Number) -> Value:
    return real(c.f.binary("*", as_float(c, x), math.pi / 180))


@operation(math.degrees)
def degrees(c: Coder, x: Number) -> Value:
    return real(c.f.binary("*", as_float(c, x), 180 / math.pi))


@operation(math.fabs)
def absolute(c: Coder, x: Number) -> Value:
    return real(_intrinsic(c, "fabs", as_float(c, x)))


@operation(math.copysign)
def with_sign(c: Coder, x: Number, sign: Number) -> Value:
    # The sign of a NaN is not the same in all code that makes one.
    c.fail_if(is_nan(c, sign).word)
    return real(_intrinsic(c, "copysign", as_float(c, x), as_float(c, sign)))


@operation(math.isnan)
def is_nan(c: Coder, x: Number) -> Value:
    return boolean(c.f.compare("!=", as_float(c, x), as_float(c, x)))


@operation(math.isinf)
def is_infinite(c: Coder, x: Number) -> Value:
    return boolean(c.f.compare("==", absolute(c, x).word, math.inf))


@operation(math.isfinite)
def is_finite(c: Coder, x: Number) -> Value:
    return boolean(_is_finite(c, as_float(c, x)))


@native
def _whole_root(number: int, estimate: float) -> int:
    if number >> 62:
        fall_back()
    root = int(estimate)
    return root - (root * root > number) + ((root + 1) * (root + 1) <= number)


@operation(math.isqrt)
def whole_root(c: Coder, n: Int) -> Value:
    c.fail_if(c.f.compare("<", n.word, 0), ValueError)
    return integer(c.run(_whole_root, as_int(c, n), _intrinsic(c, "sqrt", as_float(c, n))))


@in_python(math.gcd)
def common_divisor(a: Annotated[Any, int], b: Annotated[Any, int], /) -> Any:
    while b:
        a, b = b, a % b
    return abs(a)


@in_python(math.factorial)
def factorial(n: Annotated[Any, int], /) -> Any:
    if n < 0:
        raise ValueError
    return math.prod(range(2, n + 1))


@in_python(math.prod)
def product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start
