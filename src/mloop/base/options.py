"""The options of a run. The command line and `Job.run` share this one table."""

import operator
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from mloop.base import limits
from mloop.base.errors import Refused

T = TypeVar("T")

ENGINES = ("local", "hadoop", "spark", "mpi")
_FOREIGN_URL = re.compile(r"(?!(file|hdfs|viewfs):)[a-z][a-z0-9+]+://")


def _count(least: int, most: int | None = None) -> Callable[[Any], int]:
    def parse(given: Any) -> int:
        number = int(given) if isinstance(given, str) and given.lstrip("-").isdecimal() else given
        if not hasattr(number, "__index__") or number < least:
            raise ValueError(f"it must be a whole number, {least} or more")
        if most is not None and number > most:
            raise ValueError(f"the limit is {most:,}")
        return operator.index(number)

    return parse


def _size(least: int) -> Callable[[Any], int]:
    def parse(given: Any) -> int:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(given).upper())
        if not match:
            raise ValueError("it must be a size such as 65536, 64K, 256M or 2G")
        size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
        if size < least:
            raise ValueError(f"the least is {least:,}, in bytes; write megabytes as in 256M")
        return size

    return parse


def _choice(*choices: str) -> Callable[[Any], str]:
    def parse(given: Any) -> str:
        if given not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return str(given)

    return parse


def _character(given: Any) -> str:
    """Shells make a tab hard to type."""
    return str(given).replace("\\t", "\t")


def assignments(given: Any) -> dict[str, Any]:
    """Return a mapping, or a list of NAME=VALUE texts, as a dict."""
    if isinstance(given, Mapping):
        return dict(given)
    for text in given:
        if "=" not in text[1:]:
            raise ValueError(f"{text!r} must be NAME=VALUE")
    return dict(text.split("=", 1) for text in given)


def _properties(given: Any) -> dict[str, str]:
    return {name: str(value) for name, value in assignments(given).items()}


def _variables(given: Any) -> dict[str, str | None]:
    """None stands for the variable's value in the driver."""
    if isinstance(given, Mapping):
        return {name: None if value is None else str(value) for name, value in given.items()}
    pieces = (text.partition("=") for text in ([given] if isinstance(given, str) else given))
    return {name: value if equals else None for name, equals, value in pieces}


def _same(given: Any) -> Any:
    return given


def _option(
    group: str, default: T, metavar: str | None, help: str, parse: Callable[[Any], Any] = str, short: str = ""
) -> T:
    """An option without a `metavar` is a switch."""
    about = {
        "group": group,
        "metavar": metavar,
        "help": help,
        "parse": parse if metavar else bool,
        "short": short,
        "repeats": isinstance(default, Mapping),
    }
    return field(default_factory=lambda: default, metadata=about)


@dataclass(frozen=True)
class Options:
    engine: str = _option(
        "where", "local", "NAME", "where to run: local (default), hadoop, spark or mpi", _choice(*ENGINES)
    )
    workers: int | None = _option(
        "where",
        None,
        "N",
        "how many tasks run at once (default: one per core); 0 runs them in this process, for debugging",
        _count(0),
    )
    memory: int = _option(
        "where",
        512 << 20,
        "SIZE",
        "memory that a task may use for records before it writes them to disk (default: 512M, or less if "
        "memory is short)",
        _size(limits.LEAST_MEMORY),
    )
    sml_compiler: str | None = _option(
        "where",
        None,
        "NAME",
        "the Standard ML compiler: mlton or polyml (default: mlton if it is installed)",
        _choice("mlton", "polyml"),
    )
    no_compile: bool = _option("where", False, None, "do not compile Python functions to native code")
    env: Mapping[str, str | None] = _option(
        "where",
        {},
        "NAME[=VALUE]",
        "set an environment variable for the tasks; without =VALUE, pass on its current value (repeatable)",
        _variables,
    )

    properties: Mapping[str, str] = _option(
        "hadoop", {}, "NAME=VALUE", "a setting for Hadoop or Spark (repeatable)", _properties, "-D"
    )
    master: str | None = _option(
        "hadoop", None, "URL", "where Spark runs: yarn, spark://HOST:PORT, local[N], ..."
    )
    queue: str | None = _option("hadoop", None, "NAME", "the YARN queue to submit the job to")
    node_python: str | None = _option("hadoop", None, "PATH", "the Python to run on the cluster's machines")
    node_environment: str | None = _option(
        "hadoop",
        None,
        "ARCHIVE",
        "a Python environment for Hadoop's machines, packed by conda-pack or venv-pack",
        os.fspath,
    )
    platform: str | None = _option(
        "hadoop",
        None,
        "NAME",
        "the processor of the cluster's machines, if not the same as here: x86_64, aarch64 or a wheel tag",
    )
    java_reader: str | None = _option("hadoop", None, "CLASS", "read the input with this Hadoop InputFormat")
    java_writer: str | None = _option(
        "hadoop", None, "CLASS", "write the output with this Hadoop OutputFormat"
    )

    input_format: Any = _option(
        "input",
        None,
        "FORMAT",
        "text (default), keyvalue, jsonl, csv, parquet, avro, sequencefile or whole",
        _same,
    )
    input_options: Mapping[str, Any] = _option(
        "input",
        {},
        "NAME=VALUE",
        "an option of the input format, such as header=false (repeatable)",
        assignments,
    )
    limit: int | None = _option("input", None, "N", "read only the first N records, to try a job", _count(1))
    split_size: int | None = _option(
        "input", None, "SIZE", "how much input each map task reads, such as 64M", _size(1)
    )
    split_records: int | None = _option(
        "input", None, "N", "give each map task N records, for records that are slow to process", _count(1)
    )
    encoding: str = _option("input", "utf-8", "NAME", "the encoding of text input (default: utf-8)")
    encoding_errors: str = _option(
        "input",
        "strict",
        "POLICY",
        "what to do with bytes that are invalid in that encoding: strict (fail; the default), replace, "
        "ignore or another of Python's error handlers",
    )
    delimiter: str | None = _option(
        "input", None, "CHAR", "the character that separates the fields of CSV input", _character
    )

    reducers: int | None = _option(
        "job",
        None,
        "N",
        "the number of reduce tasks and output files; 0 runs only the mapper (default: depends on the "
        "input's size)",
        _count(0, limits.REDUCERS),
    )
    attempts: int | None = _option(
        "job",
        None,
        "N",
        "how many times to try a task (default: 4 if it crashes, 1 if it raises an exception)",
        _count(1),
    )
    backup_tasks: bool = _option(
        "job",
        False,
        None,
        "start a second copy of a very slow task; only for jobs that write no files of their own",
    )
    skip_bad_records: int = _option(
        "job", 0, "N", "skip up to N input records that cause an error", _count(0)
    )

    overwrite: bool = _option(
        "output", False, None, "replace an earlier job's output once this job has succeeded"
    )
    output_format: Any = _option(
        "output", None, "FORMAT", "text (default), jsonl, csv, parquet or avro", _same
    )
    output_options: Mapping[str, Any] = _option(
        "output",
        {},
        "NAME=VALUE",
        "an option of the output format, such as partition_by=day (repeatable)",
        assignments,
    )
    separator: str | None = _option(
        "output",
        None,
        "TEXT",
        "the text that separates the fields of the output (default: a tab)",
        _character,
    )
    compress: str | None = _option(
        "output", None, "CODEC", "compress the output with gzip, bzip2, xz, zstd or deflate"
    )

    summary: str | None = _option(
        "watching", None, "FILE.json", "write the counters and statistics to this file", os.fspath
    )
    report: str | None = _option(
        "watching", None, "FILE.html", "write a web page that shows where the run's time went", os.fspath
    )
    quiet: bool = _option("watching", True, None, "show no progress and no summary", short="-q")
    verbose: bool = _option(
        "watching", False, None, "show each attempt of each task, and all statistics", short="-v"
    )

    def updated(self, given: Mapping[str, Any]) -> "Options":
        """Return these options with the given ones checked and put in. None leaves an option as it is."""
        parsers = {option.name: option.metadata["parse"] for option in fields(self)}
        parsed = {}
        for name, value in given.items():
            if name not in parsers:
                import difflib

                alike = difflib.get_close_matches(name, parsers, 1)
                raise Refused(
                    f"there is no option {name!r}" + (f"; did you mean {alike[0]!r}?" if alike else "")
                )
            try:
                if value is not None:
                    parsed[name] = parsers[name](value)
            except (ValueError, TypeError) as error:
                raise Refused(f"{flag(name)} cannot be {value!r}: {error}") from None
        return replace(self, **parsed)

    def only(self, *groups: str) -> dict[str, Any]:
        """Return the values of some groups' options."""
        return {o.name: getattr(self, o.name) for o in fields(self) if o.metadata["group"] in groups}

    def hadoop_reads(self, url: str) -> bool:
        """Say whether an input is on a file system that is left to Hadoop's Java reader."""
        return bool(self.java_reader and _FOREIGN_URL.match(url))

    def hadoop_writes(self, url: str) -> bool:
        """Say whether an output is on a file system where Hadoop checks, writes and commits it."""
        return bool(self.java_writer and _FOREIGN_URL.match(url))

    @property
    def crash_attempts(self) -> int:
        return self.attempts or 4

    @property
    def error_attempts(self) -> int:
        return self.attempts or 1


def flag(name: str) -> str:
    return "-D" if name == "properties" else "--" + name.replace("_options", "_option").replace("_", "-")
