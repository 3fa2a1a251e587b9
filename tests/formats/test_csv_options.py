"""CSV's dialects, and the files that need an option."""

import random
import re

import pytest

import mloop
from mloop.base.errors import JobFailed, Refused
from tests.formats.reading import values, written


def rows(text, size=None, **options):
    with open("in", "wb") as file:
        file.write(text.encode())
    return values("in", mloop.Csv(**options), split_size=size)


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_at_any_split_size(seed):
    generator = random.Random(seed)
    quote, escape = generator.choice("\"'"), generator.choice([None, "\\"])
    delimiter, header = generator.choice([",", ", "]), generator.choice([True, ["a", "b"]])

    def junk(alphabet):
        return "".join(generator.choices(alphabet, k=generator.randrange(6)))

    def encoded(field):
        if field and not set(field) & {quote, *",\n#"}:
            return field
        if escape:
            return quote + field.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
        return quote + field.replace(quote, quote * 2) + quote

    expected = [{name: junk("x\"'\\,\n#") for name in "ab"} for _ in range(5)]
    lines = [f"a{delimiter}b"] * (header is True) + [
        delimiter.join(map(encoded, r.values())) for r in expected
    ]
    text = junk("x\"',") + "\n" + "".join("#" + junk("x\"',\\") + f"\n{line}\n" for line in lines)
    options = {
        "quote": quote,
        "escape": escape,
        "header": header,
        "delimiter": ",",
        "skip": 1,
        "comment": "#",
    }
    for size in (1, 4, 11, None):
        assert rows(text, size, **options) == expected


def test_a_file_without_quoting():
    text = 'id\tname\n1\t"Go" on\n2\t"open\n3\t7"\n4\t"x"\n'
    for size in (3, None):
        assert [row["name"] for row in rows(text, size, quote=None)] == ['"Go" on', '"open', '7"', '"x"']


def test_a_file_without_a_header():
    for size in (1, None):
        assert rows('\ufeff1;"x\n"\n2;y', size, header=False) == [
            {"column_1": "1", "column_2": "x\n"},
            {"column_1": "2", "column_2": "y"},
        ]
        assert rows("1,x\n", size, header="n,name") == [{"n": "1", "name": "x"}]
    assert rows("n,name\n1,x\n", header=["n", "name"]) == [{"n": "1", "name": "x"}]
    assert rows("a,a\n1,x\n", header=["n", "name"], skip=1) == [{"n": "1", "name": "x"}]


def test_many_comments_above_the_header():
    text = '##info=<a,b;"c\n' * 5000 + "#CHROM\tPOS\nX\t7\n"
    assert rows(text, comment="##") == [{"#CHROM": "X", "POS": "7"}]


@pytest.mark.parametrize(
    "text",
    [
        "country,2019,2020\nFR,67,1950\nDE,83,84\n",
        "country,2019\nFR,67\n",
        "place,1/22/20,1/23/20\nx,0,4\n",
        ",0,1\n0,5,6\n1,7,8\n",
        ",0\n0,5\n1,7\n",
        ",name,3,10\n0,x,5,6\n1,y,7,8\n",
        ",count,25%,50%,max\nage,3.0,1.5,2.0,3.0\n",
        "0,1\n0.5,0.25\n",
        '"1","2"\n3,4\n',
        "#,name\nx,tea\n",
        "#id,name\n1,tea\n2,cake\n",
        "# x,y\n1.5,2.5\n",
    ],
)
def test_unusual_headers_are_headers(text):
    assert len(rows(text)) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "option", "count"),
    [
        ("7,tea\n8,cake\n", "header=false", 2),
        ("0,1\n1,2\n", "header=false", 2),
        ("tea,2.5\n", "header=false", 1),
        ("tea,25%\n", "header=false", 1),
        ("tea,25%\ncake,7.5%\n", "header=false", 2),
        (",4\n3,5\n1,7\n", "header=false", 3),
        ('"tea","2"\n"cake","3"\n', "header=false", 2),
        ("ann,1990\nbob,1985\n", "header=false", 2),
        ("2024-01-01,up\n2024-01-02,down\n", "header=false", 2),
        ("size,1,2\nx,3,4\n", "header=true", 1),
        ("# from a, to b\nname,city\nann,rome\n", "comment=#", 1),
        ("# made by x\nname,city\nann,rome\n", "comment=", 1),
        ("a,b\n1,2\n# the end\n", "comment=#", 1),
        ('a\tb\n1\t"x\n2\ty"\n', "quote=none", 2),
        ('a\tb\n1\t"x\n2\ty"\n', 'quote="', 1),
        ('a\tb\n1\t"x" y\n', "quote=none", 1),
        ('a\tb\n1\t"x\n2\ty\n', "quote=none", 2),
        ('a,b\n1,"\\"x\\" y"\n', "escape=\\", 1),
        ('a,b\n1,"5\\""\n2,y\n', "escape=\\", 2),
        ("Sales\na,b\n1,2\n", "skip=", 1),
    ],
)
def test_a_doubtful_file_is_refused_with_the_option_that_reads_it(write, text, option, count):
    job = mloop.Job(reader="csv")
    write("in", text.encode())
    for size in (2, 1000):
        with pytest.raises(JobFailed, match=re.escape(option)):
            job.run("in", workers=0, split_size=size)
    option += {"comment=": "#", "skip=": "1"}.get(option, "")
    assert len(list(job.run("in", workers=0, input_options=[option]))) == count


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quote": "''"}, "one ASCII character"),
        ({"skip": -1}, "whole number"),
        ({"header": ["a", "a"]}, "twice"),
        ({"quote": None, "escape": "\\"}, "does not apply"),
        ({"delimiter": '"'}, "both the delimiter and the quote"),
        ({"spreadsheet": True}, "csv input has no option 'spreadsheet'"),
    ],
)
def test_wrong_options(options, cause):
    with pytest.raises(Refused, match=cause):
        rows("a,b\n", **options)


@pytest.mark.parametrize(
    "row", [{1: 5, 2: 6}, {"#a": "x", "b": "y"}, {"2024-01-01": "2024-01-02"}, {2020: 2021}]
)
def test_mloops_own_csv_raises_no_doubt(row):
    text = written([(None, row)] * 2, "csv").decode()
    assert rows(text) == [{str(name): str(value) for name, value in row.items()}] * 2


@pytest.mark.parametrize("size", [3, 1000])
def test_empty_rows_are_counted_once(size):
    with open("in", "w") as file:
        file.write('a,b\n,\nx,"\n\n"\n# note\n\ny,z\n,')
    result = mloop.Job(reader=mloop.Csv(comment="#")).run("in", workers=0, split_size=size)
    assert (len(result), result.outcome.history.statistics["skipped_empty_rows"]) == (2, 3)
