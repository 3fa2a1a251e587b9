"""Reading the dicts that `ragged` has pickled."""

import operator

from mloop.compiler import types
from mloop.compiler.coder import Coder
from mloop.compiler.flow import Join
from mloop.compiler.operations.hash_tables import new_table
from mloop.compiler.ragged import Table
from mloop.compiler.text.strings import is_ascii, is_utf8
from mloop.compiler.values import Value, integer, real
from mloop.native import ir, spans
from mloop.native.primitives import below, fall_back, float_of, i64, swap_bytes, u8, u16
from mloop.native.routines import native


@native(inline=True)
def _text(at: int, end: int) -> tuple[int, int, int, bool]:
    """Like the next two, it returns where the next item starts, and this one."""
    if at + 9 > end or u8[at] != 0x8D or not below(i64[at + 1], end - at - 8):
        fall_back()
    start, size = at + 9, i64[at + 1]
    is_narrow = is_ascii(start, size)
    if not is_narrow and not is_utf8(start, size):
        fall_back()
    return start + size, start, size, is_narrow


@native(inline=True)
def _integer(at: int, end: int) -> tuple[int, int]:
    if at + 10 > end or u16[at] != 0x088A:
        fall_back()
    return at + 10, i64[at + 2]


@native(inline=True)
def _float(at: int, end: int) -> tuple[int, float]:
    if at + 9 > end or u8[at] != ord("G"):
        fall_back()
    return at + 9, float_of(swap_bytes(i64[at + 1]))


def unpickled(c: Coder, table: Table, data: Value) -> Value:
    f, (start, size), head, tail = c.f, data.span, c.constant(table.head), c.constant(table.tail)
    c.require(f.compare(">=", size, len(table.head + table.tail)))
    end = f.binary("-", f.binary("+", start, size), len(table.tail))
    for address, edge in ((start, head), (end, tail)):
        c.require(c.run(spans.equal, address, len(edge.known), *edge.span))
    f.set(following := f.variable(ir.INT), f.binary("+", start, len(table.head)))
    made = new_table(c, table.python)

    def item(python: type) -> Value:
        after, *words = c.run({str: _text, int: _integer, float: _float}[python], f.get(following), end)
        f.set(following, after)
        return (
            Value(types.STR, words) if python is str else integer(*words) if python is int else real(*words)
        )

    def step(done: Join) -> None:
        c.leave_if(f.compare("==", f.get(following), end), done)
        c.apply(operator.setitem, made, item(table.key), item(table.value))

    c.repeat(step)
    return made
