"""Text with a record delimiter."""

import gzip
import random

import pytest

import mloop
from mloop.base import limits
from mloop.base.errors import TaskError
from tests.formats.reading import raw, read, values


@pytest.mark.parametrize("delimiter", ["a", "aa", "aba", "ab", "\n", "é\r"])
def test_records_are_those_of_split_however_the_file_is_cut(write, delimiter):
    generator = random.Random(delimiter)
    for _ in range(12):
        text = "".join(generator.choices([delimiter, *"aab\r\n"], k=generator.randrange(14)))
        pieces, offset, expected = text.split(delimiter), 0, []
        for piece in pieces if pieces[-1] else pieces[:-1]:
            expected.append((offset, piece))
            offset += len((piece + delimiter).encode())
        format, path = mloop.Text(delimiter=delimiter), write("in", text.encode())
        for size in (1, 2, 3, 7, 99):
            assert read(path, format, split_size=size) == read(path, format, chunk_size=size) == expected
        assert read(write("in.gz", gzip.compress(text.encode())), format, split_records=2) == expected


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paragraphs_as_people_save_them(write, line_end, encoding):
    path = write("in", "a\nb\n\n\nc\n\nd\n".replace("\n", line_end).encode(encoding))
    for size in (1, 3, 99):
        how = {"encoding": encoding, "split_size": size, "chunk_size": size}
        assert values(path, input_options=[r"delimiter=\n\n"], **how) == ["a\nb", "\nc", "d"]


def test_bytes_are_matched_exactly(write):
    assert raw(write("in", b"a\r\n\r\nb\n\n\xff"), mloop.Text(delimiter=b"\n\n")) == [
        (b"0", b"a\r\n\r\nb"),
        (b"8", b"\xff"),
    ]


def test_keys_and_values(write):
    assert read(write("in", "a\t1\n2;b;"), mloop.KeyValue(delimiter=";")) == [("a", "1\n2"), ("b", "")]


def test_a_bad_record_is_skipped_alone(write):
    job = mloop.Job(mloop.batch(lambda b: (b["offset"], b["line"])), reader=mloop.Text(delimiter=";"))
    result = job.run(write("in", b"a;\xff\n;b"), workers=0, skip_bad_records=1)
    assert list(result) == [(0, "a"), (5, "b")]
    assert result.outcome.skipped[0].place.endswith("in, byte 2")


def test_a_missing_delimiter_cannot_take_all_memory(write, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)
    with pytest.raises(TaskError, match="no delimiter ends the record"):
        read(write("in", "x" * 2000), mloop.Text(delimiter=";"))
