import io
import random
import struct

import pyarrow as pa
import pytest

from mloop.languages.sml import frames
from mloop.languages.sml.frames import DamagedFrame


def column(strings):
    return pa.array(strings, pa.large_binary())


def pairs_fields(keys, values):
    return [frames.from_number(len(keys)), *frames.from_column(keys), *frames.from_column(values), b""]


def wire(fields):
    return b"".join(frames.encode("pairs", fields))


def parse(data):
    return list(frames.to_batch(frames.decode(io.BytesIO(data).read).fields).pairs())


SAMPLE = wire(pairs_fields(column([b"to", b"be"]), column([b"1", b"1"])))


def test_the_documented_example():
    body = (
        b"\5\0\0\0pairs\0\0\0"
        b"\1\0\0\0" + b"2\0\0\0"
        b"\x0c\0\0\0\0\0\0\0\2\0\0\0\4\0\0\0"
        b"\4\0\0\0tobe"
        b"\0\0\0\0"
        b"\1\0\0\0" + b"1\0\0\0"
        b"\0\0\0\0"
    )
    total = sum(struct.unpack(f"<{len(body) // 4}I", body)) % 2**32
    assert struct.pack("<III", len(body), total, ~(len(body) + total) % 2**32) + body == SAMPLE
    assert parse(SAMPLE) == [(b"to", b"1"), (b"be", b"1")]


@pytest.mark.parametrize(
    "strings",
    [
        [],
        [b""],
        [b"", b""],
        [b"a"],
        [b"ab", b"ab"],
        [b"aa", b"a", b"aaa"],
        [b"ab", b"ba"],
        [b"", b"\0\n\t\xff"],
    ],
)
def test_columns_survive(strings):
    sliced = column([b"before", *strings, b"after"])[1:-1]
    assert parse(wire(pairs_fields(sliced, sliced))) == [(string, string) for string in strings]


def test_a_constant_column_is_sent_once():
    assert frames.from_column(column([b"same"] * 1000)) == (b"", b"same")


def test_every_damaged_byte_is_an_error():
    for position in range(len(SAMPLE)):
        for change in range(1, 256):
            damaged = bytearray(SAMPLE)
            damaged[position] ^= change
            # Not EOFError: on a pipe, that would be a wait for bytes that never come.
            with pytest.raises(DamagedFrame):
                parse(damaged)


def test_every_truncation_is_an_end_of_file():
    for size in range(len(SAMPLE)):
        with pytest.raises(EOFError):
            parse(SAMPLE[:size])


def test_nonsense_under_a_right_checksum_never_gives_a_broken_batch():
    rng = random.Random(4)
    refused = 0
    for _ in range(2000):
        fields = [bytearray(field) for field in pairs_fields(column([b"a", b"", b"bcd"]), column([b"1"] * 3))]
        field = rng.choice(fields)
        start = rng.randint(0, len(field))
        field[start : start + rng.choice([0, 1, 4])] = rng.randbytes(rng.choice([0, 1, 4]))
        try:
            batch = frames.to_batch(frames.decode(io.BytesIO(wire(fields)).read).fields)
        except DamagedFrame:
            refused += 1
        else:
            batch.keys.validate(full=True)
            batch.values.validate(full=True)
            assert len(batch.keys) == len(batch.values)
    assert refused > 500


@pytest.mark.parametrize("count", [b"-1", b"99999999999", b"200000000", b"x"])
def test_an_absurd_row_count_is_refused_before_any_allocation(count):
    with pytest.raises(DamagedFrame):
        parse(wire([count, b"", b"k" * 100, b"", b"v", b""]))


def test_a_pair_must_come_from_one_of_the_groups():
    fields = [b"1", b"", b"k", b"", b"v"]
    groups = column([b"a", b"b"])
    assert frames.to_batch([*fields, b"\1\0\0\0"], groups).origins.to_pylist() == [b"b"]
    with pytest.raises(DamagedFrame):
        frames.to_batch([*fields, b"\2\0\0\0"], groups)
