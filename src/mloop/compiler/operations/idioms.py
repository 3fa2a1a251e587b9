"""Other ways to build containers: `dict(a=1)`, `a |= b` and `zip(*rows)`."""

import operator
from dataclasses import dataclass
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import EFFECTS, Coder, Cursor, as_sequence
from mloop.compiler.expressions import dict_display, unpack
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.formatting import AnyName
from mloop.compiler.table import Int, in_python, operation
from mloop.compiler.values import Value, tuple_of
from mloop.native.ir import BOOL, INT, Word

Changeable = Annotated[Any, set]
AnySet = Annotated[Any, set, frozenset]


@operation(dict, keywords=AnyName())
def with_names(c: Coder, /, **named: Value) -> Any:
    pairs = (tuple_of([c.constant(name), value]) for name, value in named.items())
    return c.apply(dict_display, *pairs) if named else NotImplemented


@in_python(operator.ior)
def united(members: Changeable, others: AnySet, /) -> Any:
    members.update(others)
    return members


@dataclass(frozen=True, eq=False)
class _Columns(types.Fleeting):
    """What `zip(*rows)` gives, for unpacking."""

    columns: Value
    is_used: Word
    """A variable of the running code."""
    python = zip


EFFECTS.add("zip(*)")


def _ragged_columns(c: Coder, given: Value) -> Value:
    def sequence(row: Value) -> Value:
        return c.split(row, lambda one: c.apply(as_sequence, c.opened(one)))

    f, rows = c.f, lists.gathered(c, given, sequence)
    f.set(following := f.variable(INT), 0)

    def pull(done: Join) -> Value:
        index = f.get(following)
        f.set(following, 1 << 62)  # Once at its end, it stays there.

        def item(row: Value) -> Value:
            c.leave_if(f.compare(">=", index, lists.length(c, row)), done)
            return lists.item_at(c, row, index)

        column = lists.gathered(c, rows, item, tuple)
        f.set(following, f.binary("+", index, 1))
        return column

    return Value(Cursor(pull))


@operation("zip(*)")
def transposed(c: Coder, rows: Value) -> Value:
    rows = c.apply(list, rows)
    c.require(lists.length(c, rows))
    if not isinstance(kind := rows.type.item.type, types.TupleOf):
        return _ragged_columns(c, rows)

    def column(index: int) -> Value:
        return lists.gathered(c, rows, lambda row: row.items[index], tuple)

    c.f.set(is_used := c.f.variable(BOOL), False)
    return Value(_Columns(tuple_of(map(column, range(len(kind.items)))), is_used))


def _taken(c: Coder, given: Value) -> Value:
    c.fail_if(c.f.get(given.type.is_used))
    c.f.set(given.type.is_used, True)
    columns: Value = given.type.columns
    return columns


@operation(unpack)
def unpacked(c: Coder, given: Annotated[Value, _Columns], wanted: Int) -> Value:
    return c.apply(unpack, _taken(c, given), wanted)


@operation(iter)
def cursor(c: Coder, given: Annotated[Value, _Columns]) -> Value:
    return c.iterator(_taken(c, given))


@in_python(operator.iand)
def narrowed(members: Changeable, others: AnySet, /) -> Any:
    kept = members & others
    members.clear()
    members.update(kept)
    return members


@in_python(operator.isub)
def reduced(members: Changeable, others: AnySet, /) -> Any:
    kept = members - others
    members.clear()
    members.update(kept)
    return members
