"""`mloop.increment` and `mloop.emit` in compiled code. They hold only once the call has come to its end."""

import operator
from collections import Counter
from typing import Any

import numpy as np

from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.sinks import Sink, Strips
from mloop.compiler.table import Int, Str, operation
from mloop.compiler.values import NONE, Value, integer, tuple_of
from mloop.core import columns, context, named
from mloop.core.batch import Batch
from mloop.native import primitives
from mloop.native.machine import Block

_MOST_NAMES = 100
# Fewer emitted records wait for others, since a writer pays much for each batch.
_LEAST_BATCH = 256
# A strip holds this many words twice: as they are now, and as they were when the last call ended.
_WORDS = 1 + 2 * _MOST_NAMES


class Counters:
    """Word 0 counts the rows of a column, for names that vary. A constant name has its total, and a mark.

    A named output counts its rows in the same way, under the name `(output,)`, and is never marked.
    """

    def __init__(self, strips: Strips) -> None:
        self._strips, self._strip = strips, strips.take()
        self._names: dict[Any, int] = {}
        self._emitted: dict[str, tuple[Sink, Sink]] = {}
        self._varying = Sink(strips, is_key=False)

    @property
    def is_empty(self) -> bool:
        return not self._names and self._varying.is_empty

    def _offset(self, name: Any) -> int | None:
        """Return where a name's total is in the output's memory, unless there are too many names."""
        if name not in self._names and len(self._names) == _MOST_NAMES:
            return None
        return self._strip + 8 * self._names.setdefault(name, 1 + 2 * len(self._names))

    def write_add(self, c: Coder, name: Value, amount: Value) -> None:
        f = c.f
        first = f.binary("+", c.output, self._strip)
        if name.is_known and (offset := self._offset(name.known)):
            total = f.binary("+", c.output, offset)
            f.store(total, c.apply(operator.add, integer(f.load(total)), amount).word)
            f.store(f.binary("+", total, 8), 1)
        else:
            self._strips.check_row(c, row := f.load(first))
            self._varying.write(c, row, tuple_of([name, integer(f.number(amount.word))]))
            f.store(first, f.binary("+", row, 1))

    def write_emit(self, c: Coder, output: str, key: Value, value: Value) -> None:
        f, offset = c.f, self._offset((output,)) or c.refuse("so many counters and outputs")
        if output not in self._emitted:
            self._emitted[output] = Sink(self._strips, is_key=True), Sink(self._strips, is_key=False)
        self._strips.check_row(c, row := f.load(rows := f.binary("+", c.output, offset)))
        for sink, side in zip(self._emitted[output], (key, value), strict=True):
            sink.write(c, row, side)
        f.store(rows, f.binary("+", row, 1))

    def write_commit(self, c: Coder) -> None:
        if not self.is_empty:
            first = c.f.binary("+", c.output, self._strip)
            c.run(primitives.copy, c.f.binary("+", first, 8 * _WORDS), first, 8 + 16 * len(self._names))

    def _words(self, block: Block) -> "np.ndarray[tuple[int, int], np.dtype[np.int64]]":
        return block.words[self._strip // 8 :][: 2 * _WORDS].reshape(2, _WORDS)

    def clear(self, block: Block) -> None:
        self._words(block)[:] = 0

    def undo(self, block: Block) -> None:
        if not self.is_empty:
            now, committed = self._words(block)
            now[:] = committed

    def pass_on_emitted(self, block: Block) -> None:
        """This must come before the interpreter's next call, which may emit too."""
        for output, sinks in self._emitted.items():
            rows = self._words(block)[:, self._names[output,]]
            if not rows[1]:
                continue
            batch = Batch(*(sink.column(block, int(rows[1])) for sink in sinks))
            rows[:], spool = 0, named.of(context.task()).spool(output)
            if len(batch) >= _LEAST_BATCH:
                spool.add_batch(batch)
            else:
                for key, value in batch.pairs():
                    spool.add(key, value)

    def add_to_task(self, block: Block) -> None:
        if self.is_empty:
            return
        words = self._words(block)[1].tolist()
        totals = Counter({name: words[at] for name, at in self._names.items() if words[at + 1]})
        if words[0]:
            names, amounts = columns.fields(self._varying.column(block, words[0]))
            encoded, numbers = names.dictionary_encode(), amounts.to_numpy()
            sums = np.zeros(len(encoded.dictionary), np.int64 if abs(numbers >> 32).max() < 2 else object)
            np.add.at(sums, encoded.indices.to_numpy(), numbers.astype(sums.dtype))
            totals.update(dict(zip(columns.to_python(encoded.dictionary), sums.tolist(), strict=True)))
        self.clear(block)
        for name, total in totals.items():
            context.increment(name, total)


@operation(context.increment, keywords=["name", "n"])
def increment(c: Coder, name: Str, n: Int = NONE) -> None:
    if c.is_cached:
        c.refuse("counting under lru_cache")
    c.counters.write_add(c, name, integer(1) if n is NONE else n)


@operation(context.emit, keywords=["output", "key", "value"])
def emit(c: Coder, output: Str, key: Value, value: Value) -> None:
    outputs = named.of(task := context.task())
    if c.is_cached:
        c.refuse("mloop.emit under lru_cache")
    if not output.is_known:
        c.refuse("mloop.emit to an output whose name varies")
    # A combiner's task has another `emit`, which fails.
    if output.known not in outputs.spools or getattr(task.emit, "__self__", None) is not outputs:
        c.refuse(f"mloop.emit to {output.known!r}, which this function cannot write to")
    c.counters.write_emit(c, output.known, key, value)


EFFECTS.update([context.increment, context.emit])
