"""The MPI engine: the shared scheduler on the coordinator, with one slot for each rank."""

import os
import pickle
from collections.abc import Sequence
from dataclasses import replace

from mloop.base import resources
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.mpi.messages import COORDINATOR
from mloop.engines.mpi.rank import join
from mloop.engines.scheduler import Scheduler
from mloop.engines.slots import Segment
from mloop.fs.scratch import Scratch
from mloop.shipping import parcel


class MpiEngine(Engine):
    capabilities = Capabilities(joins_ranks=True)

    def __init__(self, options: Options) -> None:
        """Returns on the coordinator only."""
        self._rank = join()
        share = self._rank.memory - resources.PROCESS_BYTES
        super().__init__(replace(options, memory=resources.task_memory(options, share)))

    @property
    def slots(self) -> int:
        return self._rank.link.size

    def scratch(self) -> Scratch:
        return self._rank.sharing.scratch()

    def place(self, paths: Sequence[str], scratch: Scratch) -> Sequence[str]:
        return self._rank.sharing.place(paths, scratch)

    def run(self, submission: Submission) -> None:
        rank = self._rank
        # Such a rank would write its parts into a folder of the same name, where nobody would find them.
        if submission.directory and (blind := rank.sharing.blind_worker(submission.directory)) is not None:
            raise Refused(f"{blind} cannot see the output's folder; put it on a shared file system or HDFS")
        hidden = rank.sharing.hidden([*submission.payload.files, *submission.plan.stage_files])
        scratch = Scratch()
        try:
            # Each rank fetches it, so that a thousand ranks do not mean a thousand copies in memory.
            path = f"{scratch.path}/parcel"
            parcel.pack(submission.payload, hidden, rank.started_with, path)
            paths = [path, *submission.payload.arrays]
            label = pickle.dumps([Segment(COORDINATOR, each, 0, os.path.getsize(each)) for each in paths])
            labelled = replace(submission, payload=submission.payload._replace(data=label, environment={}))
            Scheduler(labelled, self.options, rank.pool, self.slots).run()
        finally:
            scratch.remove()
