"""Choosing the key ranges of `total_order` from a sample.

The sample depends on the input alone, so the parts are the same whatever the engine and the splits.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from mloop.base import without_pandas
from mloop.core import columns, sort
from mloop.core.batch import Batch
from mloop.core.columns import Column
from mloop.core.keys import ranks
from mloop.core.plan import Source
from mloop.core.records import InputFile, Range, Records
from mloop.core.stages import Mapper, Reader
from mloop.driver.splits import ranges_at

_WINDOW = 16 << 10
_LEAST_WINDOWS = 256
_WINDOWS_PER_REDUCER = 16
_RUN = 32


class _KeysOnly(Mapper):
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        self.files, self.chunk_size = mapper.files, mapper.chunk_size

    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        for batch in self._mapper.map(chunks):
            yield Batch(batch.keys, pa.nulls(len(batch)))


class _Thinning(Reader):
    """Keeps one run of records in `stride`, for the files that have no windows to choose from."""

    def __init__(self, reader: Reader, stride: int) -> None:
        self._reader = reader
        self._stride = stride
        self.files = reader.files

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        stride = self._stride if span.end is None and span.size > _WINDOW else 1
        period, seen = _RUN * stride, 0
        for records in self._reader.read(span, chunk_size):
            if stride == 1:
                yield records
                continue
            for start in range(-(seen % period), len(records), period):
                if start + _RUN > 0:
                    yield records.slice(max(0, start), min(len(records), start + _RUN))
            seen += len(records)


def sample(
    sources: Sequence[Source], files: Sequence[InputFile], reducers: int
) -> tuple[list[Source], list[Range]]:
    """Return the sources and the ranges of a map-only job that yields a sample of the keys."""
    windows = max(_LEAST_WINDOWS, _WINDOWS_PER_REDUCER * reducers)
    stride = max(1, sum(file.size for file in files) // (_WINDOW * windows))
    ranges: list[Range] = []
    seen = 0
    for file in files:
        bounds = (
            sources[file.source].reader.split(file, -(-file.size // _WINDOW)) if file.size > _WINDOW else None
        )
        count = max(1, len(bounds or ()) - 1)
        if count == 1 and file.size > _WINDOW:
            ranges += ranges_at(file, None)
        else:
            # Pieces larger than a window, such as row groups, must not all be passed over.
            ranges += ranges_at(
                file, bounds, slice(-seen % stride if count > stride or count == 1 else 0, None, stride)
            )
            seen += count
    return [Source(_Thinning(s.reader, stride), _KeysOnly(s.mapper)) for s in sources], ranges


def _order(keys: Column) -> sort.Order:
    """The core's sort makes Arrow import pandas, which takes longer than Python does for most samples."""
    if not without_pandas.is_worth_avoiding(len(keys)):
        return sort.sort(keys)
    numbers = ranks(keys)
    return sort.Order(np.argsort(numbers, kind="stable"), np.append(0, np.cumsum(np.bincount(numbers))))


def bounds(batches: Iterable[Batch], reducers: int) -> Column:
    """Return the first key of each partition after the first, for parts as even as whole keys allow."""
    found = [batch.keys for batch in batches]
    if not found:
        return pa.nulls(0)
    keys = columns.concat(found)
    rows, offsets = _order(keys)
    starts: list[int] = []
    group = 0
    for left in range(reducers, 1, -1):
        # Each part takes its share of what remains, so one heavy key does not leave later parts empty.
        target = offsets[group] + (len(keys) - offsets[group]) / left
        after = int(offsets.searchsorted(target))
        group = max(group + 1, after - int(offsets[after] - target > target - offsets[after - 1]))
        if group >= len(offsets) - 1:
            break
        starts.append(int(rows[offsets[group]]))
    return columns.concat([keys[:0], *(keys[row : row + 1] for row in starts)])
