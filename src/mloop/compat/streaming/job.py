"""A Hadoop Streaming command line as a `Job`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mloop.api.job import Job
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.compat.streaming import scripts
from mloop.compat.streaming.files import TaskFiles
from mloop.compat.streaming.properties import Properties
from mloop.compat.streaming.settings import Settings, hadoop_class
from mloop.core.stages import Reducer
from mloop.engines.registry import capabilities
from mloop.formats.fields import Cut
from mloop.formats.options import Text
from mloop.formats.text_output import TextWriter
from mloop.languages.commands import command
from mloop.languages.commands.aggregate import Aggregate
from mloop.languages.commands.directory import Directories
from mloop.languages.commands.environment import Environment
from mloop.languages.commands.keyfields import KeyField
from mloop.languages.commands.partitioners import OffsetPartitioner, TextPartitioner
from mloop.languages.commands.process import Command
from mloop.languages.commands.stages import CommandMapper, CommandReducer, LazyWriter, PassingReducer, Stdin

_JAVA_CLASS = re.compile(r"([a-z_][a-z0-9_]*\.){2,}[A-Z][\w$]*")
_SEQUENCE_FILES = "SequenceFileAsTextInputFormat"
_INPUT_FORMATS = ["TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat", _SEQUENCE_FILES]


@dataclass(frozen=True)
class CommandLine:
    """What Streaming's flags say, apart from those that only set a property."""

    inputs: Sequence[str]
    output: str
    mapper: str | None
    combiner: str | None
    reducer: str | None
    input_format: str | None
    output_format: str | None
    lazy_output: bool
    variables: Mapping[str, str]


class Translation:
    """The `job` for a command line, and its `options`. Making one refuses what cannot be done."""

    def __init__(
        self,
        given: CommandLine,
        properties: Properties,
        files: TaskFiles,
        options: Options,
        warn: Callable[[str], None],
    ) -> None:
        self._given, self._properties, self._files, self._warn = given, properties, files, warn
        self._engine = capabilities(options.engine)
        self._directories = Directories(files.paths, cached=self._engine.ships_files)
        settings = Settings(properties, warn)
        reducers = 0 if given.reducer == "NONE" else 1 if settings.reducers is None else settings.reducers
        name = settings.name or "streaming"
        self._environment = Environment(self._known(name, reducers), given.variables, "file:", files.cache)
        strict = properties.flag("stream.non.zero.exit.is.failure", True)
        # A command that a signal kills has lost output, whatever the job thinks of exit statuses.
        self._harmless = range(1 if strict else 256)
        self._report_prefix = properties.text("stream.stderr.reporter.prefix", "reporter:")
        self._reduce_input = properties.separator("stream.reduce.input.field.separator")
        self._reduce_output = settings.cut("reduce")

        input_format = hadoop_class(given.input_format or _INPUT_FORMATS[0], "-inputformat", _INPUT_FORMATS)
        mapping, source = self._command("mapper", given.mapper, "IdentityMapper"), self._input(input_format)
        by_offset = mapping is None and source.cut is None and input_format != _SEQUENCE_FILES
        order = (settings.order or [KeyField(b"\t", flags="n")] * by_offset) if reducers else []
        mapper = CommandMapper(
            mapping, self._environment, self._directories, source, settings.map_output, order
        )
        reducer = combiner = None
        if reducers:
            reducer, combiner = self._reducer(), self._combiner(order)
        elif given.combiner or given.reducer not in (None, "NONE"):
            warn("the job has no reduce tasks, so, as on Hadoop, its reducer and combiner do not run")
        self.job = Job(
            mapper,
            reducer,
            combiner=combiner,
            partitioner=settings.partitioner or (OffsetPartitioner() if by_offset else TextPartitioner()),
            reducers=reducers,
            reader=self._reader(input_format, settings.delimiter),
            writer=self._writer(settings.codec),
            name=name,
        )
        lines = properties.number("mapreduce.input.lineinputformat.linespermap") or 1
        self.options: dict[str, Any] = {
            **settings.options(options, given.inputs),
            "split_records": options.split_records or (lines if input_format == "NLineInputFormat" else None),
            "overwrite": options.overwrite,
        }
        if self.options["split_records"]:
            # As in Hadoop, where NLineInputFormat heeds no property about sizes.
            self.options["split_size"] = options.split_size

    def _known(self, name: str, reducers: int) -> dict[str, object]:
        url = Environment({}, {}, local="file:").url
        return {
            **self._properties.values,
            "mapreduce.job.name": name,
            "mapreduce.job.reduces": reducers,
            "mapreduce.input.fileinputformat.inputdir": ",".join(map(url, self._given.inputs))[: 1 << 16],
            "mapreduce.output.fileoutputformat.outputdir": url(self._given.output),
        }

    def _input(self, input_format: str) -> Stdin:
        properties = self._properties
        between = properties.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
        separator = properties.separator("stream.map.input.field.separator")
        without_key = properties.flag("stream.map.input.ignoreKey", input_format == "TextInputFormat")
        # Hadoop's reader looks only for the separator's first byte.
        cut = Cut(between[:1]) if input_format == "KeyValueTextInputFormat" else None
        return Stdin(cut, None if without_key else separator)

    def _reader(self, input_format: str, delimiter: bytes) -> Any:
        if input_format == _SEQUENCE_FILES:
            return "sequencefile"
        if delimiter and input_format != "TextInputFormat":
            self._warn(f"{input_format} reads lines, here as on Hadoop, whatever the record delimiter is")
            return None
        return Text(delimiter=delimiter) if delimiter else None

    def _writer(self, codec: str | None) -> TextWriter:
        hadoop_class(self._given.output_format or "TextOutputFormat", "-outputformat", ["TextOutputFormat"])
        separator = self._properties.text("mapreduce.output.textoutputformat.separator", "\t")
        return (LazyWriter if self._given.lazy_output else TextWriter)(codec, separator)

    def _command(self, role: str, text: str | None, identity: str) -> Command | None:
        """Return None for no command, or for the class `identity`."""
        if text is None:
            return None
        if _JAVA_CLASS.fullmatch(text) and text not in self._files:
            hadoop_class(text, f"-{role}", [identity])
            return None
        if not (words := command.split(text)):
            raise Refused(f"-{role} is empty")
        program = os.path.normpath(words[0])
        if program in self._files and self._files.make_runnable(program):
            self._warn(f"{program} is not executable, so the tasks get a copy with the run bit (chmod +x)")
        if advice := command.shell_advice(text):
            self._warn(advice)
        if not self._engine.ships_files:
            words = scripts.anchored(words, self._files)
        found = Command(role, text, words, self._harmless, self._report_prefix)
        # Other machines have other programs, so there each task checks for itself.
        if self._engine.one_machine:
            try:
                command.resolve(words, self._files.folder, {**os.environ, **self._given.variables})
            except command.CannotRun as error:
                raise Refused(f"{found.name} cannot run: {error}") from None
        return found

    def _reducing(self, role: str, text: str | None, order: Sequence[KeyField]) -> Reducer | None:
        if found := self._command(role, text, "IdentityReducer"):
            return CommandReducer(
                found, self._environment, self._directories, self._reduce_input, self._reduce_output, order
            )
        return None

    def _reducer(self) -> Reducer:
        if self._given.reducer == "aggregate":
            return Aggregate()
        return self._reducing("reducer", self._given.reducer, ()) or PassingReducer()

    def _combiner(self, order: Sequence[KeyField]) -> Reducer | None:
        if self._given.reducer != "aggregate":
            return self._reducing("combiner", self._given.combiner, order)
        if self._given.combiner:
            raise Refused("-combiner cannot go with -reducer aggregate, which brings its own")
        return Aggregate(combines=True, order=order)
