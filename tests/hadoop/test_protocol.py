"""The Pipes protocol from bytes in memory. The tests that run jobs check it against Hadoop itself."""

import base64
import hashlib
import hmac
import io
import random
import socket
import struct
import threading

import pytest

from mloop.engines.hadoop import protocol
from mloop.engines.hadoop.connection import Connection
from mloop.engines.hadoop.protocol import Downlink, FileSplit, ProtocolError, field, integer

SECRET = b"\x00secret\xff"
CONF = {"mapreduce.task.partition": "3", "é": ""}
ITEMS = [(b"a", b"1"), (b"a", b""), (b"b\0", bytes(range(256)) * 2)]


def sign(message, algorithm=hashlib.sha1):
    return base64.b64encode(hmac.new(SECRET, message, algorithm).digest())


OPENING = (
    b"\x0a" + field(sign(b"challenge")) + field(b"challenge") + b"\x00\x00\x01" + integer(2 * len(CONF))
) + b"".join(field(text.encode()) for pair in CONF.items() for text in pair)
MAP = (
    (OPENING + b"\x03" + field(b"split") + b"\x02\x01" + b"\x02" + field(b"K") + field(b"V"))
    + b"".join(b"\x04" + field(key) + field(value) for key, value in ITEMS)
    + b"\x08"
)
REDUCE = (
    OPENING
    + b"\x05\x00\x00"
    + b"\x06\x01a\x07\x011\x07\x00"
    + b"\x06\x02b\0\x07"
    + field(ITEMS[2][1])
    + b"\x08"
)


def converse(stream, piece=1 << 20):
    """Play Hadoop's side, `piece` bytes at a time, and return the settings and the items received."""
    worker, java = socket.socketpair()

    def play():
        for at in range(0, len(stream), piece):
            java.sendall(stream[at : at + piece])
        java.shutdown(socket.SHUT_WR)

    player = threading.Thread(target=play)
    player.start()
    with worker, java:
        try:
            connection = Connection(worker, SECRET)
            if not connection.is_map:
                return connection.conf, list(connection.reduce_items())
            connection.input_types()
            return connection.conf, list(connection.map_items())
        finally:
            player.join()


@pytest.mark.parametrize(
    ("value", "encoded"),
    [
        (0, "00"),
        (127, "7f"),
        (-112, "90"),
        (128, "8f80"),
        (256, "8e0100"),
        (-113, "8770"),
        (2**63 - 1, "887fffffffffffffff"),
        (-(2**63), "807fffffffffffffff"),
    ],
)
def test_integers_are_hadoops(value, encoded):
    assert integer(value).hex() == encoded
    assert Downlink(io.BytesIO(bytes.fromhex(encoded)).read).integer() == value


def test_integers_of_every_width_survive():
    values = [sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (-1, 0, 1)]
    down = Downlink(io.BytesIO(b"".join(map(integer, values))).read)
    assert [down.integer() for _ in values] == values
    with pytest.raises(OverflowError):
        integer(2**63)


@pytest.mark.parametrize("stream", [MAP, REDUCE], ids=["map", "reduce"])
@pytest.mark.parametrize("piece", [1, 1 << 20])
def test_a_task_is_read_in_pieces_of_any_size(stream, piece):
    assert converse(stream, piece) == (CONF, ITEMS)


@pytest.mark.parametrize("stream", [MAP, REDUCE], ids=["map", "reduce"])
def test_a_stream_cut_anywhere_is_an_error(stream):
    for length in range(len(stream)):
        with pytest.raises(ProtocolError):
            converse(stream[:length])


@pytest.mark.parametrize("stream", [MAP, REDUCE], ids=["map", "reduce"])
def test_damage_gives_an_error_or_only_bytes_that_were_sent(stream):
    """Pipes has no checksum, so a changed byte of content passes. A block's own checksum catches that."""
    chance = random.Random(3)
    refused = 0
    for _ in range(1000):
        damaged = bytearray(stream)
        at = chance.choice([chance.randrange(len(stream)), len(OPENING) + chance.randrange(30)])
        damaged[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        try:
            _, items = converse(bytes(damaged))
        except ProtocolError:
            refused += 1
        else:
            assert all(key in damaged and value in damaged for key, value in items)
    assert refused > 500


@pytest.mark.parametrize("length", [-1, 2**31 - 1, 2**40])
def test_a_wild_length_is_an_error(length):
    with pytest.raises(ProtocolError):
        Downlink(io.BytesIO(integer(length) + b"short").read).field()


def test_abort_ends_the_input():
    with pytest.raises(ProtocolError, match="aborted"):
        converse(REDUCE[:-1] + b"\x09")


@pytest.mark.parametrize("algorithm", [hashlib.sha1, hashlib.sha256, hashlib.sha512])
def test_authentication_follows_the_sites_hash(algorithm):
    digest = sign(b"challenge", algorithm)
    assert protocol.authenticated(SECRET, digest, b"challenge") == b"\x39" + field(sign(digest, algorithm))
    with pytest.raises(ProtocolError, match="secret"):
        protocol.authenticated(b"other", digest, b"challenge")


def test_only_a_file_split_is_taken_for_one():
    payload = field("hdfs://h:1/a #%20é".encode()) + struct.pack(">qq", 5, 2**40)
    assert protocol.file_split(payload) == FileSplit("hdfs://h:1/a #%20é", 5, 2**40)
    assert [protocol.file_split(other) for other in (b"", payload[:-1], payload + b"\0")] == [None] * 3
