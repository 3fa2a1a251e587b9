"""Timing the calls of a user's function."""

import time
from collections import deque
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


class Meter:
    """What a record costs in one way of running a function: interpreted, or compiled."""

    def __init__(self, samples: int, sample_seconds: float) -> None:
        self.seconds = 0.0
        self._rates = deque([0.0] * samples, samples)
        self._sample_seconds = sample_seconds
        self._sampled_until, self._records = 0.0, 0

    @property
    def rate(self) -> float:
        """A record's seconds, or 0 until there are enough samples.

        Only the quickest of the latest samples counts, since the first calls pay for imports and caches, and
        any call may meet the garbage collector.
        """
        return min(self._rates)

    def timed(self, outputs: Iterator[T]) -> Iterator[T]:
        """Pass the outputs on, and add the time that it takes to make them."""
        started = time.thread_time()
        for output in outputs:
            self.seconds += time.thread_time() - started
            yield output
            started = time.thread_time()
        self.seconds += time.thread_time() - started

    def count(self, records: int) -> float:
        """Note the records that have just been timed. If they complete a sample, return its seconds."""
        self._records += records
        if (seconds := self.seconds - self._sampled_until) < self._sample_seconds:
            return 0
        self._rates.append(seconds / max(1, self._records))
        self._sampled_until, self._records = self.seconds, 0
        return seconds
