import gzip
import random

import pytest

import mloop
from mloop.base import limits
from mloop.base.errors import JobFailed, Refused, TaskError
from tests import reference
from tests.formats.reading import chunks, raw, read, values, written

BOM = "\ufeff".encode()
# The last four end a line for `str.splitlines`, but not here.
PIECES = [
    "a",
    "word",
    "é",
    "😀",
    " ",
    "\t",
    "\n",
    "\n",
    "\r",
    "\r\n",
    "\ufeff",
    "\0",
    "\x0b",
    "\x0c",
    "\x85",
    "\u2028",
]


def random_text(seed):
    generator = random.Random(seed)
    return (BOM if seed % 3 == 0 else b"") + "".join(generator.choices(PIECES, k=25)).encode()


@pytest.mark.parametrize("seed", range(20))
def test_every_line_is_read_once_at_any_split_and_chunk_size(write, seed):
    data = random_text(seed)
    path, expected = write("in", data), reference.text_records(data)
    for size in range(1, len(data) + 1):
        assert read(path, split_size=size) == expected
        assert read(path, chunk_size=size) == expected
    for count in (1, 2, 3, 50):
        assert read(path, split_records=count) == expected


@pytest.mark.parametrize("seed", range(10))
def test_all_forms_of_the_records_agree(write, seed):
    data = random_text(seed)
    path, lines = write("in", data), reference.text_records(data)
    pairs = [line.partition("\t")[::2] for _, line in lines]
    for format, expected in (("text", lines), ("keyvalue", pairs)):
        [records] = chunks(path, format)
        assert read(path, format, split_size=3) == expected
        assert list(records.batch().pairs()) == expected
        assert [tuple(row.values()) for row in records.table().to_pylist()] == expected
        assert raw(path, format) == [(str(key).encode(), value.encode()) for key, value in expected]
        assert [next(records.slice(i, i + 1).batch().pairs()) for i in range(len(records))] == expected


def test_crlf_across_the_files_buffer_is_one_line_end(write):
    for length in (4095, 8191, 65535, 131071):
        path = write("in", b"x" * length + b"\r\ny\r")
        assert read(path, chunk_size=1) == [(0, "x" * length), (length + 2, "y")]


@pytest.mark.parametrize("data", [b"", BOM])
def test_an_empty_file_has_no_records(write, data):
    for format in ("text", "keyvalue", "jsonl", "csv"):
        assert read(write("in", data), format, split_size=1) == []
        assert read("in", format, split_records=1) == []


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(
            (name, "é\u010a\u0a0d😀")
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030")
        ),
        *(("cp1252", "café €"), ("cp037", "café"), ("shift_jis", "表ソ"), ("iso2022_kr", "한글")),
    ],
)
def test_encodings(write, encoding, text):
    path = write("in", f"{text}\tone\r\n\r{text}\n".encode(encoding))
    for how in ({}, {"split_size": 1}, {"split_records": 1}):
        assert values(path, encoding=encoding, **how) == [f"{text}\tone", "", text]
    assert read(path, "keyvalue", encoding=encoding) == [(text, "one"), ("", ""), (text, "")]


@pytest.mark.parametrize("format", ["text", "keyvalue", "jsonl", "csv"])
def test_undecodable_text_names_the_byte_and_both_options(write, format):
    write("in", BOM + b'1\r\n2\r\n"caf\xe9"\r\n4\r\n')
    reader = mloop.Csv(header=True) if format == "csv" else format
    with pytest.raises(JobFailed, match=r"in, byte 9.* byte 13 .*--encoding,.*--encoding-errors"):
        mloop.Job(reader=reader).run("in", workers=0)
    assert raw("in", reader)[-2][format != "keyvalue"].strip(b'"') == b"caf\xe9"
    result = mloop.Job(reader=reader).run("in", workers=0, skip_bad_records=1)
    assert len(list(result)) == (2 if format == "csv" else 3)
    assert [(s.place, s.record) for s in result.outcome.skipped] == [("in, byte 9", '"caf\\xe9"')]


def test_undecodable_wide_text_names_the_byte(write):
    with pytest.raises(TaskError, match="byte 80002 is not valid utf-16"):
        read(write("in", ("a\n" * 20_000).encode("utf-16") + b"\0\xdc\n\0"), encoding="utf-16")


@pytest.mark.parametrize(
    ("errors", "line"), [("replace", "a\ufffdb"), ("ignore", "ab"), ("surrogateescape", "a\udcffb")]
)
def test_lenient_decoding(write, errors, line):
    write("in", b"a\xffb\n")
    assert list(mloop.Job().run("in", workers=0, encoding_errors=errors)) == [(0, line)]


def test_a_broken_character_does_not_take_the_line_end_with_it(write):
    path = write("in", b"a\nb\x81\x30\n")
    assert values(path, encoding="gb18030", encoding_errors="replace") == ["a", "b\ufffd"]


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"encoding_errors": "shrug"},
        {"input_format": "xml"},
        {"output_format": "xml"},
        {"compress": "rar"},
    ],
)
def test_unknown_names_are_refused(write, options):
    with pytest.raises(Refused, match=next(iter(options.values()))):
        mloop.Job().run(write("in", "a"), "out", workers=0, **options)


def test_a_line_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1 << 20)
    with pytest.raises(TaskError, match="longer than the limit") as caught:
        read(write("in", b"a\n" + b"x" * (2 << 20)))
    assert caught.value.place.endswith("in, byte 2")


KEYS = [None, "k", "é", b"\xff", 1, -(2**70), 1.0, 1e22, True, ("a", 1), ("a", None, (2, 3.5))]
VALUES = [*KEYS, "", float("nan"), [1, "\0", None], ["\0"], {"é": [1.5]}, ([1], {"a": 2})]


@pytest.mark.parametrize("batch_size", [1, 2, 7, 1000])
def test_text_output_follows_the_reference(batch_size):
    pairs = [(key, value) for value in VALUES for key in KEYS]
    assert written(pairs, batch_size=batch_size) == reference.text_output(pairs)


def test_separator():
    assert written([(("a", 1), (2, None)), (None, "b")], separator=" | ") == b"a | 1 | 2 | \nb\n"


def test_whole_files(write):
    write("in/a.gz", b"\xff\r\n")
    write("in/b", b"")
    expected = [("in/a.gz", b"\xff\r\n"), ("in/b", b"")]
    for how in ({}, {"split_size": 1}, {"split_records": 1}):
        assert list(mloop.Job(reader="whole").run("in", workers=0, **how)) == expected
    sizes = mloop.batch(lambda batch: (batch["path"], batch["content"]))
    assert list(mloop.Job(sizes, reader="whole").run("in", workers=0)) == expected
    assert raw("in/a.gz", "whole") == [(b"in/a.gz", b"\xff\r\n")]


@pytest.mark.parametrize("format", ["text", "jsonl", "csv"])
@pytest.mark.parametrize("name", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_the_encoding_to_use(write, format, name):
    with pytest.raises(JobFailed, match=f"Use --encoding {name[:6]}(?!-)"):
        mloop.Job(reader=format).run(write("in", "\ufeff1\n".encode(name)), workers=0)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("in", gzip.compress(b"a"), "compressed with gzip"),
        ("in", b"PAR1\x15\x04\x15\xff", "--input-format parquet"),
        ("in.tar.gz", gzip.compress(b"a"), "not a valid tar file"),
    ],
    ids=["gzip", "parquet", "tar"],
)
def test_a_file_that_is_not_text_is_named_for_what_it_is(write, name, data, cause):
    with pytest.raises(mloop.MLoopError, match=cause):
        mloop.Job().run(write(name, data), workers=0)
