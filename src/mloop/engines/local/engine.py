"""The local engine: the shared scheduler on a pool of worker processes that outlive each job."""

import functools
import os
import threading
from dataclasses import replace
from typing import cast

from mloop.base import resources
from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.local.process import ProcessSlot
from mloop.engines.local.starting import fork_server
from mloop.engines.scheduler import Scheduler
from mloop.engines.slots import Pool

# The running task and the working directory belong to the whole process.
_inline = threading.RLock()


@functools.cache
def _pool(pid: int) -> Pool:
    return Pool(lambda _: ProcessSlot(fork_server()))


def _fitted(options: Options) -> Options:
    """Choose the workers and the memory that the user has left open, so that they fit in what is allowed."""
    room = resources.memory() - resources.PROCESS_BYTES
    workers = options.workers
    if workers is None:
        least = resources.task_memory(options, share=0)
        workers = min(resources.cores(), resources.tasks_within(room, least))
    return replace(options, workers=workers, memory=resources.task_memory(options, room // max(1, workers)))


class LocalEngine(Engine):
    capabilities = Capabilities(one_machine=True)

    def __init__(self, options: Options) -> None:
        super().__init__(_fitted(options))
        if options.workers != 0:
            # Its imports overlap with the driver's.
            cast(ProcessSlot, _pool(os.getpid())[0]).warm_up()

    @property
    def slots(self) -> int:
        return self.options.workers or 1

    def run(self, submission: Submission) -> None:
        if self.options.workers != 0:
            Scheduler(submission, self.options, _pool(os.getpid()), self.slots).run()
            return
        from mloop.engines.local.inline import InlineSlot

        slot = InlineSlot(submission.plan, submission.needs.streams)
        try:
            with _inline:
                Scheduler(submission, self.options, Pool(lambda _: slot), 1).run()
        except JobFailed as failure:
            # The user's own exception, for a post-mortem.
            raise failure from slot.error and slot.error.__cause__
