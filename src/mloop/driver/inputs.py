"""Turning a job's inputs, of whatever kind, into sources and files."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby

from mloop import fs
from mloop.base.errors import Refused, TaskError
from mloop.base.options import Options, flag
from mloop.core.output import keep_pairs
from mloop.core.plan import Source
from mloop.core.records import InputFile, Split
from mloop.core.report import PairsFile
from mloop.core.stages import Reader
from mloop.core.uses import EVERYTHING
from mloop.driver import limiting, listing, splits
from mloop.driver.outcome import Outcome
from mloop.driver.request import Input
from mloop.driver.session import Session
from mloop.engines.base import Engine
from mloop.formats import registry
from mloop.formats.archives import ArchiveReader, is_archive
from mloop.formats.encodings import Encoding
from mloop.formats.items import item_batches, items_reader
from mloop.formats.options import Text
from mloop.formats.pairs import PairsReader
from mloop.formats.wrapping import innermost
from mloop.fs.scratch import Scratch
from mloop.languages.python.formats import FunctionReader, reader_for
from mloop.shipping import pickling

# What an item or a typed record is taken to weigh, where only their number may count.
NOMINAL_RECORD = 32
_TAPERED_SIZES = range(64 << 10, 16 << 20)


def _check_options(inputs: Sequence[Input]) -> None:
    """Refuse what would have no effect."""
    paths = [given for given in inputs if isinstance(given.origin, str)]
    registry.check_options((given.format, given.options) for given in paths)
    has_results = any(isinstance(given.origin, Outcome) for given in inputs)
    for given in inputs:
        options = given.options
        # The text of an earlier result is decoded too.
        unused = ["input_options", "delimiter"] + ["encoding", "encoding_errors"] * (not has_results)
        for name in () if paths else unused:
            if getattr(options, name) != getattr(Options(), name):
                raise Refused(f"{flag(name)} is for files, and the job reads none")
        if options.split_size and options.split_records:
            raise Refused("--split-size and --split-records both say how large a task is; give one of them")
        if options.java_reader and isinstance(given.origin, str):
            format = registry.format_of(given.format, options)
            if options.limit or format != Text():
                name = "--limit" if options.limit else "an input format"
                raise Refused(f"{name} needs MLoop's own readers, not --java-reader")


def _manner(given: Input) -> object:
    """Return what decides an input's reader. Formats are not compared, since a filter cannot be."""
    return id(given.format), given.mapper.uses, given.options


def _reader(given: Input, files: Sequence[InputFile]) -> Reader:
    options = given.options
    reader = reader_for(given.format, options)
    members = not options.java_reader and registry.members_for(given.format, options)
    if members and any(map(is_archive, files)):
        reader = ArchiveReader(reader, None if members is True else members)
    elif isinstance(members, str) and not callable(given.format):
        raise Refused("the option members is for zip and tar archives, and the input has none")
    # A skipped record is listed whole and with its place, and a debugger shows all of a row.
    uses = EVERYTHING if options.skip_bad_records else given.mapper.uses
    return reader.prepared(files, uses._replace(fields=None) if options.workers == 0 else uses)


def _is_users(reader: Reader) -> bool:
    return reader.required or bool(reader.files) or isinstance(innermost(reader), FunctionReader)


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
        self._tail = limiting.Tail()
        self._scratch = ""
        _check_options(inputs)
        found: dict[int, Sequence[InputFile]] = {}
        for index, given in enumerate(inputs):
            if isinstance(origin := given.origin, str):
                found[index] = ()
                if given.options.hadoop_reads(origin):
                    self._unlisted.append(InputFile(index, origin, origin, 0))
                elif not listing.is_stream(origin):
                    files = listings[origin] if origin in listings else listing.list_files(origin)
                    found[index] = [file._replace(source=index) for file in files] if index else files
                    self.listed += found[index]
        # Inputs that are read alike are one table, such as the folders that the shell has listed.
        for _, alike in groupby(found, lambda index: _manner(inputs[index])):
            indexes = list(alike)
            files = [file for index in indexes for file in found[index]]
            self._readers |= dict.fromkeys(indexes, _reader(inputs[indexes[0]], files))
        for file in self.listed:
            self._readers[file.source].check(file)

    def place(self, engine: Engine, scratch: Scratch) -> None:
        """Make the `sources` and `files`. `scratch` must last until the job ends."""
        self._scratch = scratch.path
        files = self.listed + self._unlisted
        for index, given in enumerate(self._inputs):
            if isinstance(origin := given.origin, Outcome):
                paths = engine.place([part.path for part in origin.parts], scratch)
                parts = [part._replace(path=path) for part, path in zip(origin.parts, paths, strict=True)]
                encoding = Encoding.named(given.options.encoding, given.options.encoding_errors)
                self._readers[index] = PairsReader(
                    parts, encoding if origin.textual and not given.by_part else None
                )
                files.append(InputFile(index, f"the result of {origin.history.name}", "", origin.size))
                self.definitions |= origin.definitions
            elif not isinstance(origin, str):
                part = PairsFile(f"{scratch.path}/items-{index}", [], set())
                records = sum(map(len, keep_pairs(item_batches(origin), part)))
                self._readers[index] = items_reader(origin, part)
                files.append(InputFile(index, "the items", "", records * NOMINAL_RECORD))
                self.definitions |= pickling.definitions_in(origin)
            elif listing.is_stream(origin):
                location = self._session.spooled(origin)
                name = "stdin" if origin == "-" else origin
                files.append(InputFile(index, name, location, fs.stat(location).size))
        files = self._limited(sorted(files, key=lambda file: file.source))
        locations = [file.location for file in files if file.location]
        copies = dict(zip(locations, engine.place(locations, scratch), strict=True))
        self.files = [
            file if (copy := copies.get(file.location, "")) == file.location else file._replace(location=copy)
            for file in files
        ]
        self.sources = [Source(self._readers[i], given.mapper) for i, given in enumerate(self._inputs)]

    def _limited(self, files: list[InputFile]) -> list[InputFile]:
        """Return the files that `--limit` leaves, and make their readers stop in time."""
        limits = {i: given.options.limit for i, given in enumerate(self._inputs) if given.options.limit}
        if not limits:
            return files
        # The user's own code runs only in tasks.
        readers = {i: None if _is_users(self._readers[i]) else self._readers[i] for i in limits}
        chosen = [file for file in files if file.source in limits]
        chosen, self._tail = limiting.first_files(chosen, readers, min(limits.values()))
        for index in limits:
            self._readers[index] = limiting.LimitedReader(self._readers[index], self._tail)
        return sorted(chosen + [f for f in files if f.source not in limits], key=lambda file: file.source)

    @property
    def size(self) -> int:
        whole = sum(file.size for file in self._tail.others(self.files))
        return whole + sum(span.size for span in self._tail.ranges(self.files))

    def splits(self, engine: Engine, combining: bool = False) -> list[Split]:
        """Return the map tasks' inputs, in input order. There is always one at least."""
        total = splits.weight(self.files)
        default = engine.split_size(total)
        if combining:
            # Each task combines and ships its own copy of a key, so fewer tasks do less work.
            default = max(default, splits.size_for_combining(total, engine.slots))
        found: list[Split] = []
        packable: list[Split] = []
        files: list[list[InputFile]] = [[] for _ in self._inputs]
        tail = self._tail.ranges(self.files)
        for file in self._tail.others(self.files):
            files[file.source].append(file)
        for index, (given, source, own) in enumerate(zip(self._inputs, self.sources, files, strict=True)):
            try:
                cut = self._cut(given, source.reader, own, default, engine) if own else []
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
            if tail and tail[0].file.source == index:
                found += [*splits.pack((span for split in packable for span in split), default), tail]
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
            unpacked = [copy for file in files for copy in splits.unpacked(reader, file, self._scratch)]
            return splits.by_records(reader, unpacked, options.split_records)
        if isinstance(origin, str) or options.split_size:
            return splits.by_size(reader, files, options.split_size or default)
        # Few records may be much work, so these are spread whatever their size.
        [file] = files
        pieces = max(file.size // default, engine.slots * engine.tasks_per_slot)
        # The extra tasks cost a few milliseconds, which a tiny job would notice. A large one is even anyway.
        tapers = engine.tasks_per_slot > 1 and engine.slots > 1 and file.size in _TAPERED_SIZES
        bounds = splits.tapered(reader, file, pieces, engine.slots) if tapers else reader.split(file, pieces)
        return [(span,) for span in splits.ranges_at(file, bounds)]
