"""Calls to whichever of a file system's NameNodes is active.

hdfs-native waits for ever on a frozen NameNode, deaf to Ctrl-C, and gives up on a change whose answer was
lost. So each NameNode gets a client of its own, calls run on other threads, and failing over is done here.
"""

import errno
import os
import queue
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any, TypeVar

from mloop.base.errors import Refused
from mloop.fs.hadoop_site import KEY_SERVER, is_secure, listed

if TYPE_CHECKING:
    from hdfs_native import Client

T = TypeVar("T")

_SLOW_SECONDS = 2.0
_TELL_SECONDS = 10
_TRIES_PAST_DATANODES = 5
# hdfs-native passes most errors on as text.
_NOT_ACTIVE = re.compile("StandbyException|ObserverRetryOnActive|RetriableException")
_NOT_SENT = re.compile("Connection refused|failed to lookup address")
_NO_TICKET = re.compile("GSSAPIError|NoSASLMechanism")


class Unreachable(OSError):
    """No NameNode is active, or none answers."""


def reason(error: BaseException) -> str:
    """Return the gist of an error of the library's, without Java's stack."""
    if _NO_TICKET.search(str(error)):
        said = re.findall(r'"(?:[^":]*: )?([^"]+)"\)$', str(error))
        return ": ".join(["Kerberos did not let you in", *said]) + ". Get a ticket with `kinit`"
    if "All DataNodes failed" in str(error):
        return "no DataNode that holds this file's data answers"
    return re.split(r"\n|\\n", str(error))[0].rpartition('", "')[2]


_idle: list[queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]] = []
os.register_at_fork(after_in_child=_idle.clear)


def _in_background(action: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, these threads do not keep the process alive if a call never returns."""

    def work() -> None:
        while True:
            action, result = orders.get()
            try:
                result.set_result(action())
            except BaseException as error:
                result.set_exception(error)
            del action, result
            _idle.append(orders)

    try:
        orders = _idle.pop()
    except IndexError:
        orders = queue.SimpleQueue()
        threading.Thread(target=work, name="mloop-hdfs", daemon=True).start()
    result: Future[T] = Future()
    orders.put((action, result))
    return result


class _NameNode:
    def __init__(self, url: str, settings: Mapping[str, str]) -> None:
        try:
            from hdfs_native import Client
        except ImportError:
            raise Refused(
                "HDFS needs MLoop's `hadoop` extra: in its source folder, pip install '.[hadoop]'"
            ) from None
        # One name may stand for several servers, which the library still tries, without a pause.
        own = {"dfs.client.failover.max.attempts": "2", "dfs.client.failover.sleep.base.millis": "0"}
        # The settings are passed expanded, so the library must not read the files again.
        self.client = Client(url, {**settings, **own}, config_dir=os.devnull)
        self._probe: Future[Any] | None = None

    def probe(self) -> Future[Any]:
        if self._probe is None or self._probe.done():
            self._probe = _in_background(lambda: self.client.get_file_info("/"))
        return self._probe


def _is_lost(error: BaseException | None) -> bool:
    """Say whether an error tells of the connection or the server's state, and not of the call."""
    is_network = isinstance(error, ConnectionError | TimeoutError) or type(error) is OSError
    return is_network or (isinstance(error, RuntimeError) and bool(_NOT_ACTIVE.search(str(error))))


def _is_active(probe: Future[Any]) -> bool:
    return probe.done() and not _is_lost(probe.exception())


def _namenodes(root: str, settings: Mapping[str, str]) -> list[_NameNode]:
    tokens = os.environ.get("HADOOP_TOKEN_FILE_LOCATION") if is_secure(settings) else None
    if tokens and KEY_SERVER in settings:
        from mloop.fs import key_server

        settings = {**settings, KEY_SERVER: key_server.with_token(settings[KEY_SERVER], tokens)}
    authority = root.removeprefix("hdfs://")
    key = f"dfs.ha.namenodes.{authority}"
    if names := listed(settings.get(key, "")):
        # Reading from observers would need one client for them all.
        plain = {name: value for name, value in settings.items() if ".proxy.provider" not in name}
        return [_NameNode(root, plain | {key: name}) for name in names]
    host, port = authority, "8020"
    if with_port := re.fullmatch(r"(.+):(\d+)", authority):
        host, port = with_port.groups()
    if tokens:
        # The library looks for a token under the very name that it is given, so give it Hadoop's.
        by_address = settings.get("hadoop.security.token.service.use_ip", "true").lower() == "true"
        host = socket.gethostbyname(host) if by_address else host.lower()
    return [_NameNode(f"hdfs://{host}:{port}", settings)]


def _patience(settings: Mapping[str, str]) -> float:
    """Return the seconds for which Hadoop's own client would go on trying."""
    attempts, base, most = (
        int(settings.get(f"dfs.client.failover.{name}", default))
        for name, default in (("max.attempts", 15), ("sleep.base.millis", 500), ("sleep.max.millis", 15_000))
    )
    return sum(min(base << min(attempt, 30), most) for attempt in range(attempts)) / 1000


class NameService:
    def __init__(self, root: str, settings: Mapping[str, str], in_task: bool) -> None:
        self._root = root
        self._all = _namenodes(root, settings)
        self._current = self._all[0]
        self._patience = _patience(settings)
        self._in_task = in_task
        self._has_answered = self._gave_up = False

    def call(self, action: "Callable[[Client, bool], T]") -> T:
        """Return `action(client, in_doubt)`, repeating it through a failover.

        `in_doubt` says that an earlier try may have taken effect although its answer never came.
        """
        if sys.is_finalizing():  # Other threads no longer run.
            return action(self._current.client, False)
        in_doubt, setbacks = False, 0
        while True:
            namenode = self._current
            result = self._watched(namenode, action, in_doubt)
            error = result.exception() if result else TimeoutError()
            if result and not (_is_lost(error) or "DataTransferError" in str(error)):
                self._has_answered, self._gave_up = True, False
                return result.result()
            in_doubt |= not (_NOT_ACTIVE.search(str(error)) or _NOT_SENT.search(str(error)))
            if self._find_active(namenode) is namenode and result:
                setbacks += 1
                if setbacks == _TRIES_PAST_DATANODES:
                    return result.result()
                time.sleep(2**setbacks / 4)

    def _watched(
        self, namenode: _NameNode, action: "Callable[[Client, bool], T]", in_doubt: bool
    ) -> Future[T] | None:
        """Wait for a call, however slow, unless another NameNode takes over: only then can it do no harm."""
        result = _in_background(lambda: action(namenode.client, in_doubt))
        while not wait([result], _SLOW_SECONDS).done:
            if self._find_active(namenode) is not namenode:
                return None
        return result

    def _find_active(self, usual: _NameNode) -> _NameNode:
        started, has_told = time.monotonic(), False
        while True:
            # The usual one is asked first, since behind routers every address is active.
            probes = {usual: usual.probe()}
            wait([probes[usual]], _SLOW_SECONDS)
            if not _is_active(probes[usual]):
                probes |= {other: other.probe() for other in self._all if other is not usual}
                while not any(map(_is_active, probes.values())):
                    pending = [probe for probe in probes.values() if not probe.done()]
                    if not wait(pending, _SLOW_SECONDS, FIRST_COMPLETED).done:
                        break
            for namenode, probe in probes.items():
                if _is_active(probe):
                    self._current = namenode
                    return namenode
            errors = [probe.exception() if probe.done() else None for probe in probes.values()]
            why = "; ".join(dict.fromkeys(reason(error) if error else "no answer" for error in errors))
            waited = time.monotonic() - started
            # Having waited once in vain, do not wait again for each file that is cleared away.
            if waited > self._patience or self._gave_up or self._is_stopped(errors):
                self._gave_up = waited > self._patience or self._gave_up
                raise Unreachable(errno.EIO, f"HDFS at {self._root}: {why}")
            if waited > _TELL_SECONDS and not has_told:
                has_told = True
                wish = f"waiting up to {self._patience:.0f} seconds for HDFS at {self._root}"
                print(f"mloop: {wish} ({why})", file=sys.stderr)
            time.sleep(min(1, 0.1 + waited / 4))

    def _is_stopped(self, errors: list[BaseException | None]) -> bool:
        """Say whether nothing runs there, which a user wants to hear at once, unless a job is at stake."""
        expects_failover = self._in_task or (self._has_answered and len(self._all) > 1)
        return not expects_failover and all(isinstance(error, OSError) for error in errors)
