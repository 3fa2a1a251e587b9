"""The class that an mrjob file derives its job from."""

import sys
from typing import TYPE_CHECKING

from mloop.base.exits import guarded
from mloop.compat.mrjob.base import BaseJob
from mloop.compat.mrjob.step import ROLES

if TYPE_CHECKING:
    from mloop.compat.mrjob.runner import Runner


class MRJob(BaseJob):
    """A job of one or more steps.

    Define any of `mapper(key, value)`, `combiner(key, values)` and `reducer(key, values)`, each with optional
    `_init`, `_final`, `_cmd` and `_pre_filter` methods, or `mapper_raw(path, uri)`, or else `steps()`.
    """

    @classmethod
    def run(cls) -> None:
        """Run the job as the command line says. A failure ends the process with MLoop's exit status."""

        def execute() -> int:
            cls().execute()
            return 0

        if status := guarded(execute):
            sys.exit(status)

    def execute(self) -> None:
        for role in ROLES:
            if getattr(self.options, f"run_{role}"):
                getattr(self, f"run_{role}")(self.options.step_num)
                return
        self.run_job()

    def run_job(self) -> None:
        """Run all steps, and print the output unless it goes to a directory."""
        # Imported late, since tasks load this module too.
        from mloop.compat.mrjob.runner import Runner

        self.set_up_logging(quiet=self.options.quiet, verbose=self.options.verbose)
        prints = not self.options.output_dir if self.options.cat_output is None else self.options.cat_output
        with Runner(self, is_command=True, keeps_output=prints) as runner:
            runner.run()
            if prints:
                self.stdout.writelines(runner.cat_output())
                self.stdout.flush()

    def make_runner(self) -> "Runner":
        from mloop.compat.mrjob.runner import Runner

        return Runner(self)
