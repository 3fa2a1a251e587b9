"""Run a job or a workflow.

Without -o, the result is printed on stdout. It is sorted by key if the last job groups its records
by key, as a job with a reducer does. Otherwise it is in the order of that job's input.
A task is one piece of a job's work. A SIZE may end in K, M, G or T.

examples:
  mloop run wordcount.py books/ | head
  mloop run wordcount.sml 'logs/*.gz' -o counts --reducers 4
  mloop run graph.sml graph.txt --until-zero gray -o distances
  mloop run wordcount.py hdfs:///books -o hdfs:///counts --engine hadoop
"""

import argparse
import os
import sys
from dataclasses import replace
from typing import Any

from mloop.api.job import Job
from mloop.api.loading import Workflow, call_workflow, load_program
from mloop.api.result import Result
from mloop.api.running import start, working_directory
from mloop.base import without_pandas
from mloop.base.errors import JobFailed, Refused
from mloop.base.options import Options
from mloop.cli import arguments, chain
from mloop.driver.session import Session, entered
from mloop.engines.registry import engine_for, refuse_unused
from mloop.watching import watched

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mloop run JOB [INPUT ...] [-o DIR] [options]"
    parser.add_argument(
        "job",
        metavar="JOB",
        help="a .py file that defines `job` or `main(inputs, params)`, or a Standard ML file (.sml or .mlb)",
    )
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="*",
        default=[],
        help="a file, a directory, a pattern such as '*.txt', a URL, or - for stdin",
    )
    groups = arguments.add_options(parser)
    arguments.add_task_arguments(groups["job"])
    groups["output"].add_argument(
        "-o",
        "--output",
        metavar="DIR",
        help="write the result into this new directory, as part-00000 and so on",
    )
    chains = parser.add_argument_group("running several jobs")
    chain.add_arguments(chains)
    chains.add_argument(
        "--resume", action="store_true", help="continue a failed run, reusing the jobs that it finished"
    )


class _Command:
    def __init__(self, args: argparse.Namespace, session: Session) -> None:
        self._inputs: list[str] = args.inputs
        self._output: str | None = args.output
        self._session = session
        self._steps = chain.steps(args)
        self._programs = [load_program(step.path) for step in self._steps]
        self._is_one_job = (
            len(self._steps) == 1 and isinstance(self._programs[0], Job) and not self._steps[0].loops
        )
        if (
            session.options.workers != 0
            and _is_whole_process()
            and all(type(p) is Job for p in self._programs)
        ):
            without_pandas.hide()
        self._resume: bool = args.resume
        self._published = False
        self._with_outputs: list[Result] = []
        """The results so far whose named outputs belong in the output directory."""

    def _output_options(self, writer: Any, ran_with: Options | None = None) -> dict[str, Any]:
        """The arguments of a job's run beat the command line's options."""
        from mloop.formats.options import settle

        own = ran_with.only("output") if ran_with else {}
        writer, format = own.get("output_format") or writer, self._session.options.output_format
        if writer and format and getattr(settle(writer, "output", {}), "name", None) != format:
            raise Refused(f"--output-format {format} does not apply, since the job names a writer of its own")
        return {
            **self._session.options.only("output"),
            **({"output_format": None} if writer else {}),
            **{name: value for name, value in own.items() if value not in (None, {}) and name != "overwrite"},
        }

    def _check_writer(self) -> None:
        from mloop.driver.printing import stream_writer
        from mloop.languages.python.writers import writer_for

        options, last = self._session.options, self._programs[-1]
        if self._output is None and sys.stdout is None:
            raise Refused("standard output is closed, so the records cannot be printed; give -o")
        if options.overwrite and self._output is None:
            raise Refused("--overwrite does not apply without -o, since the records are printed")
        if not isinstance(last, Job) and not options.output_format:
            return  # The options may be for a writer that only the workflow knows.
        writer = last.writer if isinstance(last, Job) else None
        options = replace(options, **self._output_options(writer))
        if self._output is None:
            stream_writer(writer, options)
        else:
            writer_for(options.output_format or writer, options)

    def _check_ahead(self) -> None:
        """Refuse now what would otherwise be found only after the first jobs have run."""
        from mloop.api.stages import mapper_stage, shuffle_stages
        from mloop.driver import listing
        from mloop.driver.publish import output_for
        from mloop.driver.writing import check_outputs

        options = self._session.options
        if all(type(program) is Job for program in self._programs):
            refuse_unused(options)
        self._check_writer()
        if self._is_one_job:
            return
        for program in self._programs:
            # Another language's job has its parts only once it is run.
            if type(program) is Job:
                mapper_stage(program.mapper)
                check_outputs(program.outputs)
                shuffle_stages(program, program.reducers or options.reducers)
        locations = listing.locations(self._inputs, options)
        self._session.read.update(locations)
        if self._output is not None:
            output_for(self._output, options, locations)

    def _round(self, step: int, inputs: Any, is_last: bool) -> Result | None:
        result = self._run_step(step, inputs, is_last)
        if result is not None and not self._published:
            known = {name for earlier in self._with_outputs for name in earlier.outcome.outputs}
            # A result that is held keeps its scratch, which a long loop has no room for.
            if any(len(output) or name not in known for name, output in result.outputs.items()):
                self._with_outputs.append(result)
        return result

    def _run_step(self, step: int, inputs: Any, is_last: bool) -> Result | None:
        program = self._programs[step]
        publishes = is_last and self._output is not None and not self._with_outputs
        if not isinstance(program, Job):
            self._session.publish_with = self._publish_with if publishes else None
            return self._call(program, inputs if isinstance(inputs, list) else [inputs])
        given: dict[str, Any] = {}
        if program.reducers is None:
            given["reducers"] = self._session.options.reducers
        if not publishes:
            return start(program, inputs or [], given=given)
        self._published = True
        given |= self._output_options(program.writer)
        return start(program, inputs or [], self._output, given=given, keep_pairs=False)

    def _publish_with(self, writer: Any, options: Options) -> tuple[str, Options]:
        assert self._output is not None
        self._published = True
        given = self._output_options(writer, options)
        return self._output, replace(options, overwrite=False).updated(given)

    def _call(self, main: Workflow, inputs: list[Any]) -> Result | None:
        result = call_workflow(main, inputs, self._session.params)
        if not isinstance(result, Result) and (result is not None or self._output is not None):
            raise JobFailed(f"main returned {result!r:.80}, and must return the Result of its last job")
        if result is None:
            self._session.tell("main returned no Result, so no records are printed")
        return result

    def run(self) -> Result | None:
        """Run everything, and return the result if it is still to be printed."""
        self._check_ahead()
        if not self._is_one_job:
            from mloop.driver.checkpoints import Checkpoints

            command = working_directory(), self._steps[0].path, self._inputs, self._output
            self._session.checkpoints = Checkpoints.open(command, self._resume, self._session)
        result = chain.run(self._steps, self._inputs, self._round)
        if result is None or self._output is None:
            self._mention_outputs()
            return result
        if not self._published:
            earlier = [one for one in self._with_outputs if one is not result]
            options = self._output_options(result.outcome.writer, result.outcome.options)
            result.save_with(earlier, self._output, None, options)
        return None

    def _mention_outputs(self) -> None:
        for result in self._with_outputs:
            for name, output in result.outputs.items():
                if len(output):
                    self._session.warn(f"the records of the output {name!r} are not printed; -o keeps them")

    def show(self, result: Result) -> None:
        from mloop.driver.printing import write_to_stream

        outcome = result.outcome
        write_to_stream(
            outcome,
            outcome.options.updated(self._output_options(outcome.writer, outcome.options)),
            sys.stdout.buffer,
        )


def _is_whole_process() -> bool:
    """Say whether the interpreter was started just for this command, and not by a debugger or a program."""
    return sys.orig_argv[1:] in (sys.argv, ["-m", "mloop", *sys.argv[1:]]) and sys.argv[1:2] == ["run"]


def run(args: argparse.Namespace) -> int:
    options = arguments.options_from(args)
    if options.workers == 0 and os.environ.get("PYTHONHASHSEED") != "0" and _is_whole_process():
        # Tasks run in this process, so it needs the hash seed that workers have.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "PYTHONHASHSEED": "0"})
    # First, so that a worker starts while the job loads, and so that only one MPI rank goes on.
    engine_for(options)
    session = Session(options, args.inputs, arguments.params_from(args), args.file)
    succeeded = False
    try:
        with entered(session), watched(session) as display:
            command = _Command(args, session)
            if (result := command.run()) is not None:
                display.close()
                command.show(result)
        succeeded = True
    except BrokenPipeError:
        succeeded = True
        raise
    except Refused as refusal:
        if any(job.attempts for job in session.jobs):
            raise JobFailed(str(refusal)) from None
        raise
    finally:
        if session.checkpoints:
            session.checkpoints.close(succeeded)
    return 0
