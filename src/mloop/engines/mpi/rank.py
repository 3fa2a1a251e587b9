"""This process as a rank: joining the others, routing their messages, and leaving with them."""

import atexit
import os
import sys
import threading
from typing import NoReturn

from mloop.base.errors import Refused
from mloop.engines.local.process import ProcessSlot
from mloop.engines.mpi import launcher, library, watchdog
from mloop.engines.mpi.executor import Executor
from mloop.engines.mpi.files import Files
from mloop.engines.mpi.link import Link
from mloop.engines.mpi.messages import COORDINATOR, Answer, Cancel, Forget, News, Question, Start, Stop
from mloop.engines.mpi.slot import RankSlot
from mloop.engines.sharing import Sharing
from mloop.engines.slots import Pool
from mloop.fs import scratch

# How long an interrupted rank waits for the coordinator to end the run in good order.
_GRACE_SECONDS = 5


class Rank:
    def __init__(self, seat: launcher.Seat) -> None:
        self._seat = seat
        worker = ProcessSlot()
        # Its imports overlap with MPI's start, which needs the identity that a worker must not have.
        with launcher.anonymous():
            worker.warm_up()
        comm = library.start(seat)
        self._nodes, self.memory = library.survey(comm)
        self.link = Link(comm)
        launcher.drop_identity()
        self.started_with = dict(os.environ)
        self.files = Files(self.link)
        self.sharing = Sharing(self.files.look)
        self._executor = Executor(self.link, self.files, worker, self.started_with)
        self._slots = [RankSlot(self.link, rank) for rank in range(self.link.size)]
        self.pool = Pool(self._slots.__getitem__)
        self._stopped = threading.Event()
        self._ended = threading.Event()
        self.link.open(self._deliver)

    def _deliver(self, source: int, message: object) -> None:
        match message:
            case Start() | Cancel() | Forget():
                self._executor.deliver(message)
            case Question() | Answer():
                self.files.deliver(source, message)
            case News(news):
                self._slots[source].notify(news)
            case Stop():
                self._stopped.set()

    def serve(self) -> NoReturn:
        """Work for the coordinator until it is done, then end the process."""
        try:
            self._stopped.wait()
        except KeyboardInterrupt:
            try:
                self._clean_up("was told to stop by a signal")
                self._stopped.wait(_GRACE_SECONDS)
            finally:
                # Once MPICH's mpiexec has passed a signal on, it ignores ranks' statuses, but not an abort.
                if self._seat.library == launcher.MPICH_LIBRARY:
                    self.link.abort()
                launcher.leave(1)
        self._clean_up("has stopped")
        self.link.close()
        launcher.leave(0)

    def watch(self, seconds: int) -> None:
        """End the run if another rank falls silent."""

        def lost(rank: int) -> None:
            print(
                f"mloop: rank {rank} on {self._nodes[rank]} has not answered for {seconds} seconds, so the "
                f"run ends. Its node or the network may be down; {watchdog.TIMEOUT} sets how long to wait",
                file=sys.stderr,
                flush=True,
            )
            try:
                self._clean_up(f"has lost rank {rank}")
            finally:
                self.link.abort()

        arguments = (self.link, seconds, lost, self._ended)
        threading.Thread(target=watchdog.watch, args=arguments, name="mloop watchdog", daemon=True).start()

    def dismiss(self, pid: int) -> None:
        """Release the other ranks, which succeed, so that the run's status is the coordinator's."""
        if os.getpid() == pid:
            self._clean_up("has stopped")
            for rank in range(self.link.size):
                self.link.send(rank, Stop())
            self.link.close()
            self._ended.set()

    def _clean_up(self, reason: str) -> None:
        """This cannot wait for exit: once any rank has failed, the launcher kills the rest."""
        self._executor.retire(reason)
        scratch.leave()


_lock = threading.Lock()
_coordinator: Rank | None = None


def join() -> Rank:
    """Return the coordinator. On any other rank this serves it, and never returns."""
    global _coordinator
    with _lock:
        if _coordinator is None:
            seat = launcher.current()
            if seat is None:
                raise Refused(
                    "--engine mpi needs a launcher to start its ranks: put `mpiexec -n N` or `srun` before "
                    "the command. Without one, the local engine uses all of this machine's cores"
                )
            rank = Rank(seat)
            if rank.link.rank != COORDINATOR:
                rank.serve()
            atexit.register(rank.dismiss, os.getpid())
            _coordinator = rank
            rank.watch(watchdog.timeout())
        return _coordinator
