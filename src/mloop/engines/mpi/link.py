"""Carrying pickled messages between ranks, from any thread. It knows nothing of what they mean.

One thread makes every MPI call. MPI's own waits spin on a core that a task needs, so this thread polls.
Nearly every message follows one of this rank's own, so it sleeps longer the longer it has sent nothing.
"""

from __future__ import annotations

import os
import pickle
import queue
import threading
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    from mpi4py import MPI

_SHORTEST_PAUSE = 100e-6
# Waking costs a busy core about 0.1 ms.
_LONGEST_PAUSE = 20e-3
# A message waits for at most this share of the silence before it.
_PAUSE_RATIO = 0.1

_MESSAGE, _BUFFER = 0, 1


class _Letter(NamedTuple):
    rank: int
    pickled: bytes
    buffers: list[pickle.PickleBuffer]
    received: threading.Event
    expects_reply: bool

    @property
    def is_bulky(self) -> bool:
        return bool(self.buffers) or len(self.pickled) > 64 << 10


class Link:
    """Messages from one rank to another arrive in order."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self.rank, self.size = comm.rank, comm.size
        self._outbox: queue.SimpleQueue[_Letter | None] = queue.SimpleQueue()
        self._sending: list[tuple[list[MPI.Request], _Letter]] = []
        self._receiving: deque[tuple[MPI.Request, int, int, bytearray]] = deque()
        self._buffers: defaultdict[int, list[bytearray]] = defaultdict(list)
        self._closing = False
        self._active = time.monotonic()

    def open(self, deliver: Callable[[int, object], None]) -> None:
        """`deliver` gets each message with its sender, on the link's thread, so it must not await one."""
        self._deliver = deliver
        self._thread = threading.Thread(target=self._run, name="mloop link", daemon=True)
        self._thread.start()

    def send(self, rank: int, message: object, expects_reply: bool = True) -> threading.Event:
        """Return at once, with an event that is set when the message has been received.

        A `PickleBuffer` in the message travels beside the pickle, which saves a copy at each end.
        """
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
        self._outbox.put(letter := _Letter(rank, pickled, buffers, threading.Event(), expects_reply))
        return letter.received

    def close(self) -> None:
        """Deliver what has been sent, wait until every rank has closed its link, and end MPI."""
        from mpi4py import MPI

        self._outbox.put(None)
        self._thread.join()
        MPI.Finalize()

    def abort(self) -> NoReturn:
        """End every rank, and make the launcher fail."""
        from mpi4py import MPI

        try:
            # For any other communicator, MPICH only ends this process.
            MPI.COMM_WORLD.Abort(1)
        finally:
            os._exit(1)

    def _run(self) -> None:
        try:
            self._poll()
        except BaseException:
            # The other ranks would wait for this one for ever.
            traceback.print_exc()
            self.abort()

    def _poll(self) -> None:
        barrier = None
        while not (barrier is not None and barrier.Test() and not self._receiving):
            self._receive()
            self._finish_sends()
            # On many networks a long message moves only while both ends poll.
            if self._receiving or any(letter.is_bulky for _, letter in self._sending):
                self._active = time.monotonic()
            pause = _SHORTEST_PAUSE + (time.monotonic() - self._active) * _PAUSE_RATIO
            with suppress(queue.Empty):
                self._post(self._outbox.get(timeout=min(pause, _LONGEST_PAUSE)))
            # Sends are synchronous, so when all ranks are past this point no message is left unreceived.
            if self._closing and not self._sending and barrier is None:
                barrier = self._comm.Ibarrier()

    def _post(self, letter: _Letter | None) -> None:
        if letter is None or self._closing:
            self._closing, self._active = True, time.monotonic()
        elif letter.rank == self.rank:
            self._deliver(self.rank, pickle.loads(letter.pickled, buffers=letter.buffers))
            letter.received.set()
        else:
            requests = [self._comm.Issend(buffer, letter.rank, _BUFFER) for buffer in letter.buffers]
            requests.append(self._comm.Issend(letter.pickled, letter.rank, _MESSAGE))
            self._sending.append((requests, letter))
            if letter.expects_reply:
                self._active = time.monotonic()

    def _finish_sends(self) -> None:
        sending, self._sending = self._sending, []
        for requests, letter in sending:
            if all(request.Test() for request in requests):
                letter.received.set()
            else:
                self._sending.append((requests, letter))

    def _receive(self) -> None:
        from mpi4py import MPI

        status = MPI.Status()
        # A probe that finds nothing may itself bring a message in, hence the second.
        while message := self._comm.Improbe(status=status) or self._comm.Improbe(status=status):
            data = bytearray(status.Get_count())
            self._receiving.append((message.Irecv(data), status.source, status.tag, data))
        while self._receiving and self._receiving[0][0].Test():
            _, source, tag, data = self._receiving.popleft()
            if tag == _BUFFER:
                self._buffers[source].append(data)
            else:
                self._deliver(source, pickle.loads(data, buffers=self._buffers.pop(source, ())))
