"""Noticing a rank that has fallen silent. MPI would wait for a host that is cut off, perhaps for ever."""

import os
import threading
from collections.abc import Callable

from mloop.base.errors import Refused
from mloop.engines.mpi.link import Link
from mloop.engines.mpi.messages import Ping

TIMEOUT = "MLOOP_RANK_TIMEOUT"
_DEFAULT_SECONDS = 300
# Silence is counted in rounds and not by the clock, since the whole run may have been suspended.
_ROUNDS = 20


def timeout() -> int:
    given = os.environ.get(TIMEOUT) or str(_DEFAULT_SECONDS)
    if not given.isdecimal() or not int(given):
        raise Refused(f"{TIMEOUT} cannot be {given!r}: it must be a whole number of seconds, 1 or more")
    return int(given)


def watch(link: Link, seconds: int, lost: Callable[[int], None], ended: threading.Event) -> None:
    """Call `lost` with the first rank that takes no message for `seconds`. A slow task delays none."""
    pings: dict[int, tuple[int, threading.Event]] = {}
    others = [rank for rank in range(link.size) if rank != link.rank]
    now = 0
    while not ended.wait(seconds / _ROUNDS):
        now += 1
        for rank in others:
            if rank not in pings or pings[rank][1].is_set():
                pings[rank] = now, link.send(rank, Ping(), expects_reply=False)
            elif now - pings[rank][0] >= _ROUNDS:
                lost(rank)
                return
