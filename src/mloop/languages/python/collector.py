"""Calling a user's function for many records, and collecting the pairs that it yields into batches.

This is the loop that every record of a Python job goes through.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import ATOMS, Column, freeze, pickled
from mloop.languages.python.functions import USER_ERRORS, Function, explain

# Few enough that the objects are still in the processor's cache when they are converted.
_MOST_RECORDS = 1 << 14

# Python allocates no object for a number this small, as it would for the length of the batch.
_COUNTDOWN = 256

_NO_VALUE = object()
_VARIED = object()


class CallFailed(Exception):
    """Call number `call` went wrong, as the message says."""

    def __init__(self, message: str, call: int) -> None:
        super().__init__(message)
        self.call = call


class Collected(NamedTuple):
    batch: Batch
    first_call: int
    starts: list[int]
    """The row at which each call's output starts."""

    def origins(self, given: Column) -> Column:
        """Return for each record the row of `given` that belongs to the call that yielded it."""
        calls = given.slice(self.first_call, len(self.starts))
        bounds = np.array([*self.starts, len(self.batch)], np.int64)
        sizes = bounds[1:] - bounds[:-1]
        return calls if (sizes == 1).all() else calls.take(np.repeat(np.arange(len(calls)), sizes))


class Collector:
    def __init__(self, function: Function, name: str) -> None:
        self._function = function
        self._name = name
        self._keys: list[Any] = []
        # While every record has one immutable value, as when counting, the values are not listed.
        self._constant: object = _NO_VALUE
        self._values: list[Any] = []
        self._starts: list[int] = []
        self._first_call = 0
        # Grows until a batch has a good size, since records may be huge.
        self._limit = 16

    def run(self, firsts: Iterable[Any], seconds: Iterable[Any]) -> Iterator[Collected]:
        """Call the function on each pair of arguments, and yield all the output. Raises `CallFailed`."""
        yield from self.feed(firsts, seconds)
        yield from self.finish()

    def finish(self) -> Iterator[Collected]:
        """Yield what `feed` has held back, and number the next calls from 0 again."""
        if self._keys:
            yield self._flush()
        self._starts.clear()
        self._first_call = 0

    def feed(self, firsts: Iterable[Any], seconds: Iterable[Any]) -> Iterator[Collected]:
        """Like `run`, but hold back a batch that is not full."""
        function, found, values, starts = self._function, self._keys, self._values, self._starts
        constant, countdown = self._constant, min(_COUNTDOWN, self._limit)
        pairs = None
        try:
            for first, second in zip(firsts, seconds, strict=False):
                starts.append(len(found))
                pairs = function(first, second)
                if pairs is None:
                    continue
                for pair in pairs:
                    # A two-letter string would unpack too.
                    if type(pair) is not tuple and not isinstance(pair, tuple | list):
                        raise self._not_a_pair(pair, pairs)
                    try:
                        key, value = pair
                    except ValueError:
                        raise self._not_a_pair(pair, pairs) from None
                    if value is not constant:
                        if constant is not _VARIED:
                            constant = self._admit(value)
                        elif type(value) in ATOMS:
                            values.append(value)
                        else:
                            values.append(self._freeze(value))
                    found.append(key)
                    countdown -= 1
                    if not countdown:
                        if len(found) >= self._limit:
                            yield self._flush()
                            constant = self._constant
                        countdown = min(_COUNTDOWN, self._limit)
        except CallFailed:
            raise
        except USER_ERRORS as error:
            if pairs is not None and not isinstance(pairs, Iterable):
                raise self._not_a_pair(pairs, pairs) from None
            raise self._failed(explain(error)) from error

    def _failed(self, message: str) -> CallFailed:
        return CallFailed(message, self._first_call + len(self._starts) - 1)

    def _not_a_pair(self, pair: object, returned: object) -> CallFailed:
        advice = "yield each one, or return a list of them"
        if pair is returned or isinstance(returned, tuple | str | dict):
            return self._failed(f"{self._name} returned {keys.show(returned)}, not pairs: {advice}")
        return self._failed(f"{self._name} yielded {keys.show(pair)}, which is not a (key, value) pair")

    def _freeze(self, value: object) -> object:
        is_container = type(value) is dict or type(value) is list
        if not is_container and hasattr(value, "__next__"):
            raise self._failed(f"{self._name} yielded an iterator as a value; yield list(...) of it")
        try:
            return pickled(value) if is_container else freeze(value)
        except Exception as error:
            kind = type(value).__name__
            raise self._failed(f"{self._name} yielded a {kind} that cannot be pickled: {error}") from error

    def _admit(self, value: object) -> object:
        """Take the first value of a batch, or the first that differs from it, and return the new constant."""
        frozen = self._freeze(value)
        if frozen is value and not self._keys:
            self._constant = value
        else:
            self._values += [self._constant] * len(self._keys)
            self._values.append(frozen)
            self._constant = _VARIED
        return self._constant

    def _flush(self) -> Collected:
        try:
            key_column = keys.from_python(self._keys)
        except keys.BadKey as error:
            call = self._first_call + bisect_right(self._starts, error.row) - 1
            raise CallFailed(f"{self._name} yielded as a key {error}", call) from None
        if self._constant is _VARIED:
            value_column = columns.from_frozen(self._values)
        else:
            value_column = columns.repeat(columns.from_frozen([self._constant]), len(key_column))
        batch = Batch(key_column, value_column)
        collected = Collected(batch, self._first_call, self._starts.copy())
        self._limit = min(_MOST_RECORDS, 8 * self._limit, batch.rows_in(2 * BATCH_BYTES))
        self._first_call += len(self._starts) - 1
        self._starts[:] = [0]
        self._keys.clear()
        self._values.clear()
        self._constant = _NO_VALUE
        return collected


def closing_output(close: Function | None, name: str) -> Iterator[Batch]:
    """Yield what a class's `close` method does."""
    if close is not None:
        try:
            for collected in Collector(lambda _, __: close(), name).run([None], [None]):
                yield collected.batch
        except CallFailed as failure:
            raise TaskError(str(failure), place="close()") from failure.__cause__
