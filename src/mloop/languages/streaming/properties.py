"""Hadoop's job properties under their old and new names, and as environment variables."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from mloop.errors import Refused
from mloop.fs import hadoop_site

_NEW_NAMES = {
    "fs.default.name": "fs.defaultFS",
    "job.local.dir": "mapreduce.job.local.dir",
    "key.value.separator.in.input.line": "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    "map.input.file": "mapreduce.map.input.file",
    "map.input.length": "mapreduce.map.input.length",
    "map.input.start": "mapreduce.map.input.start",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.compress.map.output": "mapreduce.map.output.compress",
    "mapred.input.dir": "mapreduce.input.fileinputformat.inputdir",
    "mapred.input.dir.recursive": "mapreduce.input.fileinputformat.input.dir.recursive",
    "mapred.job.id": "mapreduce.job.id",
    "mapred.job.name": "mapreduce.job.name",
    "mapred.job.priority": "mapreduce.job.priority",
    "mapred.job.queue.name": "mapreduce.job.queuename",
    "mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
    "mapred.linerecordreader.maxlength": "mapreduce.input.linerecordreader.line.maxlength",
    "mapred.map.max.attempts": "mapreduce.map.maxattempts",
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.mapoutput.key.class": "mapreduce.map.output.key.class",
    "mapred.mapoutput.value.class": "mapreduce.map.output.value.class",
    "mapred.max.map.failures.percent": "mapreduce.map.failures.maxpercent",
    "mapred.max.reduce.failures.percent": "mapreduce.reduce.failures.maxpercent",
    "mapred.min.split.size": "mapreduce.input.fileinputformat.split.minsize",
    "mapred.output.compress": "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec": "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compression.type": "mapreduce.output.fileoutputformat.compress.type",
    "mapred.output.dir": "mapreduce.output.fileoutputformat.outputdir",
    "mapred.output.key.comparator.class": "mapreduce.job.output.key.comparator.class",
    "mapred.output.value.groupfn.class": "mapreduce.job.output.group.comparator.class",
    "mapred.reduce.max.attempts": "mapreduce.reduce.maxattempts",
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "mapred.skip.map.max.skip.records": "mapreduce.map.skip.maxrecords",
    "mapred.skip.reduce.max.skip.groups": "mapreduce.reduce.skip.maxgroups",
    "mapred.task.id": "mapreduce.task.attempt.id",
    "mapred.task.is.map": "mapreduce.task.ismap",
    "mapred.task.partition": "mapreduce.task.partition",
    "mapred.task.timeout": "mapreduce.task.timeout",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
    "mapred.tip.id": "mapreduce.task.id",
    "user.name": "mapreduce.job.user.name",
}
_OTHER_NAME = _NEW_NAMES | {new: old for old, new in _NEW_NAMES.items()}


def variable_names(name: str) -> list[str]:
    """Return the environment variables that hold a property, the one for its own name first."""
    return [re.sub(r"[^A-Za-z0-9]", "_", known) for known in (name, _OTHER_NAME.get(name)) if known]


def unknown(name: str) -> str | None:
    """Say that a name is none of Hadoop's, and which is nearest, if it looks like a misspelling of one."""
    import difflib

    listed = Path(__file__).with_name("property_names.txt").read_text().splitlines()
    known = {line for line in listed if not line.startswith("#")}.union(_OTHER_NAME)
    if name in known:
        return None
    # The list is full only for these families. A name outside them may well be the job's own.
    is_listed_family = name.startswith(("mapreduce.", "mapred.", "stream."))
    nearest = difflib.get_close_matches(name, sorted(known), 1, 0.6 if is_listed_family else 0.92)
    if nearest:
        return f"the property {name} is unknown (the nearest is {nearest[0]})"
    return f"the property {name} is unknown" if is_listed_family else None


def variables(properties: Mapping[str, object]) -> dict[str, str]:
    return {key: str(value) for name, value in properties.items() for key in variable_names(name)}


class Properties:
    """A job's properties by their new names. It notes which have been read, so that none is ignored."""

    def __init__(self, given: Iterable[tuple[str, str]]) -> None:
        named = {_NEW_NAMES.get(name, name): value for name, value in given}
        # Hadoop loses an empty value on the way to the tasks.
        self.values = hadoop_site.expand({name: value for name, value in named.items() if value}, _NEW_NAMES)
        self._read: set[str] = set()

    def text(self, name: str, default: str = "") -> str:
        self._read.add(name)
        return self.values.get(name, default)

    def separator(self, name: str) -> bytes:
        if "\n" in (value := self.text(name, "\t")) or "\r" in value:
            raise Refused(f"{name} cannot hold a line end")
        return os.fsencode(value)

    def number(self, name: str, least: int = 1) -> int | None:
        if not (value := self.text(name).strip()):
            return None
        if not value.isdecimal() or int(value) < least:
            raise Refused(f"{name} cannot be {value!r}: it must be a whole number, {least} or more")
        return int(value)

    def flag(self, name: str, default: bool) -> bool:
        value = self.text(name, str(default)).strip().lower()
        if value not in ("true", "false"):
            raise Refused(f"{name} cannot be {value!r}: it must be true or false")
        return value == "true"

    def unread(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name not in self._read}
