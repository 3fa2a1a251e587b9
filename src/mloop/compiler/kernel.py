"""One function, compiled for one form of arguments, inside its loop over many calls."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mloop.compiler import types
from mloop.compiler.calls import Translator
from mloop.compiler.coder import COLUMNS, DEPTH, INPUT_PATH, LINE, OUTPUT, TABLES
from mloop.compiler.counters import Counters
from mloop.compiler.decimals import set_flags
from mloop.compiler.expressions import unpack
from mloop.compiler.feeds import Feed, Form
from mloop.compiler.flow import FIRST_OBSTACLE, UNUSUAL, Frame, Obstacle
from mloop.compiler.keeping import STATE, Keeper
from mloop.compiler.loading import load
from mloop.compiler.outside import Outside
from mloop.compiler.sinks import Sink, Strips
from mloop.compiler.source import Names
from mloop.compiler.state import State
from mloop.compiler.types import Inference
from mloop.compiler.values import Value, integer
from mloop.core import context
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.columns import Rows
from mloop.core.ownership import Owner
from mloop.core.workload import workload
from mloop.native import ir
from mloop.native.machine import Block, Context, FellBack, program_for

_MOST_PASSES = 30
# Laying out an object of a lookup table takes as long as several interpreted calls, maybe in every task.
_SMALL_TABLES, _RECORDS_PER_OBJECT = 5000, 24
_ROW = INPUT_PATH + 16


class NotCompiled(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class _Output:
    def __init__(self, size: int) -> None:
        self.strips = Strips(size)
        self.keys, self.values = Sink(self.strips, is_key=True), Sink(self.strips, is_key=False)
        self.counters = Counters(self.strips)


class Kernel:
    def __init__(
        self,
        function: Any,
        owner: Owner | None,
        forms: tuple[Form, Form],
        sources: Mapping[str, str],
        memory: int,
        traces: bool,
        cases: Iterable[str] = (),
    ) -> None:
        """Raises `NotCompiled`. With `traces`, `obstacle` can name the line of any fall back.

        `owner` has the instance that the function may change. `cases` are those of `Flow.expect`.
        """
        self.function = function
        inference = Inference()
        for case in cases:
            inference.learn(case)
        claimed: list[str] = []
        most_objects = (
            math.inf if traces else max(_SMALL_TABLES, workload().records_left / _RECORDS_PER_OBJECT)
        )
        while inference.changed:
            if inference.passes == _MOST_PASSES:
                raise NotCompiled(Obstacle("", 0, "types that keep changing"))
            inference.begin_pass()
            self.outside = Outside(inference, most_objects)
            self._output: _Output = inference.kept("output", lambda: _Output(memory // 32 & -64))
            c = Translator(inference, self.outside, sources)
            c.places, c.keeper = [] if traces else None, Keeper(c, owner and owner.instance, claimed)
            loop = c.subroutine("loop", [ir.INT] * 3, [ir.INT], lambda: self._write_loop(c, forms))  # noqa: B023
            c.keeper.check()
        self._obstacles, self._places, self.surprises = c.obstacles, c.places, c.surprises
        is_idle = self._output.keys.is_empty and self._output.counters.is_empty and not c.keeper.is_used
        if c.obstacles and (is_idle or not self._ends):
            raise NotCompiled(min(c.obstacles, key=lambda obstacle: obstacle.construct == UNUSUAL))
        self.state, self.cached_reads = None, c.cached_reads
        if owner and c.keeper.is_used:
            self.state = State(owner, c.keeper.layout, c.keeper.takes_sets, memory // 8)
        self.uses_path = inference.holds("uses the path")
        self._program = program_for(c.module, "loop", loop)
        self._context, self._memory = Context(memory // (2 if self.state else 8)), self._output.strips.block()
        self._tables = self.outside.packed()
        self._set(TABLES, self._tables.address)
        self._set(OUTPUT, self._memory.address)
        self._set(STATE, self.state.header.address if self.state else 0)

    def _write_loop(self, c: Translator, forms: tuple[Form, Form]) -> None:
        """It takes the rows to do and the address of `ends`, and returns the row at which it stopped."""
        f, output = c.f, self._output
        start, stop, ends = f.parameters
        c.frame, c.counters = Frame(0, load, Names()), output.counters  # type: ignore[arg-type]
        f.set(count := f.variable(ir.INT), f.load(f.binary("+", ends, f.binary("<<", start, 3))))
        arena = f.load(c.context(ir.ARENA_TOP))
        self._ends = False

        def put(pair: Value) -> None:
            if pair.type.python not in (tuple, list):
                c.refuse(f"yielding a {pair.type.name}, which is not a pair")
            key, value = c.apply(unpack, pair, integer(2)).items
            output.strips.check_row(c, row := f.get(count))
            output.keys.write(c, row, key)
            output.values.write(c, row, value)
            f.set(count, f.binary("+", row, 1))

        def put_all(pairs: Value) -> None:
            if pairs.type is not types.NONE:
                c.each(pairs, lambda pair: c.split(pair, put))

        def step(index: ir.Word) -> None:
            f.store(c.context(_ROW), row := f.binary("+", start, index))
            f.store(c.context(ir.ARENA_TOP), c.keeper.write_begin(arena))
            c.split(c.call(c.constant(self.function), *(load(c, form, row) for form in forms)), put_all)
            self._ends = True
            output.counters.write_commit(c)
            c.keeper.write_commit()
            f.store(f.binary("+", ends, f.binary("<<", row := f.binary("+", row, 1), 3)), f.get(count))
            with f.when(f.compare(">=", f.get(count), BATCH_ROWS)):
                f.leave([row])

        c.count(f.binary("-", stop, start), step)
        f.leave([stop])

    def _set(self, offset: int, value: int) -> None:
        self._context.block.words[offset // 8] = value

    def begin(self, feed: Feed, start: int, stop: int) -> None:
        self._slots = Block.of(np.array(feed.slots, np.int64))
        self._set(COLUMNS, self._slots.address)
        self._counts = Block(8 * (stop + 1))
        self._taken = self.row = start
        self._output.counters.clear(self._memory)
        if self.uses_path:
            path = context.task().input_path or ""
            self._path = Block.of(path.encode(errors="replace"))
            self._set(INPUT_PATH, self._path.address if path and path.isprintable() else 0)
            self._set(INPUT_PATH + 8, len(self._path.bytes))

    @property
    def held(self) -> int:
        """The number of pairs that wait to be taken."""
        return int(self._counts.words[self.row])

    def run(self, stop: int) -> int:
        """Make the calls from `row` on, until `stop` or a batch is full. Or return why `row` fell back."""
        try:
            self.row = self._program.call(self._context, "loop", self.row, stop, self._counts.address)
        except FellBack as fall:
            self.row = int(self._context.block.words[_ROW // 8])
            self._set(DEPTH, 0)
            self._output.counters.undo(self._memory)
            if self.state:
                self.state.undo()
            return fall.reason
        finally:
            set_flags(self._context.block.words)
            self._output.counters.pass_on_emitted(self._memory)
        return 0

    def skip(self) -> None:
        """Pass over a row that the interpreter has done."""
        self._counts.words[self.row + 1] = self.held
        self.row += 1

    def take(self) -> tuple[Batch, int, Rows]:
        """Return the output so far, the first row that it is from, and how many pairs each row made."""
        output, count, first = self._output, self.held, self._taken
        sizes = np.diff(self._counts.words[first : self.row + 1])
        self._counts.words[self.row], self._taken = 0, self.row
        output.counters.add_to_task(self._memory)
        return (
            Batch(output.keys.column(self._memory, count), output.values.column(self._memory, count)),
            first,
            sizes,
        )

    def obstacle(self, reason: int) -> Obstacle:
        """Say why the last run fell back."""
        if reason >= FIRST_OBSTACLE:
            return self._obstacles[reason - FIRST_OBSTACLE]
        path, line = self._places[self._context.block.words[LINE // 8]] if self._places else ("", 0)
        return Obstacle(path, line, "an exception, a very large number or another rare case")
