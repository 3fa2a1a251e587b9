"""What a native routine can use besides operators and other routines. Python cannot call any of it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, NoReturn, TypeVar, cast

from mloop.native.ir import ARENA_END, ARENA_TOP, BOOL, FLOAT, INT, NOTES, Function, Operand, Word, word

T = TypeVar("T", int, float)
F = TypeVar("F", bound=Callable[..., Any])


class Primitive:
    """`write(function, *arguments)` writes the instructions. Constant arguments come as Python values."""

    def __init__(self, write: Callable[..., Any]) -> None:
        self.write = write


def _as(write: Callable[..., Any]) -> Callable[[F], F]:
    """Make a primitive of a function that gives only its name, types and meaning."""
    return lambda _: cast(Any, Primitive(write))


class Memory(Generic[T]):
    """`u8[address]` reads or writes there. Addresses count bytes, and need no alignment."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def read(self, f: Function, address: Operand) -> Word:
        value = f.load(address, self._kind)
        return value if self._kind in (INT, FLOAT) else f.cast("zext", value, INT)

    def write(self, f: Function, address: Operand, value: Operand) -> None:
        given = f.number(value)
        assert (given.kind == FLOAT) == (self._kind == FLOAT), f"{given.kind} is stored as {self._kind}"
        f.store(address, given if given.kind == self._kind else f.cast("trunc", given, self._kind))

    def __getitem__(self, address: int) -> T:
        raise TypeError("only native routines can read memory")

    def __setitem__(self, address: int, value: T) -> None:
        raise TypeError("only native routines can write memory")


u8, u16, u32, i64 = (Memory[int](kind) for kind in ("i8", "i16", "i32", INT))
f64 = Memory[float](FLOAT)


class Table:
    def __init__(self, make: Callable[[], bytes]) -> None:
        self._make = make

    @cached_property
    def data(self) -> bytes:
        return self._make()


def table(data: bytes | Callable[[], bytes]) -> int:
    """Return what a routine sees as the address of constant bytes. A function is called on first need."""
    return cast(int, Table(data if callable(data) else lambda: data))


def external(name: str, result: type) -> Callable[..., Any]:
    """Return a function of the C library whose arguments and result are 64-bit integers or floats."""
    kinds = [FLOAT if result is float else INT]
    return cast(Callable[..., Any], Primitive(lambda f, *given: f.external(name, kinds, *given)[0]))


def _instruction(name: str, kind: str = INT) -> Callable[..., Word]:
    return lambda f, a, b: f.let(kind, f"{name} {word(a)}, {word(b).text}")


def _intrinsic(name: str, kind: str, *extra: Operand) -> Callable[..., Word]:
    return lambda f, *given: f.external(f"llvm.{name}", [kind], *given, *extra)[0]


def _checked(name: str) -> Callable[..., tuple[Word, ...]]:
    return lambda f, a, b: tuple(f.external(f"llvm.{name}.with.overflow.i64", [INT, BOOL], a, b))


def _multiply_high(f: Function, a: Operand, b: Operand) -> Word:
    product = f.let("i128", f"mul {f.cast('zext', a, 'i128')}, {f.cast('zext', b, 'i128').text}")
    return f.cast("trunc", f.let("i128", f"lshr {product}, 64"), INT)


def lanes_between(f: Function, address: Operand, low: Operand, high: Operand, width: int) -> Word:
    """Return a vector that says for each of `width` bytes whether it lies from `low` to `high`."""
    kind = f"<{width} x i8>"

    def spread(byte: Operand) -> str:
        first = f.let(kind, f"insertelement {kind} poison, {f.cast('trunc', byte, 'i8')}, i32 0")
        return f.let(kind, f"shufflevector {first}, {kind} poison, <{width} x i32> zeroinitializer").text

    moved = f.let(kind, f"sub {f.load(address, kind)}, {spread(low)}")
    return f.let(f"<{width} x i1>", f"icmp ule {moved}, {spread(f.binary('-', high, low))}")


def _mask_between(f: Function, address: Operand, low: Operand, high: Operand, width: int = 64) -> Word:
    bits = f.cast("bitcast", lanes_between(f, address, low, high, width), f"i{width}")
    return bits if width == 64 else f.cast("zext", bits, INT)


def _allocate(f: Function, size: Operand) -> Word:
    place = f.binary("+", f.context, ARENA_TOP)
    top = f.load(place)
    room = f.binary("-", f.load(f.binary("+", f.context, ARENA_END)), top)
    with f.when(f.let(BOOL, f"icmp ugt {word(size)}, {room.text}")):
        f.fall_back()
    f.store(place, f.binary("+", top, size))
    return top


def _copy(f: Function, target: Operand, source: Operand, size: Operand) -> None:
    f.external("llvm.memmove.p0.p0.i64", [], f.pointer(target), f.pointer(source), size, False)


def _fill(f: Function, target: Operand, byte: Operand, size: Operand) -> None:
    f.external("llvm.memset.p0.i64", [], f.pointer(target), f.cast("trunc", byte, "i8"), size, False)


def _compare(f: Function, a: Operand, b: Operand, size: Operand) -> Word:
    return f.cast("sext", f.external("memcmp", ["i32"], f.pointer(a), f.pointer(b), size)[0], INT)


def _prefetch(f: Function, address: Operand) -> None:
    f.external("llvm.prefetch.p0", [], f.pointer(address), *(Word("i32", text) for text in "031"))


# mypy: disable-error-code="empty-body"


@_as(lambda f, reason=1: f.fall_back(reason))
def fall_back(reason: int = 1) -> NoReturn:
    """Give up, from any depth: the record goes to the interpreter. `Program.call` raises `FellBack`."""


@_as(_allocate)
def allocate(size: int) -> int:
    """Return uncleared memory that lasts until the record ends. Falls back if `size` is negative or huge."""


@_as(lambda f, end: f.store(f.binary("+", f.context, ARENA_TOP), end))
def release(end: int) -> None:
    """Give back all that was allocated from the address `end` on."""


@_as(lambda f, size: f.stack(size))
def stack(size: int) -> int:
    """Return uncleared memory of a constant size that lasts until the routine returns."""


@_as(lambda f: f.binary("+", f.context, NOTES))
def notes() -> int:
    """Return the address of 64 words that last from call to call, and are 0 at first."""


@_as(_copy)
def copy(target: int, source: int, size: int) -> None:
    """The two may overlap."""


@_as(_fill)
def fill(target: int, byte: int, size: int) -> None: ...


@_as(_compare)
def compare(a: int, b: int, size: int) -> int:
    """Order two runs of bytes, as a number below, at or above 0."""


@_as(_prefetch)
def prefetch(address: int) -> None: ...


@_as(_mask_between)
def mask_between(address: int, low: int, high: int, width: int = 64) -> int:
    """Set bit i if `low <= u8[address + i] <= high`, for a constant `width` of 16, 32 or 64 bytes."""


@_as(lambda f, address, byte, width=64: _mask_between(f, address, byte, byte, width))
def mask_equal(address: int, byte: int, width: int = 64) -> int: ...


@_as(lambda f, a, count: _instruction("lshr")(f, a, f.binary("&", count, 63)))
def shift_right(a: int, count: int) -> int:
    """Shift zeros in, where `>>` keeps the sign."""


@_as(_instruction("icmp ult", BOOL))
def below(a: int, b: int) -> bool:
    """`a < b` without signs."""


@_as(_instruction("udiv"))
def unsigned_divide(a: int, b: int) -> int: ...


@_as(_multiply_high)
def multiply_high(a: int, b: int) -> int:
    """Return the upper 64 bits of the product without signs."""


@_as(_checked("sadd"))
def checked_add(a: int, b: int) -> tuple[int, bool]:
    """Return the sum, and whether it overflowed."""


@_as(_checked("ssub"))
def checked_subtract(a: int, b: int) -> tuple[int, bool]: ...


@_as(_checked("smul"))
def checked_multiply(a: int, b: int) -> tuple[int, bool]: ...


@_as(_intrinsic("cttz.i64", INT, False))
def trailing_zeros(a: int) -> int:
    """64 for 0."""


@_as(_intrinsic("ctlz.i64", INT, False))
def leading_zeros(a: int) -> int: ...


@_as(_intrinsic("ctpop.i64", INT))
def count_ones(a: int) -> int: ...


@_as(_intrinsic("bswap.i64", INT))
def swap_bytes(a: int) -> int: ...


@_as(lambda f, a: f.cast("bitcast", a, INT))
def bits_of(a: float) -> int: ...


@_as(lambda f, a: f.cast("bitcast", a, FLOAT))
def float_of(bits: int) -> float: ...


@_as(_intrinsic("floor.f64", FLOAT))
def floor(a: float) -> float: ...


@_as(_intrinsic("roundeven.f64", FLOAT))
def round_even(a: float) -> float: ...


@_as(lambda f, name: f.place(f"at.{name}"))
def label(name: str | int) -> None:
    """Name a place for `goto`. The two are for generated routines, such as a regular expression's."""


@_as(lambda f, name: f.jump(f"at.{name}"))
def goto(name: str | int) -> None: ...


def _to_int(f: Function, a: Operand) -> Word:
    return f.external("llvm.fptosi.sat.i64.f64", [INT], a)[0] if word(a).kind == FLOAT else f.number(a)


def _absolute(f: Function, a: Operand) -> Word:
    write = _intrinsic("fabs.f64", FLOAT) if word(a).kind == FLOAT else _intrinsic("abs.i64", INT, False)
    return write(f, a)


BUILTINS: dict[str, Primitive] = {
    "int": Primitive(_to_int),
    "float": Primitive(lambda f, a: f.cast("sitofp", f.number(a), FLOAT)),
    "bool": Primitive(Function.truth),
    "abs": Primitive(_absolute),
    "min": Primitive(lambda f, a, b: f.select(f.compare("<", b, a), b, a)),
    "max": Primitive(lambda f, a, b: f.select(f.compare(">", b, a), b, a)),
    "ord": Primitive(lambda f, letter: ord(letter)),
}
