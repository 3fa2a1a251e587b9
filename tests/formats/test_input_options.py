"""Options that do not apply, and --limit."""

import gzip

import pytest

import mloop
from mloop.base.errors import Refused


def lines(file, start, end):
    for line in file:
        yield None, line.decode().strip()


@pytest.mark.parametrize(
    ("reader", "options", "cause"),
    [
        (None, {"delimiter": ";"}, "--delimiter does not apply to text input.*--input-format csv"),
        ("jsonl", {"delimiter": ";"}, "--delimiter does not apply to jsonl"),
        ("parquet", {"encoding": "cp1252"}, "--encoding does not apply to parquet"),
        ("whole", {"encoding_errors": "replace"}, "--encoding-errors does not apply to whole"),
        (lines, {"encoding": "cp1252"}, "does not apply to a job with its own reader"),
        (lines, {"input_options": ["skip=1"]}, "does not apply to a job with its own reader"),
        (None, {"input_options": ["header=no"]}, "text input has no option 'header'; choose from"),
        (None, {"input_options": ["members=*"]}, "is for zip and tar archives"),
        (mloop.Csv(delimiter=";"), {"delimiter": ","}, "contradicts"),
        (None, {"split_size": 9, "split_records": 9}, "give one of them"),
        (7, {}, "an input format is a name"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(write, reader, options, cause):
    with pytest.raises(Refused, match=cause):
        mloop.Job(reader=reader).run(write("in", "a\n"), workers=0, **options)


def test_items_take_no_options_of_files():
    with pytest.raises(Refused, match="--delimiter is for files"):
        mloop.Job().run(mloop.items([1]), workers=0, delimiter=";")


def test_an_option_needs_to_apply_to_one_input_only(write):
    inputs = [mloop.read(write("a", "x:y\nu:v\n"), mloop.Csv), write("b", "w")]
    assert [v for _, v in mloop.Job().run(inputs, workers=0, delimiter=":")] == [{"x": "u", "y": "v"}, "w"]


@pytest.mark.parametrize("reader", [None, lines])
@pytest.mark.parametrize("limit", [1, 3, 4, 7, 8, 99])
def test_a_limit_keeps_the_first_records_of_all_inputs(write, reader, limit):
    write("in/1", "a\nb\nc\n")
    write("in/2", "")
    write("in/3.gz", gzip.compress(b"d\ne\n"))
    inputs = ["in", mloop.items("fg"), write("last", "h\ni\n")]
    for size in (2, None):
        result = mloop.Job(reader=reader).run(inputs, workers=0, limit=limit, split_size=size)
        assert "".join(value for _, value in result) == "abcdefghi"[:limit]


def test_a_limit_reads_no_further(write, on_local):
    write("job.py", "import mloop\njob = mloop.Job(lambda _, row: [(row['a'], 1)], mloop.Sum)")
    write("in/1.gz", gzip.compress(b"x\n" * 2_000_000)[:-9])
    write("in/2.gz", "not gzip")
    arguments = ["--input-format", "csv", "--input-option", "header=a", "--limit", "5"]
    assert on_local("run", "job.py", "in", *arguments).stdout == "x\t5\n"
