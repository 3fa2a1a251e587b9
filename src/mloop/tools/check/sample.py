"""The records that a check runs on, and ways of dividing exactly those among map tasks."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from mloop.core import context
from mloop.core.records import InputFile, Range, Records, Split
from mloop.core.stages import Reader
from mloop.driver.inputs import NOMINAL_RECORD, InputFiles
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input
from mloop.driver.session import Session
from mloop.driver.splits import ranges_at
from mloop.engines.base import Engine
from mloop.fs.scratch import Scratch

_MOST_FILES = 50
_RANGES = 5


class Window(NamedTuple):
    """The records of a range from number `first` up to `last`, or to its end."""

    span: Range
    first: int = 0
    last: int | None = None


Windows = Sequence[Window]


class _WindowReader(Reader):
    def __init__(self, reader: Reader, task: Windows) -> None:
        self.files = reader.files
        self._reader = reader
        self._windows = {window.span: (number, window) for number, window in enumerate(task)}

    def read(self, span: Range, chunk_size: int) -> Iterator[Records]:
        number, (_, first, last) = self._windows[span]
        seen = 0
        for records in self._reader.read(span, chunk_size):
            start = max(0, first - seen)
            stop = len(records) if last is None else min(len(records), last - seen)
            seen += len(records)
            if start < stop:
                context.task().statistics[f"window {number}"] += stop - start
                yield records.slice(start, stop)
            if last is not None and seen >= last:
                return


class OneTask(InputFiles):
    """Some windows of inputs that are already placed, as the only split of a job."""

    def __init__(self, whole: InputFiles, task: Windows, session: Session) -> None:
        super().__init__((), session, {})
        self._split = tuple(window.span for window in task)
        self.definitions = whole.definitions
        self.files = [span.file._replace(size=span.size) for span in self._split]
        self.sources = [replace(s, reader=_WindowReader(s.reader, task)) for s in whole.sources]

    def place(self, engine: Engine, scratch: Scratch) -> None:
        pass

    def splits(self, engine: Engine, combining: bool = False) -> list[Split]:
        return [self._split]


class Sample:
    """The start of each of some files: about `size` bytes of each input, and all of an earlier result."""

    def __init__(self, given: Sequence[Input], inputs: InputFiles, size: int) -> None:
        self.windows: list[Window] = []
        self._ranges: list[list[Range]] = []
        """Each window's range as its reader would split it."""
        self._counts: list[int] = []
        self._all_files = True
        by_source: list[dict[InputFile, None]] = [{} for _ in given]
        for file in inputs.files:
            by_source[file.source][file] = None
        for one, source, found in zip(given, inputs.sources, by_source, strict=True):
            files = list(found)
            total = sum(file.size for file in files)
            if total > size and len(files) > _MOST_FILES:
                files, self._all_files = files[:: -(-len(files) // _MOST_FILES)], False
            # An earlier result came from a sample already, and the next job may need all of it.
            fits = total <= size or isinstance(one.origin, Outcome)
            for file in files:
                self._add(source.reader, file, max(1, file.size if fits else size // len(files)))

    def _add(self, reader: Reader, file: InputFile, share: int) -> None:
        shares = max(1, -(-file.size // share))
        ranges = list(ranges_at(file, reader.split(file, _RANGES * shares), slice(_RANGES)))
        size = sum(span.size for span in ranges)
        span = ranges[0]._replace(end=ranges[-1].end, size=size) if shares > 1 else Range(file, 0, None, size)
        # What cannot be split finely, such as gzip, is cut short by its number of records.
        self.windows.append(Window(span, 0, max(1, share // NOMINAL_RECORD) if size > 2 * share else None))
        self._ranges.append(list(ranges_at(file, reader.split(file, _RANGES))) if shares == 1 else ranges)

    def count(self, statistics: Mapping[str, int]) -> None:
        """Learn each window's records from the statistics of a task that read them all."""
        self._counts = [statistics.get(f"window {number}", 0) for number in range(len(self.windows))]

    @property
    def records(self) -> int:
        return sum(self._counts)

    @property
    def is_everything(self) -> bool:
        pairs = zip(self.windows, self._counts, strict=True)
        return self._all_files and all(w.span.size >= w.span.file.size and n != w.last for w, n in pairs)

    def cut(self, tasks: int) -> list[Windows]:
        """Divide the records unevenly, since a mean of means is right for equal splits."""
        cuts = sorted(random.Random(tasks).sample(range(1, self.records), tasks - 1))
        ends = list(pairwise([0, *accumulate(self._counts)]))
        return [
            [
                Window(window.span, max(start, first) - first, min(stop, last) - first)
                for window, (first, last) in zip(self.windows, ends, strict=True)
                if max(start, first) < min(stop, last)
            ]
            for start, stop in pairwise([0, *cuts, self.records])
        ]

    def cut_by_reader(self) -> Windows | None:
        """Return the same records in their readers' own ranges, if those can split any."""
        windows = [
            piece
            for window, ranges in zip(self.windows, self._ranges, strict=True)
            for piece in (map(Window, ranges) if window.last is None else [window])
        ]
        return windows if len(windows) > len(self.windows) else None
