"""Say which of a job's Python functions run as native code, and why the others do not.

The job runs on a sample of the input, and MLoop compiles every function that it can. It then shows
the lines that Python's interpreter had to run. No output is written.

examples:
  mloop explain wordcount.py books/
  mloop explain --mrjob mr_wordcount.py books/
"""

import argparse
import sys
from contextlib import suppress
from dataclasses import replace

from mloop.base.errors import Refused
from mloop.cli import arguments, check
from mloop.driver.session import Session, entered
from mloop.tools.check.checker import Stop
from mloop.tools.check.explainer import Explainer

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check.add_job_arguments(parser, ("memory", "skip_bad_records", *check.INPUT_OPTIONS))
    parser.usage = "mloop explain JOB [INPUT ...] [options]"


def run(args: argparse.Namespace) -> int:
    if not check.names_one_program(args):
        raise Refused("give one thing to explain: a JOB with its inputs, or --mrjob")
    options = replace(arguments.options_from(args), workers=0)
    session = Session(options, args.inputs, arguments.params_from(args), args.file)
    explainer = Explainer(session, check.sample_size(args.sample), sys.stdout)
    session.run_instead = explainer.run
    with entered(session), suppress(Stop):
        check.run_program(args, session)
    if not explainer.checked:
        raise Refused("nothing was explained, because no job had a record to read")
    return 0
