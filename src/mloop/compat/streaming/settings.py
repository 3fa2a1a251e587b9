"""What a job's properties ask for. Each is honoured, left to Hadoop, passed on as a variable, or refused."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.compat.streaming.properties import Properties
from mloop.core.stages import Partitioner
from mloop.driver import listing, splits
from mloop.engines.registry import capabilities, engine_for
from mloop.formats.codecs import JAVA_CODECS, SUFFIXES
from mloop.formats.fields import Cut
from mloop.languages.commands import keyfields
from mloop.languages.commands.partitioners import KeyFieldPartitioner, StringPartitioner, TextPartitioner

_CODECS = {name: codec for name, codec in JAVA_CODECS.items() if codec in SUFFIXES}

# These would change the records, in ways that need Java or that MLoop has other means for.
_REFUSED = re.compile(
    r"""stream\..* | .*\.class | mapred\.(input|output)\.format.* | mapreduce\.fieldsel\..* | aggregate\..*
    | mapreduce\.input\.linerecordreader\.line\.maxlength
    | mapreduce\.(map|reduce)\.(skip\..*|failures\.maxpercent|env.*) | mapred\.child\.env
    | mapreduce\.job\.(skiprecords|cache\..*) | mapred\.cache\..*
    | mapreduce\.output\.(basename|textoutputformat\..*)
    | mapreduce\.input\.fileinputformat\.input\.dir\..* | mapreduce\.fileoutputcommitter\.marksuccessfuljobs
    """,
    re.VERBOSE,
)
_HADOOPS_OWN = (
    "mapreduce.",
    "mapred.",
    "yarn.",
    "dfs.",
    "fs.",
    "io.",
    "hadoop.",
    "stream.",
    "textinputformat.",
)


def hadoop_class(given: str, role: str, known: Sequence[str]) -> str:
    """Return the short name of one of Hadoop's own classes, or refuse."""
    package, _, name = given.strip().rpartition(".")
    if name not in known or not (package + ".").startswith(("org.apache.hadoop.", ".")):
        raise Refused(
            f"{role} {given} is not supported: MLoop runs no Java there, and stands in for {', '.join(known)}"
        )
    return name


class Settings:
    """The properties that Streaming and mrjob jobs share. Making one refuses any bad value."""

    def __init__(self, properties: Properties, warn: Callable[[str], None]) -> None:
        self.properties = properties
        self._warn = warn
        self.name = properties.text("mapreduce.job.name")
        self.reducers = properties.number("mapreduce.job.reduces", least=0)
        self.delimiter = os.fsencode(properties.text("textinputformat.record.delimiter"))
        if re.search(rb"\\[nrt]", self.delimiter):
            warn(
                "textinputformat.record.delimiter has a backslash, which stands for itself, as on Hadoop; "
                "in bash, write a line end as $'\\n'"
            )
        self.map_output = self.cut("map")
        self._key_separator = properties.separator("mapreduce.map.output.key.field.separator")
        self.order = self._order()
        self.partitioner = self._partitioner()
        self.codec = self._codec()
        self._maps = properties.number("mapreduce.job.maps")
        self._least_split = properties.number("mapreduce.input.fileinputformat.split.minsize", least=0)
        self._attempts = max(
            properties.number(f"mapreduce.{task}.maxattempts") or 0 for task in ("map", "reduce")
        )
        if not properties.flag("mapreduce.input.fileinputformat.input.dir.recursive", True):
            raise Refused("mapreduce.input.fileinputformat.input.dir.recursive=false is not supported")

    def cut(self, task: str) -> Cut:
        """Return where a map's or a reduce's lines of output divide into key and value."""
        separator = self.properties.separator(f"stream.{task}.output.field.separator")
        return Cut(separator, self.properties.number(f"stream.num.{task}.output.key.fields") or 1)

    def _key_fields(self, name: str, used: bool, user: str) -> list[keyfields.KeyField]:
        options = self.properties.text(name)
        if options and not used:
            self._warn(f"{name} has no effect, here as on Hadoop, because the job does not name {user}")
        try:
            return keyfields.parse(options, self._key_separator) if used else []
        except ValueError as error:
            raise Refused(f"{name} cannot be {options!r}: {error}") from None

    def _order(self) -> list[keyfields.KeyField]:
        name = "mapreduce.job.output.key.comparator.class"
        if comparator := self.properties.text(name):
            hadoop_class(comparator, name, ["KeyFieldBasedComparator"])
        options = "mapreduce.partition.keycomparator.options"
        return self._key_fields(options, bool(comparator), "KeyFieldBasedComparator")

    def _partitioner(self) -> Partitioner | None:
        given = self.properties.text("mapred.partitioner.class")
        known = ["KeyFieldBasedPartitioner", "HashPartitioner"]
        by_fields = bool(given) and hadoop_class(given, "the partitioner", known) == known[0]
        fields = self._key_fields("mapreduce.partition.keypartitioner.options", by_fields, known[0])
        if count := self.properties.number("num.key.fields.for.partition", least=0):
            fields = keyfields.parse(f"-k1,{count}", self._key_separator)
        if by_fields:
            return KeyFieldPartitioner(fields) if fields else StringPartitioner()
        return TextPartitioner() if given else None

    def _codec(self) -> str | None:
        name = "mapreduce.output.fileoutputformat.compress"
        codec = self.properties.text(f"{name}.codec", "DefaultCodec")
        self.properties.text(f"{name}.type")  # Text output is the same with any.
        if not self.properties.flag(name, False):
            return None
        return _CODECS[hadoop_class(codec, f"{name}.codec", list(_CODECS))]

    def options(self, options: Options, inputs: Sequence[str]) -> dict[str, Any]:
        """Return what the properties add to a run's options. Call it last: it deals with all unread ones."""
        can, passed = capabilities(options.engine), {}
        for name, value in self.properties.unread().items():
            is_hadoops, hint = name.startswith((*_HADOOPS_OWN, "aggregate.max.")), self.properties.hint(name)
            if is_hadoops and _REFUSED.fullmatch(name):
                raise Refused(f"the property {name} is not supported{hint}")
            if (is_hadoops and can.properties) or (
                can.own_properties and name.startswith(can.own_properties)
            ):
                passed[name] = value
            if hint:
                self._warn(f"the property {name} may be misspelt{hint}")
            elif is_hadoops and not can.properties:
                self._warn(f"{name} tunes Hadoop, so on the {options.engine} engine it only sets a variable")
        return {
            "properties": passed or None,
            "attempts": options.attempts or self._attempts or None,
            "split_size": options.split_size or self._split_size(options, inputs),
        }

    def _split_size(self, options: Options, inputs: Sequence[str]) -> int | None:
        if not (self._maps or self._least_split):
            return None
        if not inputs or any(map(listing.is_stream, inputs)):
            # The size is not known yet.
            return 1 << 62 if self._maps == 1 else self._least_split
        total = sum(file.size for path in inputs for file in listing.list_files(path))
        splits.check_count(self._maps or 0)
        size = -(-total // self._maps) if self._maps else engine_for(options).split_size(total)
        return max(size, self._least_split or 1)
