"""Running an mrjob job's steps, each as an MLoop job that reads the result of the one before."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any, Self

from mloop.api.result import Result
from mloop.api.running import start
from mloop.base.errors import JobFailed, MLoopError, Refused
from mloop.base.options import Options
from mloop.compat.mrjob.base import FILE_NAMES, BaseJob
from mloop.compat.mrjob.conf import combine_lists
from mloop.compat.mrjob.filesystem import Filesystem
from mloop.compat.mrjob.options import run_options
from mloop.compat.mrjob.step import StepFailedException
from mloop.compat.streaming.files import TaskFiles
from mloop.driver.session import Session, entered
from mloop.engines.registry import engine_for, refuse_unused
from mloop.fs.local import local_form
from mloop.fs.scratch import Scratch
from mloop.watching import watched

_CONFIGURATIONS = ("$MRJOB_CONF", "~/.mrjob.conf", "/etc/mrjob.conf")


class Runner:
    """What `MRJob.make_runner` returns. Leaving its `with` block removes all output but that of `-o`."""

    def __init__(self, job: BaseJob, *, is_command: bool = False, keeps_output: bool = True) -> None:
        self._job = job
        self.alias: str = job.options.runner or "inline"
        self.fs = Filesystem()
        self._is_command = is_command
        self._keeps_output = keeps_output
        self._session = Session(Options())
        self._session.options = run_options(job.options, not is_command, self._session.warn)
        # First, so that a worker starts while the rest is imported, and so that only one MPI rank goes on.
        engine_for(self._session.options)
        refuse_unused(self._session.options)
        self._output: str | None = job.options.output_dir and local_form(job.options.output_dir)
        self._result: Result | None = None
        self._counters: list[dict[str, int]] = []
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup()

    def cleanup(self) -> None:
        self._result = None
        self._resources.close()

    def run(self) -> None:
        """Raises `Refused` or `StepFailedException`; with `-r inline`, what the job's own code raised."""
        if self._session.jobs:
            raise MLoopError("a runner runs its job once; make another to run it again")
        from mloop.compat.mrjob.translation import translate
        from mloop.driver import listing
        from mloop.driver.publish import Output

        job, session = self._job, self._session
        self._warn_of_configuration()
        inputs = self._inputs()
        session.inputs = set(inputs)
        with closing(TaskFiles()) as files, entered(session), watched(session):
            session.params = {FILE_NAMES: self._gather(files)}
            imports = [files.add(path) for path in job.options.py_files]
            steps = translate(job, inputs, files, imports, session, self._keeps_output)
            if self._output and len(steps) > 1:
                # Or the output would be refused only after the earlier steps have run.
                read = listing.locations(inputs, session.options)
                Output(self._output, session.options.overwrite, read)
            source: Any = inputs
            for number, (step, options) in enumerate(steps):
                output = self._output if number == len(steps) - 1 else None
                keep = output is None or self._keeps_output
                options["overwrite"] = session.options.overwrite
                try:
                    source = start(step, source, output, None, files.paths, options, keep_pairs=keep)
                except JobFailed as failure:
                    raise self._explained(failure, number, len(steps)) from None
                self._counters.append(dict(source.counters))
        self._result = source

    def _explained(self, failure: JobFailed, number: int, count: int) -> BaseException:
        cause = failure.__cause__
        if self._session.options.workers == 0 and isinstance(cause, Exception) and not self._is_command:
            cause.add_note(str(failure).partition("\n")[0].removesuffix(":"))
            return cause
        return StepFailedException(str(failure), number, count)

    def _warn_of_configuration(self) -> None:
        for path in () if self._job.options.no_conf else _CONFIGURATIONS:
            if os.path.isfile(path := os.path.expanduser(os.path.expandvars(path))):
                self._session.warn(
                    f"{path} is not read; give its options on the command line, with --no-conf"
                )

    def _scratch(self) -> str:
        scratch = Scratch()
        # Holds the object, whose folder would go with it.
        self._resources.callback(lambda: scratch.remove())
        return scratch.path

    def _inputs(self) -> list[str]:
        paths = [local_form(os.fspath(path)) for path in self._job.options.args] or ["-"]
        if "-" in paths and (stream := self._job._sandboxed.get("stdin")) is not None:
            copy = f"{self._scratch()}/stdin"
            with open(copy, "wb") as file:
                # It may be any iterable of lines, with or without their ends.
                file.writelines(line.removesuffix(b"\n") + b"\n" for line in stream)
            return [copy if path == "-" else path for path in paths]
        return paths

    def _gather(self, files: TaskFiles) -> dict[str, str]:
        """Add the job's files, and return the names in tasks of those that file options give."""
        job, options = self._job, self._job.options
        files.add_all(combine_lists(options.upload_files, job.files(), options.upload_dirs, job.dirs()))
        files.add_all(combine_lists(options.upload_archives, job.archives()), archive=True)
        # Parsed again, since the job's `load_args` may have changed the values.
        given = job.arg_parser.parse_intermixed_args(job._cl_args)
        names: dict[str, str] = {}
        for option in sorted(job._file_dests):
            value = getattr(given, option)
            for path in value if isinstance(value, list) else [value] if value else []:
                name = os.path.basename(path)
                if value == job.arg_parser.get_default(option) and not os.path.exists(path):
                    continue  # A default may name one of FILES.
                names[path] = files.add(f"{path}#{len(names)}-{name}" if name in files else path)
        script = job.mr_job_script() or ""
        if os.path.isfile(script) and os.path.basename(script) not in files:
            files.add(script)
        return names

    def _finished(self) -> Result:
        if self._result is None:
            raise Refused("there is no output: call run() first, and read it inside the runner's with block")
        return self._result

    def cat_output(self) -> Iterator[bytes]:
        """Yield the output's bytes in chunks, in the order of the last reducer's keys."""
        from mloop.formats.text_output import to_lines

        for batch in self._finished().outcome.batches():
            yield bytes(to_lines(batch))

    def counters(self) -> list[dict[str, dict[str, int]]]:
        """Return, for each step that has finished, its counters by group and name."""
        steps = []
        for counters in self._counters:
            groups: dict[str, dict[str, int]] = {}
            for full_name, amount in counters.items():
                group, _, name = full_name.rpartition(",")
                groups.setdefault(group, {})[name] = amount
            steps.append(groups)
        return steps

    def get_output_dir(self) -> str:
        """Return the directory of the part files. Without `-o` it is a temporary one."""
        if self._output is None:
            output = f"{self._scratch()}/output"
            self._finished().save(output)
            self._output = output
        return self._output
