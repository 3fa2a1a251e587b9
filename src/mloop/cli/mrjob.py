"""Run a program that was written for mrjob, with no edit: put `mloop mrjob` in place of `python`.

Its imports of mrjob, and those of its helper modules, get MLoop's modules. mrjob need not be installed.

examples:
  mloop mrjob wordcount.py books/ -r local
  mloop mrjob -m jobs.wordcount hdfs:///books -r hadoop -o hdfs:///counts
  mloop mrjob wordcount.py --help
"""

import argparse

from mloop.compat.mrjob.main import run_module, run_script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop mrjob [-m] JOB [the job's arguments]"
    parser.add_argument("-m", dest="is_module", action="store_true", help="JOB is a module's name")
    parser.add_argument("words", nargs=argparse.PARSER, metavar="JOB", help="a Python file")


def run(args: argparse.Namespace) -> int:
    return (run_module if args.is_module else run_script)(*args.words)
