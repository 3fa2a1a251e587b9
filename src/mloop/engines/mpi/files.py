"""Reading other ranks' files over MPI, a bounded piece at a time."""

import itertools
import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from pickle import PickleBuffer
from typing import Any

from mloop.engines.mpi.link import Link
from mloop.engines.mpi.messages import Answer, Fetch, Look, Question
from mloop.engines.sharing import Sight, sight
from mloop.engines.slots import Segment

PIECE = 1 << 20
# A rank holds at most so many pieces that it asked for, and so many that it was asked for.
_AHEAD = 8
_SERVERS = 4


def pieces(segments: Iterable[Segment], limit: int = PIECE) -> Iterator[list[Segment]]:
    """Cut and join segments, in order, into pieces of at most `limit` bytes from one rank each."""
    for _, of_rank in itertools.groupby(segments, lambda segment: segment.slot):
        piece: list[Segment] = []
        room = limit
        for rank, path, offset, size in of_rank:
            while size:
                taken = min(size, room)
                piece.append(Segment(rank, path, offset, taken))
                offset, size, room = offset + taken, size - taken, room - taken
                if not room:
                    yield piece
                    piece, room = [], limit
        if piece:
            yield piece


def _read(segment: Segment) -> bytes:
    with open(segment.path, "rb") as file:
        file.seek(segment.offset)
        data = file.read(segment.size)
    if len(data) < segment.size:
        raise OSError(f"{segment.path} is corrupt: it is cut short")
    return data


class Files:
    """This rank's end of both directions: it asks other ranks, and answers them."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._numbers = itertools.count()
        self._asked: dict[int, Future[Any]] = {}
        self._questions: queue.SimpleQueue[tuple[int, Question]] = queue.SimpleQueue()
        for _ in range(_SERVERS):
            threading.Thread(target=self._serve, name="mloop files", daemon=True).start()

    def deliver(self, source: int, message: Question | Answer) -> None:
        if isinstance(message, Question):
            self._questions.put((source, message))
        elif isinstance(message.value, OSError):
            error = OSError(f"cannot fetch from rank {source}: {message.value}")
            self._asked.pop(message.number).set_exception(error)
        else:
            self._asked.pop(message.number).set_result(message.value)

    def _serve(self) -> None:
        while True:
            source, (number, request) = self._questions.get()
            value: object
            try:
                if isinstance(request, Fetch):
                    value = PickleBuffer(b"".join(map(_read, request.segments)))
                else:
                    value = [sight(path) for path in request.paths]
            except OSError as error:
                value = error
            self._link.send(source, Answer(number, value)).wait()

    def _ask(self, rank: int, request: Fetch | Look) -> Future[Any]:
        number = next(self._numbers)
        answer = self._asked[number] = Future()
        self._link.send(rank, Question(number, request))
        return answer

    def look(self, paths: Sequence[str]) -> dict[str, list[Sight]]:
        """Return what each other rank sees at some absolute paths."""
        others = [rank for rank in range(self._link.size) if rank != self._link.rank and paths]
        answers = {rank: self._ask(rank, Look(paths)) for rank in others}
        return {f"rank {rank}": answer.result() for rank, answer in answers.items()}

    def read(self, segments: Iterable[Segment], cancelled: threading.Event) -> Iterator[memoryview]:
        """Yield the segments' bytes in order. Raises `OSError` or `CancelledError`."""
        ahead: deque[Future[memoryview]] = deque()
        for piece in pieces(segments):
            if cancelled.is_set():
                raise CancelledError
            ahead.append(self._ask(piece[0].slot, Fetch(piece)))
            if len(ahead) == _AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
