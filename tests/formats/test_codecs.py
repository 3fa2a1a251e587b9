import bz2
import gzip
import io
import lzma
import random
import zlib

import cramjam
import pyarrow as pa
import pytest

import mloop
from mloop.base.errors import Refused, TaskError
from mloop.formats import codecs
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
    for length in set(range(len(first + second))) - {0, len(first)}:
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
        with pytest.raises(TaskError, match="not a valid|other data after its .* from byte"):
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


def test_lzo_is_refused(write):
    with pytest.raises(Refused, match="compressed with lzo, which MLoop cannot read"):
        mloop.Job().run(write("in.lzo", "abc"), workers=0)


@pytest.mark.parametrize("suffix", [*CODECS, "snappy", "lz4"])
def test_a_file_of_no_bytes_has_no_records(write, suffix):
    assert read(write(f"in.{suffix}", b"")) == []


def test_a_few_stray_bytes_at_the_end_are_counted(write):
    result = mloop.Job(reader="csv").run(write("in.gz", gzip.compress(b"a\nb\n") + b"\nend\n"), workers=0)
    assert list(result) == [(2, {"a": "b"})]
    assert result.outcome.history.statistics["skipped_trailing_bytes"] == 4


def test_a_members_header_may_lie_across_two_reads(write):
    second = io.BytesIO()
    with gzip.GzipFile("a name of some length", "wb", fileobj=second) as member:
        member.write(b"b\n")
    first = gzip.compress(b"a\n")
    for before in range(1, 40):
        padding = bytes((64 << 10) - len(first) - before)
        assert values(write("in.gz", first + padding + second.getvalue())) == ["a", "b"]


def test_zstd_with_the_longest_window_and_a_skippable_frame(write):
    skippable = b"P*M\x18\2\0\0\0hi"
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3, 3 << 3 | 1, 0, 0]) + b"ok\n"
    assert values(write("in.zst", skippable + frame + skippable + frame)) == ["ok", "ok"]


@pytest.mark.parametrize("suffix", ["snappy", "lz4"])
def test_the_frames_of_snappys_and_lz4s_own_tools(write, suffix):
    data = bytes(getattr(cramjam, suffix).compress(b"line\n" * 50_000))
    assert values(write(f"in.{suffix}", data * 2)) == ["line"] * 100_000
    with pytest.raises(TaskError, match="truncated"):
        read(write(f"in.{suffix}", data[:-9]))


@each_codec
@pytest.mark.parametrize("how", [{"encoding": "latin-1"}, {"encoding_errors": "replace"}])
def test_compressed_bytes_are_no_text_in_any_encoding(write, suffix, how):
    with pytest.raises(TaskError, match=rf"a name that ends in \.{suffix}"):
        read(write("in", CODECS[suffix][0](b"some text\n" * 9)), **how)


@pytest.mark.parametrize(
    ("saved", "read_as", "cause"),
    [
        ("utf-16", "latin-1", "--encoding utf-16"),
        ("utf-16-be", "utf-8", "utf-16-be"),
        ("utf-8-sig", "cp1252", "UTF-8"),
    ],
)
def test_text_that_shows_another_encoding_is_not_misread(write, saved, read_as, cause):
    with pytest.raises(TaskError, match=cause):
        read(write("in", "a line of text\n".encode(saved)), encoding=read_as)


def test_split_records_decompresses_once(write, monkeypatch):
    calls, decompress = [], codecs.decompress
    monkeypatch.setattr(codecs, "decompress", lambda *given: calls.append(1) or decompress(*given))
    result = mloop.Job(reader="csv").run(
        write("in.gz", gzip.compress(b"a\n" + b"x\n" * 9)), workers=0, split_records=2
    )
    assert list(result) == [(offset, {"a": "x"}) for offset in range(2, 20, 2)]
    assert (len(result.outcome.history.split_sizes), len(calls)) == (5, 1)
