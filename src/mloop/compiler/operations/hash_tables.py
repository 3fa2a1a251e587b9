"""The hash table behind compiled dicts and sets.

Entries lie in the order in which they came. Each has its hash, the address of the next in its bucket, the key
and the value. A removed one has the hash -1.
"""

import operator
from collections.abc import Callable
from typing import Any

from mloop.compiler import types, values
from mloop.compiler.coder import Coder, Cursor
from mloop.compiler.flow import Join
from mloop.compiler.operations.comparing import hashed
from mloop.compiler.operations.lists import CAPACITY, writable
from mloop.compiler.values import Value, integer, size_of
from mloop.native import ir
from mloop.native.ir import Word
from mloop.native.primitives import allocate, copy, fill, i64
from mloop.native.routines import native

# After the count and the capacity. A table from outside has the version -1 until it is hashed.
_ENTRIES, _USED, _BUCKETS, _MASK, _VERSION, _HEADER = 16, 24, 32, 40, 48, 56
_NEXT, _KEY = 8, 16
_POSITIVE = (1 << 63) - 1


@native(inline=True)
def _make() -> int:
    made = allocate(_HEADER)
    fill(made, 0, _HEADER)
    # Its own count, which is 0, serves as the one empty bucket.
    i64[made + _BUCKETS] = made
    return made


@native(inline=True)
def _bucket(table: int, code: int) -> int:
    return i64[table + _BUCKETS] + 8 * (code & i64[table + _MASK])


@native(inline=True)
def _link(table: int, entry: int, code: int) -> None:
    bucket = _bucket(table, code)
    i64[entry] = code
    i64[entry + _NEXT] = i64[bucket]
    i64[bucket] = entry


@native(inline=False)
def _rebuild(table: int, stride: int) -> None:
    entry, capacity = i64[table + _ENTRIES], i64[table + CAPACITY]
    end = entry + i64[table + _USED] * stride
    if 2 * i64[table] >= capacity:
        capacity = max(8, 4 * capacity)
        i64[table + CAPACITY] = capacity
        i64[table + _ENTRIES] = allocate(capacity * stride)
        i64[table + _BUCKETS] = allocate(16 * capacity)
        i64[table + _MASK] = 2 * capacity - 1
    fill(i64[table + _BUCKETS], 0, 16 * capacity)
    target = i64[table + _ENTRIES]
    while entry < end:
        if i64[entry] >= 0:
            copy(target, entry, stride)
            _link(table, target, i64[target])
            target += stride
        entry += stride
    i64[table + _USED] = i64[table]


@native
def _add(table: int, code: int, stride: int) -> int:
    if i64[table + _USED] == i64[table + CAPACITY]:
        _rebuild(table, stride)
    entry = i64[table + _ENTRIES] + i64[table + _USED] * stride
    _link(table, entry, code)
    i64[table] += 1
    i64[table + _USED] += 1
    i64[table + _VERSION] += 1
    return entry


@native
def _link_to(table: int, entry: int) -> int:
    link = _bucket(table, i64[entry])
    while i64[link] != entry:
        link = i64[link] + _NEXT
    return link


@native
def _remove(table: int, entry: int, stride: int) -> None:
    i64[_link_to(table, entry)] = i64[entry + _NEXT]
    i64[entry] = -1
    i64[table] -= 1
    i64[table + _VERSION] += 1
    if entry == i64[table + _ENTRIES] + (i64[table + _USED] - 1) * stride:
        i64[table + _USED] -= 1


def new_table(c: Coder, python: Any, factory: Any = None) -> Value:
    return Value(types.table_type(c.cell("keys"), c.cell("values"), python, factory), [c.run(_make)])


def _field(c: Coder, address: Word, offset: int) -> Word:
    return c.f.load(c.f.binary("+", address, offset))


def _stride(table: Value) -> int:
    return _KEY + size_of(table.type.key.type) + size_of(table.type.value.type)


def key_of(c: Coder, table: Value, entry: Word) -> Value:
    if (kind := table.type.key.type) == types.NEVER:
        c.fall_back()
    return values.load(c.f, kind, entry, _KEY)


def value_of(c: Coder, table: Value, entry: Word) -> Value:
    if (kind := table.type.value.type) == types.NEVER:
        c.fall_back()
    return values.load(c.f, kind, entry, _KEY + size_of(table.type.key.type))


def set_value(c: Coder, table: Value, entry: Word, value: Value) -> None:
    table.type.value.widen((value := c.keeper.storing(table, value)).type)
    place = c.f.binary("+", entry, _KEY + size_of(table.type.key.type))
    c.keeper.log(table, place, size_of(table.type.value.type))
    values.store(c.f, value, table.type.value.type, place)


def entries(c: Coder, table: Value, view: Callable[[Word], Value]) -> Value:
    """Return a cursor that gives `view` of each entry."""
    f, version = c.f, _field(c, table.word, _VERSION)
    f.set(following := f.variable(ir.INT), 0)

    def pull(done: Join) -> Value:
        c.fail_if(
            f.compare(">", _field(c, table.word, _VERSION), f.select(f.compare("<", version, 0), 0, version))
        )

        def step(found: Join) -> None:
            c.leave_if(f.compare(">=", index := f.get(following), _field(c, table.word, _USED)), done)
            f.set(following, f.binary("+", index, 1))
            entry = f.binary("+", _field(c, table.word, _ENTRIES), f.binary("*", index, _stride(table)))
            c.leave_if(f.compare(">=", f.load(entry), 0), found, integer(entry))

        return view(c.repeat(step).word)

    return Value(Cursor(pull))


def _code(c: Coder, key: Value) -> Word:
    return c.f.binary("&", hashed(c, key), _POSITIVE)


def _hash_if_new(c: Coder, table: Value) -> None:
    def write() -> None:
        f, given = c.f, Value(table.type, c.f.parameters)
        c.each(
            entries(c, given, integer),
            lambda entry: c.run(_link, given.word, entry.word, _code(c, key_of(c, given, entry.word))),
        )
        f.store(f.binary("+", given.word, _VERSION), 0)
        f.leave()

    if c.inference.holds("hash tables from outside"):
        with c.f.when(c.f.compare("<", _field(c, table.word, _VERSION), 0)):
            c.f.call(c.subroutine(("hash", table.type), [ir.INT], [], write), table.word)


def look_up(
    c: Coder, table: Value, key: Value, found: Callable[[Word], Any], absent: Callable[[Word], Any]
) -> Value:
    """Write `found` of the key's entry, or else `absent` of its hash."""
    f, key = c.f, c.opened(key)
    code = _code(c, key)
    _hash_if_new(c, table)
    f.set(link := f.variable(ir.INT), c.run(_bucket, table.word, code))
    missing, hit, end = Join(), Join(), Join()

    def step() -> None:
        c.leave_if(f.compare("==", entry := f.load(f.get(link)), 0), missing)
        f.set(link, f.binary("+", entry, _NEXT))
        c.choose(
            f.compare("==", f.load(entry), code),
            lambda: c.leave_if(c.apply(operator.eq, key_of(c, table, entry), key).word, hit, integer(entry)),
        )

    c.follow(lambda: c.loop(step), end)
    c.follow(lambda: found(c.arrive(hit).word), end)
    c.follow(c.after(missing, lambda: absent(code)), end)
    return c.arrive(end)


def _log_adding(c: Coder, table: Value, code: Word) -> None:
    f, capacity = c.f, _field(c, table.word, CAPACITY)
    c.keeper.growing(table, is_full := f.compare("==", _field(c, table.word, _USED), capacity))
    c.keeper.log(table, table.word, _HEADER)
    c.keeper.log(table, c.run(_bucket, table.word, code), 8)
    # It is then rebuilt in its place.
    with f.when(f.binary("&", is_full, f.compare("<", f.binary("*", f.load(table.word), 2), capacity))):
        c.keeper.log(table, _field(c, table.word, _ENTRIES), f.binary("*", capacity, _stride(table)))
        c.keeper.log(table, _field(c, table.word, _BUCKETS), f.binary("*", capacity, 16))


def insert(c: Coder, table: Value, key: Value, code: Word, value: Value) -> None:
    """Add a key that the table does not have."""
    writable(c, table)
    key, value = c.keeper.storing(table, key), c.keeper.storing(table, value)
    table.type.key.widen(key.type)
    table.type.value.widen(value.type)
    if c.keeper.may_hold(table):
        _log_adding(c, table, code)
    entry = c.run(_add, table.word, code, _stride(table))
    values.store(c.f, key, table.type.key.type, entry, _KEY)
    set_value(c, table, entry, value)


def remove(c: Coder, table: Value, entry: Word) -> None:
    writable(c, table)
    c.inference.learn("sets of unknown order")
    if c.keeper.may_hold(table):
        for span in ((table.word, _HEADER), (entry, _stride(table)), (c.run(_link_to, table.word, entry), 8)):
            c.keeper.log(table, *span)
    c.run(_remove, table.word, entry, _stride(table))
