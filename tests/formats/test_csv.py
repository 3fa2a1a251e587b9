import csv
import gzip
import io
import random

import pytest

import mloop
from mloop.base.errors import JobFailed, Refused, TaskError
from mloop.formats.csv import cutting
from mloop.formats.csv.dialect import Layout
from mloop.formats.csv.quotes import Quotes
from tests.formats.reading import chunks, raw, read, values

PIECES = ["a", "007", "é", " ", '"', '"', ",", ";", "\t", "\n", "\r", "\r\n", "\ufeff", "NULL", "\\"]
ROWS = [{"id": "007", "name": "Zoë"}, {"id": "8", "name": "a,b;c\td"}]


def random_table(seed):
    """Return a file's bytes and its records."""
    generator = random.Random(seed)
    delimiter, line_end = generator.choice(",;\t|"), generator.choice(["\n", "\r\n", "\r"])
    names = ["a", 'b"\n', "c"][: generator.randint(2, 3)]

    def encoded(field):
        # A quote inside a field needs no quoting, as in 5" nail.
        if field.startswith('"') or set(field) & set(delimiter + "\r\n") or generator.random() < 0.3:
            return '"' + field.replace('"', '""') + '"'
        return field

    data, records = ("\ufeff" * (seed % 2) + delimiter.join(map(encoded, names)) + line_end).encode(), []
    for _ in range(6):
        fields = ["".join(generator.choices(PIECES, k=generator.randrange(4))) for _ in names]
        if "".join(fields).strip(" "):
            records.append((len(data), dict(zip(names, fields, strict=True))))
            data += delimiter.join(map(encoded, fields)).encode()
        data += line_end.encode()
    return data.removesuffix(line_end.encode()) if seed % 3 else data, records


@pytest.mark.parametrize("seed", range(30))
def test_rows_and_keys_are_the_same_however_the_file_is_cut(write, seed):
    data, expected = random_table(seed)
    path, packed = write("in.csv", data), write("in.csv.gz", gzip.compress(data))
    for size in (1, 2, 3, 5, 8, 13, 21, 34, 1000):
        assert read(path, "csv", split_size=size) == expected
        assert read(path, "csv", chunk_size=size) == expected
    for count in (1, 2, 9):
        assert read(path, "csv", split_records=count) == expected
        assert read(packed, "csv", split_records=count) == expected
    [records] = chunks(path, "csv")
    assert list(records.batch().pairs()) == expected
    assert records.table().to_pylist() == [row for _, row in expected]


def test_any_bytes_are_cut_and_judged_as_pythons_csv_does():
    generator = random.Random(3)
    for _ in range(3000):
        text = "".join(generator.choices('""",a\n', k=generator.randrange(1, 12)))
        quotes = Quotes(text.encode(), Layout(",", 0, 0))
        assert quotes.end_inside == (list(csv.reader(io.StringIO(text + "\nend")))[-1] != ["end"])
        try:
            valid = list(csv.reader(io.StringIO(text), strict=True)) is not None
        except csv.Error:
            valid = False
        assert valid == (not quotes.end_inside and not len(quotes.misplaced))


def test_ranges_inside_a_long_field_find_their_way(write, monkeypatch):
    monkeypatch.setattr(cutting, "CONVINCING_BYTES", 64)
    prose, plain = "some words, and more, and more\n" * 40, [{"a": "1", "b": "2"}] * 100
    path = write("in", "a,b\n" + "1,2\n" * 100 + f'1,"{prose}"\n' + "1,2\n" * 100)
    assert values(path, "csv", split_size=50) == [*plain, {"a": "1", "b": prose}, *plain]


def test_a_long_field_that_looks_like_rows_is_never_misread(write, monkeypatch):
    monkeypatch.setattr(cutting, "CONVINCING_BYTES", 64)
    inner = "3,4\n" * 100
    write("in", f'a,b\n1,"{inner}5,6"\n')
    with pytest.raises(JobFailed, match=r"look like rows.*--split-size 412"):
        mloop.Job(reader="csv").run("in", workers=0, split_size=100, skip_bad_records=9)
    assert values("in", "csv", split_size=412) == [{"a": "1", "b": inner + "5,6"}]


@pytest.mark.parametrize(
    "text",
    [
        'id,name\n007,Zoë\n8,"a,b;c\td"',
        '\ufeff"id";"name"\r\n"007";"Zoë"\r\n"8";"a,b;c\td"\r\n',
        'id\tname\r007\tZoë\r8\t"a,b;c\td"\r',
        'id, "name"\n007, Zoë\n8, "a,b;c\td"\n',
        ' id ,name \n007,Zoë\n8,"a,b;c\td"\n',
        "id|name\r\r\n007|Zoë\r\r\n8|a,b;c\td\r\r\n",
        ',,id,,,name\n,,007,,,Zoë\n,,8,,,"a,b;c\td"\n',
        'id,,name\n007,,Zoë\n8,,"a,b;c\td"\n',
        'sep=;\r\nid;name\r\n007;Zoë\r\n8;"a,b;c\td"\r\n',
        '\n,,,\nid,name,,\n007,Zoë,,\n,,,\n  \n8,"a,b;c\td",,\n,,,\n\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_what_spreadsheets_save(write, text, encoding):
    path = write("in", (text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding))
    assert values(path, "csv", encoding=encoding) == ROWS
    assert values(path, "csv", encoding=encoding, split_size=4) == ROWS


def test_each_file_has_its_own_header_and_delimiter(write):
    write("in/1", "id,name\n007,Zoë\n")
    write("in/2", "name|id\na,b;c\td|8\n")
    write("in/3", "id,name\n")
    assert [row for _, row in mloop.Job(reader="csv").run("in", workers=0)] == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("item;price, EUR\ntea;2\n", [{"item": "tea", "price, EUR": "2"}]),
        ("a,b\n 1, 2 \n", [{"a": " 1", "b": " 2 "}]),
        (
            'a, b\n1, "x, \ny"\n2,  z\n3,\n',
            [{"a": "1", "b": "x, \ny"}, {"a": "2", "b": " z"}, {"a": "3", "b": ""}],
        ),
        (",x\n0,1\n", [{"": "0", "x": "1"}]),
        ('word\n \n\n""\na;b\nc\n', [{"word": " "}, {"word": ""}, {"word": "a;b"}, {"word": "c"}]),
        ('a,b\n"",\n', [{"a": "", "b": ""}]),
        ("}{ __import__('os'),f1\n1,2\n", [{"}{ __import__('os')": "1", "f1": "2"}]),
    ],
)
def test_unusual_tables(write, text, rows):
    assert values(write("in", text.encode()), "csv") == rows
    assert values("in", "csv", split_size=1) == rows


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"item;price, EUR\ntea;2,50\n", "either ',' or ';'.*--delimiter"),
        (b"Sales\n\na;b\n1;2\n", "'Sales', is one field.*above the header"),
        (b"Sales,\na,b\n1,2\n", "header, has no name for column 2"),
        (b"Sales,,\na,b,c\n1,2,3\n", "above the header with --input-option skip"),
        (b"a,,,b\n1,,3,4\n", "no name for column 3 of this row"),
        (b"PK\3\4\x14\0\6\0\n", "zip archive"),
        (b"a,b,a\n1,2,3\n", "2 columns named 'a'"),
        (b'a,"b"c\n1,2\n', "header has a quoted name that does not end"),
        (b'a,b\n1,"2\n3,4\n', "in, byte 4.*opens a quote that is not closed"),
        ("a,b\n1,2\n".encode("utf-16"), "Use --encoding utf-16"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16"),
    ],
)
def test_unreadable_files_name_the_cause(write, data, cause):
    write("in", data)
    for size in (3, 1000):
        with pytest.raises(JobFailed, match=cause):
            mloop.Job(reader="csv").run("in", workers=0, split_size=size)


def test_delimiter_option(write):
    assert values(write("in", "a:b,c\n1:2,3\n"), "csv", delimiter=":") == [{"a": "1", "b,c": "2,3"}]
    with pytest.raises(Refused, match="one ASCII character"):
        read("in", "csv", delimiter="::")


@pytest.mark.parametrize("split_size", [5, 1000])
@pytest.mark.parametrize("batched", [False, True])
def test_exactly_the_malformed_rows_are_skipped(write, split_size, batched):
    write("in", b'a,b\n1,2\n"x\ny"\n3,4\n5,6,7\n"8"x,9\n0,1\n2,"cut')
    mapper = mloop.batch(lambda t: (t["a"], t["b"])) if batched else lambda _, row: [(row["a"], row["b"])]
    result = mloop.Job(mapper, reader="csv").run("in", workers=0, skip_bad_records=4, split_size=split_size)
    assert list(result) == [("1", "2"), ("3", "4"), ("0", "1")]
    skipped = result.outcome.skipped
    assert [record.record for record in skipped] == ['"x\ny"', "5,6,7", '"8"x,9', '2,"cut']
    assert skipped[1].place == "in, byte 18"
    assert "the row has 3 fields, but the header has 2" in skipped[1].error


def test_a_stray_quote_cannot_take_all_memory(write, monkeypatch):
    monkeypatch.setattr(cutting, "_MULTILINE_BYTES", 1 << 20)
    with pytest.raises(TaskError, match="not closed within the limit of 1 MiB"):
        read(write("in", 'a,b\n"' + "1,2\n" * 300_000), "csv")


def test_raw_rows_are_fields_between_tabs(write):
    assert raw(write("in", b'a;b;c\n"x\ty\n";;\\\xff\n'), "csv") == [(b"6", b"x\\ty\\n\t\t\\\\\xff")]
