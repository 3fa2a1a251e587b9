"""Test that a job gives the same result however it is run.

The job runs several times on a sample of the input: twice in the same way, with the input split into
different numbers of pieces, with several reducers, with the combiner applied zero, one and two times,
and as native code. If a result differs, the first key that differs is shown, and the exit status is 1.
In a workflow, each job is checked when the workflow reaches it. No output is written.

examples:
  mloop check wordcount.py books/
  mloop check graph.sml graph.txt --sample 20M
  mloop check --streaming -input books -mapper map.py -combiner sum.py -reducer sum.py -files map.py,sum.py
  mloop check --mrjob mr_wordcount.py books/
"""

import argparse
import os
import sys
from contextlib import redirect_stdout, suppress

from mloop.api.job import Job
from mloop.api.loading import call_workflow, load_program
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.cli import arguments
from mloop.driver.session import Session, entered
from mloop.engines.registry import engine_for

INTERMIXED = True

INPUT_OPTIONS = ("input_format", "encoding", "encoding_errors", "delimiter", "input_options", "limit")
_OPTIONS = ("workers", "memory", "sml_compiler", "reducers", "skip_bad_records", "no_compile", *INPUT_OPTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop check JOB [INPUT ...] [options]"
    add_job_arguments(parser, _OPTIONS)


def add_job_arguments(parser: argparse.ArgumentParser, options: tuple[str, ...]) -> None:
    parser.add_argument("job", metavar="JOB", nargs="?", help="the file that defines the job or workflow")
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="*", default=[], help="the input to take a sample from"
    )
    others = parser.add_argument_group("instead of JOB (put these last, after all other options)")
    others.add_argument(
        "--streaming",
        nargs=argparse.REMAINDER,
        help="a Streaming job, with the arguments that mloop streaming takes",
    )
    others.add_argument("--mrjob", nargs=argparse.REMAINDER, help="an mrjob script and its arguments")
    groups = arguments.add_options(parser, options)
    groups["input"].add_argument(
        "--sample", default="1M", metavar="SIZE", help="roughly how much of each input to use (default: 1M)"
    )
    arguments.add_task_arguments(groups["job"])


def sample_size(text: str) -> int:
    try:
        return Options().updated({"split_size": text}).split_size or 1
    except Refused as refusal:
        raise Refused(str(refusal).replace("--split-size", "--sample")) from None


def _run_job(args: argparse.Namespace, session: Session) -> None:
    program = load_program(args.job)
    if isinstance(program, Job):
        program.run(args.inputs, reducers=session.options.reducers if program.reducers is None else None)
    else:
        call_workflow(program, args.inputs, session.params)


def _run_streaming(words: list[str]) -> None:
    from mloop.cli import streaming

    parser = argparse.ArgumentParser(prog="mloop check --streaming", allow_abbrev=False)
    streaming.add_arguments(parser)
    parser.set_defaults(output="never-written")
    streaming.run(parser.parse_args(words))


def _run_mrjob(script: str, *words: str) -> None:
    from mloop.compat.mrjob.main import run_script

    # Not the inline runner, under which global variables would last from one run to the next.
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        run_script(script, *words, "-r", "local")


def run_program(args: argparse.Namespace, session: Session) -> None:
    if args.streaming:
        _run_streaming(args.streaming)
    elif args.mrjob:
        _run_mrjob(*args.mrjob)
    else:
        _run_job(args, session)


def names_one_program(args: argparse.Namespace) -> bool:
    return sum(map(bool, (args.job, args.streaming, args.mrjob))) == 1


def run(args: argparse.Namespace) -> int:
    if not names_one_program(args):
        raise Refused("give one thing to check: a JOB with its inputs, --streaming or --mrjob")
    options, size = arguments.options_from(args), sample_size(args.sample)
    # First, so that a worker starts while the rest is imported.
    engine_for(options)
    from mloop.tools.check.checker import Checker, Stop

    session = Session(options, args.inputs, arguments.params_from(args), args.file)
    checker = Checker(session, size, sys.stdout)
    session.run_instead = checker.run
    with entered(session), suppress(Stop):
        run_program(args, session)
    if not checker.passed:
        return 1
    if not checker.checked:
        raise Refused("nothing was checked, because no job had a record to read")
    print("The check passed.")
    return 0
