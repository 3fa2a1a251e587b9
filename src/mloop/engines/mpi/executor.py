"""Running the coordinator's assignments on this rank, in a worker process whose crash the rank survives."""

import os
import pickle
import queue
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import nullcontext
from functools import partial

from mloop.base.errors import MLoopError
from mloop.core.failures import Failure, describe
from mloop.engines.local.process import ProcessSlot
from mloop.engines.mpi.feed import feeding
from mloop.engines.mpi.files import Files
from mloop.engines.mpi.link import Link
from mloop.engines.mpi.messages import COORDINATOR, Cancel, Forget, News, Start
from mloop.engines.slots import PIPED, Progress, Segment, Success
from mloop.shipping import arrays, parcel
from mloop.shipping.payload import Payload

# From all ranks together, however many there are.
_PROGRESS_PER_SECOND = 200


class Executor:
    def __init__(self, link: Link, files: Files, slot: ProcessSlot, started_with: Mapping[str, str]) -> None:
        self._link = link
        self._files = files
        self._slot = slot
        self._started_with = started_with
        self._announced: dict[str, Payload] = {}
        self._payloads: dict[str, Payload] = {}
        self._arrays: dict[str, list[arrays.ArrayFile]] = {}
        self._starts: queue.SimpleQueue[tuple[Start, threading.Event]] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._retired: Failure | None = None
        threading.Thread(target=self._run, name="mloop executor", daemon=True).start()

    def deliver(self, message: Start | Cancel | Forget) -> None:
        if isinstance(message, Start):
            if message.payload:
                self._announced[message.token] = message.payload
            self._cancelled = threading.Event()
            self._starts.put((message, self._cancelled))
        elif isinstance(message, Cancel):
            self._cancel()
        else:
            self._announced.pop(message.token, None)
            self._payloads.pop(message.token, None)
            self._arrays.pop(message.token, None)
            self._slot.forget(message.token)

    def retire(self, reason: str) -> None:
        """End the worker, and fail its attempt and any later one."""
        self._retired = Failure(f"rank {self._link.rank} {reason}")
        self._cancel()

    def _cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            self._slot.cancel()

    def _run(self) -> None:
        while True:
            start, cancelled = self._starts.get()
            scratch = "the scratch folder"
            try:
                scratch = self._slot.scratch(start.token)
                outcome = self._attempt(start, scratch, cancelled)
            except CancelledError:
                outcome = Failure("cancelled")
            except MLoopError as error:
                outcome = Failure(f"rank {self._link.rank}: {error}")
            except Exception as error:
                outcome = describe(error, scratch)
            self._link.send(COORDINATOR, News(self._retired or outcome))

    def _fetch(self, labelled: Payload, scratch: str, cancelled: threading.Event) -> Payload:
        """The data of an announced payload only says where its parcel and its large arrays are."""

        def fetch(segment: Segment, path: str) -> None:
            with open(path, "wb") as file:
                file.writelines(self._files.read([segment], cancelled))

        packed, *large = pickle.loads(labelled.data)
        fetch(packed, path := f"{scratch}/fetched-parcel")
        payload = parcel.unpack(path, self._started_with, f"{scratch}/parcel")
        os.remove(path)
        # An earlier round of a loop has fetched those that are unchanged.
        held = [arrays.kept(os.path.basename(each.path), partial(fetch, each)) for each in large]
        arrays.remember(held)
        self._arrays[labelled.token] = held
        return payload._replace(arrays=[array.path for array in held])

    def _attempt(self, start: Start, scratch: str, cancelled: threading.Event) -> Success | Failure:
        token, _, assignment = start
        if token not in self._payloads:
            self._payloads[token] = self._fetch(self._announced[token], scratch, cancelled)
        news: queue.SimpleQueue[Progress | Success | Failure | BaseException] = queue.SimpleQueue()
        rank, pipe = self._link.rank, os.path.join(scratch, "fetched")
        remote = [segment for segment in assignment.segments if segment.slot != rank]
        segments = [s if s.slot == rank else Segment(rank, pipe, PIPED, s.size) for s in assignment.segments]
        with feeding(pipe, self._files.read(remote, cancelled), news.put) if remote else nullcontext():
            with self._lock:
                if cancelled.is_set() or self._retired:
                    raise CancelledError
                self._slot.start(self._payloads[token], assignment._replace(segments=segments), news.put)
            return self._follow(news.get)

    def _follow(
        self, next_message: Callable[[], Progress | Success | Failure | BaseException]
    ) -> Success | Failure:
        """Report an attempt's progress until it ends. An exception is a failure to fetch its input."""
        due, error = 0.0, None
        while not isinstance(message := next_message(), Success | Failure):
            if isinstance(message, BaseException):
                error = message
                self._slot.cancel()
            elif time.monotonic() >= due:
                due = time.monotonic() + self._link.size / _PROGRESS_PER_SECOND
                self._link.send(COORDINATOR, News(message), expects_reply=False)
        if error:
            raise error
        return message
