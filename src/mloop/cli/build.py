"""Write one executable that stock `mapred pipes` runs.

It holds the job, MLoop and every package that they import. The nodes need only Bash and Python. To fit
Hadoop's default containers, --memory is 192M here unless it is given.

example:
  mloop build wordcount.py -o wordcount
  hdfs dfs -put wordcount /
  mapred pipes -input books -output counts -program /wordcount -reduces 3
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from mloop.api.job import Job
from mloop.api.loading import load
from mloop.api.stages import mapper_stage, shuffle_stages
from mloop.cli import arguments
from mloop.core.identity import IdentityReducer
from mloop.core.partition import HashPartitioner
from mloop.core.plan import Plan, Source
from mloop.driver.request import side_files
from mloop.engines.hadoop.engine import require_extra
from mloop.errors import Refused
from mloop.formats.registry import reader_for, writer_for
from mloop.options import Options

_OPTIONS = {
    *("memory", "sml_compiler", "node_python", "platform"),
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
    arguments.add_options(parser, _OPTIONS)


def _plan(job: Job, options: Options, params: dict[str, object], files: list[str], reducers: int) -> Plan:
    def warn(text: str) -> None:
        if reducers:  # Once, not for each plan.
            print(f"mloop: {text}", file=sys.stderr)

    job = job.completed(replace(options, reducers=reducers), params, files, warn)
    stages = shuffle_stages(job, reducers)
    return Plan(
        sources=[Source(reader_for(job.reader or options.input_format, options), mapper_stage(job.mapper))],
        reducers=reducers,
        partitioner=stages.partitioner or HashPartitioner(),
        reducer=stages.reducer or IdentityReducer(),
        combiner=stages.combiner,
        value_order=stages.value_order,
        writer=writer_for(job.writer or options.output_format, options),
        params=params,
        memory=options.memory,
        compress_blocks=True,
    )


def run(args: argparse.Namespace) -> int:
    require_extra()
    from mloop.engines.hadoop.building import build

    # Hadoop's default container has 1 GB, of which the JVM may take most.
    options = arguments.options_from(args).updated({"memory": args.memory or "192M"})
    job = load(args.job, sml_compiler=options.sml_compiler)
    if job.total_order:
        raise Refused("total_order samples the input before the job; use `mloop run --engine hadoop`")
    params, files = arguments.params_from(args), side_files(args.file)
    map_only, shuffled = (_plan(job, options, params, files, reducers) for reducers in (0, 1))
    build(map_only, shuffled, files, options, args.output)
    return 0
