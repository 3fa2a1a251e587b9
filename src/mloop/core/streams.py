"""Wrappers for the iterators that a task stacks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from mloop.core.batch import Batch

_SMALL_BYTES = 192 << 10
_MOST_JOINED = 256

T = TypeVar("T")
S = TypeVar("S", bound=Sized)


def counted(items: Iterable[S], statistics: Counter[str], name: str) -> Iterator[S]:
    """Yield the items that are not empty, adding up their lengths."""
    statistics[name] += 0
    for item in items:
        if len(item):
            statistics[name] += len(item)
            yield item


def measured(batches: Iterable[Batch], statistics: Counter[str], name: str) -> Iterator[Batch]:
    """Add up `name`_records and `name`_bytes, the size in memory, and join small batches.

    Every later step has a cost for each batch, which many small files would otherwise multiply.
    """
    small: list[Batch] = []
    size = 0
    for batch in counted(batches, statistics, f"{name}_records"):
        nbytes = batch.nbytes
        statistics[f"{name}_bytes"] += nbytes
        joins = batch.origins is None and nbytes < _SMALL_BYTES
        if small and (not joins or size >= _SMALL_BYTES or len(small) == _MOST_JOINED):
            yield Batch.concat(small)
            small, size = [], 0
        if joins:
            small.append(batch)
            size += nbytes
        else:
            yield batch
    if small:
        yield Batch.concat(small)


@contextmanager
def lent(items: Iterator[T]) -> Iterator[Iterator[T]]:
    """Lend an iterator to user code, and raise on leaving what it raised, even if that code caught it.

    Otherwise an `except Exception` around a loop over values would turn a full disk into a short result.
    """
    errors: list[Exception] = []

    def watch() -> Iterator[T]:
        try:
            for item in items:  # noqa: UP028  `yield from` would close `items` with this generator.
                yield item
        except Exception as error:
            errors.append(error)
            raise

    try:
        yield watch()
    except Exception:
        if not errors:
            raise
    if errors:
        raise errors[0]
