"""The only way into a cluster's private network, and it is open only to the cluster's owner.

Every port that listens inside also listens at 127.0.0.1 outside, so clients need no change. The kernel says
which account each caller is. This machine's own ports are likewise repeated inside, for tasks that call a
local server, as Spark's executors call their driver.

Usage: python -m mloop.tools.cluster.gateway PORT... Those ports are held from first to last, so that no other
account can pose as a daemon. Once it is ready, it writes the id of a process inside to the file `inside`.
"""

import contextlib
import errno
import os
import resource
import selectors
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

from mloop.tools.cluster import browsers
from mloop.tools.cluster.namespace import PICKED_PORTS, Namespace
from mloop.tools.cluster.sockets import NETLINK, SocketTable, reserved_for_ipv6

NO_NAMESPACE = 3
"""The exit status where the machine allows no private network."""
_HOST = "127.0.0.1"
_LOOK_SECONDS = 0.1
_BUFFER_BYTES = 1 << 18


class _Side:
    """One of the two networks, with the ports that the gateway holds in it."""

    def __init__(
        self, new_socket: Callable[..., socket.socket], selector: selectors.BaseSelector, is_shared: bool
    ) -> None:
        self._is_shared = is_shared
        self.new_socket = new_socket
        self.table = SocketTable(new_socket(*NETLINK))
        self.held: dict[int, socket.socket] = {}
        self._reserved: dict[int, contextlib.ExitStack] = {}
        self._selector = selector

    def listeners(self) -> dict[int, int]:
        return {port: user for port, user in self.table.listeners().items() if port not in self.held}

    def hold(self, ports: Collection[int]) -> None:
        """Listen on exactly these ports. One that is in use is left for the next call."""
        for port in self.held.keys() - ports:
            self._selector.unregister(self.held.pop(port))
            self._reserved.pop(port).close()
        for port in set(ports) - self.held.keys():
            sockets = contextlib.ExitStack()
            server = sockets.enter_context(self.new_socket())
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            try:
                if self._is_shared:
                    sockets.enter_context(reserved_for_ipv6(port))
                server.bind((_HOST, port))
                server.listen(socket.SOMAXCONN)
            except OSError as error:
                sockets.close()
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    raise
            else:
                server.setblocking(False)
                self.held[port], self._reserved[port] = server, sockets
                self._selector.register(server, selectors.EVENT_READ, (self, port))


class Gateway:
    def __init__(self, namespace: Namespace, fixed: Collection[int]) -> None:
        self._namespace = namespace
        self._selector = selectors.DefaultSelector()
        self._outside = _Side(socket.socket, self._selector, is_shared=True)
        self._inside = _Side(namespace.socket, self._selector, is_shared=False)
        self._fixed = set(fixed)
        self._services: dict[int, int] = {}
        self._outside.hold(fixed)
        if taken := self._fixed - self._outside.held.keys():
            sys.exit(f"another program has taken port {min(taken)}")

    def serve(self) -> None:
        while self._namespace.is_alive():
            self._outside.hold(self._fixed | self._inside.listeners().keys())
            self._services = self._outside.listeners()
            self._inside.hold(self._services)
            next_look = time.monotonic() + _LOOK_SECONDS
            while (left := next_look - time.monotonic()) > 0:
                for key, _ in self._selector.select(left):
                    with contextlib.suppress(OSError):  # The caller has hung up.
                        self._accept(*key.data)

    def _accept(self, side: _Side, port: int) -> None:
        with contextlib.ExitStack() as unless_relayed:
            caller = unless_relayed.enter_context(side.held[port].accept()[0])
            if side is self._outside:
                is_allowed = side.table.caller(caller) == os.geteuid()
            else:
                # Another account could otherwise take the place of a container that has just ended.
                is_allowed = port not in PICKED_PORTS or self._services[port] == os.geteuid()
            if is_allowed:
                threading.Thread(target=self._relay, args=(caller, side, port), daemon=True).start()
                unless_relayed.pop_all()

    def _relay(self, caller: socket.socket, side: _Side, port: int) -> None:
        other = self._inside if side is self._outside else self._outside
        with contextlib.suppress(OSError), caller, other.new_socket() as server:
            first = browsers.opening(caller, side.held) if side is self._outside else b""
            if first is None:
                caller.sendall(browsers.REFUSAL)
                return
            if server.connect_ex((_HOST, port)):
                caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", True, 0))
                return
            for end in (caller, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            server.sendall(first)
            answers = threading.Thread(target=_pump, args=(server, caller), daemon=True)
            answers.start()
            _pump(caller, server)
            answers.join()


def _pump(source: socket.socket, target: socket.socket) -> None:
    buffer = memoryview(bytearray(_BUFFER_BYTES))
    with contextlib.suppress(OSError):
        while count := source.recv_into(buffer):
            target.sendall(buffer[:count])
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def main(ports: Collection[int]) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        namespace = Namespace()
        gateway = Gateway(namespace, ports)
    except OSError as error:
        print(error, file=sys.stderr)
        sys.exit(NO_NAMESPACE)
    Path("inside").write_text(str(namespace.pid))
    gateway.serve()
    sys.exit("the process that kept the private network has ended")


if __name__ == "__main__":
    main([int(port) for port in sys.argv[1:]])
