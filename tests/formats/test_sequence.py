"""SequenceFiles of random records, and damaged ones. test_hadoops_files.py has those that Hadoop wrote."""

import random
import struct
import zlib

import pytest

import mloop
from mloop.base import limits
from mloop.base.errors import TaskError
from tests.compiler.harness import compare_mapper
from tests.formats.reading import chunks, raw, read

KINDS = ["none", "record", "block"]
MARKER = b"\xff" * 4 + bytes(range(16))


def varying(number):
    if -112 <= number < 128:
        return number.to_bytes(1, signed=True)
    bits = ~number if number < 0 else number
    size = (bits.bit_length() + 7) // 8
    return bytes([(0x88 if number < 0 else 0x90) - size]) + bits.to_bytes(size)


def sized(data):
    return varying(len(data)) + data


def integer(bits):
    return lambda rng: rng.choice([0, -1]) ^ rng.getrandbits(rng.randrange(bits))


# How each is made and stored.
TYPES = {
    "Text": (lambda rng: "aé\n"[: rng.randrange(4)] * rng.choice([1, 40, 90]), lambda s: sized(s.encode())),
    "BytesWritable": (lambda rng: rng.randbytes(rng.randrange(30)), lambda b: len(b).to_bytes(4) + b),
    "NullWritable": (lambda rng: None, lambda _: b""),
    "BooleanWritable": (lambda rng: rng.random() < 0.5, struct.Struct("?").pack),
    "ByteWritable": (integer(8), struct.Struct("b").pack),
    "ShortWritable": (integer(16), struct.Struct(">h").pack),
    "IntWritable": (integer(32), struct.Struct(">i").pack),
    "LongWritable": (integer(64), struct.Struct(">q").pack),
    "VLongWritable": (integer(64), varying),
    "FloatWritable": (lambda rng: rng.randrange(-99, 99) / 8, struct.Struct(">f").pack),
    "DoubleWritable": (lambda rng: rng.random(), struct.Struct(">d").pack),
    "MD5Hash": (lambda rng: rng.randbytes(16), bytes),
}


def saved(kind, types, stored, between=7):
    names = [*types, *["compress.DefaultCodec"] * (kind != "none")]
    key, value, *codec = (sized(f"org.apache.hadoop.io.{name}".encode()) for name in names)
    parts = [b"SEQ\6", key, value, bytes([kind != "none", kind == "block"]), *codec, bytes(4), MARKER[4:]]
    for at in range(0, len(stored), between):
        some = stored[at : at + between]
        parts += [MARKER] * (kind == "block" or at > 0)
        if kind == "block":
            parts.append(varying(len(some)))
            for side in zip(*some, strict=True):
                lengths = b"".join(varying(len(each)) for each in side)
                parts += [sized(zlib.compress(lengths)), sized(zlib.compress(b"".join(side)))]
            continue
        for key, value in some:
            value = zlib.compress(value) if kind == "record" else value
            parts += [struct.pack(">ii", len(key) + len(value), len(key)), key, value]
    return b"".join(parts)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("types", list(zip(TYPES, reversed(TYPES), strict=True)), ids="-".join)
def test_random_records_at_any_split_and_chunk_size(write, kind, types):
    rng, sides = random.Random(str(types)), [TYPES[name] for name in types]
    pairs = [tuple(make(rng) for make, _ in sides) for _ in range(30)]
    stored = [[store(each) for (_, store), each in zip(sides, pair, strict=True)] for pair in pairs]
    path = write("in", saved(kind, types, stored))
    for split_size, chunk_size in [(None, 1 << 16), (None, 3), (37, 50), (400, 23)]:
        assert repr(read(path, "sequencefile", split_size=split_size, chunk_size=chunk_size)) == repr(pairs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_gives_whole_records_or_an_error(write, kind):
    stored = [(sized(b"k"), sized(b"v%d" % n)) for n in range(3)]
    data, counts = saved(kind, ["Text", "Text"], stored, 2), []
    for length in range(len(data) + 1):
        try:
            counts.append(len(read(write("in", data[:length]), "sequencefile", chunk_size=9)))
        except TaskError as error:
            assert "truncated" in str(error)
    assert counts == ([0, 2, 3] if kind == "block" else [0, 1, 2, 2, 3])


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (struct.pack(">ii", 2, 3) + b"\0\0", "impossible length"),
        (struct.pack(">ii", 2, -1) + b"\0\0", "impossible length"),
        (struct.pack(">ii", 1, 1) + b"\0", "wrong length"),
        (struct.pack(">ii", 6, 4) + sized(b"ab") + sized(b"cd"), "wrong length"),
        (struct.pack(">ii", 2**31 - 1, 1) + b"\0", "more than the limit"),
        (b"\xff" * 20, "marker at byte 78 is damaged"),
        (b"\xfe" + MARKER[1:], "marker at byte 78 is damaged"),
    ],
)
def test_damage_is_an_error(write, rest, cause):
    with pytest.raises(TaskError, match=cause):
        read(write("in", saved("none", ["Text", "Text"], []) + rest), "sequencefile")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("Text", sized(b"ab") + b"c"),
        ("Text", sized(bytes(300))[:-256]),
        ("Text", b""),
        ("BytesWritable", (259).to_bytes(4) + b"abc"),
        ("NullWritable", b"a"),
    ],
)
def test_a_value_must_fill_its_place_exactly(write, kind, name, stored):
    with pytest.raises(TaskError, match=f"byte .*{name} has a wrong length"):
        read(write("in", saved(kind, ["IntWritable", name], [(bytes(4), stored)])), "sequencefile")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [(bytes(3), sized(b"b")), (bytes(4), sized(b"\xc3"))])
def test_a_bad_record_is_skipped_alone(write, kind, bad):
    # The bytes of the two texts would be valid together.
    stored = [(bytes(4), sized(b"a")), bad, (bytes(4), sized(b"\xa9")), (bytes(4), sized(b"c"))]
    path = write("in", data := saved(kind, ["IntWritable", "Text"], stored))
    result = mloop.Job(lambda *pair: [pair], reader="sequencefile").run(path, workers=0, skip_bad_records=2)
    assert list(result) == [(0, "a"), (0, "c")]
    start = len(saved(kind, ["IntWritable", "Text"], stored[: int(kind != "block")]))
    assert start < len(data)
    place = f"record 1 of the block at byte {start}" if kind == "block" else f"byte {start}"
    assert result.outcome.skipped[0].place.endswith(f"in, {place}")


@pytest.mark.parametrize("kind", KINDS[1:])
def test_values_cannot_expand_beyond_the_limit(write, monkeypatch, kind):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)
    with pytest.raises(TaskError, match="more than the limit"):
        read(write("in", saved(kind, ["Text", "Text"], [(b"\0", sized(bytes(1000)))])), "sequencefile")


def test_a_chunk_is_measured_by_its_expanded_values(write):
    path = write("in", saved("record", ["Text", "Text"], [(b"\0", sized(bytes(3000)))] * 6))
    assert list(map(len, chunks(path, "sequencefile", chunk_size=5000))) == [2, 2, 2]


def test_a_mapper_compiles_and_text_languages_get_text(write):
    def mapper(number, text):
        yield text.upper(), number + 1

    stored = [(struct.pack(">q", -n), sized("é".encode() * n)) for n in range(3)]
    path = write("in", saved("none", ["LongWritable", "Text"], stored))
    [records] = chunks(path, "sequencefile")
    assert compare_mapper(mapper, records).compiled == 3
    assert raw(path, "sequencefile")[1] == (b"-1", "é".encode())
