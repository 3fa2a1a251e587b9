"""Arithmetic. An integer that leaves 64 bits falls back."""

import operator
from typing import Any

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.table import Float, Int, Number, operation
from mloop.compiler.text.numbers import round_float
from mloop.compiler.values import Value, boolean, integer, real, tuple_of
from mloop.native import ir, primitives
from mloop.native.ir import Word
from mloop.native.primitives import (
    bits_of,
    checked_add,
    checked_multiply,
    checked_subtract,
    external,
    fall_back,
    float_of,
    floor,
    unsigned_divide,
)
from mloop.native.routines import native

_EXACT = 1 << 53
_LEAST = -(1 << 63)
_INFINITY = float("inf")
_pow, _fmod, _fma = external("pow", float), external("fmod", float), external("llvm.fma.f64", float)
_copysign = external("llvm.copysign.f64", float)


def as_int(c: Coder, number: Value) -> Word:
    return c.f.number(number.word)


def as_float(c: Coder, number: Value) -> Word:
    return number.word if number.type is types.FLOAT else c.f.cast("sitofp", as_int(c, number), ir.FLOAT)


def _enter_arithmetic(key: Any, symbol: str, checked: Any) -> None:
    @operation(key)
    def of_integers(c: Coder, a: Int, b: Int) -> Value:
        result, overflowed = c.run(checked, as_int(c, a), as_int(c, b))
        c.fail_if(overflowed)
        return integer(result)

    @operation(key)
    def of_floats(c: Coder, a: Number, b: Number) -> Value:
        return real(c.f.binary(symbol, as_float(c, a), as_float(c, b)))


def _enter_bitwise(key: Any, symbol: str) -> None:
    @operation(key)
    def bitwise(c: Coder, a: Int, b: Int) -> Value:
        return (boolean if a.type is b.type is types.BOOL else integer)(c.f.binary(symbol, a.word, b.word))


_enter_arithmetic(operator.add, "+", checked_add)
_enter_arithmetic(operator.sub, "-", checked_subtract)
_enter_arithmetic(operator.mul, "*", checked_multiply)
_enter_bitwise(operator.and_, "&")
_enter_bitwise(operator.or_, "|")
_enter_bitwise(operator.xor, "^")


@native(inline=True)
def is_exact(number: int) -> bool:
    return -_EXACT <= number <= _EXACT


def _check_divisor(c: Coder, divisor: Value) -> None:
    c.require(c.truth(divisor), ZeroDivisionError)


@operation(operator.truediv)
def divide(c: Coder, a: Number, b: Number) -> Value:
    _check_divisor(c, b)
    if types.FLOAT not in (a.type, b.type):
        c.require(c.f.binary("&", c.run(is_exact, as_int(c, a)), c.run(is_exact, as_int(c, b))))
    return real(c.f.binary("/", as_float(c, a), as_float(c, b)))


@native(inline=True)
def _divide_integers(a: int, b: int) -> tuple[int, int]:
    if a | b >= 0:
        quotient = unsigned_divide(a, b)
        return quotient, a - quotient * b
    if a == _LEAST:
        fall_back()
    quotient = a // b
    rest = a - quotient * b
    if rest != 0 and rest ^ b < 0:
        return quotient - 1, rest + b
    return quotient, rest


@native
def _divide_floats(a: float, b: float) -> tuple[float, float]:
    if not (abs(a) < _INFINITY and abs(b) < _INFINITY):
        fall_back()
    rest = _fmod(a, b)
    exact = (a - rest) / b
    if rest == 0.0:
        rest = _copysign(0.0, b)
    elif (b < 0.0) != (rest < 0.0):
        rest += b
        exact -= 1.0
    if exact == 0.0:
        return _copysign(0.0, a / b), rest
    whole = floor(exact)
    return whole + 1.0 if exact - whole > 0.5 else whole, rest


@operation(divmod)
def quotient_and_rest(c: Coder, a: Number, b: Number) -> Value:
    _check_divisor(c, b)
    if types.FLOAT in (a.type, b.type):
        return tuple_of(map(real, c.run(_divide_floats, as_float(c, a), as_float(c, b))))
    return tuple_of(map(integer, c.run(_divide_integers, as_int(c, a), as_int(c, b))))


@operation(operator.floordiv)
def quotient(c: Coder, a: Number, b: Number) -> Value:
    return quotient_and_rest(c, a, b).items[0]


@operation(operator.mod)
def rest(c: Coder, a: Number, b: Number) -> Value:
    return quotient_and_rest(c, a, b).items[1]


@native
def _integer_power(base: int, exponent: int) -> int:
    result = 1
    while True:
        if exponent & 1:
            result, overflowed = checked_multiply(result, base)
            if overflowed:
                fall_back()
        exponent >>= 1
        if exponent == 0:
            return result
        base, overflowed = checked_multiply(base, base)
        if overflowed:
            fall_back()


@native(inline=False)
def _float_power(base: float, exponent: float) -> float:
    result = _pow(base, exponent)
    # Python has errors, complex numbers or rules of its own for the rest.
    if not (abs(result) < _INFINITY and abs(base) < _INFINITY and abs(exponent) < _INFINITY):
        fall_back()
    return result  # type: ignore[no-any-return]


@native(inline=True)
def _square(base: float) -> float:
    """`pow` may be wrong by 0.52 of the last place, so it gives the product unless that was nearly a tie."""
    product = base * base
    last_place = float_of(bits_of(product) - 1 & 0x7FF << 52) * 2.0**-52
    if 1e-200 < product < 1e200 and abs(_fma(base, base, -product)) < 0.47 * last_place:
        return product
    return _float_power(base, 2.0)


@operation(operator.pow, pow)
def power(c: Coder, base: Number, exponent: Number) -> Value:
    def of_floats() -> Value:
        if exponent.known == 2:
            return real(c.run(_square, as_float(c, base)))
        return real(c.run(_float_power, as_float(c, base), as_float(c, exponent)))

    if types.FLOAT in (base.type, exponent.type) or (exponent.is_known and exponent.known < 0):
        return of_floats()
    if exponent.known == 2:
        return c.apply(operator.mul, base, base)
    c.fail_if(c.f.compare("<", exponent.word, 0))
    return integer(c.run(_integer_power, as_int(c, base), as_int(c, exponent)))


@operation(operator.lshift)
def shift_left(c: Coder, a: Int, count: Int) -> Value:
    f = c.f
    c.require(c.run(primitives.below, as_int(c, count), 64))
    result = f.binary("<<", as_int(c, a), count.word)
    c.require(f.compare("==", f.binary(">>", result, count.word), a.word))
    return integer(result)


@operation(operator.rshift)
def shift_right(c: Coder, a: Int, count: Int) -> Value:
    c.fail_if(c.f.compare("<", count.word, 0), ValueError)
    return integer(c.f.binary(">>", as_int(c, a), c.run(primitives.BUILTINS["min"], as_int(c, count), 63)))


@operation(operator.neg)
def negative(c: Coder, a: Number) -> Value:
    return (
        real(c.f.let(ir.FLOAT, f"fneg {a.word}"))
        if a.type is types.FLOAT
        else c.apply(operator.sub, integer(0), a)
    )


@operation(operator.pos)
def positive(c: Coder, a: Number) -> Value:
    return a if a.type is types.FLOAT else integer(as_int(c, a))


@operation(operator.invert)
def inverted(c: Coder, a: Int) -> Any:
    return integer(c.f.binary("^", a.word, -1)) if a.type is types.INT else NotImplemented


@operation(abs)
def absolute(c: Coder, a: Number) -> Value:
    if a.type is types.INT:
        c.fail_if(c.f.compare("==", a.word, _LEAST))
    return (real if a.type is types.FLOAT else integer)(c.run(primitives.BUILTINS["abs"], c.f.number(a.word)))


@operation(bool)
def is_not_zero(c: Coder, a: Number) -> Value:
    return boolean(c.f.truth(a.word))


@operation(float)
def to_float(c: Coder, a: Number) -> Value:
    return real(as_float(c, a))


@operation(int)
def to_int(c: Coder, a: Number) -> Value:
    if a.type is not types.FLOAT:
        return integer(as_int(c, a))
    c.require(c.f.compare("<", c.run(primitives.BUILTINS["abs"], a.word), 2.0**63))
    return integer(c.f.cast("fptosi", a.word, ir.INT))


@operation(round)
def round_to_int(c: Coder, a: Number) -> Value:
    return to_int(c, real(c.run(primitives.round_even, a.word)) if a.type is types.FLOAT else a)


@operation(round, keywords=["ndigits"])
def round_to_places(c: Coder, a: Number, ndigits: Int) -> Value:
    if a.type is types.FLOAT:
        return real(c.run(round_float, a.word, as_int(c, ndigits)))
    c.fail_if(c.f.compare("<", ndigits.word, 0))
    return integer(as_int(c, a))


@operation(".is_integer")
def is_integer(c: Coder, a: Float) -> Value:
    return boolean(c.f.compare("==", c.f.binary("-", a.word, c.run(floor, a.word)), 0.0))


@operation(".bit_length")
def bit_length(c: Coder, a: Int) -> Value:
    return integer(c.f.binary("-", 64, c.run(primitives.leading_zeros, absolute(c, a).word)))


@operation(".bit_count")
def bit_count(c: Coder, a: Int) -> Value:
    return integer(c.run(primitives.count_ones, absolute(c, a).word))
