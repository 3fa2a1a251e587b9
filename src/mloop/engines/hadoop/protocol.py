"""The worker's side of Hadoop Pipes, as bytes: commands come down and messages go up. No I/O is here.

A command is a code and its fields, with no overall length. Numbers are Hadoop's variable-length integers,
and a field of bytes is its length and then its content.
"""

import base64
import hmac
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from mloop.base.errors import TaskError

VERSION = 0


class ProtocolError(TaskError):
    """The bytes from Hadoop are not Pipes commands, or not in a possible order."""


class Command(IntEnum):
    START = 0
    SET_JOB_CONF = 1
    SET_INPUT_TYPES = 2
    RUN_MAP = 3
    MAP_ITEM = 4
    RUN_REDUCE = 5
    REDUCE_KEY = 6
    REDUCE_VALUE = 7
    CLOSE = 8
    ABORT = 9
    AUTHENTICATE = 10


class _Message(IntEnum):
    OUTPUT = 50
    PARTITIONED_OUTPUT = 51
    STATUS = 52
    PROGRESS = 53
    DONE = 54
    REGISTER_COUNTER = 55
    INCREMENT_COUNTER = 56
    AUTHENTICATED = 57


_MAX_LENGTH = 2**31 - 1
# A damaged length must end the stream, not claim gigabytes first.
_STEP_BYTES = 64 << 20


class Downlink:
    """Decodes fields from `read(n)`, which returns fewer than n bytes only when the stream ends."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def exactly(self, count: int) -> bytes:
        if count > _STEP_BYTES:
            return b"".join(self.exactly(min(_STEP_BYTES, count - at)) for at in range(0, count, _STEP_BYTES))
        data = self._read(count)
        if len(data) < count:
            raise ProtocolError("Hadoop closed the Pipes connection before the task's input ended")
        return data

    def integer(self) -> int:
        first = self.exactly(1)[0]
        if first < 0x80:
            return first
        if first >= 0x90:
            return first - 0x100
        if first >= 0x88:
            return int.from_bytes(self.exactly(0x90 - first))
        return ~int.from_bytes(self.exactly(0x88 - first))

    def length(self) -> int:
        length = self.integer()
        if not 0 <= length <= _MAX_LENGTH:
            raise ProtocolError(f"Hadoop sent an impossible length: {length}")
        return length

    def field(self) -> bytes:
        return self.exactly(self.length())

    def text(self) -> str:
        try:
            return self.field().decode()
        except UnicodeDecodeError as error:
            raise ProtocolError(f"Hadoop sent a damaged string: {error}") from None

    def command(self, *expected: Command) -> Command:
        """Return the next command, whose fields follow. ABORT is possible anywhere."""
        code = self.integer()
        if code == Command.ABORT:
            raise ProtocolError("Hadoop aborted the task")
        if code not in expected:
            names = " or ".join(command.name for command in expected)
            raise ProtocolError(f"Hadoop sent Pipes command {code} where {names} belongs")
        return Command(code)

    def job_conf(self) -> dict[str, str]:
        """Read the two commands that open every task."""
        self.command(Command.START)
        if (version := self.integer()) != VERSION:
            raise ProtocolError(f"Hadoop speaks version {version} of Pipes, and MLoop version {VERSION}")
        self.command(Command.SET_JOB_CONF)
        count, odd = divmod(self.length(), 2)
        if odd:
            raise ProtocolError("Hadoop sent a setting without a value")
        return {self.text(): self.text() for _ in range(count)}


class FileSplit(NamedTuple):
    path: str
    start: int
    length: int


def file_split(payload: bytes) -> FileSplit | None:
    """Decode RUN_MAP's split. It comes without its class, so any other layout gives None."""
    position = 0

    def read(count: int) -> bytes:
        nonlocal position
        position += count
        return payload[position - count : position]

    fields = Downlink(read)
    try:
        split = FileSplit(fields.text(), *struct.unpack(">qq", fields.exactly(16)))
    except ProtocolError:
        return None
    return split if position == len(payload) and min(split.start, split.length) >= 0 else None


def integer(value: int) -> bytes:
    if -112 <= value <= 127:
        return bytes([value & 0xFF])
    if not -(2**63) <= value < 2**63:
        raise OverflowError(f"{value} does not fit in the 64 bits that Hadoop allows")
    marker, magnitude = (0x90, value) if value > 0 else (0x88, ~value)
    size = (magnitude.bit_length() + 7) // 8
    return bytes([marker - size]) + magnitude.to_bytes(size)


def field(content: bytes) -> bytes:
    return integer(len(content)) + content


def _text(text: str) -> bytes:
    return field(text.encode(errors="replace"))


def authenticated(secret: bytes, digest: bytes, challenge: bytes) -> bytes:
    """Check that Hadoop knows the job's secret, and return the proof that this worker does."""
    # A site can choose the hash, and the configuration comes only after this.
    hashes = {28: "sha1", 40: "sha224", 44: "sha256", 64: "sha384", 88: "sha512"}

    def sign(message: bytes) -> bytes:
        return base64.b64encode(hmac.digest(secret, message, hashes.get(len(digest), "sha1")))

    if not hmac.compare_digest(digest, sign(challenge)):
        raise ProtocolError("the process on the Pipes port does not know the job's secret")
    return integer(_Message.AUTHENTICATED) + field(sign(digest))


def output(key: bytes, value: bytes) -> bytes:
    return integer(_Message.OUTPUT) + field(key) + field(value)


def block_header(partition: int, key: bytes, size: int) -> bytes:
    """Return a record for one reducer up to its value, so that the value's `size` bytes need no copy."""
    return integer(_Message.PARTITIONED_OUTPUT) + integer(partition) + field(key) + integer(size)


def status(text: str) -> bytes:
    return integer(_Message.STATUS) + _text(text)


def progress(fraction: float) -> bytes:
    return integer(_Message.PROGRESS) + struct.pack(">f", fraction)


def counter(number: int, group: str, name: str, amount: int) -> bytes:
    """Declare and add to a counter. A task numbers its counters from 0."""
    register = integer(_Message.REGISTER_COUNTER) + integer(number) + _text(group) + _text(name)
    return register + integer(_Message.INCREMENT_COUNTER) + integer(number) + integer(amount)


def done() -> bytes:
    return integer(_Message.DONE)
