"""Lets a task read and write in HDFS's encryption zones on a cluster with Kerberos.

A task has no ticket, only a delegation token for the key server (KMS), and hdfs-native does not look for that
token. So the library is pointed at a relay in this process, which adds it to each request.
"""

import base64
import io
import re
import secrets
import threading
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError

_SECONDS = 30


def _count(stream: io.BytesIO) -> int:
    """Read a number that is not negative, in Hadoop's form of varying length."""
    first = stream.read(1)[0]
    return first if first < 0x80 else int.from_bytes(stream.read(0x90 - first))


def _tokens(path: str) -> Iterator[tuple[bytes, str]]:
    """Yield the kind of each token in the file that YARN gives a container, and the token as text."""
    data = Path(path).read_bytes()
    stream = io.BytesIO(data)
    for _ in range(_count(stream) if stream.read(5) == b"HDTS\0" else 0):
        stream.read(_count(stream))  # Its alias.
        start = stream.tell()
        _identifier, _password, kind, _service = (stream.read(_count(stream)) for _ in range(4))
        yield kind, base64.urlsafe_b64encode(data[start : stream.tell()]).decode().rstrip("=")


def _ask(servers: list[str], path: str, body: bytes, token: str) -> tuple[int, bytes]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Content-Type": "application/json", "X-Hadoop-Delegation-Token": token}
    for server in servers:
        try:
            with direct.open(
                urllib.request.Request(server + path, body, headers), timeout=_SECONDS
            ) as answer:
                return answer.status, answer.read()
        except HTTPError as refusal:
            # Told 401, the library would go looking for a ticket.
            failure = (403 if refusal.code == 401 else refusal.code), refusal.read()
        except OSError as error:
            failure = 502, f"{server}: {error}".encode()
    return failure


def with_token(provider: str, token_file: str) -> str:
    """Return the address to use in place of one like `kms://https@host1;host2:9600/kms`."""
    parts = re.fullmatch(r"kms://(https?)@([^:/]+)(:\d+)?(/.*?)/?", provider)
    token = next((text for kind, text in _tokens(token_file) if kind == b"kms-dt"), "")
    if not (parts and token):
        return provider
    servers = [f"{parts[1]}://{host}{parts[3] or ''}{parts[4]}" for host in parts[2].split(";")]
    # Other accounts on the node can reach the port, but cannot guess the path.
    secret = secrets.token_hex(16)

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            given, _, path = self.path[1:].partition("/")
            status, answer = 404, b""
            if secrets.compare_digest(given.encode(), secret.encode()):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status, answer = _ask(servers, f"/{path}", body, token)
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_: object) -> None:
            """The path is not for logs."""

    relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, name="mloop-keys", daemon=True).start()
    return f"kms://http@127.0.0.1:{relay.server_port}/{secret}"
