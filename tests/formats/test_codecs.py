import bz2
import gzip
import lzma
import random
import zlib

import pyarrow as pa
import pytest

import mloop
from mloop.base.errors import Refused, TaskError
from tests import reference
from tests.formats.reading import read, values, written
from tests.support import parts

CODECS = {
    "gz": (gzip.compress, gzip.decompress),
    "bz2": (bz2.compress, bz2.decompress),
    "xz": (lzma.compress, lzma.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "zst": (
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
    ),
}
each_codec = pytest.mark.parametrize("suffix", CODECS)


@each_codec
def test_joined_members_are_one_text(write, suffix):
    members = [
        b"one\r",
        b"",
        b"\ntw",
        b"o\n" + (b"x" * 999 + b"\n") * 600,
        random.Random(1).randbytes(99_999).hex().encode(),
    ]
    path = write(f"in.{suffix.upper()}", b"".join(map(CODECS[suffix][0], members)))
    for how in ({}, {"split_size": 1000}, {"split_records": 250}):
        assert read(path, **how) == reference.text_records(b"".join(members))


@each_codec
def test_truncation_at_each_byte_is_an_error(write, suffix):
    first, second = map(CODECS[suffix][0], (b"one\ntwo\n", b"three\n"))
    for length in set(range(len(first + second))) - {len(first)}:
        with pytest.raises(TaskError, match=rf"in\.{suffix} is truncated or is not a valid"):
            read(write(f"in.{suffix}", (first + second)[:length]))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "deflate"])
def test_a_damaged_byte_never_gives_other_lines(write, suffix):
    data = b"".join(map(CODECS[suffix][0], (b"one\ntwo\n", b"three\n")))
    caught = 0
    for index in range(len(data)):
        path = write(f"in.{suffix}", data[:index] + bytes([data[index] ^ 0x21]) + data[index + 1 :])
        try:
            assert values(path) == ["one", "two", "three"]
        except TaskError:
            caught += 1
    assert caught > len(data) / 2


@each_codec
def test_what_is_not_compressed_is_an_error(write, suffix):
    for data in (b"plain text\n" * 9, CODECS[suffix][0](b"a\n") + b"plain text\n" * 9):
        with pytest.raises(TaskError, match="not a valid"):
            read(write(f"in.{suffix}", data))


def test_zeros_may_pad_a_member(write):
    assert values(write("in.gz", gzip.compress(b"a\n") + bytes(70_000) + gzip.compress(b"b") + bytes(9))) == [
        "a",
        "b",
    ]


@each_codec
def test_compressed_bytes_do_not_depend_on_batches(suffix):
    generator = random.Random(2)
    pairs = [(number, "ab" * generator.randrange(40)) for number in range(5000)]
    [data] = {written(pairs, batch_size=size, compress=suffix) for size in (37, 1000, 5000)}
    assert CODECS[suffix][1](data) == reference.text_output(pairs)


@each_codec
def test_parts_have_the_suffix_and_read_back(suffix):
    mloop.Job(reducers=2).run(mloop.items(["a"]), "out", workers=0, compress=suffix)
    assert list(parts("out")) == [f"part-00000.{suffix}", f"part-00001.{suffix}"]
    assert list(mloop.Job().run("out", workers=0)) == [(0, "0\ta")]


@pytest.mark.parametrize("suffix", ["snappy", "lz4", "lzo"])
def test_hadoops_framed_codecs_are_refused(write, suffix):
    with pytest.raises(Refused, match=f"compressed with {suffix}, which MLoop cannot read"):
        mloop.Job().run(write(f"in.{suffix}", "abc"), workers=0)
