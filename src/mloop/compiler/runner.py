"""Making calls in native code, and giving those that fall back to the interpreter, in order."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from types import MethodType
from typing import Any, Protocol

import numpy as np

from mloop.compiler import memoizing
from mloop.compiler.feeds import Feed, Unfit
from mloop.compiler.flow import Obstacle
from mloop.compiler.kernel import Kernel, NotCompiled
from mloop.compiler.sinks import FULL
from mloop.compiler.state import Misfit
from mloop.compiler.types import TooMuch
from mloop.core.batch import Batch
from mloop.core.columns import Rows
from mloop.core.ownership import Owner
from mloop.native.machine import Block

_MOST_KERNELS = 6
# Checking so many objects from outside takes as long as an interpreted call.
_OBJECTS_PER_CALL = 40
# Moving an object of the instance out of native memory and in again takes as long as so many.
_CALLS_PER_OWN_OBJECT = 3
_PATIENCE = 20_000
_CHECKED_EACH_TIME = 10_000
_SHARED = Obstacle("", 0, "changing attributes that other code can reach")


Output = tuple[Batch, Callable[[], Rows]]
"""Pairs, and a function that gives for each the number of the call that made it."""


class Calls(Protocol):
    """Consecutive calls of one function."""

    function: Any
    cost_of_falling: int
    """What going to the interpreter and back costs, in interpreted calls."""

    def __len__(self) -> int: ...

    def fill(self, feed: Feed) -> None:
        """Give the arguments to a feed, or raise `Unfit`."""

    def interpret(self, start: int, stop: int) -> Iterator[Output]:
        """Make some of the calls. The last of their output may be held back."""

    def finish(self) -> Iterator[Output]:
        """Yield what has been held back."""


def _merged(outputs: list[Output]) -> Iterator[Output]:
    outputs = [output for output in outputs if len(output[0])]
    if len(outputs) < 2:
        yield from outputs
        return
    calls = np.concatenate([rows() for _, rows in outputs])
    order = np.argsort(calls, kind="stable")
    yield Batch.concat([batch for batch, _ in outputs]).take(order), lambda: calls[order]


def _is_same_method(first: Any, second: Any) -> bool:
    return type(first) is type(second) is MethodType and first == second


class Runner:
    """The compiled forms of one stage's function, which a process keeps from task to task."""

    def __init__(self, sources: Mapping[str, str], memory: int, is_forced: bool) -> None:
        self.has_given_up = False
        self.compiled_calls = 0
        self.seconds_compiling = self.seconds_native = 0.0
        self.obstacles: Counter[Obstacle] = Counter()
        """What has kept how many calls from running compiled."""
        self.checked: set[Kernel] = set()
        """The kernels whose lookup tables have been checked since the interpreter last made a call."""
        self.owner: Owner | None = None
        """The instance that the function may change. Whoever sets it must call `release` at the end."""
        self._holder: Kernel | None = None
        self._sources, self._memory, self._is_forced = sources, memory, is_forced
        self._kernels: dict[Hashable, Kernel | Obstacle] = {}
        self._spare: list[Block] = []
        self._builds = 0
        self._cases: set[str] = set()
        self._credit = _PATIENCE

    @property
    def uses_path(self) -> bool:
        return any(isinstance(each, Kernel) and each.uses_path for each in self._kernels.values())

    def release(self) -> int:
        """Make way for the interpreter, which needs the instance's attributes and may change anything.

        Return how many objects were moved.
        """
        self.checked.clear()
        return self._put_back()

    def _put_back(self) -> int:
        holder, self._holder = self._holder, None
        return holder.state.store() if holder and holder.state else 0

    def _has_state(self, kernel: Kernel) -> bool:
        """Give a kernel the attributes that it changes, if they are as it expects."""
        try:
            if kernel.state:
                kernel.state.load()
        except Misfit:
            return False
        self._holder = kernel
        return True

    def _kernel(self, function: Any, feed: Feed) -> Kernel | Obstacle:
        found = self._kernels.get(feed.forms)
        if found is not self._holder:
            self._credit -= _CALLS_PER_OWN_OBJECT * self._put_back()
            self.has_given_up |= self._credit < 0 and not self._is_forced
        if isinstance(found, Kernel):
            outside = found.outside
            if found.function is not function and not _is_same_method(found.function, function):
                # A class has a new instance, whose code is most likely the same, and in the cache.
                found, self._builds = None, self._builds - 1
            else:
                thoroughly = outside.size < _CHECKED_EACH_TIME or found not in self.checked
                found = found if outside.is_unchanged(thoroughly) and self._has_state(found) else None
        if found is None:
            self._put_back()
            self._builds += 1
            self.has_given_up |= self._builds >= _MOST_KERNELS and not self._is_forced
            self._kernels.pop(feed.forms, None)
            self.checked.intersection_update(self._kernels.values())
            started = time.thread_time()
            found = self._kernels[feed.forms] = self._compiled(function, feed)
            self.seconds_compiling += time.thread_time() - started
        return found

    def _compiled(self, function: Any, feed: Feed) -> Kernel | Obstacle:
        owner = self.owner
        try:
            was_private = owner and owner.is_private()
            made = Kernel(
                function, owner, feed.forms, self._sources, self._memory, self._is_forced, self._cases
            )
            if owner and was_private and made.state:
                owner.admit(made.outside)
            return made if self._has_state(made) else _SHARED
        except NotCompiled as refusal:
            return refusal.obstacle
        except (TooMuch, RecursionError) as error:
            return Obstacle("", 0, str(error))
        except Exception as error:
            # The interpreter gives the right result, so a fault in the compiler need not fail a job.
            if self._is_forced:
                raise
            print(f"mloop: a function stays interpreted, as compiling it failed: {error!r}", file=sys.stderr)
            return Obstacle("", 0, repr(error))

    def _charge(self, obstacle: Obstacle, calls: int, cost: int) -> None:
        self.obstacles[obstacle] += calls
        self._credit -= cost
        self.has_given_up |= self._credit < 0 and not self._is_forced

    def run(self, calls: Calls, start: int = 0) -> Iterator[Output]:
        """Yield the output of the calls from `start` on, in order."""
        feed, stop = Feed(self._spare), len(calls)
        try:
            calls.fill(feed)
            found = self._kernel(calls.function, feed)
        except Unfit as error:
            found = Obstacle("", 0, str(error))
        if isinstance(found, Kernel):
            memoizing.rely_on(found.cached_reads)
            self.checked.add(found)
            found.begin(feed, start, stop)
            yield from self._run(found, calls)
            start = found.row
            if not self._cases.isdisjoint(found.surprises.values()):
                self._put_back()
                self._kernels.clear()
                yield from self.run(calls, start) if start < stop else ()
                return
        else:
            self._charge(found, stop - start, max(stop - start, _PATIENCE // 2))
        if start < stop:
            self.release()
        yield from calls.interpret(start, stop)
        yield from calls.finish()

    def _run(self, kernel: Kernel, calls: Calls) -> Iterator[Output]:
        def taken() -> Output:
            batch, first, sizes = kernel.take()
            return batch, lambda: np.repeat(np.arange(first, first + len(sizes)), sizes)

        stop, is_valid = len(calls), True
        cost = calls.cost_of_falling + kernel.outside.size // _OBJECTS_PER_CALL
        while kernel.row < stop and is_valid:
            start, started = kernel.row, time.thread_time()
            reason = kernel.run(stop)
            self.seconds_native += time.thread_time() - started
            self.compiled_calls += kernel.row - start
            self._credit += kernel.row - start
            if not reason or (reason == FULL and kernel.held):
                yield from _merged([taken(), *calls.finish()])
                continue
            if reason in kernel.surprises:
                self._cases.add(kernel.surprises[reason])
                yield from _merged([taken(), *calls.finish()])
                return
            self._charge(kernel.obstacle(reason), 1, cost + _CALLS_PER_OWN_OBJECT * self.release())
            for output in calls.interpret(kernel.row, kernel.row + 1):
                yield from _merged([taken(), output])
            kernel.skip()
            # The interpreter may have changed what the code takes for constant.
            is_valid = kernel.outside.is_unchanged() and not self.has_given_up and self._has_state(kernel)
            if is_valid:
                self.checked.add(kernel)
            else:
                self._kernels = {forms: each for forms, each in self._kernels.items() if each is not kernel}
            is_valid &= not self.has_given_up
            if kernel.row == stop or not is_valid:
                yield from _merged([taken(), *calls.finish()])
