"""Asks the kernel which TCP sockets a network has and whose they are, as `ss` does. See sock_diag(7)."""

import contextlib
import errno
import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

NETLINK = (socket.AF_NETLINK, socket.SOCK_DGRAM, 4)
"""The kind of socket that the questions go through."""

_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BBxxI")
_ENDS = struct.Struct("!HH16s16s4x8s")
_ANSWER = struct.Struct("=xB2x48s12xII")
_BY_FAMILY, _ERROR, _DONE = 20, 2, 3
_ONE, _ALL = 0x1, 0x301
_LISTENING = 10
_ANY_COOKIE = b"\xff" * 8
_LOOPBACK = socket.inet_aton("127.0.0.1")
_REACHED_BY_LOOPBACK = (bytes(16), _LOOPBACK + bytes(12), bytes(10) + b"\xff\xff" + _LOOPBACK)


@contextlib.contextmanager
def reserved_for_ipv6(port: int) -> Iterator[None]:
    """Let nobody listen on a port at ::1, where browsers and ssh look for `localhost` first.

    Hadoop's links name that host. Callers are refused there, and go on to 127.0.0.1.
    """
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(socket.socket(socket.AF_INET6)).bind(("::1", port))
        except OSError as error:
            if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):  # This machine has no ::1.
                raise
        yield


class _Socket(NamedTuple):
    state: int
    address: bytes
    port: int
    user: int
    inode: int


class SocketTable:
    def __init__(self, netlink: socket.socket) -> None:
        self._netlink = netlink

    def listeners(self) -> dict[int, int]:
        """Return the ports that answer at 127.0.0.1, each with its owner's user id."""
        return {
            found.port: found.user
            for family in (socket.AF_INET, socket.AF_INET6)
            for found in self._ask(family, _ALL, 1 << _LISTENING, bytes(_ENDS.size))
            if found.address in _REACHED_BY_LOOPBACK
        }

    def caller(self, accepted: socket.socket) -> int | None:
        """Return the user id at the other end of a connection, or None if no process here holds that end."""
        (host, port), (own_host, own_port) = accepted.getpeername(), accepted.getsockname()
        ends = _ENDS.pack(port, own_port, socket.inet_aton(host), socket.inet_aton(own_host), _ANY_COOKIE)
        for found in self._ask(socket.AF_INET, _ONE, 0xFFFFFFFF, ends):
            # A socket that was closed is reported as root's, and for one that has gone a listener may be.
            if found.inode and found.state != _LISTENING:
                return found.user
        return None

    def _ask(self, family: int, how_many: int, states: int, ends: bytes) -> Iterator[_Socket]:
        request = _REQUEST.pack(family, socket.IPPROTO_TCP, states) + ends
        self._netlink.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, how_many) + request)
        while True:
            messages = memoryview(self._netlink.recv(1 << 16))
            while messages:
                length, kind, _ = _HEADER.unpack_from(messages)
                body, messages = messages[_HEADER.size : length], messages[length:]
                if kind == _ERROR and (code := -struct.unpack_from("=i", body)[0]) != errno.ENOENT:
                    raise OSError(code, os.strerror(code))
                if kind in (_ERROR, _DONE):
                    return
                state, found_ends, user, inode = _ANSWER.unpack_from(body)
                port, _, address, _, _ = _ENDS.unpack(found_ends)
                yield _Socket(state, address, port, user, inode)
                if how_many == _ONE:
                    return
