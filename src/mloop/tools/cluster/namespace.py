"""A private network: a namespace with only a loopback device, which no other account or machine can reach."""

import ctypes
import fcntl
import os
import socket
import struct
import threading
from pathlib import Path
from typing import NoReturn

_NEW_HOST_NAME, _NEW_USERS, _NEW_NETWORK = 0x04000000, 0x10000000, 0x40000000
_SET_FLAGS, _UP = 0x8914, 1
_SOCKET_KIND = struct.Struct("iii")

# The kernel picks from these inside. It picks from higher ones outside, so a number means one thing in both.
PICKED_PORTS = range(10_000, 20_000)


class Namespace:
    """A child process lives in it for as long as this process does. Make it before starting any thread."""

    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        self.pid = os.fork()
        if not self.pid:
            self._channel.close()
            _keep(theirs)
        theirs.close()
        if (answer := self._channel.recv(1024)) != b"ready":
            raise OSError(answer.decode())

    def is_alive(self) -> bool:
        return not os.waitpid(self.pid, os.WNOHANG)[0]

    def socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
    ) -> socket.socket:
        """Return a new socket of the private network. A socket stays in the network where it was made."""
        with self._lock:
            self._channel.send(_SOCKET_KIND.pack(family, kind, protocol))
            (descriptor,) = socket.recv_fds(self._channel, 1, 1)[1]
        return socket.socket(family, kind, protocol, descriptor)


def entering(pid: int) -> list[str]:
    """Return the words that run a command in the namespace where a process lives."""
    has_own_users = os.readlink(f"/proc/{pid}/ns/user") != os.readlink("/proc/self/ns/user")
    users = ["--user", "--preserve-credentials"] if has_own_users else []
    return ["nsenter", f"--target={pid}", *users, "--net", "--uts", "--"]


def _keep(channel: socket.socket) -> NoReturn:
    try:
        try:
            _move_in()
        except OSError as error:
            channel.send(str(error).encode())
        else:
            channel.send(b"ready")
            while request := channel.recv(_SOCKET_KIND.size):
                with socket.socket(*_SOCKET_KIND.unpack(request)) as made:
                    socket.send_fds(channel, [b"."], [made.fileno()])
    finally:
        os._exit(0)


def _move_in() -> None:
    user, group = os.geteuid(), os.getegid()
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    # Root needs no user namespace, and in one it would lose its right to other accounts' files.
    if unshare(_NEW_NETWORK | _NEW_HOST_NAME):
        if unshare(_NEW_USERS | _NEW_NETWORK | _NEW_HOST_NAME):
            raise OSError(os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # Hadoop looks its host name up, and no name server can be reached from here.
    socket.sethostname("localhost")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    Path("/proc/sys/net/ipv4/ip_local_port_range").write_text(f"{PICKED_PORTS[0]} {PICKED_PORTS[-1]}")
