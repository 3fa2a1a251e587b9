"""The local engine: the shared scheduler on a pool of worker processes that outlive each job."""

import functools
import os
import threading
from typing import cast

from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.local.process import ProcessSlot
from mloop.engines.scheduler import Scheduler
from mloop.engines.slots import Pool

# The running task and the working directory belong to the whole process.
_inline = threading.RLock()


@functools.cache
def _pool(pid: int) -> Pool:
    return Pool(lambda _: ProcessSlot())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalEngine(Engine):
    capabilities = Capabilities(one_machine=True)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if options.workers != 0:
            # Its imports overlap with the driver's.
            cast(ProcessSlot, _pool(os.getpid())[0]).warm_up()

    @property
    def slots(self) -> int:
        return _cores() if self.options.workers is None else max(1, self.options.workers)

    def run(self, submission: Submission) -> None:
        if self.options.workers != 0:
            Scheduler(submission, self.options, _pool(os.getpid()), self.slots).run()
            return
        from mloop.engines.local.inline import InlineSlot

        slot = InlineSlot(submission.plan)
        try:
            with _inline:
                Scheduler(submission, self.options, Pool(lambda _: slot), 1).run()
        except JobFailed as failure:
            # The user's own exception, for a post-mortem.
            raise failure from slot.error and slot.error.__cause__
