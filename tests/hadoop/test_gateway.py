"""Which web requests the practice cluster's gateway passes on."""

import socket

import pytest

from mloop.tools.cluster import browsers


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
