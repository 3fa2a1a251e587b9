"""The `mloop` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`, and its docstring is its
help. One with `INTERMIXED` takes options among its other arguments. Only the chosen one is imported,
because start-up is most of a small job's time.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence

from mloop.errors import MLoopError

_CALM_SECONDS = 2

COMMANDS = {
    "run": "run a job or a workflow",
    "streaming": "run a Hadoop Streaming command line",
    "check": "test that a job's result does not depend on splits or combining",
    "build": "write one executable for stock `mapred pipes`",
    "cluster": "start and stop a Hadoop cluster on this machine",
    "fs": "list, copy and remove files, locally or on HDFS",
    "doctor": "say what each engine and language needs, and how to get it",
}

EXAMPLES = """examples:
  mloop run wordcount.py books/
  mloop run wordcount.sml books/ -o counts
  mloop run wordcount.py hdfs:///books -o hdfs:///counts --engine hadoop
  mpiexec -n 8 mloop run wordcount.py books/ -o counts --engine mpi"""


def _parse(argv: list[str]) -> argparse.Namespace:
    top = argparse.ArgumentParser(
        prog="mloop",
        description="Run MapReduce jobs on this machine's cores, on Hadoop or under MPI.",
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
    parser.set_defaults(run=command.run)
    parse = parser.parse_intermixed_args if hasattr(command, "INTERMIXED") else parser.parse_args
    return parse(argv[1:])


class _Signalled(KeyboardInterrupt):
    """SIGTERM and SIGHUP unwind like Ctrl-C, so that workers stop and scratch is removed."""


def _unwind_on_signals() -> None:
    calm_until = 0.0

    def unwind(number: int, frame: object) -> None:
        nonlocal calm_until
        # A key that is held down would break off the cleaning up. A later press still does.
        if time.monotonic() >= calm_until:
            calm_until = time.monotonic() + _CALM_SECONDS
            raise _Signalled(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, unwind)


def guarded(run: Callable[[], int]) -> int:
    """Run a command, and turn however it ends into a message and an exit status."""
    _unwind_on_signals()
    # Or NumPy's idle threads would spin for a while, on the cores that the workers are starting on.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        status = run()
        sys.stdout.flush()
    except MLoopError as error:
        print(f"mloop: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        print("mloop: interrupted", file=sys.stderr)
        return 128 + int(interrupt.args[0] if isinstance(interrupt, _Signalled) else signal.SIGINT)
    except BrokenPipeError:
        # The reader has what it wanted. Without this, Python complains when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""

    def run() -> int:
        # Importing the libraries makes many objects and no garbage; the default scans them again and again.
        gc.set_threshold(100_000)
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        return int(args.run(args))

    return guarded(run)
