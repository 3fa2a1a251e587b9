"""`mloop.increment` in compiled code. A call's counts hold only once it has come to its end."""

import operator
from collections import Counter

import numpy as np

from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.sinks import Sink, Strips
from mloop.compiler.table import Int, Str, operation
from mloop.compiler.values import NONE, Value, integer, tuple_of
from mloop.core import columns, context
from mloop.native import primitives
from mloop.native.machine import Block

_MOST_NAMES = 100
# A strip holds this many words twice: as they are now, and as they were when the last call ended.
_WORDS = 1 + 2 * _MOST_NAMES


class Counters:
    """Word 0 counts the rows of a column, for names that vary. A constant name has its total, and a mark."""

    def __init__(self, strips: Strips) -> None:
        self._strips, self._strip = strips, strips.take()
        self._names: dict[str, int] = {}
        self._varying = Sink(strips, is_key=False)

    @property
    def is_empty(self) -> bool:
        return not self._names and self._varying.is_empty

    def write_add(self, c: Coder, name: Value, amount: Value) -> None:
        f = c.f
        first = f.binary("+", c.output, self._strip)
        if name.is_known and (name.known in self._names or len(self._names) < _MOST_NAMES):
            total = f.binary("+", first, 8 * self._names.setdefault(name.known, 1 + 2 * len(self._names)))
            f.store(total, c.apply(operator.add, integer(f.load(total)), amount).word)
            f.store(f.binary("+", total, 8), 1)
        else:
            self._strips.check_row(c, row := f.load(first))
            self._varying.write(c, row, tuple_of([name, integer(f.number(amount.word))]))
            f.store(first, f.binary("+", row, 1))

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


EFFECTS.add(context.increment)
