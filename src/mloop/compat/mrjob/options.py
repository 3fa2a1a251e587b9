"""The command line of an mrjob file: mrjob's options, and those of MLoop's whose names are free."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any

from mloop.base.errors import Refused
from mloop.base.options import Options, flag
from mloop.compat.mrjob.step import ROLES

_ENGINES = {"inline": "local", "local": "local", "hadoop": "hadoop", "spark": "spark", "mpi": "mpi"}
_FOREIGN_RUNNERS = {"emr": "EMR", "dataproc": "Dataproc"}
_OWN = (
    *("memory", "no_compile", "master", "queue", "node_python", "platform", "split_size", "encoding"),
    *("encoding_errors", "reducers", "attempts", "backup_tasks", "skip_bad_records"),
    *("overwrite", "summary", "report"),
)
_UNSUPPORTED = {
    "-c --conf-path": "mrjob.conf is not read, so give its options on the command line",
    "--setup": "send what tasks need with --files, --dirs, --archives and --py-files",
    "--step-output-dir": "the output of earlier steps is scratch data",
    "--hadoop-args": "give properties with -D",
}
# These steer only mrjob's own machinery, so a command line that has them gives the same records without.
_NEEDLESS = {
    "--hadoop-streaming-jar": "MLoop does not run jobs through that jar",
    "--hadoop-bin --hadoop-log-dirs --hadoop-tmp-dir": "MLoop goes by Hadoop's own configuration",
    "--local-tmp-dir": "TMPDIR sets the folder for scratch files",
    "--python-bin --task-python-bin": "tasks use this Python, or --node-python on Hadoop",
    "--sort-bin": "MLoop does its own sorting",
    "--label --owner": "-D mapreduce.job.name=NAME names the job",
}
_NEEDLESS_SWITCHES = {
    "--bootstrap-mrjob": "tasks do not use mrjob",
    "--check-input-paths": "inputs are always checked",
    "--read-logs": "a failure is always explained",
}


class Parser(argparse.ArgumentParser):
    raises = False

    def error(self, message: str) -> Any:
        if self.raises:
            raise ValueError(message)
        self.exit(2, f"{self.prog}: {message}; see --help\n")

    def _get_option_tuples(self, option_string: str) -> Any:
        """Keep MLoop's options from making an abbreviation ambiguous that is not so in mrjob."""
        found = super()._get_option_tuples(option_string)
        return [match for match in found if not match[0].dest.startswith("mloop_")] or found


def _dest(option: str) -> str:
    return option.removeprefix("--").replace("-", "_")


def _commas(text: str) -> list[str]:
    return [item for item in text.split(",") if item]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} must be NAME=VALUE")
    return name, value


class _Assign(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: Any = None) -> None:
        setattr(namespace, self.dest, {**(getattr(namespace, self.dest) or {}), values[0]: values[1]})


def add_mrjob_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "args", nargs="*", metavar="INPUT", help="files, directories, globs or URLs (default: stdin)"
    )
    add = parser.add_argument_group("running the job").add_argument
    add("-h", "--help", action="help", help="show this help")
    add(
        *("-r", "--runner"),
        choices=[*_ENGINES, *_FOREIGN_RUNNERS],
        metavar="NAME",
        help="where to run: inline (this process; the default), local (all cores), hadoop, spark or mpi",
    )
    add("-o", "--output-dir", metavar="DIR", help="write the result into this new directory")
    add(
        "--cat-output",
        action=argparse.BooleanOptionalAction,
        help="print the output (default: yes, unless -o is given)",
    )
    add("--no-output", dest="cat_output", action="store_false", default=None, help=argparse.SUPPRESS)
    add("--num-cores", type=int, metavar="N", help="how many processes -r local uses")
    assigning: dict[str, Any] = {"action": _Assign, "type": _assignment, "metavar": "NAME=VALUE"}
    add("-D", "--jobconf", dest="jobconf", help="a Hadoop property", **assigning)
    add("--cmdenv", help="an environment variable for the tasks", **assigning)
    listing: dict[str, Any] = {
        "action": "extend",
        "type": _commas,
        "default": [],
        "metavar": "PATH[#NAME],...",
    }
    add("--files", dest="upload_files", help="files to copy into each task's working directory", **listing)
    add("--dirs", dest="upload_dirs", help="directories to put there", **listing)
    add("--archives", dest="upload_archives", help="archives to unpack there", **listing)
    add("--py-files", help="zip files for the tasks to import from", **listing)
    add("-q", "--quiet", action="store_true", help="show no progress and no summary")
    add("-v", "--verbose", action="store_true", help="show each attempt, and all statistics")
    add("--libjars", **{**listing, "help": argparse.SUPPRESS})
    for name in ("--cleanup", "--cleanup-on-failure"):
        add(name, help=argparse.SUPPRESS)
    add("--spark-master", help=argparse.SUPPRESS)
    add("--no-conf", action="store_true", help=argparse.SUPPRESS)
    for flags in _UNSUPPORTED:
        for name in flags.split():
            add(name, dest=f"unsupported {name}", help=argparse.SUPPRESS)

    add = parser.add_argument_group("running one function on stdin or files, to debug it").add_argument
    for role in ROLES:
        add(f"--{role}", dest=f"run_{role}", action="store_true", help=f"run the {role}")
    add("--step-num", type=int, default=0, metavar="N", help="the step whose function to run, counted from 0")


def add_mloop_options(parser: argparse.ArgumentParser) -> None:
    """Call it after the job has added its own, which keep their names."""
    group = parser.add_argument_group("MLoop's options")
    for option in fields(Options):
        if option.name in _OWN:
            about = option.metadata
            how = {"metavar": about["metavar"]} if about["metavar"] else {"action": "store_true"}
            with suppress(argparse.ArgumentError):
                group.add_argument(flag(option.name), dest=f"mloop_{option.name}", help=about["help"], **how)
    needless: dict[str, Any] = dict.fromkeys(" ".join(_NEEDLESS).split(), "store")
    for name, action in (
        needless | dict.fromkeys(_NEEDLESS_SWITCHES, argparse.BooleanOptionalAction)
    ).items():
        with suppress(argparse.ArgumentError):
            parser.add_argument(name, dest=f"mloop_{_dest(name)}", action=action, help=argparse.SUPPRESS)


def run_options(given: argparse.Namespace, quiet: bool, warn: Callable[[str], None]) -> Options:
    """Return the options of the run that a command line asks for, or refuse."""
    runner = given.runner or "inline"
    if runner in _FOREIGN_RUNNERS:
        raise Refused(f"-r {runner}: {_FOREIGN_RUNNERS[runner]} is not supported; use {', '.join(_ENGINES)}")
    for flags, advice in _UNSUPPORTED.items():
        for name in flags.split():
            if getattr(given, f"unsupported {name}") is not None:
                raise Refused(f"{name} is not supported: {advice}")
    if "NONE" in (given.cleanup, given.cleanup_on_failure):
        warn(
            "--cleanup NONE keeps nothing, since MLoop always removes its scratch files; -o keeps the output"
        )
    for flags, reason in (_NEEDLESS | _NEEDLESS_SWITCHES).items():
        for name in flags.split():
            if (value := getattr(given, f"mloop_{_dest(name)}", None)) is not None:
                warn(f"{name.replace('--', '--no-') if value is False else name} has no effect: {reason}")
    return Options().updated(
        {
            "engine": _ENGINES[runner],
            "workers": 0 if runner == "inline" else given.num_cores,
            "quiet": quiet or given.quiet,
            "verbose": given.verbose,
            **{name: getattr(given, f"mloop_{name}", None) for name in _OWN},
            "master": given.spark_master or getattr(given, "mloop_master", None),
        }
    )
