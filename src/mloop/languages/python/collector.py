"""Calling a user's function for many records, and collecting the pairs that it yields into batches.

This is the loop that every record of a Python job goes through.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mloop.base.errors import TaskError
from mloop.core import columns, keys
from mloop.core.batch import BATCH_BYTES, Batch
from mloop.core.columns import Rows
from mloop.core.freezing import GROWING, ITEM_BYTES, SMALL, freeze_sized, pickled, size_of_number
from mloop.languages.python.counting import generator_code, only_value
from mloop.languages.python.functions import USER_ERRORS, Function, explain
from mloop.languages.python.moulds import Mould, form_of

# Few enough that the objects are still in the processor's cache when they are converted.
_MOST_RECORDS = 1 << 14

_MOST_BYTES = 2 * BATCH_BYTES
# Keys and numbers are measured only in one pair of so many, since most are short and counting is common.
_COUNTDOWN = 19
_KEYS_AT_ONCE = 61
_LARGE_KEY = _MOST_BYTES // _KEYS_AT_ONCE
_LARGEST_CONSTANT = 128
# After a batch of containers that were too irregular for columns, so many are pickled without trying.
_IRREGULAR_BATCHES = 16
# So many calls show the form of the pairs.
_FIRST_CALLS = 200

_Arguments = Iterator[tuple[Any, Any]]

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

    def calls(self) -> Rows:
        """Return for each record the number of the call that yielded it."""
        sizes = np.diff([*self.starts, len(self.batch)])
        return np.repeat(np.arange(self.first_call, self.first_call + len(sizes)), sizes)


def _size_of_numbers(value: Any) -> int:
    """Measure a number, or those that are fields of a tuple or a dict."""
    if (kind := type(value)) is tuple or kind is dict:
        fields = value if kind is tuple else value.values()
        return sum([size_of_number(field) for field in fields if type(field) in GROWING])
    return size_of_number(value) if kind in GROWING else 0


def _size_of_key(key: object) -> int:
    if not isinstance(key, tuple | frozenset):
        return len(key) if isinstance(key, str | bytes) else _size_of_numbers(key)
    return sum([len(field) if type(field) is str else _size_of_key(field) for field in key])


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
        self._room = _MOST_BYTES
        self._irregular = 0
        self._only_value = only_value(function)
        self._mould: Mould | None = None
        """Holds the pairs, in place of the lists above."""
        self._next_mould: Mould | None = None
        self._batches_to_mould = 0 if generator_code(function) else math.inf
        self._has_flushed = False

    def __len__(self) -> int:
        return len(self._keys if self._mould is None else self._mould)

    def run(self, firsts: Iterable[Any], seconds: Iterable[Any]) -> Iterator[Collected]:
        """Call the function on each pair of arguments, and yield all the output. Raises `CallFailed`."""
        yield from self.feed(firsts, seconds)
        yield from self.finish()

    def finish(self) -> Iterator[Collected]:
        """Yield what `feed` has held back, and number the next calls from 0 again."""
        if len(self):
            yield self._flush()
        self._starts.clear()
        self._first_call = 0

    def feed(self, firsts: Iterable[Any], seconds: Iterable[Any]) -> Iterator[Collected]:
        """Like `run`, but hold back a batch that is not full."""
        arguments = zip(firsts, seconds, strict=False)
        if not self._has_flushed and not self._batches_to_mould:
            yield from self._feed(islice(arguments, _FIRST_CALLS))
            if len(self) and len(self._starts) >= _FIRST_CALLS:
                yield self._flush()
        yield from self._feed(arguments)

    def _feed(self, arguments: _Arguments) -> Iterator[Collected]:
        if not len(self):
            self._mould = self._next_mould
        if self._mould is not None:
            return self._feed_mould(arguments, self._mould)
        if self._only_value:
            return self._feed_keys(arguments, *self._only_value)
        return self._feed_pairs(arguments)

    def _feed_mould(self, arguments: _Arguments, mould: Mould) -> Iterator[Collected]:
        def freeze(pair: Any) -> tuple[Any, Any, int]:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise self._not_a_pair(pair, self._function)
            value, size = self._freeze(pair[1])
            return pair[0], value, size + _size_of_key(pair[0])

        with self._blaming():
            for _ in mould.fill(self._function, arguments, self._starts, freeze):
                yield self._flush()

    def _feed_keys(self, arguments: _Arguments, value: object) -> Iterator[Collected]:
        """With no pair to check and no value to freeze, the loop over the pairs can run in C."""
        function, found, starts = self._function, self._keys, self._starts

        def calls() -> Iterator[Iterable[Any]]:
            for first, second in arguments:
                starts.append(len(found))
                yield function(first, second)

        yielded = map(itemgetter(0), chain.from_iterable(calls()))
        step = 1
        with self._blaming():
            while True:
                self._constant, before = value, len(found)
                found.extend(islice(yielded, step))
                if len(found) - before < step:
                    return
                key = found[-1]
                size = len(key) if type(key) is str else _size_of_key(key)
                self._room -= step * size
                step = 1 if size > _LARGE_KEY else _KEYS_AT_ONCE
                if self._room < 0 or len(found) >= _MOST_RECORDS:
                    yield self._flush()

    def _feed_pairs(self, arguments: _Arguments) -> Iterator[Collected]:
        function, found, values, starts = self._function, self._keys, self._values, self._starts
        constant, room, countdown, small = self._constant, self._room, 1, SMALL
        copies_dicts = not self._irregular
        pairs = usual = None
        try:
            for first, second in arguments:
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
                    if value is constant:
                        pass
                    elif type(value) is usual:
                        values.append(value)
                    else:
                        # Flat values are frozen here as `freeze_sized` would, which saves two calls.
                        kind = type(value)
                        if constant is not _VARIED:
                            value, size = self._freeze(value)
                            constant = self._admit(value, value is pair[1] and size <= _LARGEST_CONSTANT)
                            room -= size
                        elif kind in small:
                            usual = kind
                        elif kind is str:
                            room -= len(value)
                        elif kind is tuple and len(value) < 32:
                            for field in value:
                                if type(field) is str:
                                    room -= len(field)
                                elif type(field) not in small:
                                    value, size = self._freeze(value)
                                    room -= size
                                    break
                        elif kind is dict and copies_dicts:
                            for name, field in value.items():
                                if type(name) is not str:
                                    pass
                                elif type(field) is str:
                                    room -= len(field)
                                    continue
                                elif type(field) in small:
                                    continue
                                value, size = self._freeze(value)
                                room -= size
                                break
                            else:
                                value = value.copy()
                                room -= ITEM_BYTES * len(value)
                        else:
                            value, size = self._freeze(value)
                            room -= size
                        values.append(value)
                        if room < 0:
                            countdown = 1
                    found.append(key)
                    countdown -= 1
                    if not countdown:
                        size = len(key) if type(key) is str else _size_of_key(key)
                        if value is not constant:
                            size += _size_of_numbers(value)
                        countdown = 1 if size > _LARGE_KEY else _COUNTDOWN
                        room -= countdown * size
                        if room < 0 or len(found) >= _MOST_RECORDS:
                            yield self._flush()
                            constant, room, copies_dicts = self._constant, self._room, not self._irregular
                            countdown, usual = 1, None
            self._room = room
        except CallFailed:
            raise
        except USER_ERRORS as error:
            if pairs is not None and not isinstance(pairs, Iterable):
                raise self._not_a_pair(pairs, pairs) from None
            raise self._failed(explain(error)) from error

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except CallFailed:
            raise
        except USER_ERRORS as error:
            raise self._failed(explain(error)) from error

    def _failed(self, message: str) -> CallFailed:
        return CallFailed(message, self._first_call + len(self._starts) - 1)

    def _not_a_pair(self, pair: object, returned: object) -> CallFailed:
        advice = "yield each one, or return a list of them"
        if pair is returned or isinstance(returned, tuple | str | dict):
            return self._failed(f"{self._name} returned {keys.show(returned)}, not pairs: {advice}")
        return self._failed(f"{self._name} yielded {keys.show(pair)}, which is not a (key, value) pair")

    def _freeze(self, value: object) -> tuple[object, int]:
        is_container = type(value) is dict or type(value) is list
        if not is_container and hasattr(value, "__next__"):
            raise self._failed(f"{self._name} yielded an iterator as a value; yield list(...) of it")
        try:
            if is_container and self._irregular:
                return (frozen := pickled(value)), len(frozen)
            return freeze_sized(value)
        except Exception as error:
            kind = type(value).__name__
            raise self._failed(f"{self._name} yielded a {kind} that cannot be pickled: {error}") from error

    def _admit(self, frozen: object, may_repeat: bool) -> object:
        """Note the first value of a batch, or the first that differs from it, and return the new constant."""
        if may_repeat and not self._keys:
            self._constant = frozen
        else:
            self._values[:] = [self._constant] * len(self._keys)
            self._constant = _VARIED
        return self._constant

    def _batch(self) -> Batch:
        mould, key_column, value_column = self._mould, None, None
        if mould is not None:
            self._constant = self._only_value[0] if self._only_value else _VARIED
            if mould.odd:
                self._keys[:], self._values[:] = mould.objects()
                self._batches_to_mould = _IRREGULAR_BATCHES
            else:
                key_column, value_column = mould.columns()
            mould.clear()
        try:
            key_column = keys.from_python(self._keys) if key_column is None else keys.from_column(key_column)
        except keys.BadKey as error:
            call = self._first_call + bisect_right(self._starts, error.row) - 1
            raise CallFailed(f"{self._name} yielded as a key {error}", call) from None
        if self._constant is not _VARIED:
            value_column = columns.repeat(columns.from_frozen([self._constant]), len(key_column))
        elif value_column is None:
            value_column = columns.from_frozen(self._values)
            if self._irregular:
                self._irregular -= 1
            elif value_column.type == columns.PICKLED and len(value_column) > _IRREGULAR_BATCHES:
                self._irregular = _IRREGULAR_BATCHES
        return Batch(key_column, value_column)

    def _mould_for(self, batch: Batch) -> Mould | None:
        """Return what is best for more pairs like these."""
        if self._batches_to_mould:
            self._batches_to_mould -= 1
            return None
        if self._mould is not None and self._mould is self._next_mould:
            return self._mould
        key, value = form_of(batch.keys), form_of(batch.values)
        # The loop in C is quicker for the keys that need no taking apart.
        if not key or not value or (self._only_value and not key.fields):
            return None
        return Mould(key, None if self._only_value else value, _MOST_BYTES, _MOST_RECORDS)

    def _flush(self) -> Collected:
        collected = Collected(self._batch(), self._first_call, self._starts.copy())
        self._next_mould, self._has_flushed = self._mould_for(collected.batch), True
        self._room = _MOST_BYTES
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
