"""Test that a job's result does not depend on how it is run.

A sample of the input is run twice, in several numbers of splits, with several reducers, and with the combiner
applied zero, one and two times. The first key whose result differs is shown, and the exit status is 1.
Each job of a workflow is checked as it comes, and no output is written.

examples:
  mloop check wordcount.py books/
  mloop check graph.sml graph.txt --sample 20M
"""

import argparse
import sys
from contextlib import suppress

from mloop.api.job import Job
from mloop.api.loading import call_workflow, load_program
from mloop.cli import arguments
from mloop.driver.session import Session, entered
from mloop.engines import engine_for
from mloop.errors import Refused
from mloop.options import Options

INTERMIXED = True

_OPTIONS = (
    *("workers", "memory", "sml_compiler", "reducers", "skip_bad_records"),
    *("input_format", "encoding", "encoding_errors", "delimiter"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop check JOB [INPUT ...] [options]"
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("inputs", metavar="INPUT", nargs="*", default=[])
    groups = arguments.add_options(parser, _OPTIONS)
    groups["input"].add_argument(
        "--sample", default="1M", metavar="SIZE", help="about how much of each input to use (default 1M)"
    )
    arguments.add_task_arguments(groups["job"])


def _sample_size(text: str) -> int:
    try:
        return Options().updated({"split_size": text}).split_size or 1
    except Refused as refusal:
        raise Refused(str(refusal).replace("--split-size", "--sample")) from None


def run(args: argparse.Namespace) -> int:
    options, size = arguments.options_from(args), _sample_size(args.sample)
    # First, so that a worker starts while the rest is imported.
    engine_for(options)
    from mloop.checking.checker import Checker, Stop

    session = Session(options, args.inputs, arguments.params_from(args), args.file)
    checker = Checker(session, size, sys.stdout)
    session.run_instead = checker.run
    with entered(session), suppress(Stop):
        program = load_program(args.job)
        if isinstance(program, Job):
            program.run(args.inputs, reducers=options.reducers if program.reducers is None else None)
        else:
            call_workflow(program, args.inputs, session.params)
    if not checker.passed:
        return 1
    if not checker.checked:
        raise Refused("nothing was checked, because no job had a record to read")
    print("No result depends on how the job is run.")
    return 0
