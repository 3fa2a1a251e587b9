"""Tuples whose length is known, and ranges."""

import operator
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import Coder, Cursor, as_sequence
from mloop.compiler.expressions import get_slice, unpack
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.numbers import as_int
from mloop.compiler.table import Int, IntOrNone, Items, Single, Tuple, operation
from mloop.compiler.types import ListOf, Simple
from mloop.compiler.values import MOST_FIELDS, Value, boolean, from_words, integer, tuple_of
from mloop.native import ir
from mloop.native.primitives import fall_back
from mloop.native.routines import native

Range = Annotated[Value, range]

# Within this, no arithmetic on a range's bounds overflows.
_LARGEST = 1 << 61
# So many items of one type are iterated over in registers.
_FEW = 4


def _as_items(c: Coder, given: Value) -> Value:
    if not isinstance(given.type, types.TupleOf):
        return given
    if given.is_known:
        return c.from_outside(given.known)
    made = lists.display(c, *given.items)
    return Value(ListOf(made.type.item, tuple), made.words)


@operation(as_sequence)
def sequence(c: Coder, given: Annotated[Value, tuple, list]) -> Value:
    items = _as_items(c, given)
    return Value(ListOf(items.type.item, tuple), items.words)


@operation(len)
def count(c: Coder, given: Tuple) -> Value:
    return integer(len(given.items))


@operation(bool)
def has_items(c: Coder, given: Tuple) -> Value:
    return boolean(bool(given.items))


@operation(operator.getitem)
def get(c: Coder, given: Tuple, index: Int) -> Value:
    if not index.is_known:
        return lists.get(c, _as_items(c, given), index)
    c.require(-len(given.items) <= index.known < len(given.items), IndexError)
    return given.items[index.known]  # type: ignore[no-any-return]


@operation(get_slice)
def part(c: Coder, given: Tuple, start: IntOrNone, stop: IntOrNone, step: IntOrNone) -> Value:
    if start.is_known and stop.is_known and step.is_known and step.known != 0:
        return tuple_of(given.items[start.known : stop.known : step.known])
    return lists.part(c, _as_items(c, given), start, stop, step)


@operation(iter)
def cursor(c: Coder, given: Tuple) -> Value:
    kinds = given.type.items
    if not 0 < len(kinds) <= _FEW or any(kind is not kinds[0] or type(kind) is not Simple for kind in kinds):
        return lists.cursor(c, _as_items(c, given))
    f = c.f
    f.set(following := f.variable(ir.INT), 0)

    def pull(done: Join) -> Value:
        c.leave_if(f.compare(">=", index := f.get(following), len(kinds)), done)
        f.set(following, f.binary("+", index, 1))
        words = list(given.items[0].words)
        for number, item in enumerate(given.items[1:], 1):
            is_it = f.compare("==", index, number)
            words = [f.select(is_it, *pair) for pair in zip(item.words, words, strict=True)]
        return from_words(kinds[0], words)

    return Value(Cursor(pull, len(kinds)))


@operation(reversed)
def backward(c: Coder, given: Tuple) -> Value:
    return lists.backward(c, _as_items(c, given))


@operation(list)
def listed(c: Coder, given: Tuple) -> Value:
    return lists.display(c, *given.items)


@operation(tuple)
def empty(c: Coder) -> Value:
    return tuple_of([])


@operation(unpack)
def unpacked(c: Coder, given: Tuple, wanted: Int) -> Value:
    c.require(len(given.items) == wanted.known, ValueError)
    return given


@operation(unpack)
def unpacked_items(c: Coder, given: Single, wanted: Value) -> Value:
    def take(add: Any) -> None:
        def one(item: Value) -> None:
            c.fail_if(c.f.compare("==", c.f.get(taken), wanted.word), ValueError)
            c.f.set(taken, c.f.binary("+", c.f.get(taken), 1))
            add(item)

        c.f.set(taken := c.f.variable(ir.INT), 0)
        c.each(given, one)

    return lists.unpacked(c, lists.collected(c, take), wanted)


@operation(operator.add)
def joined(c: Coder, a: Tuple, b: Tuple) -> Value:
    if len(a.items) + len(b.items) > MOST_FIELDS or c.inference.holds("tuples grow"):
        return c.apply(operator.add, _as_items(c, a), _as_items(c, b))
    return tuple_of([*a.items, *b.items])


@operation(operator.add)
def joined_before(c: Coder, a: Tuple, b: Items) -> Any:
    return lists.joined(c, _as_items(c, a), b)


@operation(operator.add)
def joined_after(c: Coder, a: Items, b: Tuple) -> Any:
    return lists.joined(c, a, _as_items(c, b))


@operation(operator.mul)
def repeated(c: Coder, given: Tuple, times: Int) -> Value:
    return lists.repeated(c, _as_items(c, given), times)


@operation(range)
def new_range(c: Coder, *given: Int) -> Any:
    if not 1 <= len(given) <= 3:
        return NotImplemented
    start, stop, step = (integer(0), *given, integer(1)) if len(given) == 1 else (*given, integer(1))[:3]
    for each in given:
        c.require(c.run(_is_moderate, as_int(c, each)))
    c.require(c.truth(step), ValueError)
    return Value(types.RANGE, [as_int(c, each) for each in (start, stop, step)])


@native(inline=True)
def _is_moderate(number: int) -> bool:
    return -_LARGEST <= number <= _LARGEST


@native(inline=True)
def _length(start: int, stop: int, step: int) -> int:
    distance = stop - start if step > 0 else start - stop
    return (distance - 1) // abs(step) + 1 if distance > 0 else 0


@operation(len)
def range_length(c: Coder, given: Range) -> Value:
    return integer(c.run(_length, *given.words))


@operation(bool)
def range_has_items(c: Coder, given: Range) -> Value:
    return boolean(c.f.truth(range_length(c, given).word))


@operation(iter)
def range_cursor(c: Coder, given: Range) -> Value:
    f, (start, stop, step) = c.f, given.words
    f.set(following := f.variable(ir.INT), start)

    def pull(done: Join) -> Value:
        number = f.get(following)
        if step.text.isdigit():
            c.leave_if(f.compare(">=", number, stop), done)
        else:
            rising = f.compare(">", step, 0)
            c.leave_if(f.select(rising, f.compare(">=", number, stop), f.compare("<=", number, stop)), done)
        f.set(following, f.binary("+", number, step))
        return integer(number)

    return Value(Cursor(pull))


@operation(reversed)
def range_backward(c: Coder, given: Range) -> Value:
    f, (start, _, step) = c.f, given.words
    last = f.binary("+", start, f.binary("*", f.binary("-", range_length(c, given).word, 1), step))
    return range_cursor(c, Value(types.RANGE, [last, f.binary("-", start, step), f.binary("-", 0, step)]))


@native
def _range_part(
    first: int, length: int, stride: int, start: int, has_start: bool, stop: int, has_stop: bool, step: int
) -> tuple[int, int, int]:
    if max(abs(first), length) > 1 << 40 or not -1024 < stride < 1024 or not -1024 < step < 1024:
        fall_back()
    least = 0 if step > 0 else -1
    most = length + least
    begin = max(start + length, least) if start < 0 else min(start, most)
    end = max(stop + length, least) if stop < 0 else min(stop, most)
    if not has_start:
        begin = least if step > 0 else most
    if not has_stop:
        end = most if step > 0 else least
    return first + begin * stride, first + end * stride, step * stride


@operation(get_slice)
def range_part(c: Coder, given: Range, start: IntOrNone, stop: IntOrNone, step: IntOrNone) -> Value:
    ends = [w for end in (start, stop) for w in ((as_int(c, end), True) if end.words else (0, False))]
    c.require(c.truth(step := step if step.words else integer(1)), ValueError)
    size = range_length(c, given).word
    return Value(
        types.RANGE, c.run(_range_part, given.words[0], size, given.words[2], *ends, as_int(c, step))
    )


@operation(operator.getitem)
def range_item(c: Coder, given: Range, index: Int) -> Value:
    at, is_inside = c.run(lists.position, as_int(c, index), range_length(c, given).word)
    c.require(is_inside, IndexError)
    return integer(c.f.binary("+", given.words[0], c.f.binary("*", at, given.words[2])))


@native(inline=True)
def _includes(start: int, stop: int, step: int, number: int) -> bool:
    return (start <= number < stop if step > 0 else stop < number <= start) and (number - start) % step == 0


@operation(operator.contains)
def in_range(c: Coder, given: Range, number: Int) -> Value:
    return boolean(c.run(_includes, *given.words, as_int(c, number)))
