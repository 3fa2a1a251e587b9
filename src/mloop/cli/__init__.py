"""The `mloop` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`, and its docstring is its
help. One with `INTERMIXED` takes options among its other arguments. Only the chosen one is imported,
because start-up is most of a small job's time.
"""

import gc
import importlib
import sys
from collections.abc import Sequence
from itertools import pairwise

from mloop.base.exits import guarded

COMMANDS = {
    "run": "run a job or a workflow",
    "streaming": "run a Hadoop Streaming command line",
    "mrjob": "run a program that was written for mrjob",
    "check": "test that a job gives the same result however its input is split and combined",
    "explain": "say which of a job's functions run as native code, and why others do not",
    "build": "pack a job into one executable for Hadoop's `mapred pipes`",
    "cluster": "start and stop a Hadoop cluster on this machine",
    "fs": "list, copy and remove files, locally, on HDFS or on S3",
    "doctor": "check which engines and languages are ready, and say how to install what is missing",
}

EXAMPLES = """examples:
  mloop run wordcount.py books/
  mloop run wordcount.sml books/ -o counts
  mloop run wordcount.py hdfs:///books -o hdfs:///counts --engine hadoop
  mpiexec -n 8 mloop run wordcount.py books/ -o counts --engine mpi"""


def _run(argv: list[str]) -> int:
    import argparse  # Only now, so that the workers start sooner.

    top = argparse.ArgumentParser(
        prog="mloop",
        description="Run MapReduce jobs on this machine's cores, on Hadoop or Spark, or under MPI.",
        epilog="commands:\n"
        + "".join(f"  {name:<11}{summary}\n" for name, summary in COMMANDS.items())
        + "\n"
        + EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if argv[:1] == ["--version"]:
        from importlib.metadata import version

        top.add_argument("--version", action="version", version=f"mloop {version('mloop-mapreduce')}")
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see `mloop COMMAND --help`")
    name = top.parse_args(argv[:1] or ["--help"]).command
    command = importlib.import_module(f"mloop.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"mloop {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    parse = parser.parse_intermixed_args if hasattr(command, "INTERMIXED") else parser.parse_args
    return int(command.run(parse(argv[1:])))


def _start_workers_early(argv: list[str]) -> None:
    """Let the workers' imports overlap with this process's, if the command looks like a local run."""
    words = [part for word in argv for part in word.split("=", 1)]
    given = dict(pairwise(words))
    is_local = given.get("--engine", "local") == "local" and given.get("--workers") != "0"
    if argv[:1] in (["run"], ["check"], ["explain"]) and is_local and {"-h", "--help"}.isdisjoint(argv):
        from mloop.engines.local.starting import start_early

        start_early(argv[1:] if argv[0] == "run" else ())  # The others read only a sample.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""

    def run() -> int:
        # Importing the libraries makes many objects and no garbage; the default scans them again and again.
        gc.set_threshold(100_000)
        words = list(sys.argv[1:] if argv is None else argv)
        _start_workers_early(words)
        return _run(words)

    return guarded(run)
