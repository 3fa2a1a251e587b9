"""Sorting each key's values too."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from mloop.core import atoms, columns, grouping
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.stages import ValueOrder

Sort = Callable[[Iterable[Batch], int], Iterator[Batch]]


class _Spellings:
    """Notices keys that may be equal without being the same, such as 1 and 1.0, or 0.0 and -0.0."""

    def __init__(self) -> None:
        self._types: defaultdict[object, set[pa.DataType]] = defaultdict(set)
        self.differ = False

    def add(self, keys: Column, field: tuple[int, ...] = ()) -> None:
        if columns.is_mixed(keys):
            for _, part in columns.variants(keys):
                self.add(part, field)
        elif columns.is_tuple(keys):
            for number, part in enumerate(columns.fields(keys)):
                self.add(part, (*field, number))
        elif keys.type == columns.PICKLED:
            self.differ = True
        else:
            types = self._types[field, atoms.of(keys).rank]
            types.add(keys.type)
            self.differ |= len(types) > 1
            if keys.type == columns.FLOAT:
                self.differ |= bool((np.signbit(numbers := keys.to_numpy()) & (numbers == 0)).any())


def _sorted_with(sort: Sort, pairs: Iterable[tuple[Batch, Column]], memory: int) -> Iterator[Batch]:
    """Sort batches by their keys, and then by the column beside each."""
    paired = (Batch(columns.tuple_of([batch.keys, second]), batch.values) for batch, second in pairs)
    return (Batch(columns.fields(batch.keys)[0], batch.values) for batch in sort(paired, memory))


def secondary_sort(batches: Iterable[Batch], order: ValueOrder, sort: Sort, memory: int) -> Iterator[Batch]:
    """Yield the records by key and then by `order`, each under the first of its equal keys to come."""
    spellings = _Spellings()

    def numbered() -> Iterator[tuple[Batch, Column]]:
        seen = 0
        for batch in batches:
            spellings.add(batch.keys)
            numbers = pa.array(np.arange(seen, seen := seen + len(batch)))
            yield Batch(batch.keys, columns.tuple_of([numbers, batch.values])), order.of(batch)

    ordered = _sorted_with(sort, numbered(), memory)
    # Only when the first batch is sorted have all the keys been seen.
    if (first := next(ordered, None)) is None:
        return
    parted = ((batch.keys, *columns.fields(batch.values)) for batch in chain([first], ordered))
    if not spellings.differ:
        yield from (Batch(keys, values) for keys, _, values in parted)
        return
    as_they_came = _sorted_with(
        sort, ((Batch(k, values), number) for k, number, values in parted), memory // 4
    )
    respelled = (groups.records() for groups in grouping.from_sorted(as_they_came))
    yield from _sorted_with(sort, ((batch, order.of(batch)) for batch in respelled), memory // 4)
