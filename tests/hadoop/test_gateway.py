"""The practice cluster's gateway: the ports that it holds, and the web requests that it passes on."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mloop.tools.cluster import browsers, gateway
from tests.hosts.network import CLIENT


def opening(*pieces):
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with near, far:
        for piece in pieces:
            near.send(piece)
        near.shutdown(socket.SHUT_WR)
        return browsers.opening(far, {9870})


@pytest.mark.parametrize(
    ("headers", "passes"),
    [
        ("Host: 127.0.0.1:9864", True),
        ("Host: localhost:1234|Sec-Fetch-Site: same-origin", True),
        ("Host: localhost:9864|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: document", True),
        ("Host: localhost:9864|Sec-Fetch-Site: same-site|Origin: http://127.0.0.1:9870", True),
        ("Host: localhost:9864|Sec-Fetch-Site: same-site|Origin: http://127.0.0.1:8000", False),
        ("Host: localhost:9864|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: script", False),
        ("Host: localhost:9864|Sec-Fetch-Dest: document|origin: null", False),
        ("Host: localhost.site.test:9864|Sec-Fetch-Site: same-origin", False),
        ("Accept: */*", False),
    ],
)
def test_a_request_is_judged_whole_however_it_is_cut(headers, passes):
    head = "\r\n".join(["GET / HTTP/1.1", *headers.split("|"), ""]).encode()
    request = head + b"Connection: keep-alive\r\n\r\n"
    for cut in range(1, len(request)):
        assert opening(request[:cut], request[cut:]) == (
            head + b"Connection: close\r\n\r\n" if passes else None
        )


@pytest.mark.parametrize("first", [b"hrpc\x09\0\0", b"\0\x1c\x51"])
def test_hadoops_own_protocols_pass_untouched(first):
    assert opening(first) == first


@contextlib.contextmanager
def running_gateway(hosts, port):
    """Yield the gateway's process, and the id of the one inside its network."""
    inside = Path("inside")
    with subprocess.Popen([*hosts.on(CLIENT), sys.executable, "-m", gateway.__name__, port]) as process:
        try:
            while not (inside.exists() and inside.read_text()):
                assert process.poll() is None
                time.sleep(0.05)
            yield process, int(inside.read_text())
        finally:
            process.kill()


@pytest.mark.hosts
def test_nobody_can_pose_as_a_daemon_at_any_address_of_localhost(hosts):
    listening = "import socket, sys; socket.create_server((sys.argv[1], 7000), family=int(sys.argv[2]))"
    addresses = [("127.0.0.1", socket.AF_INET.value)]
    if hosts.run(CLIENT, "ip", "-6", "address", "show", "lo"):
        addresses += [(host, socket.AF_INET6.value) for host in ("::1", "::")]
    with running_gateway(hosts, "7000"):
        for address in addresses:
            with pytest.raises(AssertionError, match="in use"):
                hosts.run(CLIENT, sys.executable, "-c", listening, *address)


@pytest.mark.hosts
def test_the_gateway_ends_with_its_network_so_that_up_starts_another(hosts):
    with running_gateway(hosts, "7000") as (process, inside):
        os.kill(inside, signal.SIGKILL)
        assert process.wait(60) == 1
