"""Other ways to build containers: `dict(a=1)`, `a |= b` and `zip(*rows)`."""

import operator
from dataclasses import dataclass
from typing import Annotated, Any

from mloop.compiler import types
from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.expressions import dict_display, unpack
from mloop.compiler.operations import lists
from mloop.compiler.operations.formatting import AnyName
from mloop.compiler.table import Int, in_python, operation
from mloop.compiler.values import Value, tuple_of
from mloop.native.ir import BOOL, Word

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


@operation("zip(*)")
def transposed(c: Coder, rows: Value) -> Value:
    rows = c.apply(list, rows)
    c.require(lists.length(c, rows))
    if not isinstance(kind := rows.type.item.type, types.TupleOf):
        c.refuse("zip(*rows) with rows that are not tuples of one length")

    def column(index: int) -> Value:
        return lists.collected(c, lambda add: c.each(rows, lambda row: add(row.items[index])), tuple)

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
