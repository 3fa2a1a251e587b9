"""Iterating over a set, in the order that CPython would.

That order follows from the members' hashes and the order in which they were added, so it is found by playing
through what CPython's table would have done.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, cast

from mloop.compiler import types
from mloop.compiler.coder import Coder, Cursor
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.outside import FROZEN
from mloop.compiler.table import Set, Single, operation
from mloop.compiler.text.unicode import decode
from mloop.compiler.values import Value, integer
from mloop.native import ir
from mloop.native.ir import Function, Operand, Word
from mloop.native.primitives import Primitive, allocate, fill, i64, shift_right, u32, unsigned_divide
from mloop.native.routines import native

_IS_KNOWN_PYTHON = sys.version_info < (3, 15) and sys.hash_info.cutoff == 0
_MODULUS = sys.hash_info.modulus
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261
_NEIGHBOURS = 9
"""How many slots after its own a member tries before it jumps."""


def _write_hash(f: Function, start: Operand, size: Operand) -> Word:
    function = f.load(f.external("PyHash_GetFuncDef", [ir.INT])[0], "ptr")
    return f.let(ir.INT, f"call i64 {function.text}({ir.word(start)}, {ir.word(size)})")


_python_hash = cast(Callable[[int, int], int], Primitive(_write_hash))
"""The interpreter's own function for bytes, with this process's seed."""


@native(inline=False)
def _hash_of_text(start: int, size: int, is_narrow: bool) -> int:
    """Python hashes a `str` as it stores it: with 1, 2 or 4 bytes for each character."""
    if not is_narrow:
        at, bits = start, 0
        while at < start + size:
            code, width = decode(at)
            at, bits = at + width, bits | code
        stride = 1 if bits < 0x100 else 2 if bits < 0x10000 else 4
        stored = target = allocate(stride * size + 4)
        while start < at:
            u32[target], width = decode(start)
            start, target = start + width, target + stride
        start, size = stored, target - stored
    found = _python_hash(start, size) if size else 0
    return -2 if found == -1 else found


@native
def _hash_of_int(number: int) -> int:
    rest = abs(number) - unsigned_divide(abs(number), _MODULUS) * _MODULUS
    return rest if number >= 0 else -2 if rest == 1 else -rest


@native
def _with_item(total: int, item: int) -> int:
    total += item * _PRIME_2
    return (total << 31 | shift_right(total, 33)) * _PRIME_1


@native
def _hash_of_tuple(total: int, length: int) -> int:
    total += length ^ _PRIME_5 ^ 3527539
    return 1546275796 if total == -1 else total


def _hash(c: Coder, member: Value) -> Value:
    if member.type in (types.INT, types.BOOL):
        return integer(c.run(_hash_of_int, as_int(c, member)))
    if member.type in (types.STR, types.BYTES):
        return integer(c.run(_hash_of_text, *member.words))
    if not isinstance(member.type, types.TupleOf):
        c.refuse(f"the hash of a {member.type.name}")
    total = ir.word(_PRIME_5)
    for item in member.items:
        total = c.run(_with_item, total, c.split_opened(item, lambda one: _hash(c, one)).word)
    return integer(c.run(_hash_of_tuple, total, len(member.items)))


@native(inline=False)
def _place(slots: int, mask: int, member: int) -> None:
    """A member is the address of its hash."""
    index, disturbance = i64[member] & mask, i64[member]
    while True:
        for near in range(index, index + 1 + (_NEIGHBOURS if index + _NEIGHBOURS <= mask else 0)):
            if i64[slots + 8 * near] == 0:
                i64[slots + 8 * near] = member
                return
        disturbance = shift_right(disturbance, 5)
        index = 5 * index + 1 + disturbance & mask


@native(inline=False)
def _grown(old: int, old_count: int, count: int) -> int:
    slots = allocate(8 * count)
    fill(slots, 0, 8 * count)
    for slot in range(old, old + 8 * old_count, 8):
        if i64[slot]:
            _place(slots, count - 1, i64[slot])
    return slots


@native(inline=False)
def _arrange(hashes: int, length: int) -> None:
    """Replace the members' hashes, in the order of adding, by their numbers in the order of iterating."""
    slots, count = _grown(0, 0, 8), 8
    for used in range(1, length + 1):
        _place(slots, count - 1, hashes + 8 * (used - 1))
        if 5 * used >= 3 * (count - 1):
            old_count, count = count, 8
            while count <= used * (2 if used > 50_000 else 4):
                count *= 2
            slots = _grown(slots, old_count, count)
    target = hashes
    for slot in range(slots, slots + 8 * count, 8):
        if i64[slot]:
            i64[target], target = i64[slot] - hashes >> 3, target + 8


@operation(hash)
def hashed(c: Coder, value: Single) -> Any:
    return _hash(c, value) if _IS_KNOWN_PYTHON and c.opened(value) is value else NotImplemented


def _shows_order(c: Coder) -> bool:
    """The entries in `sets` are quicker, but give up the order for good. The first pass finds if it shows."""
    if c.inference.passes == 1:
        c.inference.changed = True
        return True
    return c.inference.holds("iterates over sets") and not c.inference.holds("sets of unknown order")


@operation(operator.sub, ".difference")
def ordered_difference(c: Coder, a: Set, b: Set) -> Any:
    """Python adds the members that stay, in their order, unless the second set is much the smaller."""
    if not _shows_order(c):
        return NotImplemented
    c.require(c.f.compare("<=", c.f.binary(">>", c.apply(len, a).word, 2), c.apply(len, b).word))
    return c.apply(a.type.python, c.inline(_not_in, _ordered(c, a), b))


@operation(operator.and_, ".intersection")
def ordered_intersection(c: Coder, a: Set, b: Set) -> Any:
    """Python adds the common members in the order of the smaller set."""
    if not _shows_order(c):
        return NotImplemented
    c.fail_if(c.f.compare("==", a.word, b.word))

    def common(smaller: Value, larger: Value) -> Value:
        return c.apply(a.type.python, c.inline(_also_in, _ordered(c, smaller), larger))

    is_smaller = c.f.compare("<", c.apply(len, a).word, c.apply(len, b).word)
    return c.choose(is_smaller, lambda: common(a, b), lambda: common(b, a))


def _also_in(a: Any, b: Any) -> Any:
    return [member for member in a if member in b]


def _not_in(a: Any, b: Any) -> Any:
    return [member for member in a if member not in b]


def _in_order(c: Coder, members: Value) -> Value:
    if not _IS_KNOWN_PYTHON or c.inference.holds("sets of unknown order"):
        c.refuse("the order of a set, where sets are made from sets, dicts or displays, or lose members")
    order = lists.gathered(c, members, lambda one: c.split(one, lambda v: _hash(c, v)))
    c.run(_arrange, lists.address(c, order, 0), lists.length(c, order))
    return lists.gathered(c, order, lambda index: lists.item_at(c, members, index.word))


@operation(iter)
def cursor(c: Coder, given: Set) -> Value:
    c.inference.learn("iterates over sets")
    return _ordered(c, given)


def _ordered(c: Coder, given: Value) -> Value:
    f, added = c.f, c.apply(list, c.apply(".unordered", given))
    # One from outside was laid out in its order.
    is_outer = given.is_known or f.compare("==", f.load(f.binary("+", given.word, lists.CAPACITY)), FROZEN)
    members = c.iterator(c.choose(is_outer, lambda: added, lambda: _in_order(c, added)))

    def pull(done: Join) -> Value:
        c.require(f.compare("==", c.apply(len, given).word, lists.length(c, added)))
        found: Value = members.type.pull(done)
        return found

    return Value(Cursor(pull))
