"""Compiles one function `f(s, t, n)` of two texts and an int, and calls it on fenced memory."""

import ctypes
import random
import struct

from mloop.compiler import operations, types, values  # noqa: F401
from mloop.compiler.calls import Translator
from mloop.compiler.coder import TABLES
from mloop.compiler.decimals import set_flags
from mloop.compiler.flow import Frame
from mloop.compiler.outside import Outside
from mloop.compiler.source import Names
from mloop.native import ir
from mloop.native.machine import Context, FellBack, Program
from mloop.native.primitives import allocate
from tests.compiler.text.fenced import FELL_BACK, Fence

_FILE = "evaluated.py"
_ARENA_SIZE = 200_000
_FENCES = [Fence() for _ in range(3)]


def _word(address, form="q"):
    return struct.unpack(form, ctypes.string_at(address, 8))[0]


def _read_row(kinds, address):
    for kind in kinds:
        yield _read(kind, address)
        address += values.size_of(kind)


def _read(kind, address):
    if isinstance(kind, types.Union):
        tag = _word(address)
        return _read(kind.variants[tag], address + 8 + sum(map(values.size_of, kind.variants[:tag])))
    if isinstance(kind, types.TupleOf):
        return tuple(_read_row(kind.items, address))
    if isinstance(kind, types.ListOf):
        header = _word(address)
        return kind.python(_read_row([kind.item.type] * _word(header), _word(header + 16)))
    if isinstance(kind, types.Record):
        return dict(
            zip(kind.names, _read_row([cell.type for cell in kind.fields], _word(address)), strict=True)
        )
    if kind in (types.STR, types.BYTES):
        data = ctypes.string_at(_word(address), _word(address + 8))
        return data if kind is types.BYTES else data.decode("ascii" if _word(address + 16) else "utf-8")
    if kind is types.NONE:
        return None
    return {types.INT: int, types.BOOL: bool, types.FLOAT: float}[kind](
        _word(address, "d" if kind is types.FLOAT else "q")
    )


class Compiled:
    def __init__(self, source, text=types.STR):
        names = {"__name__": "evaluated"}
        exec(compile(source, _FILE, "exec"), names)
        self.function, self._text = names["f"], text
        inference = types.Inference()
        while inference.changed:
            assert inference.passes < 60
            inference.begin_pass()
            c = Translator(inference, outside := Outside(inference), {_FILE: source})
            c.frame = Frame(0, self.function, Names())
            entry = c.subroutine("f", [*text.kinds * 2, ir.INT], [ir.INT], lambda c=c: self._write(c))
        self._program, self._tables = Program(c.module, {"f": entry}), outside.packed()
        self._context, self._rng = Context(0), random.Random(0)
        self._context.block.words[TABLES // 8] = self._tables.address
        self._arena = _FENCES[2].put(b"\xa5" * _ARENA_SIZE, self._rng)
        self._context.empty_arena = struct.pack("qq", self._arena, self._arena + _ARENA_SIZE)

    def _write(self, c):
        given = c.f.parameters
        texts = (values.text(self._text, *words) for words in (given[:3], given[3:6]))
        result = c.call(c.constant(self.function), *texts, values.integer(given[6]))
        self._type = result.type
        values.store(c.f, result, result.type, place := c.run(allocate, values.size_of(result.type)))
        c.f.leave([place])

    def __call__(self, s, t, n):
        words = []
        for text, fence in zip((s, t), _FENCES, strict=False):
            data = text.encode() if self._text is types.STR else text
            words += [fence.put(data, self._rng), len(data), text.isascii() and self._rng.random() < 0.7]
        try:
            place = self._program.call(self._context, "f", *words, n)
            return _read(self._type, place)
        except FellBack:
            return FELL_BACK
        finally:
            set_flags(self._context.block.words)
            assert (
                _FENCES[0].is_unchanged()
                and _FENCES[1].is_unchanged()
                and _FENCES[2].is_unchanged(_ARENA_SIZE)
            )

    def compare(self, tally, *case):
        """`repr` tells 1 from 1.0 and True. Python runs second, since its numbers can grow without limit."""
        found = self(*case)
        if found is FELL_BACK:
            tally.check(found, None)
        else:
            tally.check(repr(found), repr(self.function(*case)), case)
