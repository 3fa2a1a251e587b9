"""Pack a job into one executable that Hadoop's own `mapred pipes` command can run.

The executable holds the job, MLoop and every package that they import, so the cluster's machines
need only Bash and Python.

example:
  mloop build wordcount.py -o wordcount
  hdfs dfs -put wordcount /
  mapred pipes -input books -output counts -program /wordcount -reduces 3
"""

import argparse
from pathlib import Path

from mloop.api.loading import load
from mloop.cli import arguments
from mloop.engines.hadoop.engine import require_extra
from mloop.shipping.side_files import side_files

_OPTIONS = {
    *("env", "sml_compiler", "node_python", "platform"),
    *("input_format", "encoding", "encoding_errors", "delimiter"),
    *("output_format", "separator", "compress"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop build JOB -o PROGRAM [options]"
    parser.add_argument("job", metavar="JOB", help="a .py, .sml or .mlb file")
    parser.add_argument(
        "-o", "--output", metavar="PROGRAM", required=True, type=Path, help="the file to write"
    )
    arguments.add_task_arguments(parser)
    # Hadoop's default container has 1 GB, of which the JVM may take most.
    arguments.add_options(parser, _OPTIONS)["where"].add_argument(
        "--memory",
        metavar="SIZE",
        default="192M",
        help="memory that a task may use for records (default: %(default)s, to fit what Hadoop gives a task)",
    )


def run(args: argparse.Namespace) -> int:
    require_extra()
    from mloop.tools.build import build

    options = arguments.options_from(args)
    job = load(args.job, sml_compiler=options.sml_compiler)
    build(job, options, arguments.params_from(args), side_files(args.file), args.output)
    return 0
