"""`decimal.Decimal`, under the context that the thread has."""

import decimal
import math
import operator
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, NamedTuple

from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.decimals import FLAGS, SIGNALS
from mloop.compiler.operations.comparing import ORDERS, hashed, hashed_number
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.table import Float, Int, Str, operation
from mloop.compiler.text import decimals, padding
from mloop.compiler.text.decimals import ROUNDINGS
from mloop.compiler.text.padding import DIGITS, MOST, MOST_EXPONENT
from mloop.compiler.types import DECIMAL, Simple
from mloop.compiler.values import NONE, Value, boolean, integer, real, tuple_of
from mloop.native.ir import Operand, Word
from mloop.native.primitives import BUILTINS

Dec = Annotated[Value, Decimal]
Exact = Annotated[Value, Decimal, int, bool]

# The dividend and the divisor. All that can be done with it is to round it further, as averages are.
QUOTIENT = Simple(type("Decimal that division has rounded", (), {}), *DECIMAL.kinds * 2)
Roundable = Annotated[Value, Decimal, QUOTIENT.python]
# With so many digits, the context's own rounding never carries such a quotient across a tie.
_AMPLE = DIGITS + 4


class _Context(NamedTuple):
    precision: int
    most: int
    rounding: str
    letter: str
    has_room: bool
    """No exponent of compiled code is too large or too small for it."""
    traps: frozenset[Any]


@cache
def _interned(context: _Context) -> _Context:
    return context


def _current() -> _Context:
    now, reach = decimal.getcontext(), MOST_EXPONENT + DIGITS
    return _interned(
        _Context(
            now.prec,
            10 ** min(now.prec, DIGITS) - 1,
            now.rounding,
            "E" if now.capitals else "e",
            now.Emin < -reach and now.Emax > reach and not now.clamp,
            frozenset(signal for signal, is_on in now.traps.items() if is_on),
        )
    )


def context_of(c: Coder) -> _Context:
    found: _Context = c.outside.read("decimal context", _current)
    if not found.has_room:
        c.refuse("a decimal context that limits exponents")
    if c.is_cached:
        c.refuse("the decimal context, which may change, under lru_cache")
    return found


def _flag(c: Coder, signal: Any, condition: Operand) -> None:
    with c.f.when(condition):
        place = c.context(FLAGS)
        c.f.store(place, c.f.binary("|", c.f.load(place), 1 << SIGNALS.index(signal)))


def _signal(c: Coder, signal: Any, condition: Operand = True) -> None:
    if signal in context_of(c).traps:
        c.fail_if(condition)
    else:
        _flag(c, signal, condition)


class _Parts(NamedTuple):
    coefficient: Operand
    exponent: Operand
    shown: Operand
    """Python's exponent, which is lower by the zeros that the coefficient leaves out."""

    @property
    def value(self) -> tuple[Operand, Operand]:
        return self.coefficient, self.exponent


def parts_of(c: Coder, number: Value) -> _Parts:
    if number.type is DECIMAL:
        return _Parts(number.word, *c.run(padding.exponents, number.words[1]))
    return _Parts(c.run(padding.within, as_int(c, number), MOST), 0, 0)


def _result(c: Coder, coefficient: Operand, exponent: Operand, ideal: Operand) -> Value:
    *words, is_rounded = c.run(padding.padded, coefficient, exponent, ideal, context_of(c).precision)
    _signal(c, decimal.Rounded, is_rounded)
    return Value(DECIMAL, words)


@operation(Decimal)
def zero(c: Coder) -> Value:
    return Value(DECIMAL, [0, 0])


@operation(Decimal)
def from_number(c: Coder, number: Exact) -> Value:
    return number if number.type is DECIMAL else Value(DECIMAL, parts_of(c, number).value)


@operation(Decimal)
def from_text(c: Coder, text: Str) -> Value:
    *words, is_valid = c.run(decimals.parse, *text.span)
    is_trapped = decimal.InvalidOperation in context_of(c).traps
    _flag(c, decimal.InvalidOperation, c.f.negation(is_valid))
    c.require(is_valid, decimal.InvalidOperation if is_trapped else None)
    return Value(DECIMAL, words)


# Making a decimal depends on the context, if only for how it fails.
EFFECTS.add(Decimal)


def _sum(c: Coder, a: _Parts, b: _Parts) -> Value:
    context = context_of(c)
    words = c.run(decimals.add, *a.value, *b.value, context.most)
    if context.rounding == decimal.ROUND_FLOOR:
        c.require(words[0])  # It may be a negative zero.
    return _result(c, words[0], words[1], c.run(BUILTINS["min"], a.shown, b.shown))


def _difference(c: Coder, a: _Parts, b: _Parts) -> Value:
    return _sum(c, a, b._replace(coefficient=c.f.binary("-", 0, b.coefficient)))


def _product(c: Coder, a: _Parts, b: _Parts) -> Value:
    coefficient, exponent = c.run(decimals.multiply, *a.value, *b.value, context_of(c).most)
    return _result(c, coefficient, exponent, c.f.binary("+", a.shown, b.shown))


def _ratio(c: Coder, a: _Parts, b: _Parts) -> Value:
    context = context_of(c)
    coefficient, exponent, ends = c.run(decimals.divide, *a.value, *b.value, context.most)

    def exact() -> Value:
        return _result(c, coefficient, exponent, c.f.binary("-", a.shown, b.shown))

    def endless() -> Value:
        c.require(context.precision >= _AMPLE)
        _signal(c, decimal.Inexact)
        _signal(c, decimal.Rounded)
        return Value(QUOTIENT, [*a.value, *b.value])

    return c.choose(ends, exact, endless)


def for_rounding(c: Coder, a: Value, exponent: Operand) -> tuple[Operand, ...]:
    if a.type is DECIMAL:
        return parts_of(c, a).value
    return c.run(decimals.near_quotient, *a.words, exponent), c.f.binary("-", exponent, 1)


def _no_negative_zero(c: Coder, coefficient: Word, sign: Operand) -> None:
    c.fail_if(c.f.binary("&", c.f.compare("==", coefficient, 0), c.f.compare("<", sign, 0)))


def _quotient(c: Coder, a: _Parts, b: _Parts) -> Value:
    quotient, _ = c.run(decimals.divide_whole, *a.value, *b.value, context_of(c).most)
    _no_negative_zero(c, quotient, c.f.binary("^", a.coefficient, b.coefficient))
    return Value(DECIMAL, [quotient, 0])


def _rest(c: Coder, a: _Parts, b: _Parts) -> Value:
    _, rest = c.run(decimals.divide_whole, *a.value, *b.value, context_of(c).most)
    _no_negative_zero(c, rest, a.coefficient)
    least = BUILTINS["min"]
    return _result(c, rest, c.run(least, a.exponent, b.exponent), c.run(least, a.shown, b.shown))


def _compared(c: Coder, symbol: str, a: _Parts, b: _Parts) -> Value:
    return boolean(c.f.compare(symbol, c.run(decimals.order, *a.value, *b.value), 0))


def _enter_binary(key: Any, write: Any) -> None:
    @operation(key)
    def of_decimal(c: Coder, a: Dec, b: Exact) -> Any:
        return write(c, parts_of(c, a), parts_of(c, b))

    @operation(key)
    def of_integer(c: Coder, a: Int, b: Dec) -> Any:
        return write(c, parts_of(c, a), parts_of(c, b))


def _beside_float(c: Coder, symbol: str, a: Value, b: Value) -> Value:
    """The nearest float orders as the decimal does, unless it is the very float that it is compared with."""
    _signal(c, decimal.FloatOperation)
    if b.is_known and (equal := c.constant(Decimal.from_float(b.known))).type is DECIMAL:
        return _compared(c, symbol, parts_of(c, a), parts_of(c, equal))
    f, near = c.f, to_float(c, a).word
    c.require(f.binary("|", f.compare("<", near, b.word), f.compare(">", near, b.word)))
    return boolean(f.compare(symbol, near, b.word))


def _enter_comparison(key: Any, symbol: str) -> None:
    _enter_binary(key, lambda c, a, b: _compared(c, symbol, a, b))

    @operation(key)
    def with_float(c: Coder, a: Dec, b: Float) -> Value:
        return _beside_float(c, symbol, a, b)

    @operation(key)
    def after_float(c: Coder, a: Float, b: Dec) -> Value:
        return _beside_float(c, symbol.translate(str.maketrans("<>", "><")), b, a)


_enter_binary(operator.add, _sum)
_enter_binary(operator.sub, _difference)
_enter_binary(operator.mul, _product)
_enter_binary(operator.truediv, _ratio)
_enter_binary(operator.floordiv, _quotient)
_enter_binary(operator.mod, _rest)
_enter_binary(divmod, lambda c, a, b: tuple_of([_quotient(c, a, b), _rest(c, a, b)]))
for _key, _symbol in (*ORDERS.items(), (operator.eq, "==")):
    _enter_comparison(_key, _symbol)


@operation(operator.pos)
def positive(c: Coder, a: Dec) -> Value:
    parts = parts_of(c, a)
    return _sum(c, parts._replace(coefficient=0), parts)


@operation(operator.neg)
def negative(c: Coder, a: Dec) -> Value:
    parts = parts_of(c, a)
    return _difference(c, parts._replace(coefficient=0), parts)


@operation(".copy_abs")
def without_sign(c: Coder, a: Dec) -> Value:
    return Value(DECIMAL, [c.run(BUILTINS["abs"], a.word), a.words[1]])


@operation(abs)
def absolute(c: Coder, a: Dec) -> Value:
    return positive(c, without_sign(c, a))


@operation(".normalize")
def normalized(c: Coder, a: Dec) -> Value:
    return Value(DECIMAL, c.run(decimals.normalize, *parts_of(c, positive(c, a)).value))


@operation(bool)
def is_not_zero(c: Coder, a: Dec) -> Value:
    return boolean(c.f.truth(a.word))


def _enter_test(name: str, test: Any) -> None:
    @operation(name)
    def tested(c: Coder, a: Dec) -> Value:
        return boolean(test(c.f, a.word))


_enter_test(".is_zero", lambda f, coefficient: f.compare("==", coefficient, 0))
_enter_test(".is_signed", lambda f, coefficient: f.compare("<", coefficient, 0))
_enter_test(".is_finite", lambda f, coefficient: True)
_enter_test(".is_nan", lambda f, coefficient: False)


def rounding_of(c: Coder, given: Value) -> int:
    name = context_of(c).rounding if given.known is None else given.known
    if type(name) is not str or name not in ROUNDINGS:
        c.refuse("a way of rounding that varies or is wrong")
    return ROUNDINGS[name]


def _quantized(c: Coder, a: Value, exponent: Operand, rounding: Value) -> Value:
    f, words = c.f, for_rounding(c, a, exponent)
    coefficient = c.run(decimals.quantize, *words, exponent, rounding_of(c, rounding), context_of(c).most)
    if a.type is DECIMAL:  # A quotient has given both signals already.
        is_shorter = f.compare(">", exponent, parts_of(c, a).shown)
        _signal(c, decimal.Rounded, f.binary("&", is_shorter, f.truth(a.word)))
        _signal(c, decimal.Inexact, f.truth(c.run(decimals.order, *words, coefficient, exponent)))
    return Value(DECIMAL, [coefficient, exponent])


@operation(".quantize", keywords=["exp", "rounding"])
def quantized(c: Coder, a: Roundable, exp: Exact, rounding: Value = NONE) -> Value:
    return _quantized(c, a, parts_of(c, exp).shown, rounding)


@operation(".to_integral_value", ".to_integral", keywords=["rounding"])
def integral(c: Coder, a: Dec, rounding: Value = NONE) -> Value:
    parts = parts_of(c, a)
    exponent = c.run(BUILTINS["max"], parts.shown, 0)
    return Value(
        DECIMAL, [c.run(decimals.quantize, *parts.value, exponent, rounding_of(c, rounding), MOST), exponent]
    )


@operation(round, keywords=["ndigits"])
def round_to_places(c: Coder, a: Roundable, ndigits: Int) -> Value:
    return _quantized(c, a, c.f.binary("-", 0, as_int(c, ndigits)), NONE)


def _enter_whole(rounding: str, *keys: Any) -> None:
    @operation(*keys)
    def to_int(c: Coder, a: Dec) -> Value:
        context_of(c)
        return integer(c.run(decimals.to_int, *parts_of(c, a).value, ROUNDINGS[rounding]))


_enter_whole(decimal.ROUND_DOWN, int, math.trunc)
_enter_whole(decimal.ROUND_FLOOR, math.floor)
_enter_whole(decimal.ROUND_CEILING, math.ceil)
_enter_whole(decimal.ROUND_HALF_EVEN, round)


@operation(float)
def to_float(c: Coder, a: Dec) -> Value:
    return real(c.run(decimals.to_float, *parts_of(c, a).value))


@operation(hashed_number)
def hash_of(c: Coder, a: Dec) -> Value:
    number, is_whole = c.run(decimals.whole_number, *parts_of(c, a).value)
    return c.choose(
        is_whole, lambda: integer(hashed(c, integer(number))), lambda: integer(hashed(c, to_float(c, a)))
    )
