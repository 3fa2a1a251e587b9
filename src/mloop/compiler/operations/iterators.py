"""Iterators, and the builtins that are made of them."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from mloop.compiler.coder import Coder, Cursor, Iterator, Stream
from mloop.compiler.flow import Handler, Join
from mloop.compiler.table import Int, operation
from mloop.compiler.values import NONE, Value, boolean, integer, tuple_of
from mloop.native import ir


@operation(iter)
def itself(c: Coder, iterator: Iterator) -> Value:
    return iterator


def mapped(c: Coder, iterator: Value, change: Callable[[Value], Value]) -> Value:
    def changed(item: Value) -> Value:
        # Python would take it for the end of the iterator.
        outer, c.handlers = c.handlers, (*c.handlers, Handler((StopIteration,), None))
        try:
            return change(item)
        finally:
            c.handlers = outer

    if isinstance(iterator.type, Cursor):
        return Value(Cursor(lambda done: changed(iterator.type.pull(done)), iterator.type.most))
    return Value(Stream(lambda body: iterator.type.push(lambda item: body(changed(item)))))


@operation(next)
def following(c: Coder, iterator: Iterator, default: Value | None = None) -> Value:
    end, done = Join(), Join()
    if isinstance(iterator.type, Cursor):
        c.follow(lambda: iterator.type.pull(done), end)
    else:
        c.follow(lambda: c.each(iterator, lambda item: c.leave(end, item)), done)
    c.follow(c.after(done, lambda: default or c.throw(StopIteration)), end)
    return c.arrive(end)


@operation(enumerate, keywords=["start"])
def numbered(c: Coder, iterable: Value, start: Int = NONE) -> Value:
    f, iterator = c.f, c.iterator(iterable)
    f.set(counter := f.variable(ir.INT), 0 if start is NONE else f.number(start.word))

    def number(item: Value) -> Value:
        f.set(counter, c.apply(operator.add, index := integer(f.get(counter)), integer(1)).word)
        return tuple_of([index, item])

    return mapped(c, iterator, number)


@operation(zip, keywords=["strict"])
def zipped(c: Coder, first: Value, *others: Value, strict: Value = NONE) -> Value:
    leader, *rest = map(c.iterator, (first, *others))
    if not strict.is_known or not all(isinstance(each.type, Cursor) for each in rest):
        c.refuse("zip() with a generator after its first argument")

    def row(item: Value, done: Join) -> Value:
        short, end = Join(), Join()
        c.follow(lambda: tuple_of([item, *(each.type.pull(short) for each in rest)]), end)
        c.follow(c.after(short, lambda: c.throw(ValueError) if strict.known else c.leave(done)), end)
        return c.arrive(end)

    def finish(done: Join) -> None:
        for each in rest if strict.known else ():
            over = Join()
            c.follow(lambda: each.type.pull(over) and c.throw(ValueError), done)  # noqa: B023
            c.arrive(over)

    def pull(done: Join) -> Value:
        over, end = Join(), Join()
        c.follow(lambda: row(leader.type.pull(over), done), end)
        c.follow(c.after(over, lambda: finish(done)), done)
        return c.arrive(end)

    def push(body: Callable[[Value], Any]) -> None:
        def path(done: Join) -> None:
            leader.type.push(lambda item: body(row(item, done)))
            finish(done)

        c.joined(path)

    if not isinstance(leader.type, Cursor):
        return Value(Stream(push))
    return Value(Cursor(pull, min(filter(None, (each.type.most for each in (leader, *rest))), default=None)))


@operation(map)
def map_over(c: Coder, function: Value, first: Value, *others: Value) -> Value:
    return mapped(c, zipped(c, first, *others), lambda row: c.call(function, *row.items))


@operation(itertools.repeat)
def repeated(c: Coder, item: Value, times: Int) -> Value:
    return mapped(c, c.iterator(c.apply(range, times)), lambda _: item)


@operation(itertools.count)
def endless(c: Coder, start: Int = NONE) -> Value:
    return mapped(c, numbered(c, Value(Cursor(lambda _: NONE)), start), lambda pair: pair.items[0])


@operation(bool)
def is_true(c: Coder, iterator: Iterator) -> Value:
    return boolean(True)
