"""Text and JSON hold all of each value, and no value makes a row of its own."""

import dataclasses
import datetime
import enum
import json
import random
import types
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mloop
from mloop.base.errors import TaskError
from tests.formats.reading import written
from tests.support import parts

NUMBERS = [n / 3 for n in range(2000)]


@dataclasses.dataclass
class Document:
    vector: object


@dataclasses.dataclass
class Secretive:
    vector: object = dataclasses.field(repr=False)


class Holder:
    def __init__(self, vector):
        self.vector = vector

    def __repr__(self):
        return f"Holder({self.vector!r})"


class Described(Holder):
    def __str__(self):
        return f"vector {self.vector}"


@pytest.mark.parametrize(
    ("pairs", "text"),
    [
        ([("a\nb", 1), ("c", "d\re"), ("f\tg", "h\ti")], '"a\\nb"\t1\nc\t"d\\re"\nf\tg\th\ti\n'),
        ([(None, "a\nb"), (b"c\nd", None), ("e", b"\n\xff")], 'a\nb\nc\nd\ne\t"\\n\\udcff"\n'),
        ([(("a\tb", 1), ("c", ("d\n", None)))], '"a\\tb"\t1\tc\t"d\\n"\t\n'),
        (
            [(None, ("a\n",)), (None, ("a\t", 2**70)), (None, "x")],
            '"a\\n"\n"a\\t"\t1180591620717411303424\nx\n',
        ),
        ([(None, Described("a\nb")), (1, ["a\nb"])], '"vector a\\nb"\n1\t["a\\nb"]\n'),
    ],
)
def test_a_field_with_a_line_end_or_in_a_tuple_with_a_tab_is_quoted(pairs, text):
    assert {written(pairs, "text", size).decode() for size in (1, 9)} == {text}


@pytest.mark.parametrize("separator", ["\t", ";", "::"])
def test_each_record_is_one_line_that_gives_its_fields_back(separator):
    rng = random.Random(1)

    def field():
        return "".join(rng.choices(["a", "é", "\n", "\r", separator + "x"], k=rng.randrange(4)))

    pairs = [((field(),), tuple(field() for _ in range(rng.randrange(1, 6)))) for _ in range(500)]
    [data] = {written(pairs, "text", size, separator=separator) for size in (1, 3, 500)}

    def fields(line):
        while True:
            found, end = (
                json.JSONDecoder().raw_decode(line) if line[:1] == '"' else [line.split(separator)[0], 0]
            )
            yield found
            if not (line := line[end or len(found) :]):
                return
            line = line.removeprefix(separator)

    assert [tuple(fields(line.decode())) for line in data.splitlines()] == [k + v for k, v in pairs]


def test_dates_and_decimals_are_written_as_python_prints_them():
    noon = datetime.datetime(20, 1, 2, 12)
    cells = [noon, noon.replace(microsecond=10), noon.date(), noon.time(), noon.replace(tzinfo=datetime.UTC)]
    cells += [Decimal(n).scaleb(-places) for n in (0, 1, -15, 1500) for places in range(10)]
    for size in (1, 99):
        assert written([(None, c) for c in cells], "text", size).decode().splitlines() == list(
            map(str, cells)
        )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pa.array(NUMBERS), NUMBERS),
        (pa.chunked_array([NUMBERS[:9], NUMBERS[9:]]), NUMBERS),
        (pd.Series(NUMBERS), NUMBERS),
        (pd.Index(NUMBERS), NUMBERS),
        (pl.Series(NUMBERS), NUMBERS),
        (pd.Series([2**60 + 1, None], ["a", "b"], "Int64"), {"a": 2**60 + 1, "b": None}),
        (pd.DataFrame({"a": [2**60 + 1], "b": [0.5]}, ["x"]), [{"index": "x", "a": 2**60 + 1, "b": 0.5}]),
        (pa.table({"a": NUMBERS}), [{"a": n} for n in NUMBERS]),
        (pl.DataFrame({"a": NUMBERS}), [{"a": n} for n in NUMBERS]),
        (Document(np.array(NUMBERS)), {"vector": NUMBERS}),
        (Document([{"a": pd.Series(NUMBERS)}]), {"vector": [{"a": NUMBERS}]}),
        (Secretive(1), {"vector": 1}),
        (types.SimpleNamespace(a=np.array(NUMBERS)), {"a": NUMBERS}),
        (np.array(["2020-01-02", "NaT"], "M8[ns]"), ["2020-01-02T00:00:00.000000000", None]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_arrays_are_written_whole(value, expected):
    for format in ("text", "jsonl"):
        assert json.loads(written([(None, value)], format)) == expected


def test_an_object_s_own_text_has_all_of_a_numpy_array():
    text = written([(None, Described(np.array(NUMBERS)))]).decode()
    assert list(map(float, text.removeprefix("vector [").removesuffix("]\n").split())) == NUMBERS


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    "value",
    [
        Holder(pd.Series([1 / 3])),
        Described(pd.Series(NUMBERS)),
        Holder(object()),
        {1: "a", "1": "b"},
        pd.Series([1, 2], [0, 0]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_be_written_in_part_is_refused_with_its_record(format, value):
    with pytest.raises(TaskError) as raised:
        written([("good", [None]), ("bad", [value]), ("later", [value])], format)
    assert raised.value.place.startswith("the record ('bad', ")


@pytest.mark.parametrize("writer", ["parquet", "csv", mloop.Parquet(partition_by=["n"])], ids=str)
def test_an_unwritable_record_is_traced_to_its_input_and_can_be_skipped(write, writer):
    write("in", '{"n": 1, "text": "ok"}\n' * 5000 + '{"n": 1, "text": "\\ud83d"}\n{"n": 1, "text": "ok"}\n')
    job = mloop.Job(lambda _, row: [(None, row)], reader="jsonl", writer=writer)
    with pytest.raises(
        mloop.JobFailed, match=r"failed at in, byte 115000: writing the record .*ud83d.*cannot be"
    ):
        job.run("in", "out", workers=0)
    result = job.run("in", "out", workers=0, skip_bad_records=1)
    assert (len(result), [record.place for record in result.outcome.skipped]) == (5001, ["in, byte 115000"])


def test_a_reducer_s_unwritable_record_is_named():
    job = mloop.Job(reducer=lambda key, values: [(key, b"\xff" if key == 7 else b"")], writer="jsonl")
    with pytest.raises(mloop.JobFailed, match=r"reduce task 0 failed at the record \(7, b'\\xff'\)"):
        job.run(mloop.items(range(20)), "out", workers=0)


@pytest.mark.parametrize(
    ("writer", "options", "message"),
    [
        (None, "--overwrite", "without -o"),
        (None, "--output-option partition_by=a", "text output has no option"),
        ("'jsonl'", "--output-option partition_by=a", "needs a directory"),
        ("'jsonl'", "--output-format csv", "writer of its own"),
        ("'jsonl'", "--output-option spreadsheet=true", "no option 'spreadsheet'"),
        ("'csv'", "--output-option schema=a:integer", "no type 'integer'"),
        ("mloop.Csv(delimiter=';')", "--separator ,", "the job's writer has ';'"),
        ("lambda pairs, file: None", "--separator ,", "own writer"),
        ("lambda pairs, file: None", "--output-option a=1", "own writer"),
    ],
)
def test_output_options_that_do_not_apply_are_refused(on_local, write, writer, options, message):
    write("job.py", f"import mloop\njob = mloop.Job(writer={writer})")
    assert message in on_local("run", "job.py", "job.py", *options.split(), status=2).stderr


def test_output_options_reach_the_job_s_own_format(on_local, write):
    write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [(line, 1)], writer='csv')")
    options = ["--output-option", "key_names=word", "--output-option", r"delimiter=\t"]
    on_local("run", "job.py", write("in", "a\n"), "--repeat", 1, "-o", "out", *options)
    assert parts("out") == {"part-00000.csv": b"word\tvalue\na\t1\n"}


class Level(enum.Enum):
    LOW = 1


Mixed = enum.Enum("Mixed", {"TEA": "tea"}, type=str)


def test_tables_and_json_hold_an_enums_value():
    pairs = [(None, {"a": Level.LOW, "b": Mixed.TEA, "c": [Level.LOW]})]
    assert written(pairs, "csv") == b"a,b,c\n1,tea,[1]\n"
    assert json.loads(written(pairs, "jsonl")) == {"a": 1, "b": "tea", "c": [1]}
    assert written([(Level.LOW, 2)], "text") == b"Level.LOW\t2\n"


def test_dates_and_the_like_name_the_fields_of_json():
    day = datetime.date(2024, 1, 2)
    value = [{day: 1, Decimal("1.50"): 2, Level.LOW: 3, np.int64(7): Document({day: day})}]
    expected = [{"2024-01-02": 1, "1.50": 2, "1": 3, "7": {"vector": {"2024-01-02": "2024-01-02"}}}]
    assert json.loads(written([(None, value)], "jsonl")) == expected
    for twice in ({day: 1, "2024-01-02": 2}, {Level.LOW: 1, "1": 2}):
        with pytest.raises(TaskError, match="both be named"):
            written([(None, twice)], "jsonl")
