"""Run a program that was written for mrjob, unchanged: type `mloop mrjob` in place of `python`.

When the program or its helper modules import mrjob, they get MLoop's own version of it.
So mrjob does not have to be installed.

examples:
  mloop mrjob wordcount.py books/ -r local
  mloop mrjob -m jobs.wordcount hdfs:///books -r hadoop -o hdfs:///counts
  mloop mrjob wordcount.py --help
"""

import argparse

from mloop.compat.mrjob.main import run_module, run_script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop mrjob [-m] JOB [the job's arguments]"
    parser.add_argument(
        "-m",
        dest="is_module",
        action="store_true",
        help="treat JOB as the name of a module, as python -m does",
    )
    parser.add_argument(
        "words", nargs=argparse.PARSER, metavar="JOB", help="a Python file, followed by its own arguments"
    )


def run(args: argparse.Namespace) -> int:
    return (run_module if args.is_module else run_script)(*args.words)
