"""A rank as the coordinator's scheduler sees it."""

from mloop.engines.mpi.link import Link
from mloop.engines.mpi.messages import Cancel, Forget, Start
from mloop.engines.slots import Assignment, Notify
from mloop.shipping.payload import Payload


class RankSlot:
    """Relays a `Slot`'s calls to the rank's `Executor`."""

    is_warm = True
    notify: Notify
    """Gets the news of the latest attempt."""

    def __init__(self, link: Link, rank: int) -> None:
        self._link = link
        self._rank = rank
        self._announced: set[str] = set()

    def start(self, payload: Payload, assignment: Assignment, notify: Notify) -> None:
        self.notify = notify
        self._link.send(
            self._rank,
            Start(payload.token, None if payload.token in self._announced else payload, assignment),
        )
        self._announced.add(payload.token)

    def cancel(self) -> None:
        self._link.send(self._rank, Cancel())

    def forget(self, token: str) -> None:
        self._announced.discard(token)
        self._link.send(self._rank, Forget(token))
