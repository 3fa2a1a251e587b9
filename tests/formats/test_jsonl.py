import json
import random
import struct

import pytest

import mloop
from mloop.base.errors import JobFailed
from tests.formats.reading import chunks, raw, read, values, written

LINES = [
    *("18446744073709551616", "-9223372036854775809", "1" + "0" * 400, "-0", "-0.0", "1.0", "1E2", "5e-324"),
    *("NaN", "-Infinity", "1e999", "1e-999", "0.1000000000000000055511151231257827", "null", "true"),
    *(r'"\ud83d\ude00"', r'"\ud800"', r'"\u0000"', '"\u2028\x85"', '{"a": 1, "a": 2}', ' [1, {"b": []}] \t'),
]


def test_values_are_exactly_those_of_the_standard_library(write):
    generator = random.Random(4)
    floats = [
        repr(struct.unpack("d", generator.randbytes(7) + b"\x3f")[0] * 10.0 ** generator.randint(-300, 300))
        for _ in range(500)
    ]
    digits = [
        f"{generator.getrandbits(90)}.{generator.getrandbits(90)}e{generator.randint(-320, 250)}"
        for _ in range(500)
    ]
    path = write("in", "\n".join(LINES + floats + digits).encode())
    expected = repr([json.loads(line) for line in LINES + floats + digits])
    assert repr(values(path, "jsonl", chunk_size=1)) == expected
    assert repr(values(path, "jsonl")) == expected


def test_blank_lines_line_ends_and_a_byte_order_mark(write):
    path = write("in", '\ufeff{"a": 1}\r\n\r\n \t\n"é"\r[3]'.encode())
    for size in range(1, 30):
        assert read(path, "jsonl", split_size=size) == [(0, {"a": 1}), (18, "é"), (23, [3])]
    assert read(path, "jsonl", split_records=2) == read(path, "jsonl")
    assert raw(path, "jsonl") == [(b"0", b'{"a": 1}'), (b"18", '"é"'.encode()), (b"23", b"[3]")]


@pytest.mark.parametrize(
    "line", ['{"a": 1', "1 2", "{'a': 1}", "01", '"\t"', "[1,]", "[" * 200_000], ids=lambda line: line[:9]
)
def test_a_malformed_line_is_named_and_can_be_skipped(write, line):
    write("in", f"1\n\n{line}\n2\n".encode())
    with pytest.raises(JobFailed, match=r"in, byte 3: .*JSON"):
        mloop.Job(reader="jsonl").run("in", workers=0)
    result = mloop.Job(reader="jsonl").run("in", workers=0, skip_bad_records=1)
    assert [value for _, value in result] == [1, 2]


def test_a_json_document_is_told_from_jsonl(write):
    with pytest.raises(JobFailed, match="one whole value on each line"):
        mloop.Job(reader="jsonl").run(write("in", json.dumps([{"a": 1}], indent=1)), workers=0)


def test_each_batch_has_the_columns_of_the_first_rows(write):
    path = write("in", '{"a": 1, "b": "2020-01-01"}\n{"a": 2.5}\n{"b": null}\n')
    tables = [records.table() for records in chunks(path, "jsonl", split_size=1)]
    assert {tuple(map(str, table.schema.types)) for table in tables} == {("double", "string")}
    assert [table.to_pylist() for table in tables] == [
        [{"a": 1, "b": "2020-01-01"}],
        [{"a": 2.5, "b": None}],
        [{"a": None, "b": None}],
    ]


def test_a_field_of_two_types_cannot_be_a_column(write):
    job = mloop.Job(mloop.batch(lambda batch: (batch["a"], 1)), reader="jsonl")
    with pytest.raises(JobFailed, match="values of 'a' do not fit one Arrow column"):
        job.run(write("in", '{"a": 1}\n{"a": "x"}\n'), workers=0)


@pytest.mark.parametrize("batch_size", [1, 3, 1000])
def test_output_is_what_the_standard_library_writes(batch_size):
    keys = [None, "k", 'é"\\\n\x7f', 1, 2**70, 1e22, True, ("a", (1, None))]
    pairs = [
        (key, value) for key in keys for value in [*keys, "\0", ["\0", "\0"], {"a": [1.0]}, float("inf")]
    ]
    rows = [value if key is None else {"key": key, "value": value} for key, value in pairs]
    expected = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    assert written(pairs, "jsonl", batch_size).decode() == expected


def test_output_of_what_json_lacks():
    assert (
        written([(b"k", {2, 1}), (None, "\udc80")], "jsonl") == b'{"key": "k", "value": [1, 2]}\n"\\udc80"\n'
    )
    with pytest.raises(JobFailed, match=r"b'\\xff' cannot be written as JSON"):
        mloop.Job(writer="jsonl").run(mloop.items([b"\xff"]), "out", workers=0)


@pytest.mark.parametrize(
    ("text", "columns"),
    [('{"a": 1}\nnull', {"a": [1, None]}), ("null\n1", {"value": [None, 1]}), ("null", {"value": [None]})],
)
def test_a_null_line_is_a_row_of_nulls(write, text, columns):
    [records] = chunks(write("in", text + "\n"), "jsonl")
    assert records.table().to_pydict() == columns
