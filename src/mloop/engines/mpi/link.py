"""Carrying pickled messages between ranks, from any thread. It knows nothing of what they mean.

One thread makes every MPI call. MPI's own waits spin on a core that a task needs, so this thread polls, and
sleeps longer the longer nothing has happened.
"""

from __future__ import annotations

import os
import pickle
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py import MPI

_SHORTEST_PAUSE = 50e-6
_LONGEST_PAUSE = 5e-3
# A message waits for at most this share of the silence before it.
_PAUSE_RATIO = 0.05


class Link:
    """Messages from one rank to another arrive in order."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self.rank, self.size = comm.rank, comm.size
        self._outbox: queue.SimpleQueue[tuple[int, bytes, threading.Event] | None] = queue.SimpleQueue()
        self._sending: list[tuple[MPI.Request, threading.Event]] = []
        self._receiving: deque[tuple[MPI.Request, int, bytearray]] = deque()
        self._closing = False

    def open(self, deliver: Callable[[int, object], None]) -> None:
        """`deliver` gets each message with its sender, on the link's thread, so it must not await one."""
        self._deliver = deliver
        self._thread = threading.Thread(target=self._run, name="mloop link", daemon=True)
        self._thread.start()

    def send(self, rank: int, message: object) -> threading.Event:
        """Return at once, with an event that is set when the message has been received."""
        received = threading.Event()
        self._outbox.put((rank, pickle.dumps(message, pickle.HIGHEST_PROTOCOL), received))
        return received

    def close(self) -> None:
        """Deliver what has been sent, wait until every rank has closed its link, and end MPI."""
        from mpi4py import MPI

        self._outbox.put(None)
        self._thread.join()
        MPI.Finalize()

    def _run(self) -> None:
        try:
            self._poll()
        except BaseException:
            # The other ranks would wait for this one for ever.
            traceback.print_exc()
            try:
                self._comm.Abort(1)
            finally:
                os._exit(1)

    def _poll(self) -> None:
        barrier, active = None, time.monotonic()
        while not (barrier is not None and barrier.Test() and not self._receiving):
            if self._receive() | self._finish_sends():
                active, pause = time.monotonic(), 0.0
            else:
                pause = min(_SHORTEST_PAUSE + (time.monotonic() - active) * _PAUSE_RATIO, _LONGEST_PAUSE)
            with suppress(queue.Empty):
                self._post(self._outbox.get(timeout=pause))
                active = time.monotonic()
            # Sends are synchronous, so when all ranks are past this point no message is left unreceived.
            if self._closing and not self._sending and barrier is None:
                barrier = self._comm.Ibarrier()

    def _post(self, letter: tuple[int, bytes, threading.Event] | None) -> None:
        if letter is None or self._closing:
            self._closing = True
            return
        rank, data, received = letter
        if rank == self.rank:
            self._deliver(rank, pickle.loads(data))
            received.set()
        else:
            self._sending.append((self._comm.Issend(data, rank), received))

    def _finish_sends(self) -> bool:
        sending, self._sending = self._sending, []
        for request, received in sending:
            if request.Test():
                received.set()
            else:
                self._sending.append((request, received))
        return len(self._sending) < len(sending)

    def _receive(self) -> bool:
        from mpi4py import MPI

        status, progressed = MPI.Status(), False
        # A probe that finds nothing may itself bring a message in, hence the second.
        while message := self._comm.Improbe(status=status) or self._comm.Improbe(status=status):
            buffer = bytearray(status.Get_count())
            self._receiving.append((message.Irecv(buffer), status.source, buffer))
            progressed = True
        while self._receiving and self._receiving[0][0].Test():
            _, source, buffer = self._receiving.popleft()
            self._deliver(source, pickle.loads(buffer))
            progressed = True
        return progressed
