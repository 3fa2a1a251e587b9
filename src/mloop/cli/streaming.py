"""Run a Hadoop Streaming command line: type `mloop streaming` in place of `mapred streaming`.

A path that is not a URL is a local path on every engine, unless -fs names another file system.
Options can come in any order. An option that MLoop does not support gives an error.

examples:
  mloop streaming -input books -output counts -mapper map.py -reducer reduce.py -files map.py,reduce.py
  mloop streaming -input hdfs:///logs -output hdfs:///errors -mapper 'sed -n /ERROR/p' --engine hadoop
"""

import argparse
import getpass
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mloop import fs
from mloop.api.running import start
from mloop.base.errors import Refused
from mloop.base.options import assignments
from mloop.cli import arguments
from mloop.compat.streaming.files import TaskFiles
from mloop.compat.streaming.properties import Properties
from mloop.driver.session import Session, entered
from mloop.engines.registry import engine_for, refuse_unused
from mloop.fs import hadoop_site
from mloop.fs.local import local_form
from mloop.watching import watched

_OPTIONS = (
    *(
        "engine",
        "workers",
        "memory",
        "master",
        "queue",
        "node_python",
        "platform",
        "split_size",
        "split_records",
    ),
    *("attempts", "backup_tasks", "skip_bad_records", "overwrite", "watching"),
)
_UNSUPPORTED = {
    "libjars": "MLoop runs no Java classes of a job's own",
    "inputreader": "MLoop runs no Java record readers",
    "mapdebug": "a failure shows the end of the command's stderr",
    "reducedebug": "a failure shows the end of the command's stderr",
    "background": "the command waits for its job, so use the shell's &",
    "jt": "--engine chooses where the job runs",
    "tokenCacheFile": "set HADOOP_TOKEN_FILE_LOCATION",
}
# These flags are other ways to set a property.
_PROPERTIES = {
    "numReduceTasks": "mapreduce.job.reduces",
    "partitioner": "mapred.partitioner.class",
    "fs": "fs.defaultFS",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop streaming -input PATH -output DIR -mapper COMMAND [-reducer COMMAND] [options]"
    group = parser.add_argument_group("Streaming's options")

    def flag(names: str, metavar: str, help: str, **how: Any) -> None:
        action = group.add_argument(
            *(f"-{name}" for name in names.split()), metavar=metavar, help=help, **how
        )
        # Hadoop takes two dashes too.
        how["dest"] = action.dest
        group.add_argument(*(f"--{name}" for name in names.split()), help=argparse.SUPPRESS, **how)

    several = {"action": "extend", "nargs": "+", "default": []}
    flag("input", "PATH", "a file, directory, pattern or URL, or several separated by commas", **several)
    flag("output", "DIR", "a new directory for the output files")
    flag("mapper", "COMMAND", "the mapper; it runs without a shell, once for each piece of the input")
    flag("combiner", "COMMAND", "the combiner; it runs on the sorted output of each map task")
    flag(
        "reducer",
        "COMMAND",
        "the reducer, or NONE or aggregate (default: output the mapper's records, sorted)",
    )
    flag("numReduceTasks", "N", "the number of reduce tasks and output files (default: 1)")
    flag("file", "PATH", "a file to copy into each task's working directory", **several)
    flag("files cacheFile", "PATH[#NAME],...", "files to copy there; #NAME renames the copy", **several)
    flag("archives cacheArchive", "PATH[#NAME],...", "archives to unpack there", **several)
    flag("cmdenv", "NAME=VALUE", "an environment variable for the commands", **several)
    flag(
        "D jobconf", "NAME=VALUE", "a Hadoop property, by its old or new name", dest="definitions", **several
    )
    flag("conf", "FILE.xml", "a file of Hadoop properties", **several)
    flag("fs dfs", "URL", "the file system for -input and -output paths that are not URLs")
    flag("partitioner", "CLASS", "KeyFieldBasedPartitioner or HashPartitioner")
    flag(
        "inputformat",
        "CLASS",
        "TextInputFormat, KeyValueTextInputFormat, NLineInputFormat or SequenceFileAsTextInputFormat",
    )
    flag("outputformat", "CLASS", "TextOutputFormat")
    flag("io", "text", argparse.SUPPRESS, default="text")
    for name in _UNSUPPORTED:
        flag(name, "VALUE", argparse.SUPPRESS, nargs="?", const="")
    group.add_argument("-lazyOutput", action="store_true", help="do not write empty output files")
    group.add_argument("-verbose", action="store_true", help=argparse.SUPPRESS)
    group.add_argument("-help", "-info", action="help", help=argparse.SUPPRESS)
    arguments.add_options(parser, _OPTIONS)


def _listed(given: Iterable[str]) -> Iterator[str]:
    """Split at the commas outside braces, except in the name of something that exists."""
    for paths in map(local_form, given):
        whole = "," not in paths or (fs.scheme(paths) == "file" and fs.exists(paths))
        yield from [paths] if whole else filter(None, map(local_form, re.split(r",(?![^{}]*\})", paths)))


def _assignments(flag: str, given: list[str]) -> Iterator[tuple[str, str]]:
    try:
        for text in given:
            yield from assignments([text]).items()
    except ValueError as error:
        raise Refused(f"{flag} {error}") from None


def _properties(args: argparse.Namespace) -> Properties:
    return Properties(
        [
            *(entry for path in args.conf for entry in hadoop_site.read_file(Path(local_form(path)))),
            *_assignments("-D", args.definitions),
            *((name, value) for flag, name in _PROPERTIES.items() if (value := getattr(args, flag))),
        ]
    )


def _on(system: str, path: str) -> str:
    """Resolve a path as Hadoop does against its default file system."""
    if system == "local" or system.startswith("file:") or "://" in path:
        return path
    root = system if system.endswith("://") else system.removesuffix("/")
    return root + posixpath.join("/user", getpass.getuser(), path)


def _check(args: argparse.Namespace) -> None:
    for name, reason in _UNSUPPORTED.items():
        if getattr(args, name) is not None:
            raise Refused(f"-{name} is not supported: {reason}")
    if args.io != "text":
        raise Refused(f"-io {args.io} is not supported: commands read and write lines of text")
    for name in ("input", "output"):
        if not getattr(args, name):
            raise Refused(f"-{name} is required; see mloop streaming --help")


def run(args: argparse.Namespace) -> int:
    _check(args)
    options = arguments.options_from(args)
    # First, so that a worker starts while the rest is imported, and so that only one MPI rank goes on.
    engine_for(options)
    refuse_unused(options)
    from mloop.compat.streaming.job import CommandLine, Translation

    properties = _properties(args)
    system = properties.text("fs.defaultFS", "local")
    given = CommandLine(
        inputs=[_on(system, path) for path in _listed(args.input)],
        output=_on(system, local_form(args.output)),
        mapper=args.mapper,
        combiner=args.combiner,
        reducer=args.reducer,
        input_format=args.inputformat,
        output_format=args.outputformat,
        lazy_output=args.lazyOutput,
        variables=dict(_assignments("-cmdenv", args.cmdenv)),
    )
    session = Session(options, given.inputs)
    with closing(TaskFiles()) as files, entered(session), watched(session):
        files.add_all([*args.file, *_listed(args.files)])
        files.add_all(_listed(args.archives), archive=True)
        found = Translation(given, properties, files, options, session.warn)
        start(found.job, given.inputs, given.output, None, files.paths, found.options, keep_pairs=False)
    return 0
