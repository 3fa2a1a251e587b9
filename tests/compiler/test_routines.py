import ctypes

import pytest

from mloop.native import primitives
from mloop.native.machine import Block, Context, FellBack, load
from mloop.native.primitives import allocate, copy, count_ones, external, fall_back, mask_equal, table, u8
from mloop.native.routines import generated, native

DIGITS = table(lambda: b"0123456789")
exp = external("exp", float)


@native
def count_commas(text: int, size: int) -> int:
    found = 0
    for at in range(0, size, 64):
        mask = mask_equal(text + at, ord(","))
        found += count_ones(mask if size - at >= 64 else mask & ((1 << size - at) - 1))
    return found


@native(inline=False)
def digit(number: int) -> int:
    if not 0 <= number <= 9 or number in (4, 5):
        fall_back()
    return u8[DIGITS + number]


@native
def suffixed(text: int, size: int, number: int) -> tuple[int, int, bool, float]:
    made = allocate(size + 1)
    copy(made, text, size)
    u8[made + size] = digit(number)
    return made, size + 1, number > 6, exp(float(number - 7))


def test_a_routine_reads_many_bytes_at_once():
    text = Block.of(b"a,bc," * 50)
    assert load(count_commas).call(Context(), count_commas, text.address, 248) == 99


def test_a_routine_allocates_and_returns_several_results():
    text, context = Block.of(b"room "), Context()
    address, size, *rest = load(suffixed).call(context, suffixed, text.address, 5, 7)
    assert (ctypes.string_at(address, size), rest) == (b"room 7", [True, 1.0])


@pytest.mark.parametrize(("size", "number"), [(5, 4), (5, 10), (-9, 1), (1 << 40, 1)])
def test_a_routine_falls_back_from_any_depth(size, number):
    text = Block.of(b"room ")
    with pytest.raises(FellBack):
        load(suffixed).call(Context(), suffixed, text.address, size, number)


def test_a_generated_routine_jumps():
    source = "def up(n: int) -> int:\n label('a')\n n *= 2\n if n < 100:\n  goto('a')\n return n"
    routine = generated(source, vars(primitives))
    assert load(routine).call(Context(), routine, 3) == 192
