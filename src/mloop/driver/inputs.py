"""Turning a job's inputs, of whatever kind, into sources and files."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any

import pyarrow as pa

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.batch import BATCH_ROWS, Batch
from mloop.core.output import keep_pairs
from mloop.core.plan import Source
from mloop.core.records import InputFile, Split
from mloop.core.report import PairsFile
from mloop.core.stages import Reader
from mloop.driver import listing, splits
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input
from mloop.driver.session import Session
from mloop.engines.base import LARGE_SPLIT, Engine
from mloop.formats.encodings import Encoding
from mloop.formats.pairs import PairsReader
from mloop.fs.scratch import Scratch
from mloop.languages.python.formats import reader_for
from mloop.shipping import pickling

# What an item or a typed record is taken to weigh, where only their number may count.
NOMINAL_RECORD = 32
_TAPERED_SIZES = range(64 << 10, 16 << 20)


def _item_batches(items: Sequence[Any]) -> Iterator[Batch]:
    rest = iter(items)
    for start in range(0, len(items), BATCH_ROWS):
        try:
            values = columns.from_python(islice(rest, BATCH_ROWS))
        except Exception as error:
            raise Refused(f"mloop.items was given something that cannot be pickled: {error}") from None
        yield from Batch(pa.array(range(start, start + len(values)), columns.INT), values).bounded(64 << 10)


class InputFiles:
    """A job's inputs, listed and within reach of its tasks."""

    def __init__(
        self, inputs: Sequence[Input], session: Session, listings: Mapping[str, Sequence[InputFile]]
    ) -> None:
        """A path that is not in `listings` is listed now."""
        self._inputs = inputs
        self._session = session
        self.listed: list[InputFile] = []
        """The user's own files, as they were found."""
        self.definitions: set[pickling.Definition] = set()
        self.files: list[InputFile] = []
        self.sources: list[Source] = []
        self._unlisted: list[InputFile] = []
        self._readers: dict[int, Reader] = {}
        for index, given in enumerate(inputs):
            if isinstance(origin := given.origin, str):
                self._readers[index] = reader_for(given.format, given.options)
                if given.options.hadoop_reads(origin):
                    self._unlisted.append(InputFile(index, origin, origin, 0))
                elif not listing.is_stream(origin):
                    files = listings[origin] if origin in listings else listing.list_files(origin)
                    self.listed += (file._replace(source=index) for file in files) if index else files
        for file in self.listed:
            self._readers[file.source].check(file)

    def place(self, engine: Engine, scratch: Scratch) -> None:
        """Make the `sources` and `files`. `scratch` must last until the job ends."""
        files = self.listed + self._unlisted
        for index, given in enumerate(self._inputs):
            if isinstance(given.origin, str) and listing.is_stream(given.origin):
                location = self._session.spooled(given.origin)
                name = "stdin" if given.origin == "-" else given.origin
                files.append(InputFile(index, name, location, fs.stat(location).size))
        locations = engine.place([file.location for file in files], scratch)
        self.files = [file._replace(location=placed) for file, placed in zip(files, locations, strict=True)]
        for index, given in enumerate(self._inputs):
            if isinstance(origin := given.origin, Outcome):
                paths = engine.place([part.path for part in origin.parts], scratch)
                parts = [part._replace(path=path) for part, path in zip(origin.parts, paths, strict=True)]
                encoding = Encoding.named(given.options.encoding, given.options.encoding_errors)
                self._readers[index] = PairsReader(
                    parts, encoding if origin.textual and not given.by_part else None
                )
                self.files.append(InputFile(index, f"the result of {origin.history.name}", "", origin.size))
                self.definitions |= origin.definitions
            elif not isinstance(origin, str):
                part = PairsFile(f"{scratch.path}/items-{index}", [], set())
                records = sum(map(len, keep_pairs(_item_batches(origin), part)))
                self._readers[index] = PairsReader([part])
                self.files.append(InputFile(index, "the items", "", records * NOMINAL_RECORD))
                self.definitions |= pickling.definitions_in(origin)
            self.sources.append(Source(self._readers[index], given.mapper))
        self.files.sort(key=lambda file: file.source)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def splits(self, engine: Engine, combining: bool = False) -> list[Split]:
        """Return the map tasks' inputs, in input order. There is always one at least."""
        total = splits.weight(self.files)
        default = engine.split_size(total)
        if combining:
            # Each task combines and ships its own copy of a key, so fewer tasks do less work.
            default = max(default, min(LARGE_SPLIT, -(-total // (2 * engine.slots))))
        found: list[Split] = []
        packable: list[Split] = []
        files: list[list[InputFile]] = [[] for _ in self._inputs]
        for file in self.files:
            files[file.source].append(file)
        for given, source, own in zip(self._inputs, self.sources, files, strict=True):
            try:
                cut = self._cut(given, source.reader, own, default, engine)
            except (TaskError, OSError) as error:
                raise Refused(f"{getattr(error, 'place', None) or 'cannot read an input'}: {error}") from None
            if not given.mapper.packs:
                cut = [(span,) for split in cut for span in split]
            # Files that the shell has listed one by one are packed like those of a directory.
            sized = given.options.split_records or given.options.split_size
            if isinstance(given.origin, str) and given.mapper.packs and not sized:
                packable += cut
            else:
                found += splits.pack((span for split in packable for span in split), default) + cut
                packable = []
        return found + splits.pack((span for split in packable for span in split), default) or [()]

    def _cut(
        self, given: Input, reader: Reader, files: list[InputFile], default: int, engine: Engine
    ) -> list[Split]:
        origin, options = given.origin, given.options
        if given.by_part and isinstance(origin, Outcome):
            ends = [0, *accumulate(part.records for part in origin.parts)]
            return [(span,) for span in splits.ranges_at(files[0], ends)]
        if options.split_records:
            return splits.by_records(reader, files, options.split_records)
        if isinstance(origin, str) or options.split_size:
            return splits.by_size(reader, files, options.split_size or default)
        # Few records may be much work, so these are spread whatever their size.
        [file] = files
        pieces = max(file.size // default, engine.slots * engine.tasks_per_slot)
        # The extra tasks cost a few milliseconds, which a tiny job would notice. A large one is even anyway.
        tapers = engine.tasks_per_slot > 1 and engine.slots > 1 and file.size in _TAPERED_SIZES
        bounds = splits.tapered(reader, file, pieces, engine.slots) if tapers else reader.split(file, pieces)
        return [(span,) for span in splits.ranges_at(file, bounds)]
