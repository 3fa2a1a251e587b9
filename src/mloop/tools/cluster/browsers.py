"""Keeps web pages out of the cluster. The owner's browser runs as the owner, whichever site it acts for."""

import re
import socket
from collections.abc import Container, Mapping

_MOST_HEAD = 1 << 16
_THIS_MACHINE = r"(?:127\.0\.0\.1|localhost)"
REFUSAL = (
    b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n"
    b"This cluster answers only its owner, at 127.0.0.1, and not on behalf of another site.\n"
)


def opening(caller: socket.socket, own_ports: Container[int]) -> bytes | None:
    """Read a connection's first bytes. Return what to pass on, or None for a request to refuse."""
    data = b""
    while re.fullmatch(rb"[A-Z]{0,16}", data) and (more := caller.recv(_MOST_HEAD)):
        data += more
    if not re.match(rb"[A-Z]+ ", data):
        return data  # A browser can send nothing that Hadoop's other protocols take.
    while b"\r\n\r\n" not in data:
        if len(data) > _MOST_HEAD or not (more := caller.recv(_MOST_HEAD)):
            return None
        data += more
    head, _, body = data.partition(b"\r\n\r\n")
    request, *lines = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    if not _is_owners(headers, own_ports):
        return None
    # Only a connection's first request is seen here, so it must be the last.
    kept = [line for line in lines if not line.lower().startswith("connection:")]
    return "\r\n".join([request, *kept, "Connection: close", "", ""]).encode("latin-1") + body


def _is_owners(headers: Mapping[str, str], own_ports: Container[int]) -> bool:
    # A site can point its own name at 127.0.0.1, but then that name is in the request.
    if not re.fullmatch(rf"{_THIS_MACHINE}(:\d+)?", headers.get("host", "")):
        return False
    if "origin" in headers:
        origin = re.fullmatch(rf"http://{_THIS_MACHINE}:(\d{{1,5}})", headers["origin"])
        return bool(origin and int(origin[1]) in own_ports)
    # A link may lead here from anywhere, since the page that holds it cannot read what opens.
    is_link = headers.get("sec-fetch-dest") == "document"
    return is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
